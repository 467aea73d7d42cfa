"""Lost replies, refusals, stalls, failures, interruptions and crashes."""

import itertools
import shutil
from pathlib import Path

import pytest

from tests.simulation.schedule import run_schedules
from tests.support.applying import Bench, Crash, MemoryJournal, Tapped, action, move, plan_of
from tests.support.clouds import Cloud
from trimtab.applier.journal import Intent
from trimtab.applier.journal_file import FileJournal
from trimtab.cloud.protocol import Refused
from trimtab.errors import CloudError, InputError

ONE = plan_of(move("g1", "A", "B"))
COLD = plan_of(move("g1", "A", "B", migration_type="cold"))
STALLS = {"lab:seconds": "inf"}


def lone(**fields):
    return Bench(Cloud(*"ABC").guest("g1", "A", **fields))


def row(*failures):
    """Guests that leave A one at a time, each with its scripted failure."""
    cloud = Cloud(*"AB")
    for number, failure in enumerate(failures):
        cloud.guest(f"g{number}", "A", metadata={"lab:fail": failure} if failure else {})
    return Bench(cloud), plan_of(*(move(f"g{n}", "A", "B") for n in range(len(failures))))


def crash(bench, plan, call, effect):
    bench.fail(call, Crash(), effect=effect)
    with pytest.raises(Crash):
        bench.apply(plan)


def test_a_sample_of_the_simulation():
    assert run_schedules(range(20))["done"] > 50


@pytest.mark.parametrize(("plan", "call"), [(ONE, "migrate"), (COLD, "migrate"), (COLD, "confirm")])
@pytest.mark.parametrize("effect", [True, False], ids=["lost reply", "lost request"])
def test_only_a_request_that_never_arrived_is_made_again(plan, call, effect):
    bench = lone()
    bench.fail(call, CloudError("HTTP 504"), effect=effect)
    assert bench.apply(plan) == {"move-1": "done"}
    assert len(bench.requests(call)) == (1 if effect else 2)
    assert len(bench.statuses("g1")) == 1
    assert effect or bench.times(call)[1] >= bench.times(call)[0] + 60


@pytest.mark.parametrize("status", [401, 409, 429])
def test_a_passing_refusal_is_tried_again_and_is_no_failure(status):
    bench = lone()
    bench.fail("migrate", Refused("not now", status), times=4)
    assert bench.apply(ONE, max_failures=1) == {"move-1": "done"}


def test_a_rate_limit_holds_every_request_back():
    bench, plan = row(None, None)
    bench.fail("migrate", Refused("slow down", 429, retry_after=45))
    bench.apply(plan)
    assert bench.times("migrate")[1] >= 45


@pytest.mark.parametrize(
    ("error", "most"), [(Refused("it said no", 409), 40), (Refused("it said no", 400), 1)]
)
def test_a_refusal_that_lasts_is_a_failure(error, most):
    bench = lone()
    bench.fail("migrate", error, times=1000)
    assert bench.apply(ONE) == {"move-1": "failed"}
    assert "it said no" in bench.outcomes["move-1"].reason
    assert len(bench.requests()) <= most


def test_a_cloud_that_never_answers_stops_the_run():
    bench = lone()
    bench.fail("migrations_in_flight", CloudError("HTTP 503"), times=10_000)
    assert bench.apply(ONE) == {"move-1": "not_started"}
    assert bench.outcomes["move-1"].reason == "the cloud does not answer: HTTP 503"


def test_an_outage_is_sat_out_and_a_long_one_is_left_to_the_next_run():
    for polls, status in ((50, "done"), (10_000, "in_flight")):
        bench = lone()
        for name in ("migrations_changed", "migrations_in_flight"):
            bench.at(1, lambda b=bench, n=name, t=polls: b.fail(n, CloudError("HTTP 503"), t))
        assert bench.apply(ONE) == {"move-1": status}
    bench.faults.clear()
    assert bench.apply(ONE) == {"move-1": "done"}
    assert len(bench.requests()) == 1


@pytest.mark.parametrize(
    ("choice", "status", "host"), [("abort", "failed", "A"), ("force_complete", "done", "B")]
)
@pytest.mark.parametrize("gib", [1, 32])
def test_the_deadline_grows_with_the_ram_and_the_local_disk(choice, status, host, gib):
    bench = lone(metadata=STALLS, gib=gib)
    assert bench.apply(ONE, on_deadline=choice) == {"move-1": status}
    assert bench.host_of("g1") == host
    assert bench.times(choice) == [pytest.approx(1800 + 60 * (gib + 10) + 4, abs=3)]


def test_the_deadline_counts_from_running_and_not_from_the_queue():
    cloud = Cloud(*"AB")
    for name in ("g1", "g2"):
        cloud.guest(name, "A", metadata={"lab:seconds": "90"})
    plan = plan_of(move("g1", "A", "B"), move("g2", "A", "B"), rules={"limits": {"leaving": 2}})
    bench = Bench(cloud)
    assert set(bench.apply(plan, deadline=100, deadline_per_gib=0).values()) == {"done"}
    assert bench.times("migrate") == [0, 0]


def test_a_crash_does_not_reset_the_deadline():
    bench = lone(metadata=STALLS)
    bench.at(1000, lambda: bench.fail("migrations_changed", Crash()))
    with pytest.raises(Crash):
        bench.apply(ONE)
    assert bench.apply(ONE) == {"move-1": "failed"}
    assert bench.times("abort")[0] < 2530


