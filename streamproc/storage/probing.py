"""Tries a database, for `check` and `status`."""

from streamproc.config.pipeline import Pipeline
from streamproc.storage.database import connect
from streamproc.storage.migrating import CURRENT_VERSION, version_of
from streamproc.storage.replies import ReplyTable

_KEY_OF_NO_REQUEST = "0" * 64


def probe_database(pipeline: Pipeline) -> str:
    """Describes the database. It does not migrate: an older release that is still running could then not use it."""
    with connect(pipeline) as database:
        with database.reading() as connection:
            if version_of(connection) != CURRENT_VERSION:
                return f"{database.name}; its first use will create or migrate the tables"
        # A replica or a full disk still answers reads. This entry has expired, so it is swept out at once.
        ReplyTable(database).put([(_KEY_OF_NO_REQUEST, b"")], seconds=-2)
    return database.name
