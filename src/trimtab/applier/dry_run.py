"""A dry run: judge the actions one after another, on one reading of the cloud."""

from msgspec.structs import replace

from trimtab.applier.checks.action_check import judge_previous_wave
from trimtab.applier.checks.evacuation_check import judge_evacuation
from trimtab.applier.checks.load_check import LoadCheck
from trimtab.applier.checks.picker import pick
from trimtab.applier.checks.plan_rules import (
    PlanRules,
    judge_arrival,
    judge_departure,
    judge_keeping,
    judge_nop,
    judge_service,
    judge_stop,
)
from trimtab.applier.checks.power_check import judge_power_in
from trimtab.applier.checks.terms_check import TermsCheck
from trimtab.applier.journal import Unfinished
from trimtab.applier.outcomes import SUCCESSES, Outcome, Wait
from trimtab.applier.running.migration_tracker import part_with_migrations
from trimtab.applier.verification.aim import Aim
from trimtab.applier.verification.review import Review, review_of
from trimtab.cloud.protocol import Cloud
from trimtab.errors import CloudError
from trimtab.model.actions import (
    Evacuate,
    KeepInPlace,
    Migrate,
    Nop,
    PowerChange,
    ServiceState,
    Stop,
)
from trimtab.model.power import SWITCHED_OFF, WAKE_FAILED, is_disabled_for
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import host_after, power_action, service_action
from trimtab.planner.tasks import Task
from trimtab.tenants.ledger import move_seconds


def dry_run(
    cloud: Cloud,
    tasks: list[Task],
    aim: Aim,
    plan_rules: PlanRules,
    loads: LoadCheck,
    terms: TermsCheck,
    earlier: Unfinished | None,
) -> tuple[dict[str, Outcome], Review]:
    reading = _reading(cloud, tasks, aim)
    loads.measure(reading)
    simulated = _SimulatedCloud(cloud, plan_rules, loads, terms, reading)
    refusal = judge_previous_wave(aim.waits_for, cloud.service)
    outcomes: dict[str, Outcome] = {}
    for task in tasks:
        unmet = [each for each in task.parents if outcomes[each].status not in SUCCESSES]
        verdict: Outcome | Wait
        if earlier and task.id in earlier.outcomes:
            verdict = earlier.outcomes[task.id]
        elif earlier and task.id in earlier.intents:
            verdict = Outcome("in_flight", "an earlier run began it")
        elif unmet:
            verdict = Outcome("not_started", f"it needs {unmet[0]}")
        else:
            verdict = refusal or simulated.simulate(task)
        if isinstance(verdict, Wait):
            verdict = Outcome("not_started", f"it would have to wait: {verdict.reason}")
        outcomes[task.id] = verdict
        loads.note_end(task.id)
    restored = aim.to_enable_again(simulated.manager.cluster, outcomes)
    for change in restored.values():
        simulated.switch(change)
    review = review_of(aim, simulated.manager)
    review.enabled_again = [change.host for change in restored.values()]
    return outcomes, review


def _reading(cloud: Cloud, tasks: list[Task], aim: Aim) -> Snapshot:
    inputs = [task.inputs for task in tasks]
    moves = [each for each in inputs if isinstance(each, Migrate | Evacuate)]
    if not all(move.destination_node for move in moves):
        return cloud.snapshot()
    hosts = {host for move in moves for host in (move.source_node, move.destination_node) if host}
    guests = {each.resource_id for each in inputs if isinstance(each, Migrate | Evacuate | Stop)}
    return part_with_migrations(cloud, guests, hosts | aim.hosts)


class _SimulatedCloud:
    """The cloud as the actions so far would leave it."""

    def __init__(
        self,
        cloud: Cloud,
        plan_rules: PlanRules,
        loads: LoadCheck,
        terms: TermsCheck,
        reading: Snapshot,
    ) -> None:
        self._cloud, self._terms = cloud, terms
        self._moved: list[Instance] = []
        self.manager, self._loads = plan_rules.manager(reading), loads
        self._cluster = self.manager.cluster
        self._picking = plan_rules.for_picking(self._cluster)

    def simulate(self, task: Task) -> Outcome | Wait:
        match inputs := task.inputs:
            case Migrate():
                return self._migrate(task, inputs)
            case Evacuate():
                return judge_evacuation(self.manager, inputs) or self._evacuate(inputs)
            case ServiceState():
                return self.switch(inputs)
            case PowerChange():
                return self._switch_power(inputs)
            case Stop():
                guest = self._cluster.instances.get(inputs.resource_id)
                verdict = judge_stop(guest) or self._terms.judge_stop(guest)
                if guest and not verdict:
                    self._cluster.instances[guest.id] = replace(guest, state="stopped")
                return verdict or Outcome("done")
            case KeepInPlace():
                guest = self._cloud.guest(inputs.resource_id)
                return judge_keeping(guest, inputs) or Outcome("done")
            case Nop():
                return judge_nop(inputs)
        return Outcome("done")

    def _migrate(self, task: Task, move: Migrate) -> Outcome | Wait:
        manager, cluster = self.manager, self._cluster
        if host := move.destination_node:
            found = (
                judge_departure(manager, task, move) or judge_arrival(manager, move, host) or host
            )
        else:
            found = pick(self._picking, task, move)
        if not isinstance(found, str):
            return found
        if verdict := self._loads.judge(cluster, task, found):
            return verdict
        guest = cluster.instances[move.resource_id]
        if verdict := self._terms.foresee(guest, move_seconds(cluster, guest), self._moved):
            return verdict
        self._moved.append(guest)
        cluster.move(guest, cluster.host_named[found])
        return Outcome("done", destination=found)

    def _switch_power(self, change: PowerChange) -> Outcome:
        if verdict := judge_power_in(self._cluster, change):
            return verdict
        host = self._cluster.host_named[change.host]
        try:
            power = self._cloud.power(change.host)  # So that a dry run tries the BMC.
        except CloudError as error:
            return Outcome("skipped", str(error))
        if power == "off" and not is_disabled_for(host.record, SWITCHED_OFF, WAKE_FAILED):
            return Outcome("skipped", f"the BMC's machine is off, but {host.name} is up in Nova")
        self._cluster.amend(host, host_after(host.record, power_action(host.name, change.state)))
        return Outcome("done")

    def _evacuate(self, evacuation: Evacuate) -> Outcome:
        cluster, host = self._cluster, evacuation.destination_node
        guest = cluster.instances[evacuation.resource_id]
        cluster.move(guest, cluster.host_named[host])
        cluster.restate(replace(guest, state="active") if guest.state == "error" else guest)
        return Outcome("done", destination=host)

    def switch(self, change: ServiceState) -> Outcome:
        host = self._cluster.host_named.get(change.host)
        verdict = judge_service(host.record if host else None, change)
        if host and not verdict:
            action = service_action(change.host, change.state, change.disabled_reason)
            self._cluster.amend(host, host_after(host.record, action))
        return verdict or Outcome("done")
