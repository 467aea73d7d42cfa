"""Judge a destination as Nova's scheduler does, with the same stale view."""

from trimtab.cloud.fake.clock import EventQueue
from trimtab.cloud.fake.state import FakeState
from trimtab.filters.manager import FilterManager
from trimtab.filters.movability import TENANTS_BLOCKERS
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Rules
from trimtab.model.snapshot import Instance, MigrationType

NO_VALID_HOST = "No valid host was found. "
# Nova does not mind these, or has dealt with them before it asks its scheduler.
_NOT_THE_SCHEDULERS = {
    "locked",
    "optimize",
    "leaves_zone",
    "huge_pages",
    "task_state",
    "source_down",
    *TENANTS_BLOCKERS,
}


class FakeScheduler:
    """The fake cloud's scheduler, which accepts or refuses a named destination.

    It sees no guest in flight, and for `lag` seconds it sees a moved one where it was.
    """

    def __init__(self, state: FakeState, events: EventQueue, lag: float) -> None:
        self._state, self._events, self._lag = state, events, lag
        self._stale_hosts: dict[str, tuple[str, float]] = {}  # A guest's old host, and until when.

    def note_move(self, guest_id: str, source: str) -> None:
        if self._lag:
            self._stale_hosts[guest_id] = (source, self._events.elapsed + self._lag)

    def refusal(self, guest: Instance, host: str, migration_type: MigrationType) -> str | None:
        cluster = Cluster(self._state.part([guest.id], [guest.host, host]))
        manager = FilterManager(
            cluster,
            Rules(allow_unverified=True, allow_sriov_ports=True, allow_encrypted_volumes=True),
        )
        request, destination = cluster.request(guest, migration_type), cluster.host_named[host]
        destination.note_allocations()  # Placement is never stale, so count before the edits.
        now = self._events.elapsed
        self._stale_hosts = {ident: old for ident, old in self._stale_hosts.items() if old[1] > now}
        for ident, (source, _) in self._stale_hosts.items():
            if ident != guest.id and ident in cluster.instances:
                if source == host:
                    destination.guests[ident] = cluster.instances[ident]
                else:
                    destination.guests.pop(ident, None)
        rules = {each.rule for each in manager.verdict(request, destination)} - _NOT_THE_SCHEDULERS
        if not rules:
            return None
        by_filters = all(rule.endswith(("Filter", "Isolation")) for rule in rules)
        return NO_VALID_HOST + ("There are not enough hosts available." if by_filters else "")
