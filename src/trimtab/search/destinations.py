"""Choose where a guest goes, on a `Heat` board. The guest must be at home."""

from collections.abc import Callable, Iterator

import numpy as np

from trimtab.filters.manners import soft_group_harm
from trimtab.filters.reach import HostSet, Indexes
from trimtab.search.board import Piece
from trimtab.search.census import Floats
from trimtab.search.heat import Heat, load_of

_SHORTLIST = 192  # Hosts. Looking at these alone keeps a move's cost the same in any size of cloud.
_USES_OF_A_SHORTLIST = 48

# Of each host, with the guest of that row on it. With None, a guest of a usual size.
Warmth = Callable[[int | None, Indexes], Floats]


class Destinations:
    def __init__(self, heat: Heat, warmth: Warmth | None = None) -> None:
        """Unless another measure is given, a host's warmth is its load."""
        self._heat, self._warmth = heat, warmth or self._percent_after
        self._shortlists: dict[HostSet, tuple[Indexes, int]] = {}

    def coolest(self, piece: Piece, *, harmless: bool = False) -> int | None:
        """The host that ends coolest, among those that do its soft group least harm."""
        heat, group = self._heat, piece.request.group
        if not (heat.goal.mind_soft_groups and group and group.policy.startswith("soft-")):
            return next(self._by_coolness(piece), None)
        # Only the members' hosts differ from all the others in harm.
        members = sorted({host.index for host in heat.cluster.hosts_of(group.members)})
        near = np.intersect1d(heat.candidates(piece), members).astype(np.intp)
        options = list(self._accepting(piece, near))
        elsewhere = (host for host in self._by_coolness(piece) if host not in members)
        if (coolest_elsewhere := next(elsewhere, None)) is not None:
            options.append(coolest_elsewhere)
        harms = [max(0, soft_group_harm(piece.request, heat.hosts[host])) for host in options]
        if not options or (harmless and min(harms)):
            return None
        after = self._warmth(piece.row, np.array(options)).tolist()
        return min(zip(harms, after, options, strict=True))[2]

    def tightest(self, piece: Piece) -> int | None:
        """The host that it leaves least room on, which keeps large gaps for large guests."""
        heat = self._heat
        hosts = heat.candidates(piece)
        spare = heat.spare[hosts]
        gaps = np.where(spare >= load_of(piece), spare, np.inf)
        if not len(gaps) or gaps[best := gaps.argmin()] == np.inf:
            heat.work += 1
            return None
        host = int(hosts[best])
        if (heat.room[host] >= piece.needs).all() and heat.confirms(piece, host):
            return host
        hosts = heat.with_room(piece, hosts[gaps < np.inf])
        return next(heat.accepting(piece, hosts, heat.spare[hosts]), None)

    def _by_coolness(self, piece: Piece) -> Iterator[int]:
        hosts = self._heat.candidates(piece)
        if len(hosts) > _SHORTLIST and hosts is piece.reach.hosts.indexes:
            yield from self._accepting(piece, self._shortlist(piece.reach.hosts))
            hosts = hosts[self._heat.spare[hosts] >= load_of(piece)]
        yield from self._accepting(piece, hosts)

    def _accepting(self, piece: Piece, hosts: Indexes) -> Iterator[int]:
        hosts = self._heat.with_room(piece, hosts)
        return self._heat.accepting(piece, hosts, self._warmth(piece.row, hosts))

    def _percent_after(self, row: int | None, hosts: Indexes) -> Floats:
        """Less the threshold."""
        heat = self._heat
        load = heat.limits[hosts].mean() / 4 if row is None else heat.goal.load.high.item(row)
        percents: Floats = (load - heat.spare[hosts]) / heat.sizes[hosts]
        return percents

    def _shortlist(self, hosts: HostSet) -> Indexes:
        shortlist, uses = self._shortlists.get(hosts, (hosts.indexes, 0))
        if uses == 0:
            indexes = hosts.indexes
            warmth = self._warmth(None, indexes)  # A guest warms a small host more.
            shortlist = indexes[warmth <= np.partition(warmth, _SHORTLIST)[_SHORTLIST]]
            shortlist, uses = shortlist[: 2 * _SHORTLIST], _USES_OF_A_SHORTLIST
        self._shortlists[hosts] = shortlist, uses - 1
        return shortlist
