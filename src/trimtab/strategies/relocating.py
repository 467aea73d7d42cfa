"""What the strategies share that know which guests must move, and ask only where to."""

from collections.abc import Callable, Container, Iterable
from functools import cached_property
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta

from trimtab.errors import InputError
from trimtab.filters.base import Refusal
from trimtab.filters.manager import judge
from trimtab.filters.reach import Mask, ReachIndex
from trimtab.model.host_state import HostState
from trimtab.model.plan import HostLoad, Unresolved
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance
from trimtab.planner.schedule import Relocation
from trimtab.search.board import Piece
from trimtab.search.evacuation import PATIENCE, Evacuation
from trimtab.search.warmth import STRAINED, Warmth
from trimtab.strategies.base import MetricsWanted, Proposal, Strategy
from trimtab.strategies.parameters import Parameters, Seconds, about
from trimtab.strategies.resident_ram import ResidentRam
from trimtab.strategies.wording import clauses, worded
from trimtab.text import counted, listed

_NEAR_MISSES_WEIGHED = 6
_FORBID_A_STOP = (
    "scope",
    "locked",
    "optimize",
    "unreadable",
    "task_state",
    "already_moving",
    "source_down",
)
RamCeiling = Annotated[
    Annotated[float, Meta(ge=1, le=1000)] | None,
    about("Percent of a destination's memory that measured use may reach; null for no limit."),
]


class UrgentParameters(Parameters, frozen=True, kw_only=True):
    """The operator has asked for these guests to move, so their past does not hold them."""

    cooldown: Annotated[Seconds, about("Seconds for which a guest that moved stays put.")] = 0
    failure_cooldown: Annotated[
        Seconds, about("Seconds for which a failed move's guest and pair of hosts are avoided.")
    ] = 0
    ram_ceiling: RamCeiling = 100.0


Own = TypeVar("Own", bound=UrgentParameters)


