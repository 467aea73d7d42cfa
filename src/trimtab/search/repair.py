"""Find the guests that break a rule where they are, and the few moves that mend it."""

from collections import Counter
from copy import copy

import numpy as np

from trimtab.filters.affinity import ServerGroupAffinityFilter, ServerGroupAntiAffinityFilter
from trimtab.filters.base import Filter, Refusal
from trimtab.filters.capabilities import ComputeCapabilitiesFilter
from trimtab.filters.counts import IoOpsFilter, NumInstancesFilter
from trimtab.filters.json_query import JsonFilter
from trimtab.filters.manager import FilterManager, judge
from trimtab.filters.manners import soft_group_harm
from trimtab.filters.placement import Capacity, Enabled, Up
from trimtab.filters.reach import Mask, ReachIndex
from trimtab.filters.service import ComputeFilter
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Instance, ServerGroup
from trimtab.search.board import CLASSES, Piece
from trimtab.search.evacuation import Evacuation
from trimtab.search.warmth import Warmth

# A host out of service is for a drain or an evacuation, and I/O passes by itself.
# An affinity group is mended whole or not at all, never member by member.
_NOT_ABOUT_THE_GUEST = (Up, Enabled, ComputeFilter, IoOpsFilter, ServerGroupAffinityFilter)
# A wish such as free_ram_mb >= 4096 is for the moment of arrival. Any neighbour may end it.
_MAY_READ_USAGE = (ComputeCapabilitiesFilter, JsonFilter)
_ABOUT_ROOM = (Capacity, NumInstancesFilter)
_FEW_FAULTS = 1  # On one host. With no more, any guest there is tried as the cause.
_TOO_WARM_FOR_A_WISH = 80.0  # Percent of measured CPU.


