"""The last check before a move: concurrency limits, filters, load and related guests."""

from collections import Counter
from collections.abc import Collection

from trimtab.applier.checks.load_check import LoadCheck
from trimtab.applier.checks.picker import pick
from trimtab.applier.checks.plan_rules import PlanRules, judge_arrival, judge_departure
from trimtab.applier.checks.terms_check import TermsCheck
from trimtab.applier.context import SYNC_INTERVAL, Context
from trimtab.applier.journal import Intent, move_facts
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.filters.manager import FilterManager
from trimtab.model.actions import Migrate
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Instance
from trimtab.planner.estimate import copied_disk_gb
from trimtab.planner.tasks import Task
from trimtab.tenants.ledger import move_seconds
from trimtab.text import counted, listed

WHOLE_READING_LASTS = 300.0  # Seconds. It only suggests hosts: each is then read afresh.
SLOW_METRICS = 2.0  # Seconds. If they take longer, the hosts are read again.


class Slots:
    """The migrations that the concurrency limits still allow, counting other people's too."""

    def __init__(self, context: Context) -> None:
        copying, self._limits = context.tracker.copying(), context.limits
        self._leaving = Counter(each.source for each in copying)
        self._arriving = Counter(each.destination for each in copying)
        most = context.options.most_at_once("migrate")
        self.cloud_is_full = len(copying) >= min(most, self._limits.total or most)
        self._count = len(copying)

    def full_hosts(self) -> set[str | None]:
        return {host for host, count in self._arriving.items() if count >= self._limits.arriving}

    def lack(self, source: str, destination: str | None) -> Wait | None:
        """Why no migration may start between these hosts now, or None if one may."""
        if self.cloud_is_full:
            return Wait(f"the cloud has {counted(self._count, 'migration')} in flight", 0)
        if (count := self._leaving[source]) >= self._limits.leaving:
            return Wait(f"{source} is sending {counted(count, 'guest')}", 0)
        if destination and (count := self._arriving[destination]) >= self._limits.arriving:
            return Wait(f"{destination} is receiving {counted(count, 'guest')}", 0)
        return None