class Relocating(Strategy[Own]):
    advice_budget = 40_000  # Each guest left behind is work for the operator.

    @classmethod
    def metrics_wanted(cls, parameters: Any) -> MetricsWanted | None:
        return MetricsWanted((), dispensable=True)

    def move_cold(self) -> Container[str]:
        """The ids of running guests that are not to move live."""
        return ()

    def moves_cold(self, guest: Instance) -> bool:
        return guest.id in self._cold

    @cached_property
    def _cold(self) -> Container[str]:
        return self.move_cold()

    @cached_property
    def resident_ram(self) -> ResidentRam:
        return ResidentRam(self.census, self.parameters.ram_ceiling)

    @cached_property
    def reach_index(self) -> ReachIndex:
        return ReachIndex(self.filter_manager, self.in_service, [self.history, self.resident_ram])

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        return super().refusals(request, host) + self.resident_ram.refusals(request, host)

    @cached_property
    def board(self) -> Warmth:
        index = self.reach_index
        return Warmth(self.census, self.filter_manager, index, self.held_back, self.move_cold())

    @property
    def patience(self) -> int:
        return PATIENCE // 100 if self.effort.hasty or self.effort.expired() else PATIENCE

    def evacuation(self, closed: Iterable[HostState] = (), *, may_displace: bool) -> Evacuation:
        open_hosts = self.in_service.copy()
        open_hosts[[host.index for host in closed]] = False
        soft = not self.parameters.ignore_soft_groups
        board = self.board
        return Evacuation(
            board,
            board.cost,
            open_hosts,
            mind_soft_groups=soft,
            may_displace=may_displace,
            strained=board.strained,
        )

    def host_in_scope(self, name: str, parameter: str) -> HostState:
        """Raises InputError."""
        try:
            host = self.cluster.find_host(name)
        except InputError as error:
            raise InputError(f"{parameter}: {error}") from None
        if name not in self.selection.hosts:
            raise InputError(f"{parameter}: the scope leaves out {name}")
        return host

    def relocations(
        self,
        evacuation: Evacuation,
        purpose: Callable[[Piece], str | None],
        after: Callable[[Piece], tuple[str, ...]] = lambda _: (),
    ) -> list[Relocation]:
        """`purpose` starts a move's reason, and is None for a guest that only makes room."""
        board, sequence = self.board, evacuation.sequence()
        percents = board.percents()[1]
        unit = "CPU" if board.is_measured else "of its RAM allocated"
        moves = []
        for piece in sequence:
            host = board.hosts[piece.at]
            if (opening := purpose(piece)) is None:
                awaited = evacuation.made_room_for.get(piece)
                label = awaited.request.instance.label if awaited else "a later move"
                opening = f"Makes room on {piece.request.source.name} for {label}"
            reason = f"{opening}; {host.name} ends at {percents[piece.at]:.1f}% {unit}."
            moves.append(Relocation(piece.request, host, reason, after(piece)))
        return moves

    def with_loads(self, proposal: Proposal) -> Proposal:
        """Adds the load of each host that the moves touch."""
        board = self.board
        before, after = board.percents()
        proposal.metric = board.metric
        proposal.loads = [
            HostLoad(board.hosts[at].name, round(before.item(at), 4), round(after.item(at), 4))
            for at in board.touched()
        ]
        crowded = [load.host for load in proposal.loads if load.after > max(load.before, STRAINED)]
        if crowded and board.is_measured:
            proposal.warnings.append(f"The moves take {listed(crowded)} over {STRAINED:g}% CPU.")
        if proposal.unresolved and self.effort.expired():
            proposal.warnings.append("The time limit ran out. A longer search may move more.")
        proposal.warnings += self.resident_ram.warnings(move[:2] for move in proposal.moves)
        return proposal

    def why_not_stopped(self, guest: Instance) -> str:
        """Empty if the audit may stop it. What keeps a guest from moving need not."""
        if guest.state != "active":
            return f"its state is {guest.state}"
        found = Strategy.held_back(self, self.cluster.request(guest))
        return clauses([refusal for refusal in found if refusal.rule in _FORBID_A_STOP])

    def left_behind(self, row: int, open_hosts: Mask) -> Unresolved:
        guest = self.census.guests[row]
        reason = f"{guest.label} stays on {guest.host}: {self.why_it_stays(row, open_hosts)}."
        return Unresolved(host=guest.host, instance=guest.id, reason=reason)

    def why_it_stays(self, row: int, open_hosts: Mask) -> str:
        """By the host that comes closest to taking it, once the other moves are made."""
        board = self.board
        if (piece := board.piece(row)) is None:
            return "; ".join(map(worded, board.why_fixed(row)))
        others = open_hosts.copy()
        others[piece.home] = False
        if not len(hosts := np.flatnonzero(others)):
            return "no other host is in service to take it"
        if len(allowed := hosts[piece.reach.hosts.mask[hosts]]):
            lack = np.maximum(piece.needs - board.room[allowed], 0) / np.maximum(piece.takes, 1)
            near = allowed[np.argsort(lack.sum(axis=1), kind="stable")[:_NEAR_MISSES_WEIGHED]]
            opening = f"none of the {len(allowed):,} allowed hosts can take it"
        else:
            near = hosts[self._kinship(piece.request.source, hosts.tolist())]
            opening = f"the rules allow none of the other {len(hosts):,} hosts"
        found = [(self.refusals(piece.request, board.hosts[at]), at) for at in near.tolist()]
        refusals, at = min(found, key=lambda entry: len(entry[0]))
        fault = clauses(refusals) or "no order of moves was found that leads there"
        wait = self._worth_waiting(piece, allowed.tolist())
        if len(hosts) == 1 or len(allowed) == 1:
            return f"it cannot go to {board.hosts[at].name}, as {fault}{wait}"
        return f"{opening}; at best {board.hosts[at].name}, but {fault}{wait}"

    def _worth_waiting(self, piece: Piece, allowed: list[int]) -> str:
        """A sentence to append, if a host will take it once the moves in flight have ended."""
        request, rules = piece.request, piece.reach.changing
        for at in sorted(self._leaving.keys() & allowed):
            host, leaving = self.cluster.hosts[at], self._leaving[at]
            if judge(rules, request, host) and not judge(rules, request, host.without(leaving)):
                guests = [self.cluster.instances[each] for each in leaving]
                if unconfirmed := [guest.label for guest in guests if guest.state == "resized"]:
                    return (
                        f". {host.name} holds room for {listed(unconfirmed, 3)} until someone "
                        "confirms the move, so plan again after that"
                    )
                labels = listed((guest.label for guest in guests), 3)
                return (
                    f". Waiting would help: {labels} {'is' if len(leaving) == 1 else 'are'} "
                    f"already leaving {host.name}, so plan again after that"
                )
        return ""

    @cached_property
    def _leaving(self) -> dict[int, list[str]]:
        """By host, the guests that someone is moving away from it."""
        found: dict[int, list[str]] = {}
        for ident, migration in self.cluster.in_flight.items():
            source = migration.source or self.cluster.instances[ident].host
            if source != migration.destination and (host := self.cluster.host_named.get(source)):
                found.setdefault(host.index, []).append(ident)
        return found

    def _kinship(self, source: HostState, hosts: list[int]) -> list[int]:
        """The positions of a few hosts of different kinds, those most like the source first."""
        states = self.cluster.hosts
        kinds = {(states[h].membership, states[h].stock): at for at, h in enumerate(hosts)}
        own = {each.name for each in source.membership.aggregates}
        ranked = sorted(kinds, key=lambda k: len(own ^ {each.name for each in k[0].aggregates}))
        return [kinds[kind] for kind in ranked[:_NEAR_MISSES_WEIGHED]]


def blocked_summary(
    hosts: Iterable[HostState], unresolved: list[Unresolved], moves: list[Relocation]
) -> str:
    """The headline for hosts that are to be emptied, of which some keep guests."""
    names, stuck = [host.name for host in hosts], {entry.host for entry in unresolved}
    guests = counted(len({entry.instance for entry in unresolved}), "guest")
    sentences = [f"{guests} cannot leave {listed(name for name in names if name in stuck)}."]
    if emptied := [name for name in names if name not in stuck]:
        sentences.append(f"{listed(emptied)} will be empty.")
    if moves:
        sentences.append(f"The others leave in {tally(moves)}.")
    return " ".join(sentences)


def tally(moves: list[Relocation]) -> str:
    """`5 moves (1 cold)`."""
    cold = sum(move.request.migration_type == "cold" for move in moves)
    return counted(len(moves), "move") + f" ({cold:,} cold)" * bool(cold)
