"""What the commands that make a plan have in common."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from trimtab.audit.pipeline import check_time_limit, make_plan
from trimtab.cli.inputs import Inputs
from trimtab.cli.options import Format
from trimtab.cli.output import new_page, note, print_json, progress_line
from trimtab.errors import InputError
from trimtab.formats.files import replace_file, write_json
from trimtab.formats.scope_file import read_scopes
from trimtab.model.plan import Plan
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.report.plan import write_plan
from trimtab.strategies.catalogue import BUILT_IN, strategy_named, strategy_names
from trimtab.strategies.parameters import parse_parameters
from trimtab.text import did_you_mean

_EXCLUSIONS = {
    "host": "exclude_hosts",
    "aggregate": "exclude_aggregates",
    "instance": "exclude_instances",
    "project": "exclude_projects",
    "metadata": "exclude_metadata",
}


def parameters_from(pairs: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, value = map(str.strip, pair.partition("="))
        if not equals or not name:
            raise InputError(f"-p {pair}: expected NAME=VALUE, such as threshold=30")
        if found.setdefault(name, value) != value:
            raise InputError(f"-p {name}: given twice, as {found[name]} and {value}")
    return found


def scope_from(
    files: list[Path] | None,
    zones: list[str] | None,
    aggregates: list[str] | None,
    exclusions: list[str] | None,
) -> Scope:
    fields: dict[str, Any] = asdict(read_scopes(files or ()))
    if (zones or aggregates) and (fields["zones"] or fields["aggregates"]):
        note("The hosts of --zone and --aggregate are added to those that --scope names.")
    fields["zones"] += tuple(zones or ())
    fields["aggregates"] += tuple(aggregates or ())
    for exclusion in exclusions or ():
        kind, _, name = exclusion.partition("=")
        if kind not in _EXCLUSIONS or not name or (kind == "metadata" and "=" not in name):
            raise InputError(
                f"--exclude {exclusion}: expected host=NAME, aggregate=NAME, instance=ID, "
                "project=ID or metadata=KEY=VALUE"
            )
        fields[_EXCLUSIONS[kind]] += (tuple(name.split("=", 1)) if kind == "metadata" else name,)
    return Scope(**fields)


def plan_for(
    inputs: Inputs,
    strategy: str,
    parameters: Mapping[str, Any],
    scope: Scope,
    time_limit: float | None,
    from_cloud: Callable[[Snapshot], Mapping[str, Any]] = lambda _: {},
) -> tuple[Snapshot, Plan]:
    """Everything that was typed is checked before the cloud is read.

    `from_cloud` gives the parameters that depend on what is read, such as selected hosts.
    """
    kind = strategy_named(strategy)
    wanted = kind.metrics_wanted(parse_parameters(kind.parameters_type, parameters, strategy))
    check_time_limit(time_limit)
    warnings = _about_added_filters(inputs.settings.filters)
    if inputs.snapshot_file and not inputs.metrics and {"period", "granularity"} & {*parameters}:
        warnings.append("period and granularity have no effect on the load that a snapshot holds.")
    with progress_line() as progress:
        snapshot = inputs.read(wanted, progress)
        plan = make_plan(
            snapshot,
            strategy,
            {**parameters, **from_cloud(snapshot)},
            scope=scope,
            added_filters=inputs.settings.filters_for(strategy),
            time_limit=time_limit,
            progress=progress,
        )
    return snapshot, replace(plan, warnings=plan.warnings + warnings)


def write_report(path: Path, snapshot: Snapshot, plan: Plan) -> None:
    """For a plan that has just been made from the snapshot."""
    from trimtab.report.html.report import report_page

    replace_file(path, report_page(snapshot, plan, is_new=True).html.encode())


def deliver(
    snapshot: Snapshot,
    plan: Plan,
    output: Path | None,
    html: Path | None,
    style: Format,
    everything: bool,
) -> None:
    if output:
        write_json(output, plan)
    if html:
        write_report(html, snapshot, plan)
    if style is Format.JSON:
        print_json(plan)
        return
    page = new_page(everything)
    write_plan(page, plan)
    if output:
        page.heading(f"The plan is in {output}.")
    if html:
        page.heading(f"The report is in {html}.")
    print(page)


def _about_added_filters(by_strategy: Mapping[str, object]) -> list[str]:
    if by_strategy.keys() <= BUILT_IN.keys():
        return []
    known = strategy_names()
    return [
        f"The option `filters` names {name!r}, which is no strategy.{did_you_mean(name, known)}"
        for name in by_strategy
        if name not in known
    ]
