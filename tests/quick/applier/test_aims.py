"""A run is judged by the cloud that it leaves, and not by its list of actions."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.support.applying import Bench, Crash, action, move, plan_of
from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.cloud.protocol import Refused
from trimtab.errors import CloudError, InputError
from trimtab.formats.files import read_plan, read_snapshot
from trimtab.maintenance.undo import plan_undo
from trimtab.maintenance.waves import plan_waves
from trimtab.model.scope import Scope

FIXTURES = Path(__file__).parents[2] / "fixtures"
PACKING = {"ceiling": None, "keep_failover": False}


def small():
    return Cloud(*"abc").guest("g1", "a").guest("g2", "a")


def drain(bench, scope=None, **parameters):
    given = {"maintenance_node": "a", **parameters}
    return make_plan(bench.fake_cloud.snapshot(), "host_maintenance", given, scope=scope)


def test_a_drain_that_empties_its_host_succeeds_and_lists_it_as_disabled():
    bench = Bench(small())
    assert bench.succeeds(drain(bench))
    (host,) = bench.review.disabled_hosts
    assert (bench.review.empty_hosts, host.host, host.reason) == (["a"], "a", "watcher_maintaining")
    assert host.enable_command == "openstack compute service set --enable a nova-compute"


@pytest.mark.parametrize("fields", [{"locked": True}, {"state": "error"}, {"state": "suspended"}])
def test_a_guest_that_cannot_leave_fails_the_drain_on_every_run(fields):
    bench = Bench(small().guest("held", "a", **fields))
    plan = drain(bench)
    for _ in range(2):
        assert not bench.succeeds(plan)
        assert bench.review.guests_left == {"a": ["held"]}
        assert bench.review.faults[0].startswith("a still has 1 guest: held (")
    assert bench.disabled() == {"a"}


def test_a_guest_that_the_scope_excludes_fails_the_drain():
    bench = Bench(small())
    assert not bench.succeeds(drain(bench, Scope(exclude_instances=("g1",))))
    assert bench.review.guests_left == {"a": ["g1"]}


def test_a_guest_that_boots_after_planning_fails_the_drain_also_when_it_is_resumed():
    bench = Bench(small())
    plan = drain(bench)
    bench.boot("late", "a", like="g1")
    bench.fail("allocation_hosts", Crash())
    with pytest.raises(Crash):
        bench.apply(plan)
    assert not bench.succeeds(plan)
    assert {outcome.status for outcome in bench.outcomes.values()} == {"done"}
    assert bench.review.guests_left == {"a": ["late"]}


def test_a_guest_on_its_way_to_the_host_fails_the_drain():
    bench = Bench(Cloud(*"ab").guest("coming", "b", metadata={"lab:seconds": "600"}))
    plan = drain(bench)
    bench.fake_cloud.migrate("coming", "a", "live", "other")
    bench.clock.sleep(5)
    assert not bench.succeeds(plan)
    assert "coming (its migration is not over)" in bench.review.faults[0]


def test_a_drain_with_no_action_is_judged_too():
    cloud = Cloud("b").host("a", status="disabled").guest("g1", "b")
    bench = Bench(cloud)
    plan = drain(bench)
    assert not (plan.moves or plan.actions) and bench.succeeds(plan)
    bench.fake_cloud.set_service("a", True)
    assert not bench.succeeds(plan)
    assert bench.review.faults == ["a is enabled, so Nova may put a new guest on it."]
    bench.boot("late", "a", like="g1")
    assert not bench.succeeds(plan)
    assert (bench.review.guests_left, bench.journal) == ({"a": ["late"]}, [])


def test_a_guest_that_was_deleted_does_not_fail_the_drain():
    bench = Bench(small())
    plan = drain(bench)
    bench.fake_cloud.delete("g1")
    assert bench.succeeds(plan)


@pytest.mark.parametrize("stops_all", [False, True])
def test_only_stopped_guests_stay_on_purpose(stops_all):
    bench = Bench(small().guest("off", "a", state="stopped"))
    plan = drain(bench, disable_cold_migration=True, disable_live_migration=stops_all)
    assert bench.succeeds(plan)
    assert bench.review.empty_hosts == [] and "off" in bench.review.notes[0]
    bench.boot("late", "a", like="g1", state="active")
    assert not bench.succeeds(plan)
    assert bench.review.guests_left == {"a": ["late"]}


def test_a_cloud_that_cannot_be_read_at_the_end_is_waited_for_and_is_no_success():
    bench = Bench(Cloud(*"ab"))
    plan = drain(bench)
    bench.fail("part", CloudError("HTTP 503"), times=3)
    assert bench.succeeds(plan)
    bench.fail("part", CloudError("HTTP 503"), times=1000)
    began = bench.clock.seconds()
    assert not bench.succeeds(plan, max_wait=100)
    assert bench.review.faults == ["It is not known whether guests are left on a: HTTP 503."]
    assert [host.host for host in bench.review.disabled_hosts] == ["a"]
    assert 80 < bench.clock.seconds() - began <= 110


def test_a_drain_that_the_first_release_stored_is_judged():
    plan = read_plan(FIXTURES / "drain-1.json")
    bench = Bench(read_snapshot(FIXTURES / "snapshot-1.json"))
    first = plan.moves[0]
    bench.boot("late", first.source, like=first.instance)
    assert not bench.succeeds(plan, allow_old=True)
    assert "late" in bench.review.guests_left[first.source]


def test_parameters_that_do_not_say_what_the_plan_is_for_are_refused():
    plan = plan_of(strategy="host_maintenance", parameters={"maintenance_node": 7})
    with pytest.raises(InputError, match="maintenance_node"):
        Bench(small()).job(plan)


def test_zone_migration_empties_its_sources_but_for_what_it_sends_there():
    bench = Bench(small().guest("g3", "b"))
    routes = [{"src_node": "a", "dst_node": "b"}, {"src_node": "b", "dst_node": "c"}]
    plan = make_plan(bench.fake_cloud.snapshot(), "zone_migration", {"compute_nodes": routes})
    assert bench.succeeds(plan)
    bench.boot("late", "b", like="g1")
    assert not bench.succeeds(plan)
    assert bench.review.guests_left == {"b": ["late"]}


def test_a_wave_enables_no_host_that_is_down_and_does_not_begin():
    bench = Bench(small().guest("g3", "b"))
    waves = plan_waves(bench.fake_cloud.snapshot(), ["a", "b"], {"wave_size": 1})
    first, second = waves.rounds
    (rebooted,) = first.hosts
    assert bench.succeeds(first.plan)
    bench.fake_cloud.set_up(rebooted, False)
    made = bench.requests()
    assert not bench.succeeds(second.plan)
    assert bench.requests() == made
    assert f"{rebooted} is not back in service: it is down." in bench.review.faults
    bench.fake_cloud.set_up(rebooted, True)
    assert bench.succeeds(second.plan)
    bench.fake_cloud.set_up(second.hosts[0], False)
    assert not bench.succeeds(waves.finish)
    assert bench.disabled() == set(second.hosts)


def test_no_plan_enables_a_host_that_is_down():
    bench = Bench(Cloud().host("a", status="disabled", state="down"))
    enable = action("change_nova_service_state", resource_name="a", state="enabled")
    assert not bench.succeeds(plan_of(enable))
    assert bench.requests() == []


def test_an_undo_needs_its_guests_back_and_its_hosts_enabled():
    bench = Bench(small())
    plan = drain(bench)
    assert bench.succeeds(plan)
    bench.fake_cloud.set_up("a", False)
    assert not bench.succeeds(plan_undo(bench.fake_cloud.snapshot(), plan))
    bench.fake_cloud.set_up("a", True)
    back = plan_undo(bench.fake_cloud.snapshot(), plan)
    bench.fake_cloud.state.edit("g2", locked=True)
    assert not bench.succeeds(back)
    assert bench.review.faults == [f"g2 (locked) is on {bench.host_of('g2')}, not on a."]


def test_a_repair_is_judged_by_the_rules_at_its_end():
    bench = Bench(small().group("anti-affinity", "g1", "g2"))
    plan = make_plan(bench.fake_cloud.snapshot(), "policy_repair")
    assert bench.succeeds(plan)
    (moved,) = plan.moves
    other = "g1" if moved.instance == "g2" else "g2"
    bench.fake_cloud.state.edit(other, host=moved.destination)
    assert not bench.succeeds(plan)
    assert f"{moved.instance} breaks a rule on {moved.destination}" in bench.review.faults[0]


def consolidating(strategy="basic"):
    cloud = Cloud(*"abcde")
    for host in "abcd":
        cloud.guest(f"{host}1", host)
    bench = Bench(cloud)
    return bench, make_plan(bench.fake_cloud.snapshot(), strategy, PACKING)


@pytest.mark.parametrize("strategy", ["basic", "vm_workload_consolidation"])
def test_a_consolidation_enables_again_what_it_could_not_empty(strategy):
    bench, plan = consolidating(strategy)
    bench.fail("migrate", Refused("no", 400), times=99)
    assert not bench.succeeds(plan)
    assert set(bench.review.enabled_again) == {each.source for each in plan.moves}
    assert bench.disabled() == {host.host for host in bench.review.disabled_hosts} == {"e"}


def test_it_enables_no_host_that_is_down_or_that_someone_else_has_disabled():
    bench, plan = consolidating()
    dead, taken, _ = (each.source for each in plan.moves)
    bench.fake_cloud.set_service(taken, False, "broken DIMM")
    bench.fake_cloud.set_up(dead, False)
    bench.fail("migrate", Refused("no", 400), times=99)
    assert not bench.succeeds(plan)
    assert bench.disabled() == {dead, taken, "e"}


def test_a_consolidation_that_is_resumed_disables_its_hosts_again():
    bench, plan = consolidating()
    bench.at(5, lambda: bench.running.interrupt())
    assert not bench.succeeds(plan)
    assert bench.review.enabled_again
    assert bench.succeeds(plan)
    assert len(bench.disabled()) == 4


def test_a_consolidation_that_is_resumed_too_late_still_enables_its_hosts():
    bench, plan = consolidating()
    plan = replace(plan, created_at=None)
    bench.fail("part", Crash())
    with pytest.raises(Crash):
        bench.apply(plan)
    bench.clock.sleep(10_000)
    assert not bench.succeeds(plan)
    assert (bench.disabled(), bench.requests("migrate")) == ({"e"}, [])


def test_a_consolidation_that_disables_nothing_must_still_empty_its_hosts():
    bench, plan = consolidating("node_resource_consolidation")
    bench.boot("late", plan.moves[0].source, like="a1")
    assert not bench.succeeds(plan)
    assert bench.review.guests_left == {plan.moves[0].source: ["late"]}


def test_a_host_on_which_a_guest_only_stops_need_not_end_empty():
    bench = Bench(Cloud(*"abc").guest("g1", "a").guest("g2", "b"))
    hops = move("g1", "a", "b"), move("g1", "b", "c")
    assert bench.succeeds(plan_of(*hops, strategy="node_resource_consolidation"))
    assert bench.review.empty_hosts == ["a"]


def test_a_dry_run_predicts_the_verdict():
    bench, plan = consolidating()
    job = bench.job(plan)
    assert job.succeeded(job.dry_run())
    bench.boot("late", source := plan.moves[0].source, like="a1")
    assert not job.succeeded(job.dry_run())
    assert (job.review.guests_left, job.review.enabled_again) == ({source: ["late"]}, [source])
    assert bench.requests() == []


def test_an_allocation_that_stays_on_the_source_fails_the_run(monkeypatch):
    bench = Bench(small())
    monkeypatch.setattr(bench.fake_cloud.migrations, "_release", lambda _: None)
    assert not bench.succeeds(plan_of(move("g1", "a", "b")))
    assert bench.outcomes["move-1"].status == "done"
    assert bench.review.faults[0].startswith("g1 is on b, but Placement holds it on a, b.")


def test_an_allocation_that_a_failed_move_leaves_on_the_destination_is_named():
    bench = Bench(small())
    bench.at(5, lambda: bench.fake_cloud.migrations.source_restarted("a"))
    assert not bench.succeeds(plan_of(move("g1", "a", "b")))
    assert bench.review.faults[0].startswith("g1 is on a, but Placement holds it on a, b.")


def test_a_placement_that_cannot_be_read_is_no_success():
    bench = Bench(small())
    bench.fail("allocation_hosts", CloudError("HTTP 503"), times=1000)
    assert not bench.succeeds(plan_of(move("g1", "a", "b")))


def test_a_consolidation_that_is_killed_as_it_enables_its_hosts_enables_them_later():
    bench, plan = consolidating()
    bench.fail("migrate", Refused("no", 400), times=99)
    job = bench.job(plan)
    tell = bench.journal.append

    def append(entry):
        tell(entry)
        if getattr(entry, "step", None) == "undone":
            raise Crash

    bench.journal.append = append
    with pytest.raises(Crash):
        job.run()
    del bench.journal.append
    assert not bench.succeeds(plan)
    assert bench.disabled() == {"e"}
