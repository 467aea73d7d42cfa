"""What is checked before a move, and how its result is read."""

import pytest

from tests.support.applying import Bench, action, move, plan_of
from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.config.settings import Settings
from trimtab.demo.generate import generate_cloud
from trimtab.errors import CloudError
from trimtab.model.snapshot import Instance


def pair(**fields):
    return Cloud(*"ABC").guest("g1", "A", **fields).guest("g2", "B")


def test_a_strategys_plan_runs_and_leaves_nothing_to_plan():
    bench = Bench(generate_cloud(48, seed=1))
    plan = make_plan(bench.fake_cloud.snapshot())
    assert set(bench.apply(plan).values()) == {"done"}
    assert sorted(bench.requests()) == sorted(
        (each.instance, each.destination, each.migration_type) for each in plan.moves
    )
    assert make_plan(bench.fake_cloud.snapshot()).moves == []


def test_the_status_is_what_happened():
    """Move 1 takes 20 minutes. Move 2 fails. Move 3 needs the room that 2 would free."""
    cloud = Cloud(*"ABCD").guest("slow", "A", metadata={"lab:seconds": "1200"})
    cloud.guest("stuck", "B", gib=48, metadata={"lab:fail": "rollback"}).guest("big", "D", gib=48)
    bench = Bench(cloud)
    plan = plan_of(
        move("slow", "A", "C"), move("stuck", "B", "C"), move("big", "D", "B", parents=["move-2"])
    )
    assert bench.apply(plan) == {"move-1": "done", "move-2": "failed", "move-3": "not_started"}
    assert sorted(bench.requests()) == [("slow", "C", "live"), ("stuck", "C", "live")]
    assert "rolled back" in bench.outcomes["move-2"].reason


def test_the_cloud_changed_after_planning():
    bench = Bench(pair())
    bench.fake_cloud.migrate("g1", "B", "live", "an operator")
    bench.fake_cloud.delete("g2")
    bench.clock.sleep(60)
    plan = plan_of(move("g1", "A", "C"), move("g2", "B", "C"))
    assert set(bench.apply(plan).values()) == {"skipped"}
    assert [outcome.reason for outcome in bench.outcomes.values()] == [
        "the guest is on B, not on A",
        "the guest does not exist, or is on no host",
    ]
    assert bench.requests() == []


def test_someone_elses_move_in_flight_counts():
    """g1 is on its way to C. Its anti-affine g2 never goes there, and goes to A once it may."""
    for destination, status, host in (
        ("C", "skipped", "B"),
        ("A", "done", "A"),
        (None, "done", "A"),
    ):
        bench = Bench(pair(metadata={"lab:seconds": "300"}).group("anti-affinity", "g1", "g2"))
        bench.fake_cloud.migrate("g1", "C", "live", "an operator")
        drain = action("migrate", resource_id="g2", source_node="B", destination_node=destination)
        assert bench.apply(plan_of(drain)) == {"action-1": status}
        assert bench.host_of("g2") == host
        assert all(seconds > 300 for seconds in bench.times("migrate"))
        assert "error" not in bench.statuses("g2")


def test_room_that_another_move_has_claimed_is_not_free():
    bench = Bench(Cloud(*"ABC").guest("g1", "A", gib=40).guest("g2", "B", gib=40))
    assert bench.apply(plan_of(move("g1", "A", "C"), move("g2", "B", "C"))) == {
        "move-1": "done",
        "move-2": "skipped",
    }
    assert "capacity:MEMORY_MB" in bench.outcomes["move-2"].reason


@pytest.mark.parametrize("poll", [0.1, 0.7, 2])
def test_room_that_placement_frees_late_is_waited_for(poll):
    bench = Bench(Cloud(*"ABC").guest("g1", "A", gib=40).guest("g2", "B", gib=40))
    plan = plan_of(move("g1", "A", "C"), move("g2", "B", "A", parents=["move-1"]))
    assert set(bench.apply(plan, poll_interval=poll).values()) == {"done"}


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda fake_cloud: fake_cloud.set_service("C", False, "new disks"), "new disks"),
        (lambda fake_cloud: fake_cloud.set_up("C", False), "the host is down"),
        (lambda fake_cloud: fake_cloud.set_up("A", False), "source_down"),
        (lambda fake_cloud: fake_cloud.state.edit("g1", locked=True), "locked"),
        (
            lambda fake_cloud: fake_cloud.state.edit("g1", metadata={"optimize": "false"}),
            "optimize",
        ),
        (lambda fake_cloud: fake_cloud.state.edit("g1", state="stopped"), "cannot move live"),
        (lambda fake_cloud: fake_cloud.state.hosts.pop("C"), "there is no host C"),
    ],
)
def test_a_change_while_the_plan_runs_skips_the_move(change, rule):
    bench = Bench(pair())
    bench.at(5, lambda: change(bench.fake_cloud))
    plan = plan_of(action("sleep", duration=10), move("g1", "A", "C"))
    assert bench.apply(plan)["move-1"] == "skipped"
    assert rule in bench.outcomes["move-1"].reason
    assert bench.requests() == []


