"""Tenants' terms for one audit. The time is the snapshot's, so it always gives the same plan."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from trimtab.filters.base import Refusal
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Instance, Snapshot, in_utc
from trimtab.model.tenants import TenantTerms, plain_id
from trimtab.tenants.ledger import DAILY_LIMIT, Hold, Ledger, Quota, TermsIndex, move_seconds
from trimtab.text import counted, listed


class PlannedTerms:
    """Says which guests the terms keep in place in a plan."""

    def __init__(self, cluster: Cluster, terms: Sequence[TenantTerms]) -> None:
        """Raises InputError."""
        self._cluster, self.index = cluster, TermsIndex(terms)
        self.has_daily_limits = any(each.max_per_day for each in terms)
        self.ledger = self.ledger_after(())
        self.chosen: dict[Quota, set[str]] = {}  # The ids of the guests that get a quota's moves.

    def ledger_after(self, moved: Iterable[Instance]) -> Ledger:
        """The snapshot's history, and a move now for each of these guests."""
        cluster = self._cluster
        now = in_utc(cluster.snapshot.taken_at or datetime.now(UTC)).timestamp()
        ledger = Ledger(self.index, now)
        if not self.has_daily_limits:
            return ledger
        for guest in cluster.snapshot.instances:
            for at in (guest.last_moved_at, *guest.earlier_moves) if guest.last_moved_at else ():
                ledger.record(guest, in_utc(at).timestamp())
        for ident, migration in cluster.in_flight.items():
            guest = cluster.instances[ident]
            if not migration.at or migration.at != guest.last_moved_at:  # Or it has arrived.
                ledger.record(guest, now)
        for guest in moved:
            ledger.record(guest, now)
        return ledger

    def hold(self, guest: Instance) -> Hold | None:
        if not self.index.terms:
            return None
        quotas, chosen = self.index.daily(guest), self.chosen
        spent = [quota for quota in quotas if quota in chosen and guest.id not in chosen[quota]]
        return self.ledger.hold(guest, move_seconds(self._cluster, guest), spent)

    def holds_back(self, guest: Instance) -> list[Refusal]:
        return [hold.refusal] if (hold := self.hold(guest)) else []

    def forbids_a_stop(self, guest: Instance) -> list[Refusal]:
        """Closed hours hold for a stop too, which disturbs a guest more than a move."""
        hold = Ledger(self.index, self.ledger.now).hold(guest, 0)
        return [hold.refusal] if hold else []

    def too_many_on(self, host: HostState) -> list[Refusal]:
        """Why the daily limits do not let all of the host's guests leave now."""
        guests = host.guests.values() if self.has_daily_limits else ()
        return [
            Refusal(
                DAILY_LIMIT,
                f"{host.name} has {counted(count, 'guest')} of one project, and the terms "
                f"{quota.terms.name} leave it {counted(self.ledger.room(quota), 'move')} for now",
            )
            for quota, count in self.ledger.overdrawn(guests).items()
        ]

    def all_free_at(self, guests: Sequence[Instance], ledger: Ledger | None = None) -> float:
        """When all these guests may move, in Unix seconds. It is infinite if that is never."""
        bound = [guest for guest in guests if self.index.of(guest)]
        seconds = max((move_seconds(self._cluster, guest) for guest in bound), default=0.0)
        return (ledger or self.ledger).all_free_at(bound, seconds)


def terms_warnings(snapshot: Snapshot) -> list[str]:
    """A mistyped project or metadata would otherwise lose its terms in silence."""
    if not snapshot.terms:
        return []
    known, warnings = set(map(plain_id, {guest.project_id for guest in snapshot.instances})), []
    named = ((each, ident) for each in snapshot.terms for ident in each.projects)
    if absent := [
        f"{ident} in {each.name}" for each, ident in named if plain_id(ident) not in known
    ]:
        warnings.append(
            f"Tenants' terms name projects that have no guest: {listed(absent)}. "
            "Give a project's id, not its name."
        )
    if by_metadata := [each for each in snapshot.terms if each.metadata]:
        index = TermsIndex(by_metadata)
        used = {each for guest in snapshot.instances if guest.metadata for each in index.of(guest)}
        warnings += [
            f"[terms:{each.name}] applies to no guest: none"
            f"{' in its projects' if each.projects else ''} has the metadata "
            f"{' or '.join(each.metadata)}."
            for each in by_metadata
            if each not in used
        ]
    return warnings