class Precheck:
    """The check of one move against a fresh reading of the cloud, just before its request."""

    def __init__(
        self, context: Context, plan_rules: PlanRules, loads: LoadCheck, terms: TermsCheck
    ) -> None:
        self._loads, self._terms = loads, terms
        self._context, self._plan_rules, self._tracker = context, plan_rules, context.tracker
        self._whole: FilterManager | None = None
        self._whole_read_at = self._changed_at = float("-inf")

    def note_change(self) -> None:
        """One of our actions has ended, so a host that would not do may do now."""
        self._changed_at = self._context.now()

    def check(self, task: Task, move: Migrate) -> Intent | Outcome | Wait:
        """Return the intent to start the move, or why it ends or waits. Raises CloudError."""
        if held := self._terms.before(move):
            return held
        if move.destination_node:
            return self._check(task, move, move.destination_node)
        picked = self._pick(task, move)
        if not isinstance(picked, str):
            return picked
        verdict = self._check(task, move, picked)
        if isinstance(verdict, Intent) and self._whole:
            cluster = self._whole.cluster
            cluster.move(cluster.instances[move.resource_id], cluster.host_named[picked])
        elif isinstance(verdict, Outcome):  # The whole reading is out of date. Another may do.
            self._whole = None
            return Wait(verdict.reason or "")
        return verdict

    def _pick(self, task: Task, move: Migrate) -> str | Outcome | Wait:
        fresh = self._context.cloud.part([move.resource_id], [move.source_node])
        if verdict := judge_departure(self._plan_rules.manager(fresh, ()), task, move):
            return verdict
        now, full = self._context.now(), Slots(self._context).full_hosts()
        is_recent = now - self._whole_read_at < WHOLE_READING_LASTS
        if self._whole and is_recent and not judge_departure(self._whole, task, move):
            picked = pick(self._whole, task, move, full, self._freeing())
            is_current = self._whole_read_at > max(self._changed_at, now - 60)
            if isinstance(picked, str) or is_current:
                return picked
        self._whole_read_at = now
        self._whole = self._plan_rules.manager(self._context.cloud.snapshot(), picking=True)
        return pick(self._whole, task, move, full, self._freeing())

    def _freeing(self) -> set[str | None]:
        return self._tracker.freeing() | {each.source for each in self._tracker.ours.values()}

    def _check(self, task: Task, move: Migrate, destination: str) -> Intent | Outcome | Wait:
        cloud, tracker, hosts = self._context.cloud, self._tracker, (move.source_node, destination)
        near = {
            guest: each
            for guest, each in tracker.moving().items()
            if guest == move.resource_id or each.source in hosts or each.destination in hosts
        }
        known = {record.uuid for record in tracker.recent(hosts)}
        guests = sorted({move.resource_id, *near})
        wanted = (*hosts, *sorted(self._loads.hosts_ahead(move.resource_id).difference(hosts)))
        reading, read_at = cloud.part(guests, wanted), self._context.now()
        self._loads.measure(reading)
        if self._context.now() - read_at > SLOW_METRICS:
            reading = cloud.part(guests, wanted)
        manager = self._plan_rules.manager(reading, near.values(), not move.destination_node)
        if verdict := judge_departure(manager, task, move):
            return verdict
        cluster, guest = manager.cluster, manager.cluster.instances[move.resource_id]
        tracker.learn(guest)
        tracker.take(cloud.migrations_of(guest.id))
        last_record = max((record.id for record in tracker.of(guest.id)), default=0)
        tracker.refresh()  # The reading took a while.
        if wait := self._behind_partner(cluster, guest):
            return wait
        if any(r.uuid not in known and r.instance not in near for r in tracker.recent(hosts)):
            return Wait("another migration has just begun on one of its hosts")
        if verdict := judge_arrival(manager, move, destination, destination in tracker.freeing()):
            return verdict
        if verdict := self._loads.judge(cluster, task, destination):
            return verdict
        if verdict := self._terms.judge(guest, move_seconds(cluster, guest)):
            return verdict
        now, known_at = self._context.now(), self._scheduler_knows_at(cluster, guest, destination)
        if now < known_at:
            return Wait("Nova's scheduler may not know yet that its partner moved", known_at - now)
        return Slots(self._context).lack(*hosts) or Intent(
            at=now,
            action=task.id,
            destination=destination,
            last_record=last_record,
            user_id=cloud.user_id,
            move=move_facts(task, guest),
            ram_mb=cluster.flavors[guest.flavor].ram_mb,
            tenant=self._terms.tenant_of(guest),
            disk_gb=copied_disk_gb(cluster, guest),
            retry_at=known_at + SYNC_INTERVAL if now < known_at + SYNC_INTERVAL else None,
        )

    def _behind_partner(self, cluster: Cluster, guest: Instance) -> Wait | None:
        """Wait while a guest of the same server group or hints is moving.

        Nova's scheduler does not see guests in flight, and its late check leaves a guest in ERROR.
        """
        group = cluster.group_of.get(guest.id)
        tied = cluster.partners(guest).union(group.members if group else ()) - {guest.id}
        moving = {
            other
            for other in self._tracker.moving().keys() - {guest.id}
            if other in tied or guest.id in self._tracker.named_by(other)
        }
        # A request shows in the guest's task before it has a record.
        moving.update(other for other in tied if _is_leaving(cluster.instances.get(other)))
        if not moving:
            return None
        names = listed(sorted(_labels(cluster, moving)))
        return Wait(f"{names}, of its server group or hints, is moving", behind=frozenset(moving))

    def _scheduler_knows_at(self, cluster: Cluster, guest: Instance, destination: str) -> float:
        """When Nova's scheduler will know of the earlier moves that this move relies on."""
        apart, together = set(guest.hint("different_host")), set(guest.hint("same_host"))
        if group := cluster.group_of.get(guest.id):
            apart.update(group.members if group.policy == "anti-affinity" else ())
            together.update(group.members if group.policy == "affinity" else ())
        moved_at = (
            record.changed_at.timestamp()
            for record in self._tracker.records.values()
            if record.status == "completed" and record.instance != guest.id
            if (record.instance in apart and record.source == destination)
            or (record.instance in together and record.destination == destination)
        )
        return max(moved_at, default=float("-inf")) + self._context.options.scheduler_lag


def _is_leaving(guest: Instance | None) -> bool:
    return guest is not None and (guest.task_state or guest.state).startswith(("migrat", "resize"))


def _labels(cluster: Cluster, ids: Collection[str]) -> list[str]:
    return [cluster.instances[each].label if each in cluster.instances else each for each in ids]
