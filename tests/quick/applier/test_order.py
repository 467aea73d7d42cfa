"""Parents, weights and limits, and the actions that are not moves."""

import pytest

from tests.support.applying import Bench, Tapped, action, move, plan_of
from tests.support.clouds import Cloud
from trimtab.model.plan import Move, Plan


def fleet(count, idle_hosts=0, **fields):
    """Guest gN is on sN, and dN is empty."""
    cloud = Cloud(*(f"idle{n}" for n in range(idle_hosts)))
    for n in range(count):
        cloud.host(f"s{n}").host(f"d{n}").guest(f"g{n}", f"s{n}", **fields)
    return cloud


def across(count):
    return [move(f"g{n}", f"s{n}", f"d{n}") for n in range(count)]


def started(bench):
    return [event.action for event in bench.events if event.event == "started"]


@pytest.mark.parametrize(("options", "at_once"), [({}, 10), ({"migrate": 3}, 3)])
def test_parallelization_caps_the_cloud(options, at_once):
    bench = Bench(fleet(12))
    assert set(bench.apply(plan_of(*across(12)), parallelization=options).values()) == {"done"}
    assert bench.times("migrate").count(0) == at_once


def test_a_host_receives_no_more_than_its_limit():
    bench = Bench(fleet(5))
    bench.apply(plan_of(*(move(f"g{n}", f"s{n}", "d0") for n in range(5))))
    assert bench.times("migrate").count(0) == 2


def test_other_peoples_migrations_count_while_they_copy():
    bench = Bench(fleet(2, metadata={"lab:seconds": "100"}))
    bench.fake_cloud.migrate("g1", "d1", "cold", "an operator")  # It is never confirmed.
    bench.clock.sleep(2)
    assert bench.apply(plan_of(*across(1)), parallelization={"migrate": 1}) == {"move-1": "done"}
    assert 100 < bench.times("migrate")[0] < 110


def test_a_host_that_stays_busy_is_given_up_on():
    bench = Bench(fleet(1).guest("other", "s0", metadata={"lab:seconds": "inf"}))
    bench.fake_cloud.migrate("other", "d0", "live", "an operator")
    bench.clock.sleep(2)
    assert bench.apply(plan_of(*across(1))) == {"move-1": "skipped"}
    assert bench.outcomes["move-1"].reason == "after waiting 900 s: s0 is sending 1 guest"
    assert bench.requests() == []


def test_many_held_moves_neither_crowd_out_a_free_one_nor_wait_for_ever():
    bench = Bench(fleet(40, task_state="image_uploading").host("x").guest("free", "x"))

    def slowly(name, _args, call):
        bench.clock.sleep(2 * (name == "part"))
        assert bench.clock.seconds() < 2000
        return call()

    bench.cloud = Tapped(bench.cloud, slowly)
    statuses = bench.apply(plan_of(*across(40), move("free", "x", "d0")))
    assert list(statuses.values()) == ["skipped"] * 40 + ["done"]


def test_a_record_that_nova_left_unfinished_blocks_nothing():
    bench = Bench(fleet(1, metadata={"lab:seconds": "inf"}).guest("next", "s0"))
    bench.fake_cloud.migrate("g0", "d0", "cold", "an operator")
    bench.clock.sleep(3600)
    bench.fake_cloud.now()
    bench.fake_cloud.state.edit("g0", task_state=None)  # As `os-resetState` does.
    assert bench.apply(plan_of(move("next", "s0", "d0"))) == {"move-1": "done"}


def test_a_move_starts_when_its_parents_end_and_not_when_its_step_does():
    cloud = fleet(2).host("x").guest("slow", "x", metadata={"lab:seconds": "500"})
    first, second = across(2)
    entries = (move("slow", "x", "d0"), first, {**second, "parents": ["move-2"]})
    bench = Bench(cloud)
    bench.apply(plan_of(*entries))
    assert 10 < bench.times("migrate")[2] < 16


def test_with_no_parents_the_step_before_must_succeed():
    bench = Bench(fleet(2).host("x").guest("bad", "x", metadata={"lab:fail": "rollback"}))
    moves = [Move("g0", "s0", "d0", step=7), Move("g1", "s1", "d1", step=3)]
    plan = Plan(moves=[*moves, Move("bad", "x", "d1", step=3)])
    assert bench.apply(plan) == {"move-1": "not_started", "move-2": "done", "move-3": "failed"}