def test_a_failed_read_is_not_taken_for_no_rules():
    bench = Bench(pair())
    bench.fail("part", CloudError("Nova: GET /os-server-groups/1 failed"), times=10_000)
    assert bench.apply(plan_of(move("g1", "A", "C"))) == {"move-1": "skipped"}
    assert "GET /os-server-groups/1" in bench.outcomes["move-1"].reason
    assert bench.requests() == []


@pytest.mark.parametrize(
    ("rules", "settings", "refusal"),
    [
        ({}, Settings(), None),
        ({"manners": ["stay_in_zone"]}, Settings(), "other_zone"),
        ({"added_filters": ["TypeAffinityFilter"]}, Settings(), "TypeAffinityFilter"),
        (
            {"scheduler": {"enabled_filters": ["NumInstancesFilter"], "max_instances_per_host": 1}},
            Settings(),
            "NumInstancesFilter",
        ),
        ({}, Settings(cells={"east": ("A",), "west": ("B", "C")}), "cell"),
        ({}, Settings(storage_domains={"ceph": ("aggregate:west",)}), "storage_domain"),
    ],
)
def test_the_plans_rules_and_the_configuration_are_what_is_checked(rules, settings, refusal):
    bench = Bench(pair().zone("west", "B"))
    bench.apply(plan_of(move("g1", "A", "B"), rules=rules), settings=settings)
    outcome = bench.outcomes["move-1"]
    assert outcome.reason.endswith(f"({refusal})") if refusal else outcome.status == "done"


def test_a_plan_with_no_rules_is_checked_with_the_usual_filters():
    bench = Bench(pair(project_id="P").aggregate("kept", "C", filter_tenant_id="Q"))
    assert bench.apply(plan_of(move("g1", "A", "C"))) == {"move-1": "skipped"}
    assert bench.requests() == []


def test_a_plan_that_has_been_applied_is_already_so():
    bench = Bench(pair())
    plan = plan_of(move("g1", "A", "B"), move("g1", "B", "C"))  # It names no order.
    assert set(bench.apply(plan).values()) == {"done"}
    assert set(bench.apply(plan).values()) == {"already"}
    assert len(bench.requests()) == 2


def test_a_guest_in_error_on_its_destination_is_not_already_so():
    assert Bench(pair(state="error")).apply(plan_of(move("g1", "C", "A"))) == {"move-1": "skipped"}


@pytest.mark.parametrize(
    ("planned", "now", "status"),
    [
        ("stopped", "stopped", "done"),
        ("stopped", "active", "skipped"),
        ("active", "active", "done"),
        (None, "active", "done"),
    ],
)
def test_a_running_guest_moves_cold_only_when_that_was_asked(planned, now, status):
    bench = Bench(pair(state=now))
    plan = plan_of(move("g1", "A", "C", migration_type="cold", instance_state=planned))
    assert bench.apply(plan) == {"move-1": status}
    assert bench.fake_cloud.guest("g1").state == now
    assert bench.statuses("g1") == ["confirmed"] * (status == "done")


def test_a_busy_guest_is_waited_for():
    bench = Bench(pair(task_state="image_uploading"))
    bench.at(100, lambda: bench.fake_cloud.state.edit("g1", task_state=None))
    assert bench.apply(plan_of(move("g1", "A", "C"))) == {"move-1": "done"}
    assert len(bench.times("part")) < 10


