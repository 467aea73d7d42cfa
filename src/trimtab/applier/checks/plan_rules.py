"""Judge an action against a reading of the cloud, under the rules that its plan was made with."""

from collections.abc import Iterable

from msgspec.structs import replace

from trimtab.applier.checks.refusals import cannot_arrive, cannot_leave
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.applier.running.migration_tracker import is_busy
from trimtab.config.overlay import configured
from trimtab.config.settings import Settings
from trimtab.filters.manager import FilterManager, judge
from trimtab.filters.policies.defaults import POLICIES
from trimtab.model.actions import KeepInPlace, Migrate, Nop, ServiceState
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Rules
from trimtab.model.snapshot import Host, Instance, Migration, Snapshot
from trimtab.planner.tasks import Task
from trimtab.tenants.ledger import TermsIndex

GONE = Outcome("skipped", "the guest does not exist, or is on no host")


class PlanRules:
    """The filters and policies of a plan, ready to be applied to any reading of the cloud."""

    def __init__(self, rules: Rules, settings: Settings, outline: Snapshot) -> None:
        """Raises InputError if a filter or a policy is unknown, or a cell matches no host."""
        outline = replace(outline, scheduler=rules.scheduler or outline.scheduler)
        outline = configured(outline, settings, fresh=rules.scheduler is None)
        self.warnings = outline.warnings
        # Terms that were changed or added since the plan was made hold as they are now.
        terms = {each.name: each for each in (*rules.terms, *settings.terms)}
        self.terms = TermsIndex([] if rules.ignore_terms else list(terms.values()))
        if rules.spread:  # A reading has all of a group, but only some of a project's guests.
            rules = replace(rules, spread=replace(rules.spread, projects=()))
        self._scheduler, self._rules = outline.scheduler, rules
        self._places = {host.name: (host.cell, host.storage_domain) for host in outline.hosts}
        self._capacities = {host.name: host.capacities for host in outline.hosts}
        # Where an operator names no rules and no destination, trimtab picks as a strategy would.
        is_stated = rules.scheduler is not None or bool(rules.manners)
        self._picking_rules = rules if is_stated else replace(rules, manners=tuple(POLICIES))
        self.manager(replace(outline, hosts=[]))

    def manager(
        self, reading: Snapshot, moving: Iterable[Migration] | None = None, picking: bool = False
    ) -> FilterManager:
        snapshot = replace(
            reading,
            scheduler=self._scheduler,
            hosts=[self._placed(host) for host in reading.hosts],
            migrations=reading.migrations if moving is None else list(moving),
        )
        cluster = Cluster(snapshot)
        return self.for_picking(cluster) if picking else FilterManager(cluster, self._rules)

    def for_picking(self, cluster: Cluster) -> FilterManager:
        return FilterManager(cluster, self._picking_rules)

    def _placed(self, host: Host) -> Host:
        cell, domain = self._places.get(host.name, (None, None))
        if pools := self._rules.page_pools.get(host.name):
            host = replace(host, page_pools=pools)
        if capacities := self._capacities.get(host.name):
            host = replace(host, capacities=capacities)
        return replace(host, cell=cell or host.cell, storage_domain=domain or host.storage_domain)


def judge_departure(manager: FilterManager, task: Task, move: Migrate) -> Outcome | Wait | None:
    """Why the guest must not leave its host now, or None if it may."""
    cluster = manager.cluster
    if not (guest := cluster.instances.get(move.resource_id)):
        return GONE
    if is_busy(guest) or guest.id in cluster.in_flight:
        return _busy(guest)
    if (host := cluster.host_of(guest).name) != move.source_node:
        if not move.destination_node and move.source_node not in cluster.host_named:
            return Outcome(
                "skipped", f"there is no host {move.source_node}. The guest is on {host}"
            )
        is_there = move.destination_node in (None, host) or host in task.later_hosts
        if is_there and guest.state != "error":
            return Outcome("already", f"the guest is on {host}", host)
        where = "in ERROR on" if guest.state == "error" else "on"
        return Outcome("skipped", f"the guest is {where} {host}, not on {move.source_node}")
    if task.was_stopped and move.migration_type == "cold" and guest.state == "active":
        return Outcome("skipped", "the guest has been started, and a cold move would reboot it")
    if blockers := manager.blockers(cluster.request(guest, move.migration_type)):
        return Outcome("skipped", cannot_leave([str(each) for each in blockers]))
    return None


def judge_arrival(
    manager: FilterManager, move: Migrate, host_name: str, is_freeing: bool = False
) -> Outcome | Wait | None:
    """Why the host must not take the guest now, or None if it may.

    A refusal is final, unless a migration in flight may change it.
    """
    cluster = manager.cluster
    if not (host := cluster.host_named.get(host_name)):
        return Outcome("skipped", f"there is no host {host_name}")
    request = cluster.request(cluster.instances[move.resource_id], move.migration_type)
    if not (refusals := manager.verdict(request, host)):
        return None
    reason = cannot_arrive(host_name, refusals)
    if host.unsettled or is_freeing:
        fixed = [rule for rule in (*manager.filters, *manager.policies) if rule.reads is not None]
        if not judge(fixed, request, host):
            return Wait(reason)
    return Outcome("skipped", reason)


def judge_stop(guest: Instance | None) -> Outcome | Wait | None:
    if not guest:
        return GONE
    if is_busy(guest):
        return _busy(guest)
    if guest.state == "stopped":
        return Outcome("already", "the guest is stopped")
    if guest.locked:  # Nova would let an administrator through.
        return Outcome("skipped", "the guest is locked")
    if guest.state != "active":
        return Outcome("skipped", f"the guest's state is {guest.state}")
    return None


def judge_keeping(guest: Instance | None, change: KeepInPlace) -> Outcome | Wait | None:
    if not guest:
        return GONE
    if change.holds_for(guest):
        return Outcome("already", "the guest's metadata says so already")
    return _busy(guest) if is_busy(guest) else None


def judge_service(host: Host | None, change: ServiceState) -> Outcome | None:
    if not host:
        return Outcome("skipped", f"there is no host {change.host}")
    if change.state == "enabled" and host.state == "down":
        return Outcome("skipped", f"{host.name} is down")
    if change.holds_for(host):
        return Outcome("already", f"{host.name} is {host.status}")
    if change.state == "enabled" and change.disabled_reason not in (None, host.disabled_reason):
        return Outcome("skipped", f"someone else has disabled {host.name}: {host.disabled_reason}")
    return None


def judge_nop(nop: Nop) -> Outcome:
    if nop.skip_pre_condition:
        return Outcome("skipped", "it was told to skip")
    if nop.fail_pre_condition or nop.fail_execute or nop.fail_post_condition:
        return Outcome("failed", "it was told to fail")
    return Outcome("done")


def _busy(guest: Instance) -> Wait:
    doing = guest.task_state or "a migration is not over"
    if guest.state == "resized" and not guest.task_state:
        doing = "someone must confirm or revert its resize or cold migration"
    return Wait(f"the guest is busy: {doing}", behind=frozenset({guest.id}))
