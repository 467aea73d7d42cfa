"""Keep a guest off a host whose memory is really in use, whatever Placement would hand out."""

from collections.abc import Hashable, Iterable

from trimtab.filters.base import Filter
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.search.census import Census, Floats
from trimtab.search.loads import measured_ram
from trimtab.search.warmth import STRAINED
from trimtab.text import listed


class ResidentRam(Filter):
    """Only what is measured refuses a host. What is not gets a warning."""

    code = "ram_ceiling"
    monotone = True
    moves_only = True

    def __init__(self, census: Census, ceiling: float | None) -> None:
        super().__init__(census.cluster)
        self._ceiling, self._load = ceiling, measured_ram(census)
        self._ids = [guest.id for guest in census.guests] if self._load.low.any() else []
        self._measured = self._by_guest(self._load.low)

    def request_key(self, request: Request) -> Hashable | None:
        applies = self._ceiling is not None and self._ids and request.instance.state != "stopped"
        return () if applies else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if self._ceiling is None or self.request_key(request) is None:
            return None
        percent = self._percent(self._measured, host, request.instance.id)
        if percent <= self._ceiling + 1e-9:
            return None
        return (
            f"the RAM in use there would reach {percent:.1f}%, over ram_ceiling={self._ceiling:g}"
        )

    def warnings(self, moves: Iterable[tuple[Request, HostState]]) -> list[str]:
        """The cluster must be as the moves leave it."""
        hosts = dict.fromkeys(host for each, host in moves if each.instance.state != "stopped")
        if not (hosts and self._ids):
            return []
        found, at_worst = [], self._by_guest(self._load.high)
        short = {host.name for host in hosts if self._percent(self._measured, host) > STRAINED}
        if short:
            found.append(f"The moves take {listed(sorted(short))} over {STRAINED:g}% RAM in use.")
        if unsure := {host.name for host in hosts if self._percent(at_worst, host) > 100} - short:
            found.append(
                f"Memory may run out on {listed(sorted(unsure))}, if the guests that have no RAM "
                "samples use all of theirs."
            )
        return found

    def _by_guest(self, amounts: Floats) -> dict[str, float]:
        return dict(zip(self._ids, amounts.tolist(), strict=True)) if self._ids else {}

    def _percent(self, amounts: dict[str, float], host: HostState, comer: str = "") -> float:
        guests = self.cluster.instances  # They show the stops that a plan makes.
        held = sum([amounts[ident] for ident in host.guests if guests[ident].state != "stopped"])
        if comer not in host.guests:
            held += amounts.get(comer, 0.0)
        return held / max(host.record.memory_mb, 1)
