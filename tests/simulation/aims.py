"""Plans that real strategies make, and what must be true of the cloud when one succeeds.

What a plan is for is stated here by whoever asks for it, and not read from the plan.
"""

from typing import NamedTuple

from msgspec.structs import replace

from trimtab.audit.pipeline import make_plan
from trimtab.model.plan import Plan
from trimtab.planner.effects import service_action

KINDS = ("drain", "wave", "zone_migration", "consolidation")
OURS = ("watcher_maintaining", "watcher_disabled")


class Wish(NamedTuple):
    kind: str
    plan: Plan
    empty: list[str]
    stopped_may_stay: bool = False
    in_service: tuple[str, ...] = ()


def wish_for(rng, snapshot):
    """The cloud to start from, and what the operator wants of it."""
    kind = rng.choice(KINDS)
    first, second = rng.sample([host.name for host in snapshot.hosts], 2)

    def planned(strategy, **parameters):
        plan = make_plan(snapshot, strategy, parameters, suggest=False)
        return replace(plan, created_at=snapshot.taken_at)

    if kind == "consolidation":
        plan = planned("basic", ceiling=None, keep_failover=False)
        freed = [action.input_parameters["resource_name"] for action in plan.actions]
        return snapshot, Wish(kind, plan, freed)
    if kind == "zone_migration":
        return snapshot, Wish(kind, planned(kind, compute_nodes=[{"src_node": first}]), [first])
    leaves = rng.random() < 0.3
    plan = planned("host_maintenance", maintenance_node=first, disable_cold_migration=leaves)
    if kind == "drain":
        return snapshot, Wish(kind, plan, [first], leaves)
    # The second host has had its turn, and may not be up again yet.
    rebooted = {"status": "disabled", "disabled_reason": OURS[0]}
    rebooted["state"] = rng.choice(["up", "up", "down"])
    hosts = [replace(h, **rebooted) if h.name == second else h for h in snapshot.hosts]
    plan = replace(plan, actions=[service_action(second, "enabled", OURS[0]), *plan.actions])
    return replace(snapshot, hosts=hosts), Wish(kind, plan, [first], leaves, (second,))


def unmet(wish, state, was_just_touched):
    """How the true cloud differs from the wish, but for what others did a moment ago."""
    for host in wish.empty:
        for guest in (state.guests[ident] for ident in sorted(state.ids_on[host])):
            may_stay = wish.stopped_may_stay and guest.state == "stopped"
            if not may_stay and not was_just_touched(guest.id):
                yield f"{guest.id} is on {host}"
    for host in wish.in_service:
        if not state.hosts[host].in_service and not was_just_touched(host):
            yield f"{host} is out of service"
