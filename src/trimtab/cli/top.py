"""`trimtab top`."""

from typing import Annotated

from typer import Argument, Option

from trimtab.cli import options
from trimtab.cli.drain import snapshot_and_any_hosts
from trimtab.cli.options import Format

EXAMPLES = options.examples(
    "trimtab top cloud.json", "trimtab top --os-cloud prod node-004 --by steal"
)


def top(
    words: Annotated[
        list[str] | None,
        Argument(
            metavar="[SNAPSHOT] [HOST...]",
            help="A snapshot file, unless you read a cloud. Then the hosts whose guests to list.",
        ),
    ] = None,
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    by: Annotated[
        str, Option(metavar="METRIC", help="Sort by cpu, ram, steal or a custom metric.")
    ] = "cpu",
    metrics: options.Metrics = None,
    period: options.Period = 300,
    granularity: options.Granularity = 300,
    config: options.Config = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """List hosts by load, and the guests that make a host hot."""
    from msgspec.structs import asdict

    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import new_page, print_json, progress_line
    from trimtab.config.overlay import ASSUMED_FILTERS_WARNING
    from trimtab.model.host_selector import select_hosts
    from trimtab.queries.top import top as ranked
    from trimtab.report.top import write_top
    from trimtab.strategies.base import MetricsWanted

    file, hosts = snapshot_and_any_hosts(words or [], cloud)
    with progress_line() as progress:
        inputs = Inputs(file, cloud, region, config=config, metrics=metrics)
        snapshot = inputs.read(MetricsWanted((), period, granularity), progress)
        found = ranked(snapshot, select_hosts(snapshot, hosts) if hosts else (), by)
    warnings = [each for each in snapshot.warnings if each != ASSUMED_FILTERS_WARNING]
    if style is Format.JSON:
        print_json({"taken_at": snapshot.taken_at, **asdict(found), "warnings": warnings})
        return
    page = new_page(everything)
    write_top(page, found)
    page.bullets("Warnings", warnings)
    print(page)
