"""The last check before an evacuation: the host is dead and fenced, and the rules hold."""

from collections import defaultdict
from datetime import datetime

from trimtab.applier.checks.load_check import LoadCheck
from trimtab.applier.checks.plan_rules import GONE, PlanRules
from trimtab.applier.checks.precheck import Precheck, Slots
from trimtab.applier.checks.refusals import cannot_arrive, cannot_leave
from trimtab.applier.checks.terms_check import TermsCheck
from trimtab.applier.context import Context
from trimtab.applier.journal import Intent, move_facts
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.applier.running.actions import PAUSE
from trimtab.failover.evacuation_rules import arrival_refusals, departure_refusals, is_moving
from trimtab.filters.manager import FilterManager
from trimtab.model.actions import Evacuate
from trimtab.planner.tasks import Task
from trimtab.tenants.ledger import TermsIndex

_SIGNS_OF_LIFE = 3  # Changes of a service's record. One or two may be an operator's edits.


class EvacuationCheck(Precheck):
    """The check of one evacuation against a fresh reading of the cloud, just before its request.

    If Nova's scheduler refuses an evacuation, it puts the guest into ERROR.
    """

    def __init__(self, context: Context, plan_rules: PlanRules, loads: LoadCheck) -> None:
        no_terms = TermsCheck(context, TermsIndex(()))  # The guests of a dead host never wait.
        super().__init__(context, plan_rules, loads, no_terms)
        self._heard_at: defaultdict[str, set[datetime]] = defaultdict(set)  # Since a silence.

    def check_evacuation(self, task: Task, evacuation: Evacuate) -> Intent | Outcome | Wait:
        """Return the intent to start it, or why it ends or waits. Raises CloudError."""
        context, tracker, cloud = self._context, self._tracker, self._context.cloud
        ident, destination = evacuation.resource_id, evacuation.destination_node
        if destination in Slots(context).full_hosts():
            return Wait(f"{destination} is receiving other guests", context.options.poll_interval)
        near = {
            guest: each
            for guest, each in tracker.moving().items()
            if guest == ident or destination in (each.source, each.destination)
        }
        reading = cloud.part(sorted({ident, *near}), (evacuation.source_node, destination))
        manager = self._plan_rules.manager(reading, near.values())
        if verdict := judge_evacuation(manager, evacuation, destination in tracker.freeing()):
            return verdict
        cluster, guest = manager.cluster, manager.cluster.instances[ident]
        tracker.learn(guest)
        tracker.refresh()  # The reading took a while.
        tracker.take(cloud.migrations_of(ident))
        if ident in tracker.moving():  # Nova would accept a second evacuation beside the first.
            return _being_moved(ident)
        if wait := self._behind_partner(cluster, guest):
            return wait
        if (lag := self._scheduler_knows_at(cluster, guest, destination) - context.now()) > 0:
            return Wait("Nova's scheduler may not know yet that its partner moved", lag)
        last_record = max((record.id for record in tracker.of(ident)), default=0)
        return self._still_reporting(evacuation.source_node) or Intent(
            context.now(),
            task.id,
            destination,
            last_record,
            cloud.user_id,
            move=move_facts(task, guest),
        )

    def _still_reporting(self, host: str) -> Outcome | Wait | None:
        """Nova shows any host that is forced down as down, even while its heartbeats go on."""
        context = self._context
        changed_at, silence = context.cloud.service_changed_at(host), context.options.fence_silence
        left = changed_at.timestamp() + silence - context.now() if changed_at and silence else 0
        if not changed_at or left <= 0:
            self._heard_at[host].clear()
            return None
        self._heard_at[host].add(changed_at)
        if len(self._heard_at[host]) >= _SIGNS_OF_LIFE:
            reason = f"{host} is forced down, but its nova-compute still reports. It is not dead"
            return Outcome("skipped", reason)
        return Wait(f"{host} must first be silent for {silence:g} s", min(left, PAUSE))


def judge_evacuation(
    manager: FilterManager, evacuation: Evacuate, is_freeing: bool = False
) -> Outcome | Wait | None:
    """Why the guest must not be evacuated now, or None if it may."""
    cluster = manager.cluster
    if not (guest := cluster.instances.get(evacuation.resource_id)):
        return GONE
    if (host := cluster.host_of(guest).name) != evacuation.source_node:
        if guest.state == "error":
            return Outcome("skipped", f"the guest is in ERROR on {host}")
        return Outcome("already", f"the guest is on {host}", host)
    if is_moving(cluster, guest):
        return _being_moved(guest.id)
    if refusals := departure_refusals(manager, evacuation):
        return Outcome("skipped", cannot_leave([each.reason for each in refusals]))
    if not (refusals := arrival_refusals(manager, evacuation)):
        return None
    reason = cannot_arrive(evacuation.destination_node, refusals)
    destination = cluster.host_named.get(evacuation.destination_node)
    if destination and destination.record.in_service and (destination.unsettled or is_freeing):
        return Wait(reason)
    return Outcome("skipped", reason)


def _being_moved(guest_id: str) -> Wait:
    return Wait("someone else is moving the guest", behind=frozenset({guest_id}))
