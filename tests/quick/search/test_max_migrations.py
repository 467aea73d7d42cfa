"""A plan under `max_migrations` is the most useful part, is whole, and names the cap."""

import pytest

from tests.support.clouds import Cloud
from tests.support.planning import (
    CONSOLIDATIONS,
    HAS_TRAIT,
    NEEDS_TRAIT,
    OFF_A,
    checked_plan,
    moves,
)
from trimtab.api import Proposal, Strategy, make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.model.plan import Change


def blames_the_cap(plan):
    cap = f"max_migrations={plan.parameters['max_migrations']}"
    return bool(plan.unresolved) and all(cap in each.reason for each in plan.unresolved)


def advises_lifting_the_cap(cloud, plan):
    advised = make_plan(cloud.snapshot(), plan.strategy, plan.parameters)
    return all("max_migrations" in each.suggestions[0].text for each in advised.unresolved)


def filled(cloud, **counts):
    for host, count in counts.items():
        cloud.host(host)
        for number in range(count):
            cloud.guest(f"{host}{number}", host, 0.5)
    return cloud


@pytest.mark.parametrize("strategy", [name for name in OFF_A if name not in CONSOLIDATIONS])
@pytest.mark.parametrize("cap", [1, 2, 3])
def test_the_cap_is_used_up_and_named_as_the_cause(strategy, cap):
    cloud = Cloud().host("A", 4).host("B", 64, **HAS_TRAIT).host("C", 64, **HAS_TRAIT)
    for number in range(6):
        cloud.guest(f"g{number}", "A", 1, **NEEDS_TRAIT)
    assert len(checked_plan(cloud, strategy).moves) > 3
    plan = checked_plan(cloud, strategy, max_migrations=cap)
    assert (plan.outcome, len(plan.moves)) == ("partial", cap)
    assert blames_the_cap(plan)


@pytest.mark.parametrize("strategy", ["workload_balance", "workload_stabilization"])
def test_the_one_move_that_is_allowed_is_the_most_useful(strategy):
    cloud = Cloud("B", "A", "C", "D")
    for host, loads in (("B", (1, 2, 7)), ("A", (1, 2, 6, 7))):
        for cores in loads:
            cloud.guest(f"{host}{cores}", host, cores, locked=cores == 6)
    assert [m.instance for m in checked_plan(cloud, strategy, max_migrations=1).moves] == ["A7"]


@pytest.mark.parametrize("strategy", CONSOLIDATIONS)
@pytest.mark.parametrize(("cap", "freed"), [(1, ""), (2, "B"), (4, "B"), (5, "BC"), (8, "BC")])
def test_a_consolidation_frees_whole_hosts(strategy, cap, freed):
    cloud = filled(Cloud(), A=4, B=2, C=3, D=5)
    plan = checked_plan(cloud, strategy, max_migrations=cap)
    gone = sorted(move.instance for move in plan.moves)
    assert len({name[0] for name in gone}) == len(freed)
    assert len(gone) <= cap
    assert gone == [g["id"] for g in cloud.data["instances"] if g["host"] in {n[0] for n in gone}]
    assert "max_migrations" in plan.summary


@pytest.mark.parametrize("strategy", ["host_maintenance", "zone_migration"])
def test_a_drain_empties_whole_hosts_first(strategy):
    cloud = filled(Cloud("spare"), A=4, B=2, C=3)
    hosts = {"maintenance_node": "A,B,C"}
    if strategy == "zone_migration":
        hosts = {"compute_nodes": [{"src_node": host} for host in "ABC"]}
    plan = checked_plan(cloud, strategy, max_migrations=6, **hosts)
    assert sorted(move.source for move in plan.moves) == [*"ABBCCC"]
    assert blames_the_cap(plan)


def needs_room_made():
    """g fits on B once two guests have left."""
    cloud = Cloud("A", "spare").guest("g", "A", 1, gib=8, **NEEDS_TRAIT)
    return cloud.host("B", 16, 8, **HAS_TRAIT).guest("b1", "B", gib=4).guest("b2", "B", gib=4)


