"""`trimtab place`."""

import re
from typing import Annotated

from typer import Exit, Option

from trimtab.cli import options
from trimtab.cli.options import Format
from trimtab.errors import InputError

EXAMPLES = options.examples(
    "trimtab place cloud.json --flavor general.c4m8 --hint brand=Huawei",
    "trimtab place --os-cloud prod --flavor general.c4m8 --zone east --count max",
)


def place(
    flavor: Annotated[str, Option(metavar="NAME", help="The new guests' flavor.")],
    snapshot: options.OptionalSnapshotFile = None,
    zone: Annotated[
        str | None, Option(metavar="NAME", help="The zone that the new guests ask for.")
    ] = None,
    hints: Annotated[
        list[str] | None,
        Option("--hint", metavar="KEY=VALUE", help="A scheduler hint. Repeatable."),
    ] = None,
    count: Annotated[str, Option(metavar="N|max", help="How many guests.")] = "1",
    project: options.Project = None,
    image: options.Image = None,
    os_cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Say where new guests would land, or how many fit.

    The exit status is 1 if fewer fit than were asked for, or with `--count max` if none does.
    """
    from trimtab.audit.warnings import snapshot_warnings
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import new_page, print_json, progress_line
    from trimtab.queries import place as query
    from trimtab.report.place import forecast_json, write_forecast
    from trimtab.scheduler.room import Wanted

    wanted = Wanted(flavor, _count(count), zone, _hints(hints or []), project, image)
    with progress_line() as progress:
        cloud = Inputs(snapshot, os_cloud, region, nova_conf, config).read(None, progress)
        progress("placing")
        forecast = query.place(cloud, wanted)
    warnings = forecast.warnings + snapshot_warnings(cloud)
    if style is Format.JSON:
        print_json(forecast_json(forecast) | {"warnings": warnings})
    else:
        page = new_page(everything)
        write_forecast(page, forecast)
        page.bullets("Warnings", warnings)
        print(page)
    raise Exit(int(forecast.placed < (wanted.count or 1)))


def _count(text: str) -> int | None:
    if text.lower() == "max":
        return None
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError(f"--count: expected a whole number or max, not {text!r}")
    return int(text)


def _hints(pairs: list[str]) -> dict[str, list[str]]:
    hints: dict[str, list[str]] = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        if not key or not value:
            raise InputError(f"--hint: expected KEY=VALUE, not {pair!r}")
        hints.setdefault(key, []).append(value)
    return hints
