"""Hold any strategy to `keep_failover`: plan, find the moves that do harm, forbid them, repeat."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from functools import cache

from trimtab.failover.check import cluster_after
from trimtab.failover.harm import newly_stranded, suspects
from trimtab.failover.restarts import Failover, Restart
from trimtab.filters.base import Filter
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Unresolved
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance
from trimtab.planner.schedule import Relocation
from trimtab.search.budget import Budget
from trimtab.strategies.base import Proposal
from trimtab.text import counted, listed

# Each is a whole search. The last may use only moves that the one before it showed to be harmless.
_MOST_ROUNDS = 8


class _FailoverPolicy(Filter):
    """A policy, so that a strategy's own search steers round it and explains it."""

    code = "keep_failover"
    monotone = True
    moves_only = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.harmless: set[tuple[str, str]] = set()  # A guest's id and a host's name.
        self.too_large: dict[str, int] = {}  # For a host, the MB from which it refuses a guest.
        self.elsewhere: int | None = None  # The same for every host.

    def request_key(self, request: Request) -> Hashable:
        return ()

    def refuses(self, request: Request, host: HostState) -> str | None:
        limit = self.too_large.get(host.name) if self.elsewhere is None else self.elsewhere
        if limit is None or request.flavor.ram_mb < limit:
            return None
        if (request.instance.id, host.name) in self.harmless:
            return None
        return "that room is kept so that guests can restart when a host fails"

    def learn(self, moves: list[Relocation], harmful: set[int]) -> None:
        """A host first refuses guests as large as the harmful one, and the next time all."""
        limited = set(self.too_large)
        self.harmless.clear()
        for position, (request, host, *_) in enumerate(moves):
            if position not in harmful:
                self.harmless.add((request.instance.id, host.name))
                continue
            size = 0 if host.name in limited else request.flavor.ram_mb
            self.too_large[host.name] = min(size, self.too_large.get(host.name, size))


def keeping_failover(
    manager: FilterManager,
    proposal: Proposal,
    plan_again: Callable[[], Proposal],
    budget: Budget,
    domain: str | None = None,
) -> Proposal:
    """The proposal, or another that does no harm. `plan_again` must go through the manager."""
    cluster, policy = manager.cluster, _FailoverPolicy(manager.cluster)
    if not proposal.moves and not proposal.actions:
        return proposal
    before = cache(Failover(Cluster(cluster.snapshot), domain=domain).evacuate_all().restart)
    manager.policies.append(policy)
    try:
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            trial = _Trial(cluster, proposal, before, domain)
            if not trial.worse:
                return proposal
            known = (dict(policy.too_large), set(policy.harmless))
            is_last = not rounds_left or policy.elsewhere is not None
            if is_last or not (harmful := trial.harmful_moves()):
                break
            policy.learn(proposal.moves, harmful)
            if rounds_left == 1 or budget.expired():
                policy.elsewhere = 0
            elif known == (policy.too_large, policy.harmless):
                break  # The strategy does not heed policies.
            cluster.reset()
            proposal = plan_again()
    finally:
        manager.policies.remove(policy)
    return _withheld(proposal, [trial.names[loss] for loss in trial.worse], cluster.host_named)


class _Trial:
    """The cloud as a proposal would leave it."""

    def __init__(
        self,
        original: Cluster,
        proposal: Proposal,
        before: Callable[[int], Restart],
        domain: str | None,
    ) -> None:
        self._moves, self._before = proposal.moves, before
        self._cluster = cluster_after(original.snapshot, proposal.actions)
        self._arrivals: defaultdict[int, list[int]] = defaultdict(list)
        for position, (request, host, *_) in enumerate(self._moves):
            self._cluster.move(request.instance, self._cluster.hosts[host.index])
            self._arrivals[host.index].append(position)
        self._after = Failover(self._cluster, domain=domain).evacuate_all()
        self.names = self._after.names
        self.worse = [loss for loss in range(len(self.names)) if self._stranded(loss)]

    def harmful_moves(self) -> set[int]:
        """Take moves back until each loss is as safe as it was. Returns their positions."""
        harmful: set[int] = set()
        for loss in self.worse:
            while (position := self._suspect(loss)) is not None:
                request, destination, *_ = self._moves[position]
                self._arrivals[destination.index].remove(position)
                now = self._cluster.host_of(request.instance)
                self._cluster.move(request.instance, self._cluster.hosts[request.source.index])
                self._after.look([now.index, request.source.index])
                if loss in self._after.down:
                    self._after.evacuate_all()
                harmful.add(position)
        return harmful

    def _stranded(self, loss: int) -> list[Instance]:
        return newly_stranded(self._after, self._before, loss)

    def _suspect(self, loss: int) -> int | None:
        """The latest move that may be to blame, if the host or domain is less safe than it was."""
        if not (stranded := self._stranded(loss)):
            return None
        moves, before, lost = self._moves, self._before(loss), self._after.losses[loss]
        found = suspects(
            lost, stranded, before, self._arrivals, lambda at: moves[at].request.instance
        )
        return max(found, default=None)


def _withheld(proposal: Proposal, exposed: list[str], hosts: Container[str]) -> Proposal:
    exposed = list(dict.fromkeys(exposed))  # A host without the key is also a domain.
    noun = "host" if all(name in hosts for name in exposed) else "failure domain"
    reason = "The plan would leave {} with more guests that could not restart if it failed."
    return Proposal(
        f"No plan was found that keeps failover: {counted(len(exposed), noun)} "
        f"({listed(exposed, 3)}) would be less safe. keep_failover=false would allow it.",
        unresolved=[
            Unresolved(host=name if name in hosts else None, reason=reason.format(name))
            for name in exposed
        ],
        warnings=proposal.warnings,
    )
