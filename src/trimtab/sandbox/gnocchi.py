"""Guests' loads, as the one Gnocchi query that trimtab makes would give them."""

import time
from datetime import UTC, datetime
from functools import cache
from itertools import accumulate

from msgspec import Struct, field

from trimtab.cloud.protocol import Refused
from trimtab.metrics.readings import USUAL_POLLING
from trimtab.metrics.usage import PEAK_SECONDS
from trimtab.sandbox.web import Call, Json, Routes, converted

routes = Routes("/metric/v1")


class _Ids(Struct):
    id: list[str]


class _Search(Struct):
    among: _Ids = field(name="in")


class _Query(Struct):
    search: _Search
    operations: list[str | tuple[str, str]]


@routes.on("POST", "/aggregates")
def _aggregates(call: Call) -> Json:
    query, estate = converted(call.json(), _Query, "body"), call.world.estate
    if not 1 <= (step := call.number("granularity", USUAL_POLLING)) <= 10**8:
        raise Refused("The granularity is out of range.", 400)
    meters = {operand[0] for operand in query.operations if isinstance(operand, tuple)}
    # A reader fixes its "now" before its first query, and drops any sample after that.
    newest, spacing = int(time.time()) - USUAL_POLLING, max(step, USUAL_POLLING)

    @cache
    def start(age: int) -> str:
        return datetime.fromtimestamp(newest - age * spacing - step, UTC).isoformat()

    def series(values: list[float]) -> Json:
        ages = range(len(values) - 1, -1, -1)
        return {"mean": [(start(age), step, v) for age, v in zip(ages, values, strict=True)]}

    ids = query.search.among.id
    if not all(ident in estate.guests for ident in ids):  # Gnocchi's ids are in lower case.
        spelled = {ident.lower(): ident for ident in estate.guests}
        ids = [ident if ident in estate.guests else spelled.get(ident, "") for ident in ids]
    measures: Json = {}
    for guest in (estate.guests[ident] for ident in ids if ident):
        usage, own = guest.usage, measures.setdefault(guest.id.lower(), {})
        if "cpu" in meters and usage.cpu_percent is not None:
            nanoseconds = 1e7 * spacing * max(estate.flavors[guest.flavor].vcpus, 1)  # For 1%.
            percents = _history(usage.cpu_percent, usage.cpu_percent_peak, spacing)
            own["cpu"] = series([0.0, *accumulate(each * nanoseconds for each in percents)])
        if "memory.resident" in meters and usage.ram_mb is not None:
            own["memory.resident"] = series(_history(usage.ram_mb, usage.ram_mb_peak, spacing))
    return {"measures": measures}


def _history(mean: float, peak: float | None, spacing: int) -> list[float]:
    """Oldest first. The peak is as long ago as still counts, so that it is not in the mean."""
    if peak is None:
        return [mean]
    return [peak, *[mean] * max(1, (PEAK_SECONDS - 1) // spacing)]
