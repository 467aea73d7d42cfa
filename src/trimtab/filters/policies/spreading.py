"""Keep the members of anti-affinity groups, and the guests of some projects, over domains."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from trimtab.filters.base import Filter
from trimtab.model.cluster import Cluster
from trimtab.model.domains import Domains
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance
from trimtab.model.tenants import Spread, plain_id


@dataclass(eq=False)
class SpreadSet:
    """Guests that should be in different failure domains: a server group's, or a project's."""

    kind: str  # "group" or "project".
    id: str
    label: str
    members: list[Instance]
    counts: Counter[int] = field(default_factory=Counter)  # By domain, kept up as guests move.


class KeepSpread(Filter):
    """No move adds to the pairs of a set's members that share a domain.

    A guest's server group counts before its project.
    """

    code = "spread"
    moves_only = True

    def __init__(self, cluster: Cluster, spread: Spread) -> None:
        super().__init__(cluster)
        self.domains = Domains(cluster.hosts, spread.domain)
        self.sets = [each for each in _sets(cluster, spread) if len(each.members) > 1]
        self.sets_of: dict[str, list[SpreadSet]] = {}  # By guest. Its group is first.
        for each in self.sets:
            for guest in each.members:
                self.sets_of.setdefault(guest.id, []).append(each)
                each.counts.update(self.domains_of(guest))
        cluster.watchers.append(self._note_move)

    def domains_of(self, guest: Instance) -> tuple[int, ...]:
        return self.domains.of_host[self.cluster.host_of(guest).index]

    def request_key(self, request: Request) -> Hashable | None:
        return request.instance.id if request.instance.id in self.sets_of else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        here, there = (self.domains.of_host[each.index] for each in (request.source, host))
        for each in self.sets_of.get(request.instance.id, ()) if here != there else ():
            left, joined = (self._others(each, request.instance, own) for own in (here, there))
            if joined < left:
                return None
            if joined > left:
                names = " and ".join(self.domains.names[domain] for domain in there)
                return f"{names} holds {joined:,} of {each.label} already"
        return None

    def crossing(self, request: Request, host: HostState) -> list[SpreadSet]:
        """The sets whose counts the move changes. Such moves of one set must keep their order."""
        if self.domains.of_host[request.source.index] == self.domains.of_host[host.index]:
            return []
        return self.sets_of.get(request.instance.id, [])

    def _others(self, among: SpreadSet, guest: Instance, domains: tuple[int, ...]) -> int:
        """The other members in these domains. One that is in flight counts as arrived."""
        cluster, own = self.cluster, self.domains_of(guest)
        count = sum(among.counts[domain] - (domain in own) for domain in domains)
        for ident, migration in cluster.in_flight.items():
            end = cluster.host_named.get(migration.destination or "")
            if end and ident != guest.id and among in self.sets_of.get(ident, ()):
                was, will = (
                    self.domains_of(cluster.instances[ident]),
                    self.domains.of_host[end.index],
                )
                count += sum((domain in will) - (domain in was) for domain in domains)
        return count

    def _note_move(self, guest: Instance, left: HostState, host: HostState) -> None:
        for each in self.sets_of.get(guest.id, ()):
            each.counts.subtract(self.domains.of_host[left.index])
            each.counts.update(self.domains.of_host[host.index])


def _sets(cluster: Cluster, spread: Spread) -> list[SpreadSet]:
    policies = ("anti-affinity", "soft-anti-affinity") if spread.soft_groups else ("anti-affinity",)
    groups = [
        SpreadSet(
            "group",
            group.id,
            f"{group.policy} group {group.name or group.id}",
            list({guest.id: guest for guest in cluster.members(group)}.values()),
        )
        for group in cluster.snapshot.server_groups
        if group.policy in policies
    ]
    projects = {plain_id(p): SpreadSet("project", p, f"project {p}", []) for p in spread.projects}
    for guest in cluster.snapshot.instances if projects else ():
        if own := projects.get(plain_id(guest.project_id)):
            own.members.append(guest)
    return [*groups, *projects.values()]
