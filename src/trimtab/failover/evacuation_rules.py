"""When a guest may be evacuated: the same rules for planning, for `check` and for the applier."""

import shlex

from trimtab.failover.evacuees import restart_blockers
from trimtab.filters.base import Refusal
from trimtab.filters.manager import FilterManager
from trimtab.model.actions import Evacuate, evacuations_of
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Host, Instance
from trimtab.planner.effects import evacuation_as_move
from trimtab.planner.verify import Rejection

STRATEGY = "evacuate"  # In a plan's `strategy`. No audit can name it.
_STATES = ("active", "stopped", "error")
# Any other task, such as a reboot that the tenant tried, only waits for the dead host.
_MOVING_TASKS = ("rebuild", "migrat", "resize")
_ENDING_TASKS = ("delet", "soft-delet", "shelv")


class RejectedEvacuation(Rejection):
    """An evacuation that breaks a rule. Its position is in the plan's list of actions."""


def fence_refusal(host: Host) -> Refusal | None:
    """Why no guest may be evacuated from this host. None if it is down and forced down."""
    if host.state == "up":
        return Refusal("source_up", f"{host.name} is up")
    if not host.forced_down:
        return Refusal("not_fenced", f"{host.name} is down, but it is not marked as forced down")
    return None


def forcing_command(host: str, *, down: bool) -> str:
    flag = "--down" if down else "--up"
    return f"openstack compute service set {flag} {shlex.quote(host)} nova-compute"


def is_moving(cluster: Cluster, guest: Instance) -> bool:
    """Whether another host may be starting it, or may run it already."""
    return guest.id in cluster.in_flight or (guest.task_state or "").startswith(_MOVING_TASKS)


def state_refusal(cluster: Cluster, guest: Instance) -> Refusal | None:
    """Why the guest's state or task forbids an evacuation."""
    if is_moving(cluster, guest):
        doing = guest.task_state or "its migration is not over"
        return Refusal("already_moving", f"it is being moved ({doing})")
    if (guest.task_state or "").startswith(_ENDING_TASKS):
        return Refusal("task_state", f"it is busy: {guest.task_state}")
    if guest.state not in _STATES:
        return Refusal("state", f"Nova does not evacuate a guest whose state is {guest.state}")
    return None


def forget_reset_moves(cluster: Cluster) -> None:
    """End each move from a dead host whose guest an operator has reset to ERROR.

    Nova leaves the record of such a move unfinished.
    """
    for guest in [cluster.instances[ident] for ident in cluster.in_flight]:
        is_reset = guest.state == "error" and not guest.task_state
        if is_reset and cluster.host_of(guest).record.state == "down":
            cluster.finish(guest, arrived=False)


def departure_refusals(manager: FilterManager, evacuation: Evacuate) -> list[Refusal]:
    """Why the guest must not be evacuated, wherever to."""
    cluster = manager.cluster
    if not (guest := cluster.instances.get(evacuation.resource_id)):
        return [Refusal("unknown_instance", "there is no such instance")]
    if (source := cluster.host_of(guest)).name != evacuation.source_node:
        return [Refusal("wrong_source", f"it is on {source.name}, not {evacuation.source_node}")]
    if refusal := fence_refusal(source.record) or state_refusal(cluster, guest):
        return [refusal]
    if evacuation.instance_state == "stopped" and guest.state != "stopped":
        reason = f"it was stopped, and its state is now {guest.state}, so Nova would start it"
        return [Refusal("state", reason)]
    return restart_blockers(manager, cluster.request(guest, "cold"))


def arrival_refusals(manager: FilterManager, evacuation: Evacuate) -> list[Refusal]:
    """Why the destination must not take the guest, which exists."""
    cluster = manager.cluster
    if not (host := cluster.host_named.get(evacuation.destination_node)):
        return [Refusal("unknown_host", f"there is no host {evacuation.destination_node}")]
    guest = cluster.instances[evacuation.resource_id]
    return manager.refusals(cluster.request(guest, "cold"), host)


def rejected_evacuations(manager: FilterManager, plan: Plan) -> list[Rejection]:
    """Leaves the cluster as the accepted evacuations do. Raises InputError."""
    cluster, found = manager.cluster, list[Rejection]()
    forget_reset_moves(cluster)
    for position, each in evacuations_of(plan).items():
        if refusals := departure_refusals(manager, each) or arrival_refusals(manager, each):
            found.append(RejectedEvacuation(position, evacuation_as_move(each), refusals))
        else:
            guest = cluster.instances[each.resource_id]
            cluster.move(guest, cluster.host_named[each.destination_node])
    return found
