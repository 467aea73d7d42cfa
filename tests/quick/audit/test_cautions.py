"""A plan says what it cannot take back, and what it leaves aside."""

from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.maintenance.waves import plan_waves
from trimtab.model.plan import Alert

OLD, NEW = ({"hypervisor_version": version} for version in (8000000, 9000000))


def test_moves_to_a_newer_hypervisor_get_a_warning_that_names_the_parameter():
    cloud = Cloud().host("a", capabilities=OLD).host("n", capabilities=NEW)
    snapshot = cloud.guest("g1", "a", 4).guest("g2", "a", 4).snapshot()
    allowed = {"allow_newer_hypervisor": True, "threshold": 40}
    for made in (plan_waves(snapshot, ["a"]), make_plan(snapshot, parameters=allowed)):
        (warning,) = made.warnings
        assert "newer hypervisor, on n." in warning and "allow_newer_hypervisor=false" in warning
    assert not plan_waves(snapshot, ["n"]).warnings


def test_stabilization_names_a_busy_host_that_is_disabled():
    cloud = Cloud(*"bc").host("a", status="disabled").host("idle", status="disabled")
    plan = make_plan(cloud.guest("g", "a", 12).guest("h", "b").snapshot(), "workload_stabilization")
    assert plan.alerts == [Alert("a", "overloaded")] and "a (75.0%)" in plan.summary


def test_a_drain_that_stops_guests_names_only_their_hosts_and_advises_on_a_paused_one():
    cloud = Cloud(*"abc").guest("p", "a", state="paused")
    given = {"disable_live_migration": True, "disable_cold_migration": True}
    given |= {"maintenance_node": "a,b"}
    plan = make_plan(cloud.snapshot(), "host_maintenance", given)
    assert "The plan stops no guest." in plan.summary
    assert "openstack server unpause p" in plan.unresolved[0].next_step
    plan = make_plan(cloud.guest("g", "b").snapshot(), "host_maintenance", given)
    assert "The plan stops 1 guest on b." in plan.summary


def test_twin_hosts_get_the_same_advice_as_one_command():
    cloud = Cloud().host("a", capabilities=OLD).host("b", capabilities=OLD)
    cloud.host("n", capabilities=NEW)
    for number in range(12):
        cloud.guest(f"g{number}", "ab"[number % 2], 2)
    advice = [entry.suggestions[0].text for entry in make_plan(cloud.snapshot()).unresolved]
    assert advice == ["Plan with -p allow_newer_hypervisor=true -p threshold=50."] * 2
