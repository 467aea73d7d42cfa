"""Choose a destination for a move that names none."""

from collections import Counter
from collections.abc import Container

from trimtab.applier.checks.plan_rules import judge_arrival, judge_departure
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.filters.manager import FilterManager
from trimtab.filters.policies.defaults import soft_group_harm
from trimtab.model.actions import Migrate
from trimtab.model.host_state import HostState
from trimtab.planner.tasks import Task
from trimtab.text import counted, listed


def pick(
    manager: FilterManager,
    task: Task,
    move: Migrate,
    full: Container[str | None] = (),
    freeing: Container[str | None] = (),
) -> str | Outcome | Wait:
    """Pick the host that passes and has the largest share of its RAM free.

    `full` are the hosts that receive as many guests as they may. `freeing` are those that may soon
    have more room.
    """
    if verdict := judge_departure(manager, task, move):
        return verdict
    cluster = manager.cluster
    request = cluster.request(cluster.instances[move.resource_id], move.migration_type)
    hosts = [host for host in cluster.hosts if host is not request.source]
    wait = None
    for host in sorted(hosts, key=lambda host: (soft_group_harm(request, host), _fullness(host))):
        verdict = judge_arrival(manager, move, host.name, host.name in freeing)
        if verdict is None and host.name not in full:
            return host.name
        if not isinstance(verdict, Outcome):
            wait = wait or verdict or Wait(f"{host.name} is receiving other guests")
    if wait:
        return wait
    rules = Counter(manager.verdict(request, host)[0].rule for host in hosts)
    causes = (f"{rule} refuses {counted(count, 'host')}" for rule, count in rules.most_common())
    return Outcome("skipped", f"no host will do: {listed(causes) or 'there is no other'}")


def _fullness(host: HostState) -> float:
    return host.used.get("MEMORY_MB", 0) / (host.inventories.capacity["MEMORY_MB"] or 1)
