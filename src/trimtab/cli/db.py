"""`trimtab db`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from trimtab.cli import options
from trimtab.cli.repeated_flags import StrictCommand
from trimtab.cli.serve import server_extra

db = Typer(no_args_is_help=True, rich_markup_mode=None, help="Look after the service's database.")


@db.command(cls=StrictCommand, epilog=options.examples("trimtab db upgrade --config trimtab.conf"))
def upgrade(
    config: Annotated[list[Path], Option("--config", metavar="PATH", help=options.CONFIG_HELP)],
) -> None:
    """Create the tables, or bring them up to this release. Safe to repeat."""
    from trimtab.config.conf_file import read_settings

    with server_extra():
        from trimtab.service.store import schema
        from trimtab.service.store.database import store_of
    store = store_of(read_settings(config))
    try:
        before = schema.revision_of(store)
        schema.upgrade(store)
        if schema.revision_of(store) != before:  # deploy/ansible looks for these words.
            print("The tables were changed.")
        print(f"The database is at revision {schema.revision_of(store)}.")
    finally:
        store.close()