class Repair:
    def __init__(self, board: Warmth, evacuation: Evacuation, patience: int) -> None:
        self._board, self._evacuation, self._patience = board, evacuation, patience
        self._cluster = board.cluster
        self._hosting = _hosting_rules(board.manager)
        self._rules_of_room = {f"capacity:{name}" for name in CLASSES} | {
            rule.name for rule in self._hosting.filters if isinstance(rule, NumInstancesFilter)
        }
        self.mended: dict[Piece, str] = {}  # For each move, what was wrong.
        self._suspects: dict[int, list[int]] = {}  # Rows, by host.
        self._misplaced: list[int] = []  # Rows that no other guest's move can help.
        self._row_of: dict[str, int] = {}
        self._only_grouped: set[str] = set()  # Ids. An anti-affinity group is all that ties them.

    def faults(self, guest: Instance) -> list[Refusal]:
        found = self._hosting.violations(guest)
        passing = {
            rule.name
            for rule in (self._hosting.filters if found else ())
            if isinstance(rule, _MAY_READ_USAGE)
            and rule.host_facts(self._cluster.request(guest)) is None
        }
        return [refusal for refusal in found if refusal.rule not in passing]

    def survey(self, hosts: Mask) -> None:
        """Much quicker than asking for every guest's faults."""
        board, cluster = self._board, self._cluster
        rules = [rule for rule in self._hosting.filters if not isinstance(rule, _ABOUT_ROOM)]
        index = ReachIndex(_only(self._hosting, rules), np.ones(len(hosts), dtype=bool))
        overfull: list[bool] = (board.room.min(axis=1) < 0).tolist()
        for host in board.hosts:
            if len(capacity := host.stock.capacity) > len(CLASSES):
                overfull[host.index] |= any(host.used.get(c, 0) > capacity[c] for c in capacity)
        counted = hosts.tolist()
        for row, guest in enumerate(board.census.guests):
            self._row_of[guest.id] = row
            request = cluster.request(guest)
            if not counted[at := request.source.index] or guest.id in cluster.in_flight:
                continue
            reach = index.reach(request)
            if not reach.hosts.mask[at] and self._is_misplaced(guest):
                self._misplaced.append(row)
            elif not overfull[at] and not (
                reach.changing
                and judge(reach.changing, request, request.source.without([guest.id]))
            ):
                continue
            self._suspects.setdefault(at, []).append(row)

    def mend(self, groups: list[ServerGroup]) -> None:
        """First the guests that must move, since their leaving may mend the rest."""
        board = self._board
        for group in groups:
            if self.is_split(group):
                self._gather(group)
        pieces = [p for row in self._misplaced if (p := board.piece(row)) and not p.moved]
        reasons = {piece: self._what_is_wrong(piece) for piece in pieces}
        self._evacuation.place(pieces, self._patience)
        self.mended |= reasons
        for _ in range(2):  # One host's departures may make room for another's.
            for host in self._suspects:
                while self._mend_one(host):
                    pass
        for group in filter(self.is_split, groups):  # The other moves may have made room.
            self._gather(group)

    def mend_soft(self, group: ServerGroup) -> None:
        """Only by direct moves, which heat no host."""
        board, apart = self._board, group.policy == "soft-anti-affinity"
        if not self.is_unkept(group):
            return
        company = Counter(self._cluster.headcount(group))

        def order(piece: Piece) -> tuple[int, int]:
            members = company[piece.request.source]
            return -members if apart else members, piece.request.flavor.ram_mb

        for piece in sorted(self._pieces(group), key=order):
            if piece.moved or not self.is_unkept(group):
                continue
            for host in self._evacuation.destinations(piece):
                if soft_group_harm(piece.request, board.hosts[host]) >= 0:
                    break
                if board.strained(piece, np.array([host])).item():
                    continue
                if not board.is_measured or board.percent_with(piece, host) <= _TOO_WARM_FOR_A_WISH:
                    board.shift(piece, host)
                    self.mended[piece] = f"Keeps {group.policy} group {group.name or group.id}"
                    break

    def is_split(self, group: ServerGroup) -> bool:
        return group.policy == "affinity" and len(self._cluster.headcount(group)) > 1

    def is_unkept(self, group: ServerGroup) -> bool:
        if group.policy == "soft-anti-affinity":
            return max(self._cluster.headcount(group).values(), default=0) > 1
        return group.policy == "soft-affinity" and len(self._cluster.headcount(group)) > 1

    def still_wrong(self) -> list[tuple[int, list[Refusal]]]:
        """Rows, with their faults."""
        guests = self._board.census.guests
        rows = (row for own in self._suspects.values() for row in own)
        return [(row, faults) for row in rows if (faults := self.faults(guests[row]))]

    def row_of(self, ident: str) -> int:
        return self._row_of[ident]

    def _pieces(self, group: ServerGroup) -> list[Piece]:
        rows = (self._row_of[ident] for ident in group.members if ident in self._row_of)
        return [piece for row in rows if (piece := self._board.piece(row))]

    def _is_misplaced(self, guest: Instance) -> bool:
        request = self._cluster.request(guest)
        fixed = [rule for rule in self._hosting.filters if rule.host_facts(request) is not None]
        return bool(_only(self._hosting, fixed).violations(guest))

    def _what_is_wrong(self, piece: Piece) -> str:
        return f"On {piece.request.source.name}, {self.faults(piece.request.instance)[0]}"

    def _gather(self, group: ServerGroup) -> None:
        """On the host that has most of the members, or else the next."""
        board, evacuation = self._board, self._evacuation
        company, pieces = Counter(self._cluster.hosts_of(group.members)), self._pieces(group)
        reaches, misplaced = [piece.reach for piece in pieces], set(self._misplaced)
        rows = [self._row_of[ident] for ident in group.members if ident in self._row_of]
        unfit = {board.census.host.item(row) for row in rows if row in misplaced}
        for host, members in company.most_common():
            coming = [piece for piece in pieces if piece.at != host.index]
            if members + len(coming) < company.total() or host.index in unfit:
                continue
            if not self._could_hold(host.index, coming):
                continue
            board.confine(coming, np.arange(len(board.hosts)) == host.index)
            if evacuation.place_all(coming):
                name = group.name or group.id
                self.mended |= dict.fromkeys(coming, f"Joins affinity group {name}")
                return
            for piece, reach in zip(pieces, reaches, strict=True):
                piece.reach = reach

    def _could_hold(self, host: int, pieces: list[Piece]) -> bool:
        """With no other guest on it."""
        wanted = np.sum([piece.takes for piece in pieces], axis=0)
        whole = self._board.room[host] + self._board.held_on(host)
        return bool((wanted <= np.maximum(whole, 0)).all())

    def _mend_one(self, at: int) -> bool:
        """Move the guest whose leaving mends most."""
        host, evacuation = self._board.hosts[at], self._evacuation
        if all(piece.moved for piece in self._board.pieces_from(at)):
            return False
        faulty, tied = self._at_fault(host)
        if not faulty:
            return False
        pieces = self._most_helpful(host, tied)
        for attempt, few in ((evacuation.send, pieces), (evacuation.make_room, pieces[:3])):
            for piece in few:
                found = self.faults(piece.request.instance) or self.faults(faulty[0])
                if attempt(piece):
                    self.mended[piece] = (
                        f"Mends {host.name}, where {ties[0]}"
                        if (ties := self._not_of_room(found))
                        else f"Relieves {host.name}, which is overfull ({found[0].rule})"
                    )
                    return True
        return False

    def _at_fault(self, host: HostState) -> tuple[list[Instance], list[Instance]]:
        """The guests that break a rule there, and those of them that more room would not help."""
        faulty, tied = [], []
        for row in self._suspects[host.index]:
            if (guest := self._board.census.guests[row]).id not in host.guests:
                continue
            if self._is_in_a_crowd(guest, host):
                faulty.append(guest)
                tied.append(guest)
            elif found := self.faults(guest):
                faulty.append(guest)
                if ties := self._not_of_room(found):
                    tied.append(guest)
                    self._note_if_only_grouped(guest, ties)
        return faulty, tied

    def _note_if_only_grouped(self, guest: Instance, ties: list[Refusal]) -> None:
        if [each.rule for each in ties] == [ServerGroupAntiAffinityFilter.__name__]:
            changing = self._board.index.reach(self._cluster.request(guest)).changing
            if all(rule.monotone for rule in changing):
                self._only_grouped.add(guest.id)

    def _is_in_a_crowd(self, guest: Instance, host: HostState) -> bool:
        """Then it has one fault, whichever other guest leaves, and the chain need not be asked."""
        if guest.id not in self._only_grouped:
            return False
        group = self._cluster.group_of[guest.id]
        return self._cluster.headcount(group).get(host, 0) > group.rules.max_server_per_host + 1

    def _most_helpful(self, host: HostState, tied: list[Instance]) -> list[Piece]:
        """By the faults of these guests that its leaving ends, and then by the room it frees."""
        board, cluster = self._board, self._cluster
        crowd = {guest.id for guest in tied if self._is_in_a_crowd(guest, host)}
        others = [guest for guest in tied if guest.id not in crowd]

        def ties(*gone: str) -> int:
            found = (
                judge(self._hosting.filters, cluster.request(each), host.without([*gone, each.id]))
                for each in others
                if each.id not in gone
            )
            return sum(len(self._not_of_room(refusals)) for refusals in found)

        lack, at_first, ranked = np.maximum(-board.room[host.index], 0), ties(), []
        near = {guest.id for guest in tied}.union(*map(cluster.partners, tied))
        for piece in board.pieces_from(host.index):
            guest = piece.request.instance
            if piece.moved:
                continue
            matters = guest.id in near or len(tied) <= _FEW_FAULTS or cluster.partners(guest)
            cured = at_first - ties(guest.id) + (guest.id in crowd) if matters else 0
            relief = float(np.minimum(piece.frees[lack > 0] / lack[lack > 0], 1).sum())
            if cured > 0 or (relief and cured == 0):
                ranked.append(((-cured, -relief, piece.request.flavor.ram_mb, piece.row), piece))
        return [piece for _, piece in sorted(ranked)]

    def _not_of_room(self, refusals: list[Refusal]) -> list[Refusal]:
        return [refusal for refusal in refusals if refusal.rule not in self._rules_of_room]


def _hosting_rules(manager: FilterManager) -> FilterManager:
    rules = [
        r for r in manager.filters if not (r.moves_only or isinstance(r, _NOT_ABOUT_THE_GUEST))
    ]
    return _only(manager, rules)


def _only(manager: FilterManager, rules: list[Filter]) -> FilterManager:
    narrowed = copy(manager)
    narrowed.filters, narrowed.manners = rules, []
    return narrowed