def test_a_migration_whose_source_died_is_reported_as_in_flight():
    bench = lone()
    bench.at(5, lambda: bench.fake_cloud.set_up("A", False))
    assert bench.apply(ONE) == {"move-1": "in_flight"}
    assert "Last seen: running" in bench.outcomes["move-1"].reason


def test_failures_stop_the_run_only_in_a_row():
    bench, plan = row("rollback", "precheck", None, "rollback", "precheck", "rollback", None)
    statuses = ["failed", "failed", "done", "failed", "failed", "failed", "not_started"]
    assert list(bench.apply(plan).values()) == statuses
    assert bench.outcomes["move-7"].reason == "3 actions failed in a row"


def test_a_guest_in_error_stops_the_run_at_once_even_across_a_crash():
    bench, plan = row("error", None)
    crash(bench, plan, "migrate", effect=True)
    bench.clock.sleep(1000)
    assert list(bench.apply(plan).values()) == ["failed", "not_started"]
    assert "in ERROR on A" in bench.outcomes["move-1"].reason


def test_an_interrupted_run_finishes_what_is_in_flight_and_the_next_does_the_rest():
    bench = Bench(Cloud(*"AB").guest("g1", "A").guest("g2", "A"))
    plan = plan_of(move("g1", "A", "B", migration_type="cold"), move("g2", "A", "B"))
    bench.at(3, lambda: bench.running.interrupt())
    assert list(bench.apply(plan).values()) == ["done", "not_started"]
    assert bench.statuses("g1") == ["confirmed"]
    assert list(bench.apply(plan).values()) == ["done", "done"]


@pytest.mark.parametrize(
    ("delay", "host", "user"), [(5, "B", "other"), (5, "C", "trimtab"), (600, "B", "trimtab")]
)
def test_someone_elses_cold_move_is_not_confirmed(delay, host, user):
    bench = lone()
    crash(bench, COLD, "migrate", effect=False)
    bench.clock.sleep(delay)
    bench.fake_cloud.migrate("g1", host, "cold", user)
    bench.clock.sleep(60)
    assert bench.apply(COLD) == {"move-1": "skipped"}
    assert bench.apply(COLD) == {"move-1": "skipped"}  # Not "already": it may yet be reverted.
    assert bench.statuses("g1") == ["finished"]


def test_a_cold_move_that_someone_reverts_has_failed():
    bench = lone()
    crash(bench, COLD, "confirm", effect=False)
    bench.fake_cloud.revert("g1")
    assert bench.apply(COLD) == {"move-1": "failed"}
    assert "Someone reverted the migration" in bench.outcomes["move-1"].reason


def test_a_full_disk_starts_nothing_more_and_still_confirms():
    class Filling(MemoryJournal):
        def append(self, entry):
            if any(isinstance(each, Intent) for each in self):
                raise InputError("No space left on device")
            super().append(entry)

    bench = Bench(Cloud(*"ABC").guest("g1", "A").guest("g2", "C"))
    bench.journal = Filling()
    plan = plan_of(move("g1", "A", "B", migration_type="cold"), move("g2", "C", "B"))
    assert list(bench.apply(plan).values()) == ["done", "not_started"]
    assert "No space left" in bench.outcomes["move-2"].reason


def mixed():
    cloud = Cloud(*"ABCD").guest("g1", "A").guest("g2", "B").guest("g3", "A")
    plan = plan_of(
        action("change_nova_service_state", "off", resource_name="A", state="disabled"),
        action("stop", "stop", resource_id="g2"),
        move("g1", "A", "C"),
        move("g2", "B", "D", migration_type="cold"),
        move("g3", "A", "C", parents=["move-1"]),
    )
    return Bench(cloud), plan


def assert_mixed_is_finished(bench, plan):
    assert set(bench.apply(plan).values()) == {"done"}
    assert [bench.statuses(g) for g in ("g1", "g2", "g3")] == [
        ["completed"],
        ["confirmed"],
        ["completed"],
    ]


@pytest.mark.parametrize("pause", [0, 600])
def test_a_crash_before_or_after_any_call_is_resumed(pause):
    for point in itertools.count():
        (bench, plan), points = mixed(), itertools.count()

        def tap(_name, _args, call, points=points, point=point):
            if next(points) == point:
                raise Crash
            reply = call()
            if next(points) == point:
                raise Crash
            return reply

        bench.cloud = Tapped(bench.cloud, tap)
        try:
            bench.apply(plan)
        except Crash:
            bench.clock.sleep(pause)
            assert_mixed_is_finished(bench, plan)
            assert len(bench.requests("migrate")) == 3
        else:
            break
    assert point > 80


def test_a_journal_of_version_1_is_resumed(tmp_path):
    """It was left with g1 in flight and g2 unconfirmed. Never write that file again."""
    bench, plan = mixed()
    bench.fake_cloud.set_service("A", False)
    bench.fake_cloud.stop("g2")
    bench.clock.sleep(2)
    bench.fake_cloud.migrate("g1", "C", "live")
    bench.fake_cloud.migrate("g2", "D", "cold")
    bench.clock.sleep(300)
    bench.journal = FileJournal(tmp_path / "journal.jsonl")
    shutil.copy(Path(__file__).with_name("journal-1.jsonl"), bench.journal.path)
    assert_mixed_is_finished(bench, plan)
    assert sorted(bench.requests()) == [("g2",), ("g3", "C", "live")]
