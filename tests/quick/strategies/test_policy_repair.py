import pytest

from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.planner.effects import snapshot_after
from trimtab.queries.check import check_cloud

SSD = {"aggregate_instance_extra_specs:disk": "ssd"}


def repaired(cloud, **parameters):
    """Where each guest goes, in a plan that must leave nothing for `check` to find."""
    plan = make_plan(cloud.snapshot(), "policy_repair", parameters)
    assert not plan.unresolved
    assert not check_cloud(snapshot_after(cloud.snapshot(), plan)).violations
    return {move.instance: move.destination for move in plan.moves}


def test_a_guest_follows_its_aggregate_and_another_makes_room():
    cloud = Cloud(*"AC").host("B", gib=4).aggregate("fast", "B", disk="ssd")
    cloud.guest("g", "A", gib=4, specs=SSD).guest("lodger", "B").guest("load", "A", 4)
    assert repaired(cloud) == {"lodger": "C", "g": "B"}


@pytest.mark.parametrize(("limit", "movers"), [(1, {"small", "middle"}), (2, {"small"})])
def test_only_the_surplus_of_an_anti_affinity_group_moves(limit, movers):
    cloud = Cloud(*"ABC").guest("big", "A", gib=8).guest("middle", "A", gib=4).guest("small", "A")
    cloud.group("anti-affinity", "big", "middle", "small", max_server_per_host=limit)
    assert set(repaired(cloud)) == movers


def test_one_move_mends_two_faults():
    cloud = Cloud(*"AB").aggregate("fast", "B", disk="ssd").guest("small", "A")
    cloud.guest("big", "A", gib=8, specs=SSD).group("anti-affinity", "small", "big")
    assert repaired(cloud) == {"big": "B"}


def test_the_guest_that_several_hints_avoid_is_the_one_to_go():
    cloud = Cloud(*"AB").guest("shunned", "A", gib=8)
    for name in ("g1", "g2", "g3"):
        cloud.guest(name, "A", scheduler_hints={"different_host": ["shunned"]})
    assert repaired(cloud) == {"shunned": "B"}


def test_an_overfull_host_sheds_the_smallest_guest_that_is_enough():
    cloud = Cloud("B").host("A", gib=16)
    for gib in (1, 2, 5, 12):
        cloud.guest(f"g{gib}", "A", gib=gib)
    assert repaired(cloud) == {"g5": "B"}


def test_a_host_with_too_few_devices_sheds_guests_that_use_them():
    cloud = Cloud().guest("plain", "A", gib=1)
    for host, total in (("A", 1), ("B", 4)):
        cloud.host(host, inventories={"CUSTOM_KEY": {"total": total}})
    for name in ("g1", "g2", "g3"):
        cloud.guest(name, "A", specs={"resources:CUSTOM_KEY": "1"})
    assert set(repaired(cloud)) == {"g1", "g2"}


@pytest.mark.parametrize(("locked", "moves"), [(False, {"c": "A"}), (True, {"a": "B", "b": "B"})])
def test_a_split_affinity_group_gathers_where_that_takes_fewest_moves(locked, moves):
    cloud = Cloud(*"AB").guest("a", "A").guest("b", "A").guest("c", "B", locked=locked)
    assert repaired(cloud.group("affinity", *"abc")) == moves


def test_soft_groups_come_after_the_rules_and_can_be_ignored():
    cloud = Cloud(*"AB").guest("a", "A").guest("b", "A", gib=4).group("soft-anti-affinity", *"ab")
    cloud.guest("x", "A").guest("y", "B").guest("z", "B").group("soft-affinity", *"xyz")
    assert repaired(cloud) == {"a": "B", "x": "B"}
    assert repaired(cloud, ignore_soft_groups=True) == {}


def test_a_soft_group_heats_no_host():
    cloud = Cloud(*"AB").guest("a", "A", 8).guest("b", "B", 8).group("soft-affinity", *"ab")
    plan = make_plan(cloud.snapshot(), "policy_repair")
    assert plan.outcome == "nothing_to_do"
    assert "soft groups: group-1" in plan.warnings[0]


def test_a_disabled_host_is_not_a_fault_of_its_guests():
    cloud = Cloud("B").host("A", status="disabled").guest("g", "A")
    assert make_plan(cloud.snapshot(), "policy_repair").outcome == "nothing_to_do"


def test_a_wish_for_free_ram_holds_only_on_arrival():
    cloud = Cloud(*"AB").guest("g", "A", specs={"capabilities:free_ram_mb": ">= 40000"})
    assert make_plan(cloud.guest("later", "A", gib=32).snapshot(), "policy_repair").moves == []


def test_what_cannot_be_mended_is_explained():
    cloud = Cloud(*"AB").aggregate("fast", "B", disk="ssd").guest("g", "A", specs=SSD, locked=True)
    plan = make_plan(cloud.snapshot(), "policy_repair")
    (entry,) = plan.unresolved
    assert (plan.outcome, entry.instance) == ("blocked", "g")
    assert "AggregateInstanceExtraSpecsFilter" in entry.reason
    assert "it is locked" in entry.reason


@pytest.mark.parametrize("homes", ["ABC", "ABBC", "AAB"])
def test_a_group_that_stays_split_gets_no_move_and_is_counted_as_check_counts_it(homes):
    cloud, names = Cloud(*"ABC"), [f"g{number}" for number in range(len(homes))]
    for name, home in zip(names, homes, strict=True):
        cloud.guest(name, home, locked=home != "C")
    snapshot = cloud.group("affinity", *names).snapshot()
    plan = make_plan(snapshot, "policy_repair")
    assert not plan.moves
    found = [violation.instance.id for violation in check_cloud(snapshot).violations]
    assert [entry.instance for entry in plan.unresolved] == found == names


def test_what_would_let_the_others_join_a_member_is_suggested_for_it():
    cloud = Cloud(*"AB").host("C", capabilities={"hypervisor_version": 9000000})
    cloud.guest("a", "A").guest("b", "B").guest("c", "C").group("affinity", *"abc")
    entries = make_plan(cloud.snapshot(), "policy_repair").unresolved
    texts = [suggestion.text for entry in entries for suggestion in entry.suggestions]
    assert texts == ["Plan with -p allow_newer_hypervisor=true."] * 3


def test_no_member_is_sent_away_to_make_room_for_another():
    cloud = Cloud().host("A", gib=8).host("B", gib=8).guest("a", "A", gib=4).guest("b", "A")
    cloud.guest("c", "B", gib=4).guest("d", "B").group("affinity", *"abcd")
    assert not make_plan(cloud.snapshot(), "policy_repair").moves
