"""Say why each move is made, and why each host that stays hot does."""

from collections.abc import Callable

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.reach import Indexes
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.search.board import Piece
from trimtab.search.heat import OTHER, Heat, load_of
from trimtab.search.outlook import Precaution
from trimtab.strategies.wording import identified, worded
from trimtab.text import counted, listed

_GUESTS_EXPLAINED = 3
_NEAR_MISSES_WEIGHED = 3


def reason_to_move(heat: Heat, piece: Piece) -> str:
    source, destination = heat.hosts[piece.home].name, heat.hosts[piece.at].name
    ending = f"{destination} ends at {heat.percent(piece.at):.1f}%"
    if heat.before[piece.home] <= heat.goal.threshold or not load_of(piece):
        awaited = listed(other.request.instance.label for other in heat.arrivals[piece.home])
        return f"Makes room on {source} for {awaited or 'a later move'}; {ending}."
    return (
        f"Takes {load_of(piece) / heat.size[piece.home]:.1f} points off {source}, which goes from "
        f"{heat.before[piece.home]:.1f}% to {heat.percent(piece.home):.1f}%; {ending}."
    )


def reason_for_precaution(heat: Heat, precaution: Precaution) -> str:
    piece = precaution.piece
    return (
        f"Ahead of the load: swings like the last hour's would take {heat.hosts[piece.home].name} "
        f"to {precaution.feared:.1f}%. It goes from {heat.before[piece.home]:.1f}% to "
        f"{heat.percent(piece.home):.1f}%; {heat.hosts[piece.at].name} ends at "
        f"{heat.percent(piece.at):.1f}%."
    )


class HotReasons:
    def __init__(self, heat: Heat, refusals: Callable[[Request, HostState], list[Refusal]]) -> None:
        self._heat, self._refusals = heat, refusals
        usable = np.flatnonzero(heat.goal.counted)
        self._roomiest: Indexes = usable[np.argsort(-heat.spare[usable], kind="stable")]
        self._spare = heat.spare[self._roomiest]

    def why_hot(self, host: int) -> str:
        heat = self._heat
        opening = f"{heat.hosts[host].name} stays at {heat.percent(host):.1f}%"
        gone = {piece.row for piece in heat.departures[host]}
        left = [entry for entry in heat.ranked(host) if entry[1] not in gone and entry[0] > 0]
        useful = [
            (load, row)
            for load, row in left
            if heat.is_worthwhile(load, host) or load >= heat.over[host]
        ]
        by_cause: dict[str, list[str]] = {}
        for load, row in useful[:_GUESTS_EXPLAINED]:
            guest = f"{identified(heat.census.guests[row])} ({load / heat.size[host]:.1f} points)"
            by_cause.setdefault(self._why_it_stays(row), []).append(guest)
        clauses = [f"{' or '.join(guests)}: {cause}" for cause, guests in by_cause.items()]
        if len(useful) > _GUESTS_EXPLAINED:
            rest = counted(len(useful) - _GUESTS_EXPLAINED, "smaller guest")
            clauses.append(f"nor {rest}")
        elif len(left) > len(useful):
            small = counted(len(left) - len(useful), "guest")
            clauses.append(f"{small}: each would gain less than min_gain={heat.goal.min_gain:g}")
        return f"{opening}. Cannot move {'; '.join(clauses) or 'a guest that is arriving'}."

    def _why_it_stays(self, row: int) -> str:
        heat = self._heat
        if (piece := heat.piece(row)) is None:
            return worded(heat.why_fixed(row)[0])
        load, reach = load_of(piece), piece.reach.hosts
        allowed = len(reach.indexes) - int(reach.mask[piece.home])
        roomy = self._roomiest[: np.searchsorted(-self._spare, -load, side="right")]
        inside = roomy[reach.mask[roomy]]
        if len(inside):
            return self._why_not_any(piece, inside)
        which = f"each of the {allowed:,} allowed hosts" if allowed > 1 else "the one allowed host"
        crowded = (
            f"it would put {which} over the threshold"
            if allowed
            else "the rules allow no other host"
        )
        if not len(roomy):
            return crowded if allowed else "no other host is in service with room for it"
        return f"{crowded}, and {self._why_not_any(piece, roomy)}"

    def _why_not_any(self, piece: Piece, roomy: Indexes) -> str:
        """By the host that comes closest to taking it."""
        heat = self._heat
        if not heat.may_add_move() and len(heat.with_room(piece, roomy[:1])):
            refused = self._refusals(piece.request, heat.hosts[roomy[0]])
            if not refused:
                return f"max_migrations={heat.goal.most_moves:g} is reached"
        found = [(self._faults(piece, at), at) for at in roomy[:_NEAR_MISSES_WEIGHED].tolist()]
        faults, host = min(found, key=lambda entry: len(entry[0]))
        fault = faults[0] if faults else "the search stopped before trying it"
        return f"{heat.hosts[host].name} has room, but {fault}"

    def _faults(self, piece: Piece, host: int) -> list[str]:
        heat = self._heat
        faults = [worded(each) for each in self._refusals(piece.request, heat.hosts[host])]
        if heat.room[host, OTHER] < piece.needs[OTHER]:
            goal = heat.goal
            unknown = " if unmeasured guests are fully busy" * bool(
                goal.other.unknown[piece.row] or goal.other.unknown[heat.census.rows_on(host)].any()
            )
            faults.append(
                f"its {goal.other.label} would pass {goal.other_ceiling:g}%{unknown} "
                "(other_threshold)"
            )
        return faults
