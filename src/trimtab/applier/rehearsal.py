"""A dry run: judge the actions one after another, on one reading of the cloud."""

from msgspec.structs import replace

from trimtab.applier.journal import Unfinished
from trimtab.applier.outcomes import SUCCESSES, Outcome, Wait
from trimtab.applier.picker import pick
from trimtab.applier.rulebook import (
    Rulebook,
    judge_arrival,
    judge_departure,
    judge_nop,
    judge_service,
    judge_stop,
)
from trimtab.applier.traffic import is_busy
from trimtab.cloud.protocol import Cloud
from trimtab.model.actions import Migrate, Nop, ServiceState, Stop
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import host_after, service_action
from trimtab.planner.tasks import Task


def rehearse(
    cloud: Cloud, tasks: list[Task], rulebook: Rulebook, earlier: Unfinished | None
) -> dict[str, Outcome]:
    stage = _Stage(rulebook, _reading(cloud, tasks))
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
            verdict = stage.play(task)
        if isinstance(verdict, Wait):
            verdict = Outcome("not_started", f"it would have to wait: {verdict.reason}")
        outcomes[task.id] = verdict
    return outcomes


def _reading(cloud: Cloud, tasks: list[Task]) -> Snapshot:
    inputs = [task.inputs for task in tasks]
    moves = [each for each in inputs if isinstance(each, Migrate)]
    if not all(move.destination_node for move in moves):
        return cloud.snapshot()
    hosts = {host for move in moves for host in (move.source_node, move.destination_node) if host}
    hosts.update(each.host for each in inputs if isinstance(each, ServiceState))
    guests = {each.resource_id for each in inputs if isinstance(each, Migrate | Stop)}
    near = [r for r in cloud.migrations_in_flight() if r.source in hosts or r.destination in hosts]
    part = cloud.part(sorted(guests.union(record.instance for record in near)), sorted(hosts))
    busy = {guest.id for guest in part.instances if is_busy(guest)}
    return replace(part, migrations=[each.as_migration() for each in near if each.instance in busy])


class _Stage:
    """The cloud as the actions so far would leave it."""

    def __init__(self, rulebook: Rulebook, reading: Snapshot) -> None:
        self._manager = rulebook.manager(reading)
        self._cluster = self._manager.cluster
        self._picking = rulebook.for_picking(self._cluster)

    def play(self, task: Task) -> Outcome | Wait:
        match inputs := task.inputs:
            case Migrate():
                return self._migrate(task, inputs)
            case ServiceState():
                return self._switch(inputs)
            case Stop():
                guest = self._cluster.instances.get(inputs.resource_id)
                verdict = judge_stop(guest)
                if guest and not verdict:
                    self._cluster.instances[guest.id] = replace(guest, state="stopped")
                return verdict or Outcome("done")
            case Nop():
                return judge_nop(inputs)
        return Outcome("done")

    def _migrate(self, task: Task, move: Migrate) -> Outcome | Wait:
        manager, cluster = self._manager, self._cluster
        if host := move.destination_node:
            found = (
                judge_departure(manager, task, move) or judge_arrival(manager, move, host) or host
            )
        else:
            found = pick(self._picking, task, move)
        if not isinstance(found, str):
            return found
        cluster.move(cluster.instances[move.resource_id], cluster.host_named[found])
        return Outcome("done", destination=found)

    def _switch(self, change: ServiceState) -> Outcome:
        host = self._cluster.host_named.get(change.host)
        verdict = judge_service(host.record if host else None, change)
        if host and not verdict:
            action = service_action(change.host, change.state, change.disabled_reason)
            self._cluster.amend(host, host_after(host.record, action))
        return verdict or Outcome("done")