def test_the_longest_chain_and_the_busiest_host_go_first():
    cloud = fleet(4).guest("more", "s1").guest("most", "s1")
    moves = across(4)
    moves[3]["parents"] = ["move-3"]
    plan = plan_of(*moves, move("more", "s1", "d2"), move("most", "s1", "d3"))
    bench = Bench(cloud)
    bench.apply(plan, parallelization={"migrate": 2})
    assert started(bench)[:2] == ["move-2", "move-3"]


@pytest.mark.parametrize(
    ("weights", "order"),
    [({}, ["off", "nap", "stop", "move-1"]), ({"migrate": 99}, ["move-1", "off", "nap", "stop"])],
)
def test_heavier_kinds_end_before_lighter_ones_start_unless_parents_say_otherwise(weights, order):
    bench = Bench(fleet(2))
    plan = plan_of(
        *across(1),
        action("stop", "stop", resource_id="g1"),
        action("sleep", "nap", duration=30),
        action("change_nova_service_state", "off", resource_name="s0", state="disabled"),
        action("change_nova_service_state", "last", ["stop", "move-1"], **DISABLE_D0),
    )
    assert set(bench.apply(plan, action_weights=weights).values()) == {"done"}
    marks = [(e.action, e.event) for e in bench.events if e.event in ("started", "result")]
    assert marks == [(each, mark) for each in (*order, "last") for mark in ("started", "result")]
    assert bench.fake_cloud.state.hosts["d0"].disabled_reason == "full"
    assert bench.fake_cloud.guest("g1").state == "stopped"


DISABLE_D0 = {"resource_id": "d0", "state": "disabled", "disabled_reason": "full"}


@pytest.mark.parametrize(
    ("entry", "status"),
    [
        (action("change_nova_service_state", resource_name="off", state="disabled"), "already"),
        (action("change_nova_service_state", resource_name="nowhere", state="enabled"), "skipped"),
        (action("stop", resource_id="stopped"), "already"),
        (action("stop", resource_id="locked"), "skipped"),
        (action("stop", resource_id="gone"), "skipped"),
        (action("nop", message="hello"), "done"),
        (action("nop", skip_pre_condition=True), "skipped"),
        (action("nop", fail_execute=True), "failed"),
    ],
)
def test_actions_that_need_no_request(entry, status):
    cloud = Cloud("A").host("off", status="disabled").guest("stopped", "A", state="stopped")
    bench = Bench(cloud.guest("locked", "A", locked=True))
    assert bench.apply(plan_of(entry)) == {"action-1": status}
    assert bench.requests() == []


def test_polling_grows_only_by_one_request_in_five_seconds_for_each_move():
    def polls(moves, idle_hosts):
        bench = Bench(fleet(moves, idle_hosts, metadata={"lab:seconds": "500"}))
        bench.apply(plan_of(*across(moves)))
        assert "snapshot" not in {name for _, name, _ in bench.calls}
        names = [name for seconds, name, _ in bench.calls if 10 < seconds < 490]
        for_moves = names.count("copy_stats") + names.count("service")
        assert for_moves <= moves * 480 / 5
        return len(names) - for_moves

    assert polls(1, 0) == polls(10, 500) < 260


def test_a_dry_run_says_what_a_run_then_does():
    cloud = Cloud(*"AB").host("C", status="disabled").guest("g1", "A", gib=40)
    cloud.guest("g2", "B", gib=40).guest("g3", "B").guest("g4", "A", gib=20)
    plan = plan_of(
        action("change_nova_service_state", "on", resource_name="C", state="enabled"),
        action("stop", resource_id="g3"),
        move("g1", "A", "C"),
        move("g2", "B", "A", parents=["move-1"]),
        move("g3", "B", "A"),
        move("g4", "A", "B", parents=["move-3"]),
        move("g4", "C", "A"),
    )
    bench = Bench(cloud)
    predicted = {ident: each.status for ident, each in bench.job(plan).dry_run().items()}
    assert (bench.requests(), bench.journal) == ([], [])
    assert predicted == bench.apply(plan)
    assert set(predicted.values()) == {"done", "skipped", "not_started", "already"}


@pytest.mark.parametrize(("expected", "status"), [("fan", "done"), ("disk", "skipped")])
def test_a_dry_run_knows_why_the_plan_itself_disabled_a_host(expected, status):
    kind = "change_nova_service_state"
    plan = plan_of(
        action(kind, "off", resource_name="A", state="disabled", disabled_reason="fan"),
        action(kind, "on", ["off"], resource_name="A", state="enabled", disabled_reason=expected),
    )
    bench = Bench(Cloud("A"))
    predicted = {ident: each.status for ident, each in bench.job(plan).dry_run().items()}
    assert predicted == bench.apply(plan) == {"off": "done", "on": status}
