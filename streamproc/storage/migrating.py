"""Brings a database to the current format."""

from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from streamproc.errors import ConfigError

VERSION_TABLE = "streamproc_version"
CURRENT_VERSION = 8


def version_of(connection: Connection) -> int:
    if not inspect(connection).has_table(VERSION_TABLE):
        return 0
    version = int(connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE))) or 0)
    if version > CURRENT_VERSION:
        raise ConfigError(
            f"the database has format {version}, and this release knows up to {CURRENT_VERSION}. Upgrade streamproc"
        )
    return version


def migrate(connection: Connection, version: int = CURRENT_VERSION) -> None:
    """In the caller's transaction, so all steps take effect or none."""
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, str(version))