@pytest.mark.parametrize("hinting", ["g1", "g2"])
def test_a_hinted_pair_moves_one_at_a_time_whoever_holds_the_hint(hinting):
    cloud = Cloud(*"ABCD")
    for name, host, other in (("g1", "A", "g2"), ("g2", "B", "g1")):
        hints = {"different_host": [other]} if name == hinting else {}
        cloud.guest(name, host, scheduler_hints=hints, metadata={"lab:seconds": "100"})
    bench = Bench(cloud)
    bench.fake_cloud.migrate("g1", "C", "live", "an operator")
    bench.clock.sleep(2)
    assert bench.apply(plan_of(move("g2", "B", "D"))) == {"move-1": "done"}
    assert bench.times("migrate")[0] > 100


@pytest.mark.parametrize(
    ("lag", "records"), [(130, ["completed"]), (0, ["error", "completed"])], ids=["wait", "retry"]
)
@pytest.mark.parametrize("tie", ["anti-affinity", "different_host", "same_host"])
def test_a_stale_scheduler_is_no_failure(tie, lag, records):
    cloud = Cloud(*"ABC").guest("g1", "A")
    if tie == "anti-affinity":
        cloud.guest("g2", "B").group(tie, "g1", "g2")
    else:
        cloud.guest("g2", "B", scheduler_hints={tie: ["g1"]})
    bench = Bench(cloud)
    second = move("g2", "B", "C" if tie == "same_host" else "A", parents=["move-1"])
    plan = plan_of(move("g1", "A", "C"), second)
    assert set(bench.apply(plan, scheduler_lag=lag, max_failures=1, max_wait=60).values()) == {
        "done"
    }
    assert bench.statuses("g2") == records


def test_a_refusal_that_staleness_cannot_explain_is_a_failure_with_novas_reason():
    cloud = Cloud(*"AB", filters=["NumInstancesFilter"], max_instances_per_host=1)
    bench = Bench(cloud.guest("g1", "A").guest("g2", "B"))
    assert bench.apply(plan_of(move("g1", "A", "B"))) == {"move-1": "failed"}
    assert "No valid host was found" in bench.outcomes["move-1"].reason
    assert len(bench.requests()) == 1


def test_an_earlier_migrations_record_is_not_taken_for_this_ones():
    bench = Bench(pair(metadata={"lab:fail": "rollback"}))
    plan = plan_of(move("g1", "A", "C"))
    assert bench.apply(plan) == {"move-1": "failed"}
    bench.fake_cloud.state.edit("g1", metadata={})
    assert bench.apply(plan) == {"move-1": "done"}


def test_a_guest_deleted_in_flight():
    bench = Bench(pair(metadata={"lab:seconds": "inf"}))
    bench.at(20, lambda: bench.fake_cloud.delete("g1"))
    assert bench.apply(plan_of(move("g1", "A", "C"))) == {"move-1": "skipped"}
    assert bench.clock.seconds() < 100


def anywhere(guest, source="A"):
    return action("migrate", resource_id=guest, source_node=source)


def test_a_picked_host_passes_the_chain_and_the_policies_and_has_the_most_room():
    cloud = Cloud(*"ABCD").host("E", status="disabled").zone("west", "B").guest("g1", "A")
    bench = Bench(cloud.guest("on-c", "C", gib=32).guest("on-d", "D", gib=8))
    bench.apply(plan_of(anywhere("g1")))
    assert bench.outcomes["action-1"].destination == bench.host_of("g1") == "D"


def test_a_drain_undoes_nobodys_decision():
    """B is empty and disabled, and C has room for one."""
    cloud = Cloud("A", "C").host("B", status="disabled").guest("on-c", "C", gib=32)
    bench = Bench(cloud.guest("g1", "A", gib=24).guest("g2", "A", gib=24))
    assert list(bench.apply(plan_of(anywhere("g1"), anywhere("g2"))).values()) == [
        "done",
        "skipped",
    ]
    assert "disabled refuses 1 host" in bench.outcomes["action-2"].reason
    assert bench.fake_cloud.service("B").status == "disabled"


def test_another_host_is_picked_if_the_first_has_filled():
    bench = Bench(Cloud(*"ABC").guest("g1", "A").guest("g2", "A").guest("huge", "A", gib=63))
    filler = Instance("filler", "C", "flavor-huge")
    bench.at(5, lambda: bench.fake_cloud.state.add(filler))
    assert set(bench.apply(plan_of(anywhere("g1"), anywhere("g2"))).values()) == {"done"}
    assert bench.host_of("g1") == bench.host_of("g2") == "B"
