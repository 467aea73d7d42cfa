"""What measured load means to the strategies that are told which guests to move."""

from random import Random

import pytest

from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan

STOP = {"action_type": "stop", "resource_id": "resident"}
MOVE = {
    "action_type": "migrate",
    "resource_id": "g",
    "input_parameters": {"migration_type": "live", "source_node": "A", "destination_node": "B"},
}
AUDITS = {
    "host_maintenance": {"maintenance_node": "A"},
    "policy_repair": {},
    "zone_migration": {"compute_nodes": [{"src_node": "A", "dst_node": "B"}]},
    "actuator": {"actions": [MOVE]},
}


def crowded(used_gib=60, cores=1, **fields):
    """B has 64 GiB and hands out twice that. The guest g uses 30, and does not suit A."""
    cloud = Cloud("A").host("B", ram_allocation_ratio=2.0).aggregate("fast", "B", disk="ssd")
    specs = {"aggregate_instance_extra_specs:disk": "ssd"}
    cloud.guest("g", "A", cores, gib=30, used_gib=30, specs=specs, **fields)
    return cloud.guest("resident", "B", cores, gib=60, used_gib=used_gib)


def drain(cloud):
    return make_plan(cloud.snapshot(), "host_maintenance", AUDITS["host_maintenance"])


def ends(plan):
    return {move.instance: move.destination for move in plan.moves}


@pytest.mark.parametrize(("strategy", "given"), AUDITS.items(), ids=AUDITS)
def test_no_host_is_taken_past_its_memory_unless_that_is_asked_for(strategy, given):
    plan = make_plan(crowded().snapshot(), strategy, given)
    assert not plan.moves
    assert "would reach 140.6%, over ram_ceiling=100" in plan.unresolved[0].reason
    plan = make_plan(crowded().snapshot(), strategy, given | {"ram_ceiling": None})
    assert ends(plan) == {"g": "B"}
    assert "The moves take B over 90% RAM in use." in plan.warnings


def test_lifting_the_ceiling_is_the_last_thing_to_be_suggested():
    assert drain(crowded()).unresolved[0].suggestions[0].text == "Plan with -p ram_ceiling=null."
    cloud = crowded().host("C", status="disabled").aggregate("also", "C", disk="ssd")
    assert drain(cloud).unresolved[0].suggestions[0].text == "Enable C."


def test_memory_is_freed_before_the_guest_arrives():
    first, second = drain(crowded().host("C")).moves
    assert (first.instance, second.instance) == ("resident", "g")
    assert first.id in second.parents


def test_arrivals_add_up():
    cloud = crowded(used_gib=10).guest("h", "A", 1, gib=30, used_gib=30)
    assert len(drain(cloud).moves) == 1


def test_guests_with_no_samples_block_nothing():
    plan = drain(crowded(cores=None))
    assert ends(plan) == {"g": "B"}
    assert not any("RAM" in warning for warning in plan.warnings)
    cloud = crowded()
    del cloud.data["instances"][1]["usage"]
    plan = drain(cloud)
    assert ends(plan) == {"g": "B"}
    assert any("Memory may run out on B" in warning for warning in plan.warnings)


def test_a_stopped_guest_uses_no_memory():
    assert ends(drain(crowded(state="stopped"))) == {"g": "B"}
    plan = make_plan(crowded().snapshot(), "actuator", {"actions": [STOP, MOVE]})
    assert ends(plan) == {"g": "B"}


def test_a_host_that_is_short_of_memory_is_a_last_resort():
    cloud = crowded(used_gib=28)
    assert "The moves take B over 90% RAM in use." in drain(cloud).warnings
    cloud.host("C").aggregate("also", "C", disk="ssd").guest("busy", "C", 12)
    assert ends(drain(cloud)) == {"g": "C"}


@pytest.mark.parametrize("load", [{"cores": 14}, {"cores": 1, "gib": 60, "used_gib": 58}])
@pytest.mark.parametrize(("policy", "mate"), [("soft-anti-affinity", "C"), ("soft-affinity", "B")])
def test_no_host_is_strained_for_a_soft_group(load, policy, mate):
    cloud = Cloud(*"ABC").guest("g", "A", 4).guest("load", "B", **load).guest("mate", mate, 1)
    assert ends(drain(cloud.group(policy, "g", "mate"))) == {"g": "C"}


def test_among_strained_hosts_the_load_decides():
    cloud = Cloud(*"ABC").guest("g", "A", 4).guest("load", "B", 16).guest("mate", "C", 11)
    assert ends(drain(cloud.group("soft-anti-affinity", "g", "mate"))) == {"g": "C"}


def test_no_repair_of_a_soft_group_leaves_a_host_short_of_memory():
    cloud = Cloud(*"AB").guest("a", "A", 1, gib=30, used_gib=30)
    cloud.guest("b", "B", 1, gib=30, used_gib=30).group("soft-affinity", *"ab")
    assert not make_plan(cloud.snapshot(), "policy_repair").moves


def overcommitted(seed):
    """Placement has room everywhere, and memory does not. Each guest needs one kind of disk."""
    rng, cloud, names = Random(seed), Cloud(), "ABCD"
    used = {}
    for name in names:
        cloud.host(name, ram_allocation_ratio=4.0)
        cloud.aggregate(name, name, disk="ssd" if name in "AB" else "hdd")
        room = 60
        for number in range(rng.randint(1, 3)):
            used[f"{name}{number}"] = gib = rng.randint(room // 3, 2 * room // 3)
            room -= gib
            disk = rng.choice(["ssd", "hdd", None])
            specs = {"aggregate_instance_extra_specs:disk": disk} if disk else {}
            cores = rng.randint(1, 6)
            cloud.guest(f"{name}{number}", name, cores, gib=gib, used_gib=gib, specs=specs)
    return cloud.snapshot(), used


@pytest.mark.parametrize("parking", [False, True])
@pytest.mark.parametrize(
    ("strategy", "given", "most_gib"),
    [
        ("policy_repair", {}, 64),
        ("policy_repair", {"ram_ceiling": 95}, 0.95 * 64),
        ("host_maintenance", {"maintenance_node": "A"}, 64),
        ("workload_balance", {"threshold": 50}, 64),
        ("workload_balance", {"metrics": "instance_ram_usage", "threshold": 75}, 64),
    ],
)
def test_memory_runs_out_at_no_step_of_a_swap(strategy, given, most_gib, parking):
    steps = 0
    for seed in range(25):
        snapshot, used = overcommitted(seed)
        hosts = {guest.id: guest.host for guest in snapshot.instances}
        for move in make_plan(snapshot, strategy, given | {"parking": parking}).moves:
            hosts[move.instance] = move.destination
            there = sum(gib for name, gib in used.items() if hosts[name] == move.destination)
            assert there <= (64 if parking else most_gib), (seed, move.instance)
            steps += 1
    assert steps >= 10
