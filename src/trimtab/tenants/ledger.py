"""Judge a move by tenants' terms and by the moves so far: the same for planning and applying."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from trimtab.config.tenant_terms import checked_terms
from trimtab.errors import InputError
from trimtab.filters.base import Refusal
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Instance
from trimtab.model.tenants import TenantTerms, plain_id
from trimtab.planner.estimate import Speed, copied_disk_gb
from trimtab.tenants.hours import DAY, first_opening, local_time
from trimtab.text import counted

CLOSED_HOURS, DAILY_LIMIT = "closed_hours", "daily_limit"


class Quota(NamedTuple):
    """The guests of one project under one set of terms. Their moves are counted together."""

    terms: TenantTerms
    project: str | None


class Hold(NamedTuple):
    """Why a guest may not move now, and until when."""

    refusal: Refusal
    until: float  # Unix seconds. It is infinite if the terms leave no time for the move.


def move_seconds(cluster: Cluster, guest: Instance) -> float:
    """How long its move is taken to last. It needs no history, so the applier finds the same."""
    gib = cluster.flavors[guest.flavor].ram_mb / 1024 + copied_disk_gb(cluster, guest)
    return Speed().seconds(gib)


class TermsIndex:
    """Finds the terms that a guest is under."""

    def __init__(self, terms: Sequence[TenantTerms]) -> None:
        """Raises InputError, for terms in a file that someone has edited."""
        self.terms = terms
        self._by_project: defaultdict[str, list[TenantTerms]] = defaultdict(list)
        self._of_anyone = [each for each in terms if not each.projects]
        self._wanted = {
            each: {_pair(*p.split("=", 1)) for p in each.metadata} for each in _valid(terms)
        }
        for each in terms:
            for project in dict.fromkeys(map(plain_id, each.projects)):
                self._by_project[project].append(each)

    def of(self, guest: Instance) -> list[TenantTerms]:
        found = [*self._by_project.get(plain_id(guest.project_id), ()), *self._of_anyone]
        if not any(each.metadata for each in found):
            return found
        own = {_pair(key, value) for key, value in guest.metadata.items()}
        return [each for each in found if not each.metadata or own & self._wanted[each]]

    def daily(self, guest: Instance) -> list[Quota]:
        return [Quota(each, guest.project_id) for each in self.of(guest) if each.max_per_day]

    def at_once(self, guest: Instance) -> dict[Quota, int]:
        limited = ((each, each.max_at_once) for each in self.of(guest))
        return {Quota(each, guest.project_id): most for each, most in limited if most}


class Ledger:
    """The moves that count against daily limits at one moment. Times are Unix seconds."""

    def __init__(self, index: TermsIndex, now: float) -> None:
        self.index, self.now = index, now
        self._ends: defaultdict[Quota, list[float]] = defaultdict(list)

    def record(self, guest: Instance, ended_at: float) -> None:
        """A move counts until 24 hours after its end."""
        if ended_at > self.now - DAY:
            for quota in self.index.daily(guest):
                self._ends[quota].append(ended_at)

    def room(self, quota: Quota) -> int:
        """How many more moves it allows now."""
        return max((quota.terms.max_per_day or 0) - len(self._ends[quota]), 0)

    def hold(self, guest: Instance, seconds: float, spent: Container[Quota] = ()) -> Hold | None:
        """None if a move of this length may start now. Other guests take all room in `spent`."""
        if not (terms := self.index.of(guest)):
            return None
        full = [each for each in self.index.daily(guest) if each in spent or not self.room(each)]
        start = max((self._room_at(each, self.room(each) + 1) for each in full), default=self.now)
        if (until := first_opening(terms, start, seconds)) == self.now:
            return None
        if full:
            rule, cause = DAILY_LIMIT, full[0].terms
            moves = counted(cause.max_per_day or 0, "move")
            lead = f"the terms {cause.name} allow its project {moves} in 24 hours"
            if all(map(self.room, full)):  # When its wait ends depends on the finished plan.
                return Hold(Refusal(rule, f"{lead}, and the plan has chosen other guests"), until)
            lead += ", so it waits"
        else:
            closed = (t for t in terms if first_opening([t], self.now, seconds) > self.now)
            rule, cause = CLOSED_HOURS, next(closed)
            lead = f"the terms {cause.name} keep it in place"
        if until == math.inf:
            reason = f"its terms ({', '.join(t.name for t in terms)}) leave no time for its move"
            return Hold(Refusal(CLOSED_HOURS, reason), until)
        return Hold(Refusal(rule, f"{lead} until {local_time(cause, until)}"), until)

    def overdrawn(self, guests: Iterable[Instance]) -> dict[Quota, int]:
        """The quotas that lack room for all these guests, each with its number of them."""
        wanted = Counter(quota for guest in guests for quota in self.index.daily(guest))
        return {quota: count for quota, count in wanted.items() if count > self.room(quota)}

    def all_free_at(self, guests: Sequence[Instance], seconds: float) -> float:
        """When all these guests may move. It is infinite if there is no such time."""
        start = self.now
        for quota, count in self.overdrawn(guests).items():
            is_possible = count <= (quota.terms.max_per_day or 0)
            start = max(start, self._room_at(quota, count) if is_possible else math.inf)
        terms = list({each: None for guest in guests for each in self.index.of(guest)})
        return first_opening(terms, start, seconds)

    def _room_at(self, quota: Quota, count: int) -> float:
        """When move number `count` from now may start, if those before it end now."""
        ends = sorted([*self._ends[quota], *[self.now] * (count - 1)])
        return ends[-(quota.terms.max_per_day or 0)] + DAY


def _pair(key: str, value: str) -> tuple[str, str]:
    return key.strip().casefold(), value.strip().casefold()


def _valid(terms: Sequence[TenantTerms]) -> Sequence[TenantTerms]:
    for each in terms:
        try:
            checked_terms(each)
        except ValueError as error:
            raise InputError(f"the terms {each.name}: {error}") from None
    return terms
