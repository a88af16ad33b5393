"""Format 8: review rows name the format of their content, and verdicts are found by their record's key.

Rewriting the content takes the pipeline's settings, which a migration does not have. It is therefore left to
`streamproc.review.migration`, which finds the rows whose `format` is null.
"""

import sqlalchemy as sa
from alembic import op

revision = "8"
down_revision = "7"


def upgrade() -> None:
    is_old = sa.column("format").is_(None)
    for name in ("records", "verdicts"):
        table = f"streamproc_review_{name}"
        op.add_column(table, sa.Column("format", sa.Integer))
        op.create_index(
            f"ix_streamproc_review_old_{name}", table, ["pipeline"], sqlite_where=is_old, postgresql_where=is_old
        )
    op.add_column("streamproc_review_verdicts", sa.Column("key_digest", sa.Text))
    op.create_index("ix_streamproc_review_verdicts_key_digest", "streamproc_review_verdicts", ["key_digest"])
