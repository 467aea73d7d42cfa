"""Find the groups and projects whose guests share a failure domain."""

from typing import NamedTuple

from trimtab.filters.feasible_hosts import FeasibilityIndex, HostSet
from trimtab.filters.policies.spreading import KeepSpread, SpreadSet
from trimtab.model.snapshot import Instance


class Sharing(NamedTuple):
    """A set of guests of which some share a domain."""

    guests: SpreadSet
    shared: dict[str, list[Instance]]  # By the name of each domain that has more than one.
    could_part: list[Instance]  # Those whose rules allow a domain with fewer members, given room.

    def __str__(self) -> str:
        places = " and ".join(f"{len(own):,} in {name}" for name, own in self.shared.items())
        return f"{self.guests.label} has {len(self.guests.members):,} guests, with {places}"


def sharing(spread: KeepSpread, index: FeasibilityIndex) -> list[Sharing]:
    """With the guests where they are now. `index` says where each may go."""
    cluster, domains, found = spread.cluster, spread.domains, []
    reach: dict[HostSet, set[tuple[int, ...]]] = {}

    def could_part(guest: Instance, among: SpreadSet) -> bool:
        hosts = index.feasible_hosts(cluster.request(guest)).hosts
        if hosts not in reach:
            reach[hosts] = {domains.of_host[at] for at in hosts.indexes.tolist()}
        own = spread.domains_of(guest)

        def others(places: tuple[int, ...]) -> int:
            return sum(among.counts[domain] - (domain in own) for domain in places)

        return any(others(places) < others(own) for places in reach[hosts])

    for each in spread.sets:
        shared: dict[str, list[Instance]] = {}
        for guest in each.members:
            for domain in spread.domains_of(guest):
                if each.counts[domain] > 1:
                    shared.setdefault(domains.names[domain], []).append(guest)
        if shared:
            crowded = {guest.id: guest for own in shared.values() for guest in own}.values()
            able = [guest for guest in crowded if could_part(guest, each)]
            found.append(Sharing(each, dict(sorted(shared.items())), able))
    return found
