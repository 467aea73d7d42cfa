"""A board that knows how warm each host is, so that guests which must move land somewhere cool."""

from collections.abc import Callable, Container

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.manager import FilterManager
from trimtab.filters.reach import HostSet, Indexes, Mask, Reach, ReachIndex
from trimtab.model.request import Request
from trimtab.model.snapshot import FAILED_STATUSES
from trimtab.search import loads
from trimtab.search.board import Board, Piece
from trimtab.search.census import Census, Floats

STRAINED = 90.0  # Percent of measured CPU or RAM, over which a host is a last resort.
_LAST_RESORT = 1e4  # Points: warmer than any host.
_FAILED_BEFORE = 1e5


class Warmth(Board):
    """By measured CPU if most running guests have samples, and otherwise by what is allocated."""

    def __init__(
        self,
        census: Census,
        manager: FilterManager,
        index: ReachIndex,
        held_back: Callable[[Request], list[Refusal]],
        move_cold: Container[str] = (),
    ) -> None:
        """`move_cold` has the ids of running guests that are not to move live."""
        super().__init__(census, manager, index, held_back)
        self._move_cold = move_cold
        cpu, ram = loads.measured_cpu(census), loads.measured_ram(census)
        self.is_measured = _is_mostly_known(cpu)
        if self.is_measured:
            self.metric, self._loads = "instance_cpu_usage", (cpu, ram)
        else:
            self.metric = "allocated_ram"
            self._loads = loads.allocated_ram(census), loads.allocated_vcpus(census)
        self._sizes = [np.maximum(load.size, 1e-9) for load in self._loads]
        self._levels = [census.per_host(load.high) for load in self._loads]
        # For each: the guests' amounts, the hosts' sums of them, and the hosts' limits.
        self._strains = [
            (amounts, census.per_host(amounts), STRAINED * load.size)
            for load in (cpu, ram)
            if load.low.any()
            for amounts in [load.high if _is_mostly_known(load) else load.low]
        ]
        self._failed: dict[str | None, list[int]] = {}
        for each in self.cluster.snapshot.migrations:
            host = self.cluster.host_named.get(each.destination or "")
            if host and each.status in FAILED_STATUSES:
                self._failed.setdefault(each.source, []).append(host.index)

    def request_for(self, row: int) -> Request:
        guest = self.census.guests[row]
        return self.cluster.request(guest, "cold" if guest.id in self._move_cold else None)

    def cost(self, piece: Piece, hosts: Indexes) -> Floats:
        """About the percentage at which each host would end. An unmeasured guest is fully busy."""
        first, second = (
            (level[hosts] + load.high[piece.row]) / size[hosts]
            for level, load, size in zip(self._levels, self._loads, self._sizes, strict=True)
        )
        if self.is_measured:
            cost: Floats = first + 0.01 * second + 10 * np.maximum(second - STRAINED, 0)
        else:
            cost = np.maximum(first, second) + 0.01 * (first + second)
        if self._strains:
            cost += _LAST_RESORT * self.strained(piece, hosts)
        if failed := self._failed.get(piece.request.source.name):
            cost += _FAILED_BEFORE * np.isin(hosts, failed)
        return cost

    def strained(self, piece: Piece, hosts: Indexes) -> Mask:
        """For each host, whether it would end over `STRAINED` with the guest."""
        found = np.zeros(len(hosts), dtype=bool)
        if piece.request.instance.state != "stopped":
            for amounts, levels, limits in self._strains:
                found |= levels[hosts] + amounts[piece.row] > limits[hosts]
        return found

    def percent_with(self, piece: Piece, host: int) -> float:
        """Of `metric`, at worst."""
        level = self._levels[0][host] + self._loads[0].high[piece.row]
        return float(level / self._sizes[0][host])

    def percents(self) -> tuple[Floats, Floats]:
        """Of `metric`, for each host, before and after the moves. Only what is known counts."""
        before, after = self.before_and_after(self._loads[0].low)
        return before / self._sizes[0], np.maximum(after, 0) / self._sizes[0]

    def confine(self, pieces: list[Piece], wanted: Mask) -> None:
        """From now on these guests go to no other hosts."""
        narrowed = {own: HostSet(own.mask & wanted) for own in {p.reach.hosts for p in pieces}}
        for piece in pieces:
            piece.reach = Reach(narrowed[piece.reach.hosts], piece.reach.changing)

    def _shift(self, piece: Piece, host: int) -> None:
        for level, load in zip(self._levels, self._loads, strict=True):
            level[piece.at] -= load.high[piece.row]
            level[host] += load.high[piece.row]
        for amounts, levels, _ in self._strains:
            levels[piece.at] -= amounts[piece.row]
            levels[host] += amounts[piece.row]
        super()._shift(piece, host)


def _is_mostly_known(load: loads.Load) -> bool:
    return bool(load.low.any() and 2 * load.unknown.sum() < len(load.unknown))
