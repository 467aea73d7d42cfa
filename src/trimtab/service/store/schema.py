"""Create and upgrade the tables, and refuse a database of another version."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect
from sqlalchemy.exc import DBAPIError

from trimtab.errors import InputError
from trimtab.service.store.database import Store, StoreError

_MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "trimtab_version"


def revisions() -> list[str]:
    """Those that this release knows, newest first."""
    return [each.revision for each in ScriptDirectory(str(_MIGRATIONS)).walk_revisions()]


def revision_of(store: Store) -> str | None:
    """None for an empty database. Refuses one that is newer, or another program's."""
    with _explained(store), store.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        found = context.get_current_revision()
        tables = set(inspect(connection).get_table_names()) - {VERSION_TABLE}
    if found is None and tables:
        raise InputError(
            f"{_named(store)} holds tables that are not trimtab's, such as {min(tables)}. "
            "Give trimtab an empty database of its own: it cannot share Watcher's."
        )
    if found is not None and found not in revisions():
        raise InputError(
            f"{_named(store)} is at revision {found}, which is newer than this trimtab "
            f"({revisions()[0]}). Upgrade trimtab."
        )
    return found


def require_current(store: Store) -> None:
    if (found := revision_of(store)) != revisions()[0]:
        state = f"is at the old revision {found}" if found else "is empty"
        raise InputError(f"{_named(store)} {state}. Run `trimtab db upgrade`.")


def upgrade(store: Store, revision: str = "head") -> None:
    """Safe to repeat."""
    revision_of(store)
    config = Config()
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with _explained(store), store.writer.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)


def _named(store: Store) -> str:
    url = store.engine.url
    return f"the database {url.database}" + (f" on {url.host}" if url.host else "")


@contextmanager
def _explained(store: Store) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise StoreError(f"{_named(store)} cannot be used: {error.orig}") from None
