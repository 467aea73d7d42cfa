"""The load that a plan predicted, beside what was measured after it."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from trimtab.load.host_loads import CloudLoad, HostLoads, Reading
from trimtab.model.plan import Plan
from trimtab.report.html.environment import moment
from trimtab.report.html.listing import Column, Extra, listing
from trimtab.service.dashboard.links import root
from trimtab.service.dashboard.page_request import fragment, page_request
from trimtab.service.dashboard.plans.kept_cloud import KeptPlan
from trimtab.service.engine.plans.measurement import MeasuredHost, measured_hosts, predicted_load
from trimtab.service.store.states import ACTIVE, State
from trimtab.service.store.tables import ActionPlan, Measurement
from trimtab.text import counted

_SHOWN = 100
_PREDICTED = (
    Column("Host", "name", has_note=True, pages="hosts"),
    Column("Before", "figure"),
    Column("Predicted", "figure"),
)
_MEASURED = (Column("Measured", "figure"), Column("Difference", "figure"), Column("Note"))


class Comparison(NamedTuple):
    """What a plan's page shows of its predicted and its measured load."""

    load: CloudLoad
    status: str
    is_awaited: bool = False  # The engine has yet to measure.
    measured: CloudLoad | None = None  # With the measured load as `after`.
    tables: Sequence[tuple[str, Markup]] = ()  # For each metric, with its label.


def comparison(row: ActionPlan, kept: KeptPlan) -> Comparison:
    own = Measurement.plan_uuid == row.uuid
    found = next(iter(page_request.store.find(Measurement, own)), None)
    progress = found and (found.measured_at, found.next_try_at, found.fault)
    key = "comparison", root(), row.state, progress
    return kept.once(key, lambda: _comparison(row, kept.plan, found))


def _comparison(row: ActionPlan, plan: Plan, found: Measurement | None) -> Comparison:
    load = predicted_load(page_request.store, row.uuid, plan)
    if not plan.loads:
        return Comparison(load, "Not measured: this plan predicts no load.")
    measured = measured_hosts(found) if found else {}

    def as_measured(each: CloudLoad) -> list[HostLoads]:
        further = None if each.metric == plan.metric else each.metric
        return [host._replace(after=measured[host.name].reading(further)) for host in each.hosts]

    then = load.with_hosts(as_measured) if measured else None
    tables = [
        (each.label, _table(each, then.by_metric[at] if then else None, measured))
        for at, each in enumerate(load.by_metric)
    ]
    is_awaited = bool(found and found.next_try_at)
    return Comparison(load, _status(row, found, measured), is_awaited, then, tables)


def _table(load: CloudLoad, then: CloudLoad | None, measured: dict[str, MeasuredHost]) -> Markup:
    """Of one metric. The hosts that the plan changes come first."""
    hosts = sorted(load.hosts, key=lambda e: (e.before == e.after, -(e.before.percent or 0)))
    top = max(load.top, then.top if then else 0)

    def bars(position: int) -> Markup:
        host = hosts[position]
        figures = {"before": host.before.percent, "after": host.after.percent}
        found = then.named[host.name].after.percent if then else None
        return fragment("bars.html", **figures, measured=found, threshold=load.threshold, top=top)

    key = ["○ before", "● predicted"]
    if measured:
        key.append("◇ measured")
    if load.threshold:
        key.append("¦ threshold")
    chart = Extra("\N{EM SPACE}".join(key), bars)
    columns = (*_PREDICTED, *_MEASURED) if measured else _PREDICTED
    rows = [
        (host.name, "freed" if load.is_freed(host) else "", host.before.figure, host.after.figure)
        + (_cells(host, then.named[host.name].after, measured[host.name].unplanned) if then else ())
        for host in hosts
    ]
    return listing(
        "hosts", columns, rows, extra=chart, shown=_SHOWN, always_search=False, root=root()
    )


def _cells(predicted: HostLoads, found: Reading, unplanned: int | None) -> tuple[str, ...]:
    notes = (
        f"{counted(found.unmeasured, 'guest')} unmeasured" if found.unmeasured else "",
        f"{counted(unplanned, 'guest')} not as planned" if unplanned else "",
    )
    return found.figure, _gap(predicted.after, found), ", ".join(filter(None, notes))


def _gap(one: Reading, other: Reading) -> str:
    """Between the figures as they are shown."""
    if one.percent is None or other.percent is None or one.unmeasured or other.unmeasured:
        return "unknown"
    points = round(other.percent, 1) - round(one.percent, 1)
    return f"{points:+.1f}" if points else "0.0"


def _status(row: ActionPlan, found: Measurement | None, measured: dict[str, MeasuredHost]) -> str:
    if row.state in (State.RECOMMENDED, *ACTIVE):
        return "Not measured yet: that is done after the plan has run."
    if found is None:
        if row.hostname is None:
            return "Not measured: the plan did not run."
        return "Not measured: the plan changed nothing, or an earlier release ran it."
    if found.measured_at:
        astray = sum(bool(each.unplanned) for each in measured.values())
        caveat = (
            f" On {counted(astray, 'host')} the guests are not those that the prediction assumed."
        )
        return f"Measured at {moment(found.measured_at)}.{caveat if astray else ''}"
    fault = (found.fault or "").removesuffix(".")
    if found.next_try_at is None:
        return f"Not measured: {fault}."
    if fault:
        return f"Not measured yet: {fault}. The next try is at {moment(found.next_try_at)}."
    return f"Not measured yet: the metrics need until {moment(found.due_at)} to show the new load."
