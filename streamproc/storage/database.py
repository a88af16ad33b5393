"""A pipeline's database. Its calls block, so async code makes them in a thread."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Table, exc

from streamproc.config.pipeline import SQLITE_PREFIX, Pipeline
from streamproc.config.settings import StoreSettings
from streamproc.errors import ServiceError, UnreachableError
from streamproc.storage.backend import Backend, Release
from streamproc.storage.migrating import CURRENT_VERSION, migrate, version_of
from streamproc.storage.postgresql import Postgresql
from streamproc.storage.sqlite import Sqlite


class Database:
    """Write transactions run one at a time on both back ends, so what one has read holds until it commits."""

    def __init__(self, backend: Backend, pipeline: str) -> None:
        self.name = backend.name
        self.pipeline = pipeline
        self.is_sqlite = isinstance(backend, Sqlite)
        self._backend = backend

    def owns(self, table: Table) -> ColumnElement[bool]:
        """The condition for this pipeline's rows. Several pipelines can share a database."""
        return table.c.pipeline == self.pipeline

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction(writing=False)

    def writing(self, *, alone: bool = True) -> AbstractContextManager[Connection]:
        """A write that relies on nothing that it has read need not be `alone`."""
        return self._transaction(writing=True, alone=alone)

    def erase_deleted_data(self) -> None:
        """SQLite keeps deleted text in its file until the file is rebuilt. PostgreSQL's autovacuum needs no asking."""
        if self.is_sqlite:
            with self._translating_errors(), self._backend.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def try_lock(self, name: str) -> Release | None:
        """A broken connection ends a lock unnoticed, so writes that rely on one go through a `WriteLease`."""
        with self._translating_errors():
            return self._backend.try_lock(name)

    @contextmanager
    def _transaction(self, *, writing: bool, alone: bool = False) -> Iterator[Connection]:
        with self._translating_errors(), self._backend.engine.begin() as connection:
            self._backend.begin(connection, writing=writing, alone=alone)
            yield connection

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except exc.IntegrityError:  # a fault in this program, not in the service
            raise
        except exc.DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]
            # An error that PostgreSQL itself has sent has a state. SQLite's have no such field.
            has_no_answer = isinstance(error, exc.OperationalError) and not getattr(error.orig, "sqlstate", True)
            if has_no_answer or error.connection_invalidated:
                raise UnreachableError(f"{self.name} refused or cannot be reached: {reason}", self.name) from None
            raise ServiceError(f"{self.name} gave an error: {reason}") from None
        except exc.TimeoutError:
            raise ServiceError(f"{self.name} is too busy: no connection became free") from None


@contextmanager
def open_database(pipeline: Pipeline | StoreSettings) -> Iterator[Database]:
    """Creates or migrates it if need be."""
    with connect(pipeline) as database:
        bring_up_to_date(database)
        yield database


def bring_up_to_date(database: Database) -> None:
    with database.reading() as connection:
        version = version_of(connection)
    if version < CURRENT_VERSION:
        with database.writing() as connection:
            migrate(connection)


@contextmanager
def connect(pipeline: Pipeline | StoreSettings) -> Iterator[Database]:
    url = pipeline.database_url.get_secret_value() if pipeline.database_url else None
    url = url or f"{SQLITE_PREFIX}{pipeline.state_dir / 'database.sqlite3'}"
    backend = Sqlite(Path(url.removeprefix(SQLITE_PREFIX))) if url.startswith(SQLITE_PREFIX) else Postgresql(url)
    try:
        yield Database(backend, pipeline.name)
    finally:
        backend.engine.dispose()
