"""Format 7: the chunks that were sent to Kafka, and an index that finds a model's answer in any document."""

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.create_index("ix_streamproc_transformations_key", "streamproc_transformations", ["key"])
    op.create_table(
        "streamproc_published_chunks",
        sa.Column("pipeline", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("document_id", sa.Text, nullable=False),
    )
    # Any stored chunk may have been published, and a tombstone for one that was not does no harm.
    op.execute(
        "INSERT INTO streamproc_published_chunks (pipeline, id, document_id) "
        "SELECT documents.pipeline, chunks.id, chunks.document_id FROM streamproc_chunks chunks "
        "JOIN streamproc_documents documents ON documents.id = chunks.document_id"
    )
