"""Spreading groups and projects over failure domains, and keeping them so."""

import itertools
from random import Random

import pytest
from msgspec.structs import replace

from tests.support.applying import Bench
from tests.support.command import trimtab
from tests.support.domains import hosts_by_move, pairs_in_a_rack, racks, random_racks
from tests.support.planning import checked_plan, first_plan, moves
from trimtab.api import InputError, make_plan
from trimtab.model.tenants import Spread
from trimtab.planner.effects import snapshot_after
from trimtab.queries.check import check_spread


def crowded():
    cloud = racks(a=2, b=1).guest("x", "a1", gib=8).guest("y", "a2", gib=4)
    return cloud.group("anti-affinity", "x", "y")


def test_repair_moves_the_smallest_member_and_says_how_to_keep_it_so():
    assert checked_plan(crowded(), "policy_repair").moves == []
    plan = checked_plan(crowded(), "policy_repair", spread_domain="rack")
    assert (moves(plan), plan.outcome) == ([("y", "b1")], "solved")
    assert plan.moves[0].reason.startswith("Spreads anti-affinity group group-1 by rack")
    assert any("[spread]" in each for each in plan.warnings)
    assert Bench(crowded()).succeeds(plan)


def test_a_group_that_cannot_be_spread_is_unresolved_with_what_would_help():
    cloud = crowded()
    for guest in cloud.data["instances"]:
        guest["locked"] = True
    plan = make_plan(cloud.snapshot(), "policy_repair", {"spread_domain": "rack"})
    [entry] = plan.unresolved
    assert plan.outcome == "blocked" and "it is locked" in entry.reason and entry.suggestions


def test_repair_reaches_the_fewest_pairs_in_the_fewest_moves():
    total = 0
    for seed in range(40):
        cloud = random_racks(Random(seed), 12, gib=(2,))
        cloud.data["server_groups"].clear()
        snapshot = cloud.snapshot()
        given = {"spread_domain": "rack", "spread_projects": "p"}
        plan = checked_plan(snapshot, "policy_repair", **given)
        first, *_, last = [*hosts_by_move(snapshot, plan)] * 2
        own = [guest.id for guest in snapshot.instances if guest.project_id == "p"][:9]
        if len(own) < 8:
            best = min(
                (
                    pairs_in_a_rack(dict(zip(own, ends, strict=True)), own),
                    sum(first[guest][0] != end for guest, end in zip(own, ends, strict=True)),
                )
                for ends in itertools.product("abc", repeat=len(own))
            )
            assert (pairs_in_a_rack(last, own), len(plan.moves)) == best, seed
            total += len(plan.moves)
    assert total > 30


@pytest.mark.parametrize(
    ("strategy", "given"),
    [
        ("basic", {"keep_failover": False}),
        ("workload_balance", {"threshold": 40, "parking": True}),
        ("workload_stabilization", {"thresholds": {"instance_cpu_usage": 0.05}}),
        ("host_maintenance", {"maintenance_node": "a1"}),
        ("zone_migration", {"compute_nodes": [{"src_node": "a1"}]}),
    ],
)
def test_no_move_of_another_strategy_undoes_it(strategy, given):
    def undoes(snapshot, plan):
        grouped = {each for group in snapshot.server_groups for each in group.members}
        project = [guest.id for guest in snapshot.instances if guest.project_id == "p"]
        steps = itertools.pairwise(hosts_by_move(snapshot, plan))
        for move, ends in zip(plan.moves, steps, strict=True):
            sets = [g.members for g in snapshot.server_groups] if move.instance in grouped else []
            before, after = (
                (
                    sum(pairs_in_a_rack(where, each) for each in sets),
                    pairs_in_a_rack(where, project),
                )
                for where in ends
            )
            if after > before:
                return True
        return False

    undone = moved = 0
    for seed in range(8):
        snapshot = random_racks(Random(seed), 18).snapshot()
        snapshot = replace(snapshot, spread=Spread("rack", ("p",)))
        if seed % 2:
            snapshot = snapshot_after(snapshot, checked_plan(snapshot, "policy_repair"))
        plan = first_plan(snapshot, strategy, **given)
        assert not undoes(snapshot, plan), seed
        moved += bool(plan.moves)
        undone = undone or undoes(
            snapshot, first_plan(snapshot, strategy, **given, ignore_spread=True)
        )
    assert undone and moved


def test_a_drain_that_would_undo_it_names_the_way_out():
    cloud = racks(a=2, b=1).guest("x", "a1").guest("y", "b1").group("anti-affinity", "x", "y")
    given = {"maintenance_node": "b1", "spread_domain": "rack"}
    [entry] = make_plan(cloud.snapshot(), "host_maintenance", given).unresolved
    assert "rack=a holds 1 of anti-affinity group group-1 already" in entry.reason
    assert "ignore_spread=true" in entry.suggestions[0].text


def test_the_applier_does_not_join_a_member_that_has_moved_since():
    cloud = racks(a=1, b=2, c=1).guest("x", "a1").guest("y", "c1").group("anti-affinity", "x", "y")
    given = {"maintenance_node": "a1", "backup_node": "b1", "spread_domain": "rack"}
    plan = checked_plan(cloud, "host_maintenance", **given)
    cloud.data["instances"][1]["host"] = "b2"
    bench = Bench(cloud)
    assert not bench.succeeds(plan) and "(spread)" in bench.outcomes["move-1"].reason


def test_check_lists_a_group_that_shares_a_rack_until_it_is_repaired(tmp_path):
    path, conf, plan = (
        crowded().write(tmp_path / "c.json"),
        tmp_path / "t.conf",
        tmp_path / "p.json",
    )
    conf.write_text("[spread]\ndomain = rack\n")
    assert trimtab("check", path).status == 0
    result = trimtab("check", path, "--config", conf, "--format", "json")
    shared = {"group": "group-1", "instances": 2, "domains": {"rack=a": ["x", "y"]}}
    assert (result.status, result.json()["sharing"]) == (1, [shared | {"could_spread": True}])
    trimtab("plan", path, "-s", "policy_repair", "--config", conf, "-o", plan)
    result = trimtab("check", path, plan, "--domain", "rack")
    assert result.status == 0 and "No anti-affinity group has two members in one rack" in result.out


def test_a_group_with_more_members_than_racks_is_listed_but_needs_no_repair():
    cloud = crowded().guest("z", "b1")
    cloud.data["server_groups"][0]["members"].append("z")
    [found] = check_spread(cloud.snapshot(), "rack")
    assert list(found.shared) == ["rack=a"] and not found.could_part
    assert checked_plan(cloud, "policy_repair", spread_domain="rack").outcome == "nothing_to_do"


def test_a_project_needs_a_domain_and_should_have_guests():
    with pytest.raises(InputError, match="needs spread_domain"):
        checked_plan(crowded(), "policy_repair", spread_projects="p")
    plan = checked_plan(crowded(), "policy_repair", spread_domain="rack", spread_projects="bank")
    assert any("have no guest: bank" in each for each in plan.warnings)
