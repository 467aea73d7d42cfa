from collections import Counter

import pytest

from tests.support.clouds import Cloud
from tests.support.small_drains import DRAINED, dense_cloud, fewest_extra_moves
from trimtab.audit.pipeline import make_plan
from trimtab.errors import InputError
from trimtab.model.scope import Scope


def drain(cloud, hosts="A", scope=None, **parameters):
    given = {"maintenance_node": hosts, **parameters}
    return make_plan(cloud.snapshot(), "host_maintenance", given, scope=scope)


def ends(plan):
    return {move.instance: move.destination for move in plan.moves}


def reasons(plan):
    return {entry.instance: entry.reason for entry in plan.unresolved}


def every_state():
    cloud = Cloud(*"AB")
    for state in ("active", "paused", "stopped", "rescued", "error"):
        cloud.guest(state, "A", 1, state=state)
    return cloud


def test_the_host_is_disabled_before_any_move_and_each_state_moves_its_own_way():
    plan = drain(every_state())
    (action,) = plan.actions
    assert action.input_parameters == {
        "resource_id": "A",
        "resource_name": "A",
        "state": "disabled",
        "disabled_reason": "watcher_maintaining",
    }
    assert all(action.id in move.parents for move in plan.moves)
    kinds = {move.instance: move.migration_type for move in plan.moves}
    assert kinds == {"active": "live", "paused": "live", "stopped": "cold"}
    assert "its state is rescued" in reasons(plan)["rescued"]
    assert (plan.outcome, set(reasons(plan))) == ("partial", {"rescued", "error"})


@pytest.mark.parametrize(
    ("switch", "kinds"),
    [
        ("disable_live_migration", {"active": "cold", "stopped": "cold"}),
        ("disable_cold_migration", {"active": "live", "paused": "live"}),
    ],
)
def test_a_kind_of_migration_can_be_turned_off(switch, kinds):
    plan = drain(every_state(), **{switch: True})
    assert {move.instance: move.migration_type for move in plan.moves} == kinds
    assert len(plan.unresolved) == 3


def test_with_both_kinds_off_only_running_guests_that_are_free_are_stopped():
    cloud = every_state().guest("locked", "A", locked=True)
    plan = drain(cloud, disable_live_migration=True, disable_cold_migration=True)
    disable, stop = plan.actions
    assert (stop.action_type, stop.input_parameters["resource_id"]) == ("stop", "active")
    assert (stop.parents, plan.moves) == ((disable.id,), [])
    assert set(reasons(plan)) == {"paused", "rescued", "error", "locked"}


def test_no_bystander_is_rebooted_to_make_room():
    cloud = Cloud("A").host("B", gib=8).host("C", gib=4)
    cloud.guest("big", "A", gib=8).guest("small", "B", gib=4)
    assert drain(cloud, disable_live_migration=True).outcome == "blocked"


def test_another_guest_moves_first_to_make_room():
    cloud = Cloud("A").host("B", gib=8).host("C", gib=4)
    plan = drain(cloud.guest("big", "A", gib=8).guest("small", "B", gib=4))
    first, second = plan.moves
    assert ends(plan) == {"small": "C", "big": "B"}
    assert first.reason.startswith("Makes room on B for big")
    assert first.id in second.parents
    assert (plan.outcome, plan.lower_bound, plan.optimal) == ("solved", 1, False)


def test_the_guest_with_one_possible_host_gets_it():
    cloud = Cloud("A").host("B", gib=8, traits=["CUSTOM_X"]).host("C", gib=16)
    cloud.guest("busy", "C", 12).guest("free", "A", 1, gib=8)
    cloud.guest("picky", "A", 1, gib=4, specs={"trait:CUSTOM_X": "required"})
    assert ends(drain(cloud)) == {"picky": "B", "free": "C"}


def test_guests_land_on_the_coolest_hosts():
    cloud = Cloud(*"ABCD").guest("warm", "B", 9).guest("idle", "C", 0, vcpus=16, gib=32)
    plan = drain(cloud.guest("g1", "A", 4).guest("g2", "A", 4))
    assert sorted(ends(plan).values()) == ["C", "D"]
    assert plan.optimal


def test_with_no_samples_guests_land_where_least_is_allocated():
    cloud = Cloud(*"ABC").guest("g", "A", None).guest("b", "B", None, gib=32).guest("c", "C", None)
    plan = drain(cloud)
    assert (ends(plan), plan.metric) == ({"g": "C"}, "allocated_ram")


