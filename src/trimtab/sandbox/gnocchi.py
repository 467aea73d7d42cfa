"""Guests' loads, as the one Gnocchi query that trimtab makes would give them."""

import math
import time
from datetime import UTC, datetime
from itertools import accumulate, repeat

from msgspec import Struct, field

from trimtab.cloud.protocol import Refused
from trimtab.metrics.readings import USUAL_POLLING
from trimtab.metrics.series import PEAK_SECONDS
from trimtab.sandbox.web import ApiCall, Json, RouteTable, converted

routes = RouteTable("/metric/v1")
RETENTION = 30 * 86400  # As under Ceilometer's default archive policy.


class _Ids(Struct):
    id: list[str]


class _Search(Struct):
    among: _Ids = field(name="in")


class _Query(Struct):
    search: _Search
    operations: list[str | tuple[str, str]]


@routes.on("POST", "/aggregates")
def _aggregates(call: ApiCall) -> Json:
    query, state = converted(call.json(), _Query, "body"), call.world.state
    if not 1 <= (step := call.number("granularity", USUAL_POLLING)) <= 10**8:
        raise Refused("The granularity is out of range.", 400)
    meters = {operand[0] for operand in query.operations if isinstance(operand, tuple)}
    spacing = step * math.ceil(USUAL_POLLING / step)
    starts = _starts(call, step, spacing)

    def series(values: list[float]) -> Json:
        """The last value is the newest."""
        count = min(len(values), len(starts))
        recent = zip(starts[len(starts) - count :], repeat(step), values[len(values) - count :])
        return {"mean": list(recent)}

    ids = query.search.among.id
    if not all(ident in state.guests for ident in ids):  # Gnocchi's ids are in lower case.
        spelled = {ident.lower(): ident for ident in state.guests}
        ids = [ident if ident in state.guests else spelled.get(ident, "") for ident in ids]
    measures: Json = {}
    for guest in (state.guests[ident] for ident in ids if ident):
        usage, own = guest.usage, measures.setdefault(guest.id.lower(), {})
        if "cpu" in meters and usage.cpu_percent is not None:
            nanoseconds = 1e7 * spacing * max(state.flavors[guest.flavor].vcpus, 1)  # For 1%.
            percents = _history(usage.cpu_percent, usage.cpu_percent_peak, spacing, len(starts))
            own["cpu"] = series([0.0, *accumulate(each * nanoseconds for each in percents)])
        if "memory.resident" in meters and usage.ram_mb is not None:
            sizes = _history(usage.ram_mb, usage.ram_mb_peak, spacing, len(starts))
            own["memory.resident"] = series(sizes)
    return {"measures": measures}


def _starts(call: ApiCall, step: int, spacing: int) -> list[str]:
    """Of the ended intervals that were asked for, and that hold a reading."""
    now, start, stop = time.time(), call.moment("start"), call.moment("stop")
    oldest = max(now - max(RETENTION, 2 * spacing), start.timestamp() + step if start else 0)
    newest = min(now, stop.timestamp() if stop else now)
    ends = range(math.ceil(oldest / spacing) * spacing, int(newest) + 1, spacing)
    return [datetime.fromtimestamp(end - step, UTC).isoformat() for end in ends]


def _history(mean: float, peak: float | None, spacing: int, length: int) -> list[float]:
    """Oldest first. The peak is as long ago as still counts, so that it is not in the mean.

    A guest with no peak has no history: two samples would give it one.
    """
    if peak is None:
        return [mean]
    since_peak = max(1, (PEAK_SECONDS - 1) // spacing)
    return [*[mean] * (length - since_peak - 1), peak, *[mean] * since_peak]
