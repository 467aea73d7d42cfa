"""Keep a guest off a host whose memory is really in use, whatever Placement would hand out."""

from collections.abc import Iterable
from dataclasses import replace

from trimtab.filters.base import Filter
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.load.measures import RAM, STRAINED, measure
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.search.constraints import Limit
from trimtab.text import listed


class ResidentRam(Filter):
    """The rule behind `ram_ceiling`. Only what is measured refuses a host; the rest gets a warning.

    The search takes it as a `Limit`. As a filter, it judges a named move and words a refusal.
    """

    code = "ram_ceiling"
    monotone = True
    moves_only = True

    def __init__(self, table: GuestTable, ceiling: float | None) -> None:
        super().__init__(table.cluster)
        self._table, self._load = table, measure(table, RAM)
        self._is_measured = bool(self._load.low.any())
        self._ceiling = ceiling if self._is_measured else None

    def limits(self) -> list[Limit]:
        if self._ceiling is None:
            return []
        running = replace(self._load, high=self._load.low * ~self._table.stopped)
        return [Limit(running, self._ceiling, exempt=self._table.stopped, holds_in_swaps=True)]

    def refuses(self, request: Request, host: HostState) -> str | None:
        if self._ceiling is None or request.instance.state == "stopped":
            return None
        percent = self._percent(self._load.low, host, request.instance.id)
        if percent <= self._ceiling + 1e-9:
            return None
        return (
            f"the RAM in use there would reach {percent:.1f}%, over ram_ceiling={self._ceiling:g}"
        )

    def warnings(self, moves: Iterable[tuple[Request, HostState]]) -> list[str]:
        """The cluster must be as the moves leave it."""
        hosts = dict.fromkeys(host for each, host in moves if each.instance.state != "stopped")
        if not self._is_measured:
            return []
        found, low, high = [], self._load.low, self._load.high
        if short := {host.name for host in hosts if self._percent(low, host) > STRAINED}:
            found.append(f"The moves take {listed(sorted(short))} over {STRAINED:g}% RAM in use.")
        if unsure := {host.name for host in hosts if self._percent(high, host) > 100} - short:
            found.append(
                f"Memory may run out on {listed(sorted(unsure))}, if the guests that have no RAM "
                "samples use all of theirs."
            )
        return found

    def _percent(self, amounts: Floats, host: HostState, arriving: str | None = None) -> float:
        guests, row_of = self.cluster.instances, self._table.row_of  # These show a plan's stops.
        ids = [ident for ident in host.guests if guests[ident].state != "stopped"]
        if arriving and arriving not in host.guests:
            ids.append(arriving)
        total = amounts[[row_of[ident] for ident in ids]].sum() + self._load.overhead[host.index]
        return float(total / max(self._load.size[host.index], 1))