def test_a_soft_group_outweighs_coolness():
    cloud = Cloud(*"ABC").guest("g", "A", 1).guest("mate", "B", 0).guest("load", "C", 8)
    cloud.group("soft-anti-affinity", "g", "mate")
    assert ends(drain(cloud)) == {"g": "C"}
    assert ends(drain(cloud, ignore_soft_groups=True)) == {"g": "B"}


def test_a_host_that_someone_else_disabled_takes_nothing_and_keeps_its_reason():
    cloud = Cloud("A").host("B", status="disabled", disabled_reason="broken DIMM").host("C", gib=2)
    plan = drain(cloud.guest("g1", "A").guest("g2", "A"))
    assert (list(ends(plan).values()), len(plan.unresolved)) == (["C"], 1)
    for hosts in ("A", "A,B", '["A", "B"]'):
        assert [a.input_parameters["resource_name"] for a in drain(cloud, hosts).actions] == ["A"]


def test_a_partner_in_flight_closes_both_its_hosts_until_it_lands():
    def cloud(host):
        return Cloud(*"ABC").guest("g1", host).guest("g2", "B").group("anti-affinity", "g1", "g2")

    assert drain(cloud("A").migration("g1", "A", "C"), "B").outcome == "blocked"
    assert ends(drain(cloud("C"), "B")) == {"g2": "A"}


def test_a_guest_on_its_way_in_is_a_blocker():
    plan = drain(Cloud(*"AB").guest("g", "B").migration("g", "B", "A"))
    assert "is being migrated to A" in reasons(plan)["g"]


def test_a_recent_move_or_failure_stops_nothing_but_the_failed_pair_comes_last():
    def cloud(*hosts):
        made = Cloud(*hosts).guest("g", "A", 1, last_moved_at="2026-01-05T09:59:00+00:00")
        return made.migration("g", "A", "B", status="error")

    assert ends(drain(cloud(*"AB"))) == {"g": "B"}
    assert ends(drain(cloud(*"ABC").guest("load", "C", 8))) == {"g": "C"}


def test_what_the_scope_excludes_stays():
    cloud = Cloud(*"AB").guest("g", "A", state="paused")
    plan = drain(cloud, scope=Scope(exclude_instances=("g",)))
    assert (plan.outcome, plan.moves) == ("blocked", [])


def test_the_backup_takes_what_it_can_and_the_plan_says_what_it_cannot():
    cloud = Cloud(*"AC").host("B", disk_gb=20).guest("load", "B", 10)
    plan = drain(cloud.guest("g1", "A", 1).guest("g2", "A", 1), backup_node="B")
    assert sorted(ends(plan).values()) == ["B", "C"]
    assert any("B cannot take 1 guest" in text and "DISK_GB" in text for text in plan.warnings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"hosts": "nodeA"}, "maintenance_node: there is no host 'nodeA'"),
        ({"hosts": " , "}, "expected the name of a host"),
        ({"backup_node": "A"}, "that host is to be emptied"),
        ({"backup_node": "down"}, "backup_node: down is down"),
        ({"backup_node": "off"}, "backup_node: off is disabled"),
        ({"scope": Scope(exclude_hosts=("A",))}, "the scope leaves out A"),
    ],
)
def test_bad_hosts_are_refused(arguments, message):
    cloud = Cloud(*"AB").host("down", state="down").host("off", status="disabled")
    with pytest.raises(InputError, match=message):
        drain(cloud, **arguments)


def test_it_succeeds_with_no_more_moves_than_brute_force():
    seen = Counter()
    for seed in range(150):
        snapshot = dense_cloud(seed)
        seen[extra := fewest_extra_moves(snapshot)] += 1
        if extra is not None:
            plan = make_plan(snapshot, "host_maintenance", {"maintenance_node": DRAINED})
            assert plan.outcome == "solved", seed
            assert sum(move.source != DRAINED for move in plan.moves) == extra, seed
    assert min(seen[0], seen[1], seen[None]) > 15


def test_a_move_empties_only_a_host_that_ends_empty():
    cloud = Cloud(*"ABC").guest("g", "A").guest("locked", "A", locked=True).guest("h", "B")
    openings = {move.instance: move.reason.split(".")[0] for move in drain(cloud, "A,B").moves}
    assert openings == {"g": "Leaves A", "h": "Empties B"}


@pytest.mark.parametrize(("gib", "helps"), [(2, True), (100, False)])
def test_it_says_when_waiting_for_a_move_in_flight_would_help(gib, helps):
    cloud = Cloud(*"BC").host("A", gib=128).guest("g", "A", gib=gib)
    cloud.guest("going", "B", task_state="migrating").migration("going", "B", "C", status="running")
    reason = reasons(drain(cloud.group("anti-affinity", "g", "going")))["g"]
    assert ("Waiting would help: going is already leaving B" in reason) == helps
