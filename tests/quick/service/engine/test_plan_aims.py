"""A plan's state says whether its aim holds in the cloud."""

from msgspec.structs import replace

from tests.support.clouds import Cloud
from trimtab.cloud.protocol import Refused
from trimtab.errors import CloudError
from trimtab.model.snapshot import Usage

DRAIN = ("host_maintenance", {"maintenance_node": "a"})
PACK = ("basic", {"ceiling": None, "keep_failover": False})


def ending(service, plan):
    service.start(plan)
    service.tick()
    row = service.fresh(plan)
    return row.state, row.status_message


def test_a_drain_that_empties_its_host_says_that_it_stays_disabled(service):
    state, message = ending(service, service.planned(*DRAIN))
    assert state == "SUCCEEDED"
    assert "These hosts stay disabled: a (watcher_maintaining)." in message
    assert "openstack compute service set --enable a nova-compute" in message


def test_a_guest_that_boots_after_the_audit_fails_the_drain(service):
    plan = service.planned(*DRAIN)
    service.boot("late", "a", like="a1")
    state, message = ending(service, plan)
    assert (state, message.splitlines()[0]) == ("FAILED", "a still has 1 guest: late.")


def test_moves_that_are_skipped_for_a_dead_destination_fail_the_drain(service):
    plan = service.planned(*DRAIN)
    for host in "bcd":
        service.fake_cloud.set_up(host, False)
    state, message = ending(service, plan)
    assert state == "FAILED" and message.startswith("a still has 4 guests: a1, a2, a3, a4.")


def test_an_operators_skip_fails_the_drain(service):
    plan = service.planned(*DRAIN)
    last = service.actions(plan)[-1]
    service.set(last, state="SKIPPED", status_message="Action skipped by user.")
    state, message = ending(service, plan)
    assert state == "FAILED"
    assert message.startswith(f"a still has 1 guest: {last.input_parameters['resource_id']}.")


def test_a_drain_with_no_action_fails_if_a_guest_stays(cloud, serve):
    cloud.data = Cloud("b").host("a", status="disabled").guest("held", "a", locked=True).data
    plan = serve().planned(*DRAIN)
    assert plan.state == "FAILED"
    assert plan.status_message.startswith("a still has 1 guest: held (locked).")


def test_a_drain_whose_result_cannot_be_read_is_no_success(service):
    service.start(plan := service.planned(*DRAIN))
    service.fail("allocation_hosts", CloudError("HTTP 503"), times=1000)
    service.tick()
    assert service.states(plan) == ("FAILED", ["SUCCEEDED"] * 3 + ["SKIPPED"] * 2)


def test_a_consolidation_whose_moves_are_refused_disables_only_empty_hosts(service):
    service.fail("migrate", Refused("no", 400), times=99)
    state, message = ending(service, service.planned(*PACK))
    assert (state, service.disabled()) == ("FAILED", {"b", "d"})
    assert "were enabled again" in message and "These hosts stay disabled: b" in message


def test_a_cancelled_consolidation_enables_what_it_has_not_emptied(service):
    plan = service.planned(*PACK)
    service.after(15, lambda: service.set(plan, state="CANCELLING"))
    assert (ending(service, plan)[0], service.disabled()) == ("CANCELLED", {"b", "d"})


def test_a_balancing_move_is_skipped_if_its_guest_has_become_too_busy(service):
    plan = service.planned()
    guest = service.actions(plan)[0].input_parameters["resource_id"]
    service.fake_cloud.state.edit(guest, usage=Usage(100, 1024), flavor="huge")
    flavors = service.fake_cloud.state.flavors
    flavors["huge"] = replace(flavors["flavor-a1"], name="huge", vcpus=8)
    _, message = ending(service, plan)
    assert "would be too busy" in service.actions(plan)[0].status_message
    assert f"{guest[0]} is still hot" in message


def test_a_repair_that_can_move_nothing_fails(cloud, serve):
    stuck = Cloud(*"ab").guest("g1", "a", locked=True).guest("g2", "a", locked=True)
    cloud.data = stuck.group("anti-affinity", "g1", "g2").data
    plan = serve().planned("policy_repair")
    assert plan.state == "FAILED" and plan.status_message.startswith("2 guests still break a rule")


def test_a_blocked_balancing_fails(service):
    plan = service.planned("workload_balance", {"threshold": 1})
    assert plan.state == "FAILED" and "Unresolved: a:" in plan.status_message
