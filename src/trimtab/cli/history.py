"""`trimtab history`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from trimtab.cli import options
from trimtab.errors import InputError

EXAMPLES = options.examples(
    "trimtab history --os-cloud prod --instance web-679",
    "trimtab history --host node-007 --since 7d --format csv",
    "trimtab history --config trimtab.conf --events",
)
_IN_TEXT = 50


class HistoryFormat(StrEnum):
    """The values of `--format` for the history."""

    TEXT = "text"
    JSON = "json"
    CSV = "csv"


def history(
    instance: Annotated[str | None, Option(metavar="GUEST", help="A guest's id or name.")] = None,
    host: Annotated[
        str | None, Option(metavar="NAME", help="Moves from this host, or to it.")
    ] = None,
    project: Annotated[
        str | None, Option(metavar="ID", help="Moves of a project's guests.")
    ] = None,
    since: Annotated[
        str | None,
        Option(
            metavar="TIME",
            help="Only after this time, such as 2030-01-31T22:00 (in UTC), or an age such as 7d.",
        ),
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Only before this time.")] = None,
    events: Annotated[
        bool, Option("--events", help="Show who did what in the service, and not the moves.")
    ] = False,
    user: Annotated[
        str | None, Option(metavar="NAME", help="With --events, a user's name or id.")
    ] = None,
    journal: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Read this journal, or a folder of them. Repeatable."),
    ] = None,
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    config: options.Config = None,
    limit: Annotated[
        int | None,
        Option(min=1, metavar="N", help=f"Show only the newest N. Text defaults to {_IN_TEXT}."),
    ] = None,
    everything: options.Everything = False,
    style: Annotated[
        HistoryFormat, Option("--format", help="csv is for a spreadsheet.")
    ] = HistoryFormat.TEXT,
) -> None:
    """Show which guests were moved, when, why and by whom.

    It reads the service's history, and the journals of `apply` and `maintain` on this machine.
    """
    from trimtab.cli.history_sources import Search, read_events, read_moves
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import new_page, note, print_json
    from trimtab.cli.service_client import find_service
    from trimtab.report.history import as_csv, events_page, moves_page

    if events and (instance or host or project or journal):
        raise InputError("--events takes no --instance, --host, --project or --journal")
    if user and not events:
        raise InputError("--user goes with --events")
    most = limit or (_IN_TEXT if style == HistoryFormat.TEXT and not everything else None)
    names = {"instance": instance, "host": host, "project": project, "user": user}
    search = Search(names, since, until, most)
    settings = Inputs(None, cloud, region, None, config).settings
    service = find_service(settings, cloud, region, env=not journal)
    if events:
        found = read_events(service, search)
    else:
        found = read_moves(service, journal, settings.applier.journal_dir, search)
    if style == HistoryFormat.JSON:
        print_json({"events" if events else "history": found.records})
    elif style == HistoryFormat.CSV:
        print(as_csv(found.fields, found.records), end="")
    else:
        print((events_page if events else moves_page)(new_page(), found.records))
    for remark in found.remarks:
        note(remark)
    if found.faults:
        raise InputError("the history is not whole: " + "; ".join(found.faults))
