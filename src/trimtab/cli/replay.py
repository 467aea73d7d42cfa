"""`trimtab replay`."""

import math
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from trimtab.cli import options
from trimtab.cli.options import Format
from trimtab.errors import InputError

EXAMPLES = options.examples(
    "trimtab replay cloud.json --metrics day.csv -p threshold=30 --html day.html",
    "trimtab replay --os-cloud prod --hours 48 -p threshold=50,60,70",
)
_HOURS_FROM_A_STORE = 24
_MOST_HOURS = 24 * 366
_MOST_THRESHOLDS = 20


def replay(
    snapshot: options.OptionalSnapshotFile = None,
    metrics: Annotated[
        list[Path] | None,
        Option("--metrics", metavar="FILE", help="The history, as a CSV file. Repeatable."),
    ] = None,
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    parameters: Annotated[
        list[str] | None,
        Option(
            "--parameter",
            "-p",
            metavar="NAME=VALUE",
            help="A parameter of workload_balance. Several thresholds are compared. Repeatable.",
        ),
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Audit at most this often, not at every sample."),
    ] = None,
    hours: Annotated[
        float | None,
        Option(metavar="N", help="How much to replay: by default a whole file, or else 24."),
    ] = None,
    until: Annotated[
        str | None,
        Option(metavar="TIME", help="Where the history ends, such as 2026-01-06T00:00Z."),
    ] = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    zones: options.Zones = None,
    aggregates: options.Aggregates = None,
    exclusions: options.Exclusions = None,
    scope: options.ScopeFile = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Also write the figures and moves as JSON."),
    ] = None,
    html: options.Html = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Show what balancing would have done over recorded load. Nothing is moved."""
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_paths, new_page, print_json, progress_line
    from trimtab.cli.planning import scope_from
    from trimtab.formats.files import replace_file, write_json
    from trimtab.metrics.csv_file.source import CsvFile
    from trimtab.replay.player import STRATEGY
    from trimtab.replay.replay import metrics_to_replay, replay_history
    from trimtab.report.replay import write_replay

    inputs = Inputs(snapshot, cloud, region, nova_conf, config, metrics)
    check_output_paths(output, html, scope, *inputs.files)
    chosen, runs = scope_from(scope, zones, aggregates, exclusions), _runs(parameters or [])
    metrics_to_replay(runs)
    _check_spans(interval, hours)
    end = None if until is None else _unix_time(until)
    with progress_line() as progress:
        state, source = inputs.read_with_source(progress)
        if hours is None and not isinstance(source, CsvFile):
            hours = _HOURS_FROM_A_STORE
        result = replay_history(
            state,
            source,
            runs,
            interval=interval,
            end=end,
            span=3600 * (hours or math.inf),
            scope=chosen,
            added_filters=inputs.settings.filters_for(STRATEGY),
            progress=progress,
        )
    if output:
        write_json(output, result)
    if html:
        from trimtab.report.html.replay import replay_page

        replace_file(html, replay_page(result, state, chosen).encode())
    if style is Format.JSON:
        print_json(result)
        return
    page = new_page(everything)
    write_replay(page, result)
    for what, path in (("The figures and moves are", output), ("The report is", html)):
        if path:
            page.heading(f"{what} in {path}.")
    print(page)


def _runs(pairs: list[str]) -> list[dict[str, str]]:
    """Thresholds may be repeated, or listed with commas."""
    from trimtab.cli.planning import parameters_from

    listings = [pair for pair in pairs if pair.partition("=")[0].strip() == "threshold"]
    rest = parameters_from([pair for pair in pairs if pair not in listings])
    texts = (pair.partition("=")[2].strip(" []") for pair in listings)
    thresholds = dict.fromkeys(each.strip() for text in texts for each in text.split(","))
    if len(thresholds) > _MOST_THRESHOLDS:
        raise InputError(f"-p threshold: at most {_MOST_THRESHOLDS} can be compared at once")
    if len(thresholds) > 1 and "thresholds" in rest:
        raise InputError("-p thresholds takes the place of -p threshold; give one")
    return [rest | {"threshold": each} for each in thresholds] or [rest]


def _check_spans(interval: float | None, hours: float | None) -> None:
    if interval is not None and not 0 < interval < math.inf:
        raise InputError(f"--interval must be a number of seconds above 0, not {interval:g}")
    if hours is not None and not 0 < hours <= _MOST_HOURS:
        raise InputError(f"--hours must be above 0 and at most {_MOST_HOURS:,}, not {hours:g}")


def _unix_time(text: str) -> float:
    from trimtab.model.snapshot import in_utc

    try:
        if (seconds := in_utc(datetime.fromisoformat(text.strip())).timestamp()) > 0:
            return seconds
    except (ValueError, OverflowError):
        pass
    raise InputError(f"--until {text}: expected a time such as 2026-01-06T00:00Z")
