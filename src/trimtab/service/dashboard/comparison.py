"""The load that a plan predicted, beside what was measured after it."""

from dataclasses import replace
from typing import NamedTuple

from markupsafe import Markup

from trimtab.load.host_loads import CloudLoad, HostLoads, Reading, Tally, plan_load, tally
from trimtab.model.plan import Plan
from trimtab.report.html.environment import moment
from trimtab.report.html.listing import Column, Extra, listing
from trimtab.service.dashboard.visit import fragment, visit
from trimtab.service.engine.plans.measurement import Measured, measured_hosts, predicted_hosts
from trimtab.service.store.states import ACTIVE, State
from trimtab.service.store.tables import ActionPlan, Measurement
from trimtab.text import counted

_SHOWN = 100
_PREDICTED = (
    Column("Host", "name", has_note=True),
    Column("Before", "figure"),
    Column("Predicted", "figure"),
)
_MEASURED = (Column("Measured", "figure"), Column("Difference", "figure"), Column("Note"))


class Comparison(NamedTuple):
    load: CloudLoad
    status: str
    is_awaited: bool = False  # The engine has yet to measure.
    measured: Tally | None = None
    table: Markup | None = None


def comparison(row: ActionPlan, plan: Plan) -> Comparison:
    load = replace(plan_load(plan), hosts=predicted_hosts(visit.store, row.uuid, plan))
    if not plan.loads:
        return Comparison(load, "Not measured: this plan predicts no load.")
    found = next(iter(visit.store.find(Measurement, Measurement.plan_uuid == row.uuid)), None)
    measured = measured_hosts(found) if found else {}
    return Comparison(
        load,
        _status(row, found, measured),
        bool(found and found.next_try_at),
        tally((each.reading for each in measured.values()), load.threshold) if measured else None,
        _table(load, measured),
    )


def _table(load: CloudLoad, measured: dict[str, Measured]) -> Markup:
    """The hosts that the plan changes come first."""
    hosts = sorted(load.hosts, key=lambda e: (e.before == e.after, -(e.before.percent or 0)))
    top = max([load.top, *(each.percent or 0 for each in measured.values())])

    def bars(position: int) -> Markup:
        host = hosts[position]
        figures = {"before": host.before.percent, "after": host.after.percent}
        then = measured[host.name].percent if measured else None
        return fragment("bars.html", **figures, measured=then, threshold=load.threshold, top=top)

    key = ["○ before", "● predicted"]
    if measured:
        key.append("◇ measured")
    if load.threshold:
        key.append("¦ threshold")
    chart = Extra("\N{EM SPACE}".join(key), bars)
    columns = (*_PREDICTED, *_MEASURED) if measured else _PREDICTED
    rows = [_cells(load, host, measured.get(host.name)) for host in hosts]
    return listing("hosts", columns, rows, extra=chart, shown=_SHOWN, always_search=False)


def _cells(load: CloudLoad, host: HostLoads, then: Measured | None) -> tuple[str, ...]:
    predicted = (
        host.name,
        "freed" if load.is_freed(host) else "",
        host.before.figure,
        host.after.figure,
    )
    if then is None:
        return predicted
    notes = (
        f"{counted(then.unmeasured, 'guest')} unmeasured" if then.unmeasured else "",
        f"{counted(then.unplanned, 'guest')} not as planned" if then.unplanned else "",
    )
    gap = _gap(host.after, then.reading)
    return *predicted, then.reading.figure, gap, ", ".join(filter(None, notes))


def _gap(one: Reading, other: Reading) -> str:
    """Between the figures as they are shown."""
    if one.percent is None or other.percent is None or one.unmeasured or other.unmeasured:
        return "unknown"
    points = round(other.percent, 1) - round(one.percent, 1)
    return f"{points:+.1f}" if points else "0.0"


def _status(row: ActionPlan, found: Measurement | None, measured: dict[str, Measured]) -> str:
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
