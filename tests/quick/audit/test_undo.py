import pytest
from msgspec.structs import replace

from tests.support.applying import Bench
from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.errors import InputError
from trimtab.maintenance.undo import plan_undo
from trimtab.model.snapshot import CloudIdentity
from trimtab.planner.effects import snapshot_after


def drained(cloud, hosts="A", **parameters):
    given = {"maintenance_node": hosts, **parameters}
    plan = make_plan(cloud.snapshot(), "host_maintenance", given)
    return snapshot_after(cloud.snapshot(), plan), plan


def with_host(snapshot, name, **fields):
    hosts = [replace(host, **fields) if host.name == name else host for host in snapshot.hosts]
    return replace(snapshot, hosts=hosts)


def tight():
    cloud = Cloud("A").host("B", gib=8).host("C", gib=4)
    cloud.host("D", status="disabled", disabled_reason="broken DIMM")
    return cloud.guest("big", "A", gib=8).guest("small", "B", gib=4, state="stopped")


def test_the_cloud_ends_as_it_began():
    now, plan = drained(tight(), "A,D")
    back = plan_undo(now, plan)
    assert snapshot_after(now, back) == tight().snapshot()
    assert back.moves[0].parents == ("enable-A",)
    assert list(Bench(now).apply(back, allow_old=True).values()) == ["done"] * 3
    assert plan_undo(snapshot_after(now, back), plan).outcome == "nothing_to_do"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"disabled_reason": "smoke"}, "someone else has disabled it"), ({"state": "down"}, "down")],
)
def test_a_host_that_has_since_gone_wrong_stays_disabled(fields, reason):
    now, plan = drained(tight())
    back = plan_undo(with_host(now, "A", **fields), plan)
    assert (back.outcome, back.actions, back.moves) == ("blocked", [], [])
    assert reason in back.unresolved[0].reason


def test_the_applier_enables_no_host_that_was_disabled_anew_after_planning():
    now, plan = drained(tight())
    bench = Bench(with_host(now, "A", disabled_reason="smoke"))
    assert bench.apply(plan_undo(now, plan), allow_old=True)["enable-A"] == "skipped"
    assert not bench.requests()


def test_guests_that_have_moved_on_or_gone_are_left():
    cloud = Cloud(*"AB").host("C", status="disabled")
    now, plan = drained(cloud.guest("back", "A").guest("moved", "A").guest("gone", "A"))
    now = replace(now, instances=[now.instances[0], replace(now.instances[1], host="C")])
    back = plan_undo(now, plan)
    assert [move.instance for move in back.moves] == ["back"]
    assert [entry.instance for entry in back.unresolved] == ["moved"]
    assert "no longer exist: gone" in back.warnings[0]


def test_a_guest_returns_to_an_upgraded_host_and_cold_if_it_left_cold():
    now, plan = drained(Cloud(*"AB").guest("g", "A"), disable_live_migration=True)
    newer = replace(now.hosts[0].capabilities, hypervisor_version=9000000)
    (move,) = plan_undo(with_host(now, "A", capabilities=newer), plan).moves
    assert (move.destination, move.migration_type) == ("A", "cold")


def test_a_guest_does_not_return_to_a_fault():
    cloud = Cloud(*"AB").guest("a", "A").guest("b", "A").group("anti-affinity", *"ab")
    plan = make_plan(cloud.snapshot(), "policy_repair")
    back = plan_undo(snapshot_after(cloud.snapshot(), plan), plan)
    assert (back.moves, back.outcome) == ([], "blocked")
    assert "anti-affinity" in back.unresolved[0].reason


def test_the_wrong_snapshot_is_noticed():
    now, plan = drained(tight())
    assert "Take a new one" in plan_undo(tight().snapshot(), plan).warnings[0]
    with pytest.raises(InputError, match="another cloud"):
        plan_undo(replace(now, cloud=CloudIdentity("x")), replace(plan, cloud=CloudIdentity("y")))


def test_the_way_back_keeps_the_plans_pace():
    cloud = Cloud(*"ABCD").guest("a", "A").guest("b", "B")
    routes = [{"src_node": "A", "dst_node": "C"}, {"src_node": "B", "dst_node": "D"}]
    given = {"compute_nodes": routes, "parallel_total": 1}
    plan = make_plan(cloud.snapshot(), "zone_migration", given)
    back = plan_undo(snapshot_after(cloud.snapshot(), plan), plan)
    assert back.rules.limits == plan.rules.limits
    assert back.steps() == [[0], [1]]
