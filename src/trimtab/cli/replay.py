"""`trimtab replay`."""

import math
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from trimtab.cli import options
from trimtab.cli.options import Format
from trimtab.errors import InputError

if TYPE_CHECKING:
    from trimtab.replay.setup import Setup

EXAMPLES = options.examples(
    "trimtab replay cloud.json --metrics day.csv -p threshold=30 --html day.html",
    "trimtab replay --os-cloud prod --hours 48 -p threshold=50,60,70",
    "trimtab replay --os-cloud prod --hours 168 --recommend 20",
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
    strategy: Annotated[
        str,
        Option(
            "--strategy", "-s", metavar="NAME", help="A strategy that balances or consolidates."
        ),
    ] = "workload_balance",
    parameters: Annotated[
        list[str] | None,
        Option(
            "--parameter",
            "-p",
            metavar="NAME=VALUE",
            help="A parameter of the strategy. Several thresholds are compared. Repeatable.",
        ),
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Audit at most this often, not at every sample."),
    ] = None,
    hours: Annotated[
        float | None,
        Option(
            metavar="N",
            help="How many hours to replay. By default a whole file, or 24 hours from "
            "another source.",
        ),
    ] = None,
    until: Annotated[
        str | None,
        Option(metavar="TIME", help="Where the history ends, such as 2026-01-06T00:00Z."),
    ] = None,
    hot: Annotated[
        float | None,
        Option(
            metavar="PERCENT",
            help="Count a host as overloaded over this percentage, in place of 80. Not for "
            "workload_balance, which uses its threshold.",
        ),
    ] = None,
    automation: Annotated[
        bool,
        Option(
            "--automation", help="Apply the limits and windows of [automation] in trimtab.conf."
        ),
    ] = False,
    timed_moves: Annotated[
        bool,
        Option("--timed-moves", help="Let each move take time, estimated from the guest's size."),
    ] = False,
    budget: Annotated[
        int | None,
        Option(
            "--recommend",
            min=1,
            max=10**9,
            metavar="MOVES",
            help="Pick the lowest threshold that takes at most this many moves a day, and print "
            "the command that automates it. Implies --automation.",
        ),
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
    """Show what a strategy would have done over recorded load. Nothing is moved."""
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_paths, new_page, print_json, progress_line
    from trimtab.cli.planning import scope_from
    from trimtab.formats.files import replace_file, write_json
    from trimtab.metrics.csv_file.source import CsvFile
    from trimtab.replay.recommend import check_recommendable, recommend
    from trimtab.replay.replay import Replayer
    from trimtab.report.replay import write_replay

    inputs = Inputs(snapshot, cloud, region, nova_conf, config, metrics)
    check_output_paths(output, html, scope, *inputs.files)
    chosen, runs = scope_from(scope, zones, aggregates, exclusions), _runs(parameters or [])
    limits = inputs.settings.automation if automation or budget else None
    setup = _setup(strategy, hot)._replace(automation=limits, timed_moves=timed_moves)
    for each in runs:  # Before the cloud is read, which can take minutes.
        setup.metrics_wanted(each)
    if budget:
        check_recommendable(setup, runs)
    _check_spans(interval, hours)
    end = None if until is None else _unix_time(until)
    with progress_line() as progress:
        state, source = inputs.read_with_source(progress)
        if hours is None and not isinstance(source, CsvFile):
            hours = _HOURS_FROM_A_STORE
        replayer = Replayer(
            state,
            source,
            runs[0],
            setup=setup,
            interval=interval,
            end=end,
            span=3600 * (hours or math.inf),
            scope=chosen,
            added_filters=inputs.settings.filters_for(strategy),
            progress=progress,
        )
        result = recommend(replayer, runs[0], budget) if budget else replayer.compare(runs)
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


def _setup(strategy: str, hot: float | None) -> "Setup":
    from trimtab.replay.setup import BALANCE, Setup

    if hot is None:
        return Setup(strategy)
    if strategy == BALANCE:
        raise InputError(f"--hot is for other strategies; with {BALANCE}, give -p threshold")
    if not 1 <= hot <= 100:
        raise InputError(f"--hot must be a percentage from 1 to 100, not {hot:g}")
    return Setup(strategy, hot)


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
