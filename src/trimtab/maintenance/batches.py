"""Choose the next batch of hosts for `maintain`, and plan the moves that empty it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from trimtab.audit.pipeline import make_plan
from trimtab.filters.manager import FilterManager
from trimtab.maintenance.failover_guard import FailoverGuard
from trimtab.maintenance.unmovable import may_stay, stopped_together
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Plan, Rules, Unresolved
from trimtab.model.power import is_switched_off
from trimtab.model.scope import Scope, Selection
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import host_of, snapshot_after
from trimtab.strategies.base import Strategy
from trimtab.strategies.evacuate.batch import BatchDrain, BatchParameters, BatchWave
from trimtab.strategies.evacuate.drain_alone import DrainAlone
from trimtab.strategies.evacuate.host_maintenance import NOVAS_PREFIX, MaintenanceParameters
from trimtab.strategies.parameters import parse_parameters
from trimtab.tenants.planning import PlannedTerms

_STOP_THEM = "--on-blocked stop would stop it for the hook, and start it again."


@dataclass(frozen=True)
class BatchRules:
    """What the operator has asked of every batch."""

    size: int = 1
    stops_guests: bool = False  # Those that Nova cannot move at all.
    allow_leaks: bool = False
    parameters: Mapping[str, Any] = field(default_factory=dict)  # Of a drain.
    scope: Scope = field(default_factory=Scope)
    added_filters: Sequence[str] = ("AllHostsFilter",)

    def typed(self) -> BatchParameters:
        """Raises InputError."""
        given = {**self.parameters, "maintenance_node": "any"}
        return parse_parameters(BatchParameters, given, "maintain")


class Batch(NamedTuple):
    """Hosts that are under maintenance at the same time, with the plan that drains them."""

    hosts: list[str]
    plan: Plan
    staying: list[Instance]  # These are not moved. The running ones are to be stopped.
    loses_failover: bool = False  # Only in a cloud that did not have it for every host.


class Standing(NamedTuple):
    """How far a maintenance has come."""

    waiting: Sequence[str]
    finished: Sequence[str] = ()
    draining: Collection[str] = ()  # Disabled by it, and free to be enabled again.
    stopped: Collection[str] = ()  # The ids of the guests that it has stopped, and not started.


def why_unfit(host: HostState, allow_leaks: bool) -> str | None:
    """Why no hook may run on the host, even with its guests gone."""
    record = host.record
    if is_switched_off(record):  # If it is up, it may be on its way down.
        return f"{host.name} is switched off to save power. Wake it first"
    if record.state != "up":
        return f"{host.name} is down"
    if record.status == "disabled" and (record.disabled_reason or "").startswith(NOVAS_PREFIX):
        return f"Nova has disabled {host.name} by itself, and may enable it during the hook"
    if not allow_leaks and (mb := host.unaccounted.get("MEMORY_MB")):
        return (
            f"Placement holds {mb:,} MB on {host.name} for a guest that Nova does not list there. "
            "Look for it on the host, or run `nova-manage placement audit`. If no such guest "
            "runs, give --allow-leaks"
        )
    return None


class BatchPlanner:
    """The planner of batches on one reading of the cloud."""

    def __init__(self, snapshot: Snapshot, rules: BatchRules, standing: Standing) -> None:
        self._snapshot, self._rules, self._standing = snapshot, rules, standing
        self._given = given = rules.typed()
        self._cluster = cluster = Cluster(snapshot)
        self._manager = FilterManager(cluster, Rules(overrides=given.overrides()))
        self._terms = PlannedTerms(cluster, () if given.ignore_terms else snapshot.terms)
        self._selection = Selection(rules.scope, cluster)
        self._unfit = {name: why for name in standing.waiting if (why := self._why_unfit(name))}
        self._ready = [name for name in standing.waiting if name not in self._unfit]
        self._staying: dict[str, list[Instance]] = {}

    def next_batch(self, put_off: set[str]) -> Batch | None:
        """The largest batch that keeps failover. None if no waiting host can be drained.

        `put_off` has the hosts that failover has kept out of a batch. They are tried last, and
        more may be added.
        """
        if "keep_failover" in self._rules.parameters and not self._given.keep_failover:
            return self.batch_among(self._ready)
        guard = FailoverGuard(self._snapshot, self._standing.draining, self._given.failover_domain)
        must_keep = self._given.keep_failover or guard.has_failover
        first = [name for name in self._ready if name not in put_off]
        last = [name for name in self._ready if name in put_off and must_keep]
        for hosts in (first, last):
            for make in (self._emptied, self._with_staying):
                if batch := self._safe(make, hosts, guard, must_keep, put_off):
                    return batch
        batch = None if must_keep else self.batch_among(self._ready)
        return batch and batch._replace(loses_failover=not guard.allows(batch.plan))

    def batch_among(self, names: Collection[str]) -> Batch | None:
        """A batch of these hosts, whatever it does to failover."""
        hosts, size = [name for name in self._ready if name in names], self._rules.size
        return self._emptied(hosts, size, False) or self._with_staying(hosts, size, False)

    def may_change_soon(self, names: Collection[str]) -> bool:
        """Whether Nova is at work on one of these hosts, so that waiting may unblock it."""
        # Nothing ends on a dead host, where Placement also keeps the room of evacuated guests.
        hosts = [h for h in self._cluster.hosts if h.name in names and h.record.state == "up"]
        return any(
            host.unsettled
            or (host.unaccounted.get("MEMORY_MB") and not self._rules.allow_leaks)
            or any(guest.task_state or guest.state == "building" for guest in host.guests.values())
            for host in hosts
        )

    def blockers(self) -> list[Unresolved]:
        """What keeps each waiting host out of a batch, once `next_batch` has found none."""
        found = [Unresolved(host=name, reason=f"{why}.") for name, why in self._unfit.items()]
        if not self._ready:
            return found
        own = {name: getattr(self._given, name) for name in MaintenanceParameters.__struct_fields__}
        own |= {"maintenance_node": self._ready, "keep_failover": False}
        entries = self._make_plan(DrainAlone, own, suggest=True).unresolved
        for name in self._ready:
            staying = {guest.id for guest in self._staying_on(name)}
            others = [e for e in entries if e.host == name and e.instance not in staying]
            found += map(self._advised, others) if others else [self._why_alone(name)]
        return found

    def _advised(self, entry: Unresolved) -> Unresolved:
        guest = self._cluster.instances.get(entry.instance or "")
        if guest and guest.state == "active" and may_stay(self._manager, self._selection, guest):
            return replace(entry, next_step=_STOP_THEM)
        return entry

    def _why_alone(self, name: str) -> Unresolved:
        """For a host whose guests could all leave or stay."""
        if pair := self._clash(self._staying_on(name)):
            reason = (
                f"{name} needs {pair[0].label} and {pair[1].label} to be off at the same time, "
                "and they are in one anti-affinity group."
            )
            return Unresolved(host=name, reason=reason)
        return Unresolved(
            host=name,
            reason=f"The guests of {name} have room elsewhere, but no batch was found that keeps "
            "failover.",
            next_step="Add capacity, or give -p keep_failover=false.",
        )

    def _safe(
        self,
        make: Callable[[list[str], int, bool], Batch | None],
        hosts: list[str],
        guard: FailoverGuard,
        tries_harder: bool,
        put_off: set[str],
    ) -> Batch | None:
        while batch := make(hosts, self._rules.size, False):
            if guard.allows(batch.plan):
                return batch
            best, safe, unsafe = None, 0, len(batch.hosts)
            while unsafe - safe > 1:  # A binary search for the largest size.
                smaller = make(hosts, size := (safe + unsafe) // 2, False)
                if smaller and guard.allows(smaller.plan):
                    best, safe = smaller, size
                else:
                    batch, unsafe = smaller or batch, size
            if best:
                return best
            if tries_harder and (one := make(batch.hosts, 1, True)) and guard.allows(one.plan):
                return one
            put_off.update(batch.hosts)
            hosts = [name for name in hosts if name not in batch.hosts]
        return None

    def _emptied(self, hosts: list[str], size: int, keep_failover: bool) -> Batch | None:
        """A batch whose hosts end with no guest."""
        if not hosts:
            return None
        plan = self._plan(BatchWave, hosts, keep_failover, wave_size=size)
        after = Cluster(snapshot_after(self._snapshot, plan))
        empty = [h.name for h in after.hosts if h.record.status == "disabled" and not h.guests]
        # A host that was disabled and empty already joins only if the batch has room for it.
        disabled, left = set(map(host_of, plan.actions)), {move.source for move in plan.moves}
        ranked = sorted(
            set(empty) & set(hosts), key=lambda n: (n not in disabled, n not in left, n)
        )
        if not (chosen := sorted(ranked[:size])):
            return None
        stated = plan.parameters | {"maintenance_node": chosen}
        return Batch(chosen, replace(plan, parameters=stated), [])

    def _with_staying(self, hosts: list[str], size: int, keep_failover: bool) -> Batch | None:
        """A batch whose hosts each keep some guests."""
        batch: Batch | None = None
        for name in hosts:
            chosen, staying = (batch.hosts, batch.staying) if batch else ([], [])
            if len(chosen) == size:
                break
            if not (own := self._staying_on(name)) or self._clash([*staying, *own]):
                continue
            ids = [guest.id for guest in (*staying, *own)]
            plan = self._plan(BatchDrain, [*chosen, name], keep_failover, staying=ids)
            if {entry.instance for entry in plan.unresolved} <= set(ids):
                batch = Batch([*chosen, name], replace(plan, unresolved=[]), [*staying, *own])
        return batch

    def _staying_on(self, name: str) -> list[Instance]:
        if name not in self._staying:
            guests = self._cluster.host_named[name].guests.values()
            self._staying[name] = [g for g in guests if g.host == name and self._stays(g)]
        return self._staying[name]

    def _stays(self, guest: Instance) -> bool:
        if guest.state == "stopped" and self._given.disable_cold_migration:
            return not guest.task_state
        if guest.state == "active" and self._terms.forbids_a_stop(guest):
            return False
        return self._rules.stops_guests and may_stay(self._manager, self._selection, guest)

    def _clash(self, staying: list[Instance]) -> list[Instance]:
        if not (running := {guest.id for guest in staying if guest.state == "active"}):
            return []
        return stopped_together(self._cluster, running.union(self._standing.stopped))

    def _why_unfit(self, name: str) -> str | None:
        if not (host := self._cluster.host_named.get(name)):
            return f"Nova no longer has the host {name}"
        if name not in self._selection.hosts:
            return f"The scope now leaves out {name}"
        return why_unfit(host, self._rules.allow_leaks)

    def _plan(
        self, kind: type[Strategy[Any]], hosts: list[str], keep_failover: bool, **more: Any
    ) -> Plan:
        own = {"maintenance_node": hosts, "keep_failover": keep_failover, **more}
        own |= {"finished": self._standing.finished, "pending": self._standing.waiting}
        return self._make_plan(kind, {**self._rules.parameters, **own}, suggest=False)

    def _make_plan(self, kind: type[Strategy[Any]], given: dict[str, Any], suggest: bool) -> Plan:
        scope, added = self._rules.scope, self._rules.added_filters
        return make_plan(
            self._snapshot, kind, given, scope=scope, added_filters=added, suggest=suggest
        )
