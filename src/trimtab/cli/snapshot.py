"""`trimtab snapshot`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from trimtab.cli import options
from trimtab.cli.options import Format
from trimtab.errors import InputError, MetricsError

EXAMPLES = options.examples(
    "trimtab snapshot --os-cloud prod --nova-conf nova.conf -o cloud.json",
    "trimtab snapshot --os-cloud prod --refresh cloud.json",
    "trimtab snapshot cloud.json --anonymize -o shared.json --legend legend.json",
)


def snapshot(
    snapshot_file: options.OptionalSnapshotFile = None,
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Where to write it.")
    ] = None,
    refresh: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Bring this snapshot up to date. It is overwritten, unless you give -o.",
        ),
    ] = None,
    nova_conf: options.NovaConf = None,
    config: options.Config = None,
    metrics: options.Metrics = None,
    no_metrics: Annotated[
        bool, Option("--no-metrics", help="Do not read the guests' load.")
    ] = False,
    period: options.Period = 300,
    granularity: options.Granularity = 300,
    profiles: Annotated[
        bool, Option("--profiles", help="Add each guest's last three weeks, for anticipate.")
    ] = False,
    anonymize: Annotated[
        bool, Option("--anonymize", help="Replace every name and id. The same moves stay allowed.")
    ] = False,
    legend: Annotated[
        Path | None,
        Option(metavar="FILE", help="With --anonymize: write what each new name stands for."),
    ] = None,
    style: options.OutputFormat = Format.TEXT,
) -> None:
    """Read a cloud and its load into a file."""
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_path, new_page, print_json, progress_line
    from trimtab.formats.files import read_snapshot, write_json
    from trimtab.metrics.readings import GranularityError
    from trimtab.report.contents import contents, counts
    from trimtab.strategies.base import MetricsWanted

    if anonymize and output is None:
        raise InputError("give -o FILE to say where the anonymous copy goes")
    if (target := output or refresh) is None:
        raise InputError("give -o FILE to say where the snapshot goes, or --refresh FILE")
    if metrics and no_metrics:
        raise InputError("give --metrics or --no-metrics, not both")
    if profiles and (no_metrics or (snapshot_file and not metrics)):
        raise InputError(
            "--profiles needs samples: give --metrics, or read a cloud and its metrics"
        )
    if snapshot_file and (refresh or no_metrics):
        raise InputError("--refresh and --no-metrics are for reading a cloud, not a snapshot file")
    if legend and not anonymize:
        raise InputError("--legend is for --anonymize")
    if legend and os.path.realpath(legend) == os.path.realpath(target):
        raise InputError(f"{legend}: give the legend a file of its own; it holds the real names")
    inputs = Inputs(snapshot_file, cloud, region, nova_conf, config, metrics)
    for path in (target, legend):
        check_output_path(path, *inputs.files, refresh if anonymize else None)
    lost: list[str] = []
    with progress_line() as progress:
        previous = read_snapshot(refresh) if refresh else None
        profiles = profiles or bool(previous and any(each.profiles for each in previous.instances))
        wanted = None if no_metrics else MetricsWanted((), period, granularity, profiles=profiles)
        try:
            taken = inputs.read(wanted, progress, previous)
        except GranularityError as error:
            raise MetricsError(f"{error.cause}; give --granularity one of those.") from None
        warnings = taken.warnings
        if anonymize:
            from trimtab.anonymize.snapshot import anonymized

            taken, names, lost = anonymized(taken, progress)
            if legend:
                _write_privately(legend, names)
    write_json(target, taken)
    figures, warnings = counts(taken), warnings + lost
    if style is Format.JSON:
        print_json({"file": str(target), **figures, "warnings": warnings})
    else:
        page = new_page(everything=True)
        page.paragraph(f"{target} holds {contents(taken)}.")
        page.paragraph(f"The load of {figures['measured']:,} of the guests is known.")
        if anonymize:
            verdicts = "some verdicts are not" if lost else "the verdicts are"
            page.paragraph(f"Names and ids are replaced, and {verdicts} the same.")
        if legend:
            page.paragraph(f"{legend} has the real names. Keep it to yourself.")
        page.bullets("Warnings", warnings)
        print(page)
    if lost:
        raise Exit(1)


def _write_privately(path: Path, record: object) -> None:
    from trimtab.formats.files import write_json

    usual = os.umask(0o077)
    try:
        write_json(path, record)
    finally:
        os.umask(usual)
