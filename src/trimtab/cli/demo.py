"""`trimtab demo`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from trimtab.cli import options
from trimtab.cli.options import Format
from trimtab.errors import InputError, MetricsError

if TYPE_CHECKING:
    from trimtab.model.plan import Plan
    from trimtab.model.snapshot import Snapshot

EXAMPLES = options.examples(
    "trimtab demo --hosts 200 -o cloud.json --metrics day.csv", "trimtab demo --noisy"
)
_MOST_HOSTS_WITH_A_DAY = 5000


def demo(
    hosts: Annotated[int, Option(min=1, max=100_000, metavar="N", help="How many hosts.")] = 96,
    seed: Annotated[
        int, Option(min=0, metavar="S", help="Each seed gives another made-up cloud.")
    ] = 1,
    parameters: options.ParameterList = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Also write the cloud, as a snapshot."),
    ] = None,
    metrics: Annotated[
        Path | None,
        Option("--metrics", metavar="FILE", help="Also write a day of its load, to replay."),
    ] = None,
    html: options.Html = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
    noisy: Annotated[
        bool,
        Option("--noisy", help="Saturate a few hosts, and plan with noisy_neighbor for the steal."),
    ] = False,
) -> None:
    """Plan for a made-up cloud with zones, pools and groups."""
    import shlex

    from trimtab.audit.pipeline import make_plan
    from trimtab.cli.output import check_output_paths, new_page, print_json, progress_line
    from trimtab.cli.planning import parameters_from, write_report
    from trimtab.demo.day import generate_day
    from trimtab.demo.generate import generate_cloud
    from trimtab.formats.files import replace_file, write_json
    from trimtab.report.contents import contents
    from trimtab.report.plan import write_plan

    check_output_paths(output, html)
    _check_day(metrics, hosts, output, html)
    given = parameters_from(parameters)
    with progress_line() as progress:
        progress("making up a cloud")
        snapshot = generate_cloud(hosts, seed, noisy=noisy)
        strategy = "noisy_neighbor" if noisy else "workload_balance"
        try:
            plan = make_plan(snapshot, strategy, given, progress=progress)
        except MetricsError:  # Its advice is for `plan`: here --metrics names a file to write.
            raise InputError(
                "the demo has no history of load for these parameters. Write one with "
                "`trimtab demo -o cloud.json --metrics day.csv`, and give those files to "
                "`trimtab plan`."
            ) from None
        if metrics:
            progress("making up a day")
            replace_file(metrics, "".join(generate_day(snapshot, seed).csv_parts()).encode())
    if output:
        write_json(output, snapshot)
    if html:
        write_report(html, snapshot, plan)
    if style is Format.JSON:
        print_json(plan)
        return
    page = new_page(everything)
    page.paragraph(f"A made-up cloud: {contents(snapshot)}.")
    page.gap()
    write_plan(page, plan)
    page.heading("Try next")
    file = shlex.quote(str(output or "cloud.json"))
    if not output:
        page.command(f"trimtab demo --hosts {hosts} --seed {seed}{' --noisy' * noisy} -o {file}")
    guest = plan.moves[0].instance_name if plan.moves else snapshot.instances[0].name
    page.command(f"trimtab explain {file} {guest}")
    if noisy:
        page.command(f"trimtab top {file} --by steal")
    choice = "-s noisy_neighbor -p steal_threshold=5" if noisy else "-p threshold=22"
    page.command(f"trimtab plan {file} {choice} -o plan.json")
    if metrics:
        page.command(f"trimtab replay {file} --metrics {shlex.quote(str(metrics))}")
    if report := html or _cached_report(snapshot, plan):
        page.heading("See this plan in a browser")
        print(page)
        print(f"  {report.resolve().as_uri()}")  # Never wrapped, so that it can be clicked.
    else:
        page.command(f"trimtab plan {file}{f' -s {strategy}' * noisy} --html plan.html")
        print(page)


def _check_day(path: Path | None, hosts: int, *others: Path | None) -> None:
    from trimtab.cli.output import check_output_path

    check_output_path(path)
    if path and os.path.realpath(path) in [os.path.realpath(each) for each in others if each]:
        raise InputError(f"{path}: is given for two outputs; choose two files")
    if path and hosts > _MOST_HOSTS_WITH_A_DAY:
        raise InputError(
            f"--metrics: a day takes 0.4 MB for each host, so --hosts must be at most "
            f"{_MOST_HOSTS_WITH_A_DAY:,}"
        )


def _cached_report(snapshot: "Snapshot", plan: "Plan") -> Path | None:
    """In trimtab's own folder of the user's cache, if that can be written."""
    from trimtab.cli.planning import write_report

    try:
        cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
        folder = (cache if cache.is_absolute() else Path.home() / ".cache") / "trimtab"
        folder.mkdir(parents=True, exist_ok=True)
        write_report(folder / "demo.html", snapshot, plan)
    except (OSError, RuntimeError, InputError):  # RuntimeError: the user has no home.
        return None
    return folder / "demo.html"
