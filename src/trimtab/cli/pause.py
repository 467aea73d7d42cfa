"""`trimtab pause` and `trimtab resume`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from trimtab.cli import options
from trimtab.cli.options import Format
from trimtab.errors import InputError

PAUSE_EXAMPLES = options.examples(
    'trimtab pause --os-cloud prod --reason "Nova upgrade"', "trimtab pause --config trimtab.conf"
)
RESUME_EXAMPLES = options.examples("trimtab resume --os-cloud prod")
_Reason = Annotated[
    str | None, Option("--reason", metavar="TEXT", help="The reason, which is kept in the history.")
]


def pause(
    reason: _Reason = None,
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    config: options.Config = None,
    style: options.OutputFormat = Format.TEXT,
) -> None:
    """Pause the service's automation, on every instance.

    No plan starts by itself, and one that did starts no further move.
    """
    _switch(True, reason, cloud, region, config, style)


def resume(
    reason: _Reason = None,
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    config: options.Config = None,
    style: options.OutputFormat = Format.TEXT,
) -> None:
    """Let the service's plans start by themselves again."""
    _switch(False, reason, cloud, region, config, style)


def _switch(
    paused: bool,
    reason: str | None,
    cloud: str | None,
    region: str | None,
    config: list[Path] | None,
    style: Format,
) -> None:
    from trimtab.applier.journal_file import utf8
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import new_page, print_json
    from trimtab.cli.service_client import find_service
    from trimtab.service.api.bodies import Line, converted

    reason = reason and converted(utf8(reason), Line, "--reason")
    settings = Inputs(None, cloud, region, None, config).settings
    found = find_service(settings, cloud, region, env=True)
    if not found.client:
        cause = "the cloud's catalogue has no infra-optim" if found.cloud else "no service is named"
        raise InputError(f"{cause}: give --os-cloud for its cloud, or the service's own --config")
    body = {"paused": paused, "reason": reason}
    state = found.client.request("PUT", "/v1/automation", {}, body)
    if style == Format.JSON:
        print_json(state)
        return
    page = new_page()
    if paused:
        page.paragraph(
            "Automation is paused. Migrations that are under way go on to their end, and so do "
            "plans that a person started. To undo this, run `trimtab resume`."
        )
    elif outage := state.get("outage"):
        page.paragraph(f"The pause is lifted, but automation still waits: {outage}.")
    else:
        page.paragraph("Automation is resumed. New plans may start by themselves.")
    print(page)
