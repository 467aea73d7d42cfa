"""`trimtab snapshot`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from trimtab.cli import options
from trimtab.cli.options import Format

EXAMPLES = options.examples(
    "trimtab snapshot --os-cloud prod --nova-conf nova.conf -o cloud.json",
    "trimtab snapshot --os-cloud prod --refresh cloud.json",
)


def snapshot(
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Where to write it.")
    ] = None,
    refresh: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Bring this snapshot up to date: in place, unless -o is given."
        ),
    ] = None,
    nova_conf: options.NovaConf = None,
    config: options.Config = None,
    metrics: options.Metrics = None,
    no_metrics: Annotated[bool, Option("--no-metrics", help="Leave the load unknown.")] = False,
    period: Annotated[
        int, Option(min=1, max=10**8, metavar="SECONDS", help="Samples to average.")
    ] = 300,
    granularity: Annotated[
        int, Option(min=1, max=10**8, metavar="SECONDS", help="Time between two samples.")
    ] = 300,
    style: options.OutputFormat = Format.TEXT,
) -> None:
    """Read a cloud and its load into a file."""
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_path, new_page, print_json, progress_line
    from trimtab.errors import InputError
    from trimtab.model.files import read_snapshot, write_json
    from trimtab.report.contents import contents, counts
    from trimtab.strategies.base import MetricsWanted

    if (target := output or refresh) is None:
        raise InputError("give -o FILE to say where the snapshot goes, or --refresh FILE")
    if metrics and no_metrics:
        raise InputError("give --metrics or --no-metrics, not both")
    inputs = Inputs(None, cloud, region, nova_conf, config, metrics)
    check_output_path(target, *inputs.files)
    with progress_line() as progress:
        previous = read_snapshot(refresh) if refresh else None
        wanted = None if no_metrics else MetricsWanted((), period, granularity)
        taken = inputs.read(wanted, progress, previous)
    write_json(target, taken)
    figures = counts(taken)
    if style is Format.JSON:
        print_json({"file": str(target), **figures, "warnings": taken.warnings})
        return
    page = new_page(everything=True)
    page.paragraph(f"{target} holds {contents(taken)}.")
    page.paragraph(f"The load of {figures['measured']:,} of the guests is known.")
    page.bullets("Warnings", taken.warnings)
    print(page)
