"""A small, tight cloud full of rules, and a plan for it."""

import msgspec
from msgspec.structs import replace

from tests.support.applying import action
from tests.support.clouds import Cloud
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Action, Limits, Move, Plan, Rules
from trimtab.planner.schedule import Relocation, schedule

POOL = "aggregate_instance_extra_specs:pool"
HOST_GIB = 24


def cloud_for(rng):
    hosts = [f"h{number}" for number in range(rng.randint(5, 8))]
    cloud = Cloud()
    for name in hosts:
        cloud.host(name, gib=HOST_GIB)
    cloud.aggregate("fast", *hosts[:3], pool="fast")
    if rng.random() < 0.4:
        cloud.zone("east", *hosts[:-2]).zone("west", *hosts[-2:])
    placed, room = {}, dict.fromkeys(hosts, HOST_GIB)
    for number in range(3 * len(hosts)):
        gib = rng.choice([2, 4, 4, 8])
        host = rng.choice([name for name in hosts if room[name] >= gib] or [None])
        if host:
            fields = _oddities(rng, host, placed, is_fast=host in hosts[:3])
            cloud.guest(f"g{number}", host, vcpus=4, gib=gib, **fields)
            placed[f"g{number}"], room[host] = host, room[host] - gib
    free = dict(placed)
    for policy in ("anti-affinity", "anti-affinity", "soft-anti-affinity"):
        by_host = {host: guest for guest, host in free.items()}
        members = rng.sample(sorted(by_host.values()), min(3, len(by_host)))
        cloud.group(policy, *members)
        free = {guest: host for guest, host in free.items() if guest not in members}
    return cloud.snapshot()


def _oddities(rng, host, placed, is_fast):
    fields = {"state": rng.choice(["active"] * 7 + ["stopped", "stopped", "paused"])}
    if is_fast and rng.random() < 0.2:
        fields["specs"] = {POOL: "fast"}
    hint = rng.choice(["different_host"] * 3 + ["same_host"] + [None] * 16)
    others = [guest for guest, at in placed.items() if (at == host) == (hint == "same_host")]
    if hint and others:
        fields["scheduler_hints"] = {hint: [rng.choice(others)]}
    return fields


def plan_for(rng, snapshot, is_legal):
    """A random walk, ordered by the planner. One that need not be legal gains some wild actions."""
    limits = Limits(rng.choice([1, 1, 2]), rng.choice([1, 2]))
    rules = Rules(snapshot.scheduler, manners=("stay_in_zone", "keep_hints"), limits=limits)
    manager = FilterManager(Cluster(snapshot), rules)
    moves = schedule(manager, _walk(rng, manager), limits)
    plan = Plan(created_at=snapshot.taken_at, rules=rules, moves=moves)
    return plan if is_legal else _with_wild_actions(rng, snapshot, plan)


def _walk(rng, manager):
    cluster, sequence = manager.cluster, []
    for _ in range(30):
        guest, host = rng.choice(cluster.snapshot.instances), rng.choice(cluster.hosts)
        is_cold = guest.state == "active" and rng.random() < 0.15
        request = cluster.request(guest, "cold" if is_cold else None)
        if not manager.verdict(request, host):
            sequence.append(Relocation(request, host, "to see what happens"))
            cluster.move(guest, host)
    return sequence


def _with_wild_actions(rng, snapshot, plan):
    planned = {move.instance for move in plan.moves}
    idle = [guest for guest in snapshot.instances if guest.id not in planned]
    rng.shuffle(idle)
    hosts, moves = [host.name for host in snapshot.hosts], list(plan.moves)
    actions = [action("sleep", duration=5), action("nop")]
    actions.append(
        action("change_nova_service_state", resource_name=rng.choice(hosts), state="disabled")
    )
    for guest in idle[:1]:
        actions.append(action("stop", resource_id=guest.id))
    for guest in idle[1:3]:
        actions.append(action("migrate", resource_id=guest.id, source_node=guest.host))
    for guest in idle[3:7]:
        host = rng.choice([name for name in hosts if name != guest.host])
        moves.append(Move(guest.id, guest.host, host, parents=()))
    chosen = rng.sample(actions, rng.randint(0, len(actions)))
    return replace(plan, moves=moves, actions=msgspec.convert(chosen, list[Action]))