@pytest.mark.parametrize("strategy", ["host_maintenance", "policy_repair"])
@pytest.mark.parametrize("cap", [1, 2])
def test_no_room_is_made_for_a_guest_that_then_stays(strategy, cap):
    cloud = needs_room_made()
    assert checked_plan(cloud, strategy, max_migrations=3).outcome == "solved"
    plan = checked_plan(cloud, strategy, max_migrations=cap)
    assert (plan.outcome, plan.moves) == ("blocked", [])
    assert advises_lifting_the_cap(cloud, plan)


def test_an_affinity_group_is_gathered_whole_or_not_at_all():
    cloud = filled(Cloud(), A=3, B=1, C=1).group("affinity", "A0", "A1", "A2", "B0", "C0")
    plan = checked_plan(cloud, "policy_repair", max_migrations=2)
    assert (plan.outcome, sorted(moves(plan))) == ("solved", [("B0", "A"), ("C0", "A")])
    plan = checked_plan(cloud, "policy_repair", max_migrations=1)
    assert (plan.outcome, plan.moves) == ("blocked", [])
    assert advises_lifting_the_cap(cloud, plan)


def test_a_repair_mends_rules_before_soft_groups():
    cloud = filled(Cloud("spare"), A=2, B=2).group("soft-anti-affinity", "A0", "A1")
    plan = checked_plan(cloud.group("anti-affinity", "B0", "B1"), "policy_repair", max_migrations=1)
    assert [move.source for move in plan.moves] == ["B"]


def test_the_actuator_makes_the_first_moves():
    inputs = {"source_node": "A", "destination_node": "spare"}
    actions = [
        {"action_type": "migrate", "resource_id": name, "input_parameters": inputs}
        for name in ("A2", "A0", "A1")
    ]
    plan = checked_plan(filled(Cloud("spare"), A=3), "actuator", actions=actions, max_migrations=2)
    assert moves(plan) == [("A2", "spare"), ("A0", "spare")]
    assert blames_the_cap(plan)


class EmptyA(Strategy):
    """A plug-in that knows nothing of the cap."""

    name = "empty_a"

    def propose(self):
        guests, spare = self.cluster.find_host("A").guests, self.cluster.find_host("spare")
        return Proposal(
            "Empties A.", [self.relocate(g, spare, "Leaves.") for g in [*guests.values()]]
        )


def test_a_plug_in_is_held_to_the_cap():
    plan = checked_plan(filled(Cloud("spare"), A=3), EmptyA, max_migrations=2)
    assert (plan.outcome, moves(plan)) == ("partial", [("A0", "spare"), ("A1", "spare")])
    assert blames_the_cap(plan)
    assert "Empties" not in plan.summary


def demo_plan(strategy, **parameters):
    return make_plan(generate_cloud(), strategy, parameters)


@pytest.mark.parametrize(
    ("strategy", "parameters"),
    [
        ("host_maintenance", {"maintenance_node": "node-005"}),
        ("zone_migration", {"compute_nodes": [{"src_node": "node-005"}]}),
        ("workload_stabilization", {"thresholds": {"instance_cpu_usage": 0.04}}),
        ("workload_balance", {}),
    ],
)
def test_what_only_the_cap_holds_gets_no_advice_that_leaves_the_cap(strategy, parameters):
    plan = demo_plan(strategy, max_migrations=3, **parameters)
    assert plan.summary.count("max_migrations=3") == 1
    assert plan.quality != "The plan is optimal."
    advice = [each.changes for entry in plan.unresolved for each in entry.suggestions]
    assert (Change("set_parameter", parameter="max_migrations", value=None),) in advice
    for changes in advice:
        names = {change.parameter for change in changes}
        assert "max_migrations" in names or names == {"threshold"}
