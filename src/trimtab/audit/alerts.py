"""The hosts that every plan names, whatever it is for: down with guests, or overloaded."""

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.load.guest_table import Floats, GuestTable
from trimtab.load.measures import CPU, Load, dedicated_load
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Alert, Move
from trimtab.strategies.base import LoadLimit, Strategy
from trimtab.text import counted, listed

_IN_A_SUMMARY, _IN_A_WARNING = 3, 20  # Hosts.
_ROUNDING = 1e-9  # Points.


class Notice(NamedTuple):
    """Hosts with the same fault."""

    alerts: list[Alert]
    summary: str
    warning: str


def down_notices(cluster: Cluster, chosen: Container[str]) -> list[Notice]:
    down = [h for h in cluster.hosts if h.record.state == "down" and h.name in chosen]
    counts = {h.name: sum(guest.host == h.name for guest in h.guests.values()) for h in down}
    if not (counts := {name: count for name, count in counts.items() if count}):
        return []
    opening = f"{_are(len(counts), 'host')} down with {counted(sum(counts.values()), 'guest')}"
    each = (f"{name} ({counted(count, 'guest')})" for name, count in counts.items())
    return [
        Notice(
            [Alert(name, "down") for name in counts],
            f"{opening}: {listed(counts, _IN_A_SUMMARY)}.",
            f"Down, with guests: {listed(each, _IN_A_WARNING)}. This plan cannot move these "
            "guests. Bring each host back, or power it off and use `trimtab evacuate`.",
        )
    ]


def overload_notices(strategy: Strategy[Any], moves: Sequence[Move]) -> list[Notice]:
    """By the load once the moves are made. A guest with no samples counts as idle."""
    table, hosts, notices = strategy.table, strategy.cluster.hosts, []
    trips, dedicated = _trips(strategy, moves), dedicated_load(table)
    for limit in strategy.load_limits():
        percents = _percents_after(table, limit.load, trips)
        over = np.flatnonzero(percents > limit.percent + _ROUNDING)
        found = {
            host.name: percents.item(at)
            for at in over[np.argsort(-percents[over], kind="stable")].tolist()
            if (host := hosts[at]).record.state == "up"
            and host.name in strategy.selection.hosts
            and (host.record.status == "disabled" or not limit.only_disabled)
        }
        if found:
            notices.append(_overload(limit, found, has_moves=bool(moves)))
        if dedicated and limit.load.metric == CPU:
            percents, dedicated = _percents_after(table, dedicated, trips), None
            notices += _busy_dedicated_cores(strategy, percents, limit.percent)
    return notices


def _percents_after(table: GuestTable, load: Load, trips: NDArray[np.intp]) -> Floats:
    rows, sources, destinations = trips
    totals = table.per_host_once_landed(load.low)
    np.subtract.at(totals, sources, load.low[rows])
    np.add.at(totals, destinations, load.low[rows])
    return np.where(load.size > 0, load.percents(totals), 0.0)


def _busy_dedicated_cores(strategy: Strategy[Any], percents: Floats, most: float) -> list[Notice]:
    """No alert, since a pinned guest has its cores to itself however busy they are."""
    each = [
        f"{host.name} ({percent:.1f}%)"
        for host, percent in zip(strategy.cluster.hosts, percents.tolist(), strict=True)
        if percent > most + _ROUNDING and host.name in strategy.selection.hosts
    ]
    if not each:
        return []
    opening = f"The dedicated cores of {counted(len(each), 'host')} are over {most:g}%"
    return [
        Notice(
            [],
            f"{opening}: {listed(each, _IN_A_SUMMARY)}.",
            f"{opening}: {listed(each, _IN_A_WARNING)}. Pinned guests do not compete for their "
            "cores, so no move would help them.",
        )
    ]


def _trips(strategy: Strategy[Any], moves: Sequence[Move]) -> NDArray[np.intp]:
    """Three rows: each move's guest in the guest table, its source and its destination."""
    table, named = strategy.table, strategy.cluster.host_named
    row_of = table.row_of if moves else {}
    trips = [
        (row_of[move.instance], named[move.source].index, named[move.destination].index)
        for move in moves
    ]
    return np.array(trips, dtype=np.intp).reshape(-1, 3).T


def _overload(limit: LoadLimit, percents: dict[str, float], *, has_moves: bool) -> Notice:
    each = [f"{name} ({percent:.1f}%)" for name, percent in percents.items()]
    hosts = _are(len(each), "disabled host" if limit.only_disabled else "host")
    level = f"{limit.percent:g}% {limit.load.label}" + (" after the moves" if has_moves else "")
    parameter = f" ({limit.parameter})" if limit.parameter else ""
    if limit.only_disabled:
        advice = "Balancing leaves a disabled host alone. Enable it, or drain it."
    else:
        advice = f"To lower that, plan with workload_balance and -p metrics={limit.load.metric}."
    return Notice(
        [Alert(name, "overloaded") for name in percents],
        f"{hosts} over {level}: {listed(each, _IN_A_SUMMARY)}.",
        f"Over {level}{parameter}: {listed(each, _IN_A_WARNING)}. {advice}",
    )


def _are(count: int, noun: str) -> str:
    return f"{counted(count, noun)} {'is' if count == 1 else 'are'}"
