"""Live migrations as libvirt runs them: byte counts, stalls, post-copy and the ERROR state."""

import math
import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.applying import Bench, Crash, move, plan_of
from tests.support.clouds import Cloud
from trimtab.applier.running.copy_watch import CopyWatch
from trimtab.applier.running.live_copy import QUIET
from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.cloud.protocol import CopyStats, Refused
from trimtab.errors import CloudError

ONE = plan_of(move("g1", "A", "B"))
TWO = plan_of(move("g1", "A", "B"), move("g2", "A", "B"))
NO_DEADLINE = {"deadline": 1, "deadline_per_gib": 0}
RESET = "openstack server set --state active g1"
GIB = 2**30


def bench_of(seconds=math.inf, failure=None, **behaviour):
    """The outcome is that of g1, on Nova 34.0.0. g2 moves at once."""
    outcome = ScriptedOutcome(seconds, failure, error_after_rollback=True)._replace(**behaviour)
    cloud = Cloud(*"AB").guest("g1", "A").guest("g2", "A")
    return Bench(cloud, lambda guest, _: outcome if guest.id == "g1" else ScriptedOutcome(1))


def counts(rate, dirtying, ram=64 * GIB, written=32 * GIB, disk=0, every=5):
    """The seconds and counts of a pre-copy, as QEMU makes it. They stop if it converges."""
    zero, sent, size, left = datetime(2026, 1, 5, tzinfo=UTC), 0, ram, ram
    for at in range(every, 30_000, every):
        moment = zero + timedelta(seconds=at)
        if rate * at <= disk:
            yield at, CopyStats(moment, 0, 0, 0, disk, rate * at, disk - rate * at)
            continue
        sent, left = sent + rate * every, left - rate * every
        while left <= 0:
            if (size := min(int(size * dirtying), written)) < rate / 2:
                return
            left += size
        yield at, CopyStats(moment, ram, sent, left, disk, disk, 0)


@pytest.mark.parametrize("seed", range(30))
def test_a_copy_that_converges_never_looks_idle(seed):
    rng, watch = random.Random(seed), CopyWatch(64 * 1024)
    rate, disk = rng.randrange(50, 2000) * 2**20, rng.choice([0, 100 * GIB])
    for at, stats in counts(rate, rng.uniform(0.05, 0.9), written=64 * GIB, disk=disk):
        watch.take(stats, at)
        assert at - watch.gained_at <= QUIET
        assert 0 <= watch.progress().percent < 100


@pytest.mark.parametrize("seed", range(30))
def test_a_copy_that_sends_the_same_memory_again_is_found_out(seed):
    rng, watch = random.Random(seed), CopyWatch(64 * 1024)
    rate = rng.randrange(200, 2000) * 2**20
    for at, stats in counts(rate, 2, written=int(rate * rng.uniform(1.5, 30))):
        watch.take(stats, at)
        if watch.wasted_passes() >= 20 and at - watch.gained_at > 300:
            assert watch.progress().seconds_left is None
            assert at < 1800 + 60 * 64  # The deadline.
            return
    pytest.fail("it was never found out")


def test_passes_that_nova_may_yet_end_with_a_pause_are_not_wasted():
    watch = CopyWatch(64 * 1024)
    for at, stats in counts(GIB, 2, written=int(0.61 * GIB)):
        watch.take(stats, at)
    assert watch.wasted_passes() == 0


def test_the_time_left_counts_the_memory_while_the_disk_is_copied():
    watch, samples = CopyWatch(64 * 1024), counts(GIB, 0, disk=136 * GIB)
    for _ in range(10):
        watch.take(*next(samples)[::-1])
    progress = watch.progress()
    assert (progress.percent, progress.bytes_left, progress.seconds_left) == (25, 150 * GIB, 150)


def test_a_slow_copy_reports_its_progress_and_outlasts_every_deadline():
    bench = bench_of(4000)
    assert bench.apply(ONE, **NO_DEADLINE, max_wait=100) == {"move-1": "done"}
    assert len(bench.requests()) == 1
    reports = [event for event in bench.events if event.progress]
    assert 60 < len(reports) < 100
    half = next(event for event in reports if event.progress.percent >= 50)
    assert half.progress.seconds_left == pytest.approx(2000, abs=70)
    assert half.message.startswith("running: 5") and half.message.endswith("minutes to go")


def test_a_resumed_run_looks_at_a_late_copy_before_it_judges():
    bench = bench_of(4000)
    bench.at(100, lambda: bench.fail("migrations_changed", Crash()))
    with pytest.raises(Crash):
        bench.apply(ONE)
    bench.clock.sleep(3000)
    assert bench.apply(ONE) == {"move-1": "done"}


def test_counts_that_cannot_be_read_are_no_reason_to_abort():
    bench = bench_of(500)
    bench.fail("copy_stats", CloudError("HTTP 503"), times=1000)
    assert bench.apply(ONE, **NO_DEADLINE) == {"move-1": "done"}


def test_a_copy_that_does_not_converge_is_aborted_early_and_its_error_is_explained():
    bench = bench_of()
    assert list(bench.apply(TWO).values()) == ["failed", "not_started"]
    assert 300 < bench.times("abort")[0] < 600
    outcome = bench.outcomes["move-1"]
    assert outcome.reason == (
        "Nova's record says error. trimtab aborted the migration. The guest wrote to its memory "
        "faster than it was copied. The guest is in ERROR on A, but it still runs there. "
        f"To clear the state, run `{RESET}`"
    )
    assert (outcome.guest_in_error, outcome.recovery_command) == (True, RESET)
    assert not bench.requests("reset_state")


@pytest.mark.parametrize("crashes", [False, True])
def test_the_error_of_our_own_abort_is_cleared_if_wanted_and_the_run_goes_on(crashes):
    bench = bench_of()
    if crashes:
        bench.fail("reset_state", Crash(), effect=True)
        with pytest.raises(Crash):
            bench.apply(TWO, reset_state_after_abort=True)
    assert list(bench.apply(TWO, reset_state_after_abort=True).values()) == ["failed", "done"]
    assert bench.outcomes["move-1"].reason.endswith("trimtab cleared the ERROR that the abort left")
    assert (bench.fake_cloud.guest("g1").state, len(bench.requests("reset_state"))) == ("active", 1)


def test_a_guest_that_is_not_known_to_run_is_not_reset():
    bench = bench_of()
    bench.fail("is_running", CloudError("HTTP 500"), times=100)
    bench.apply(ONE, reset_state_after_abort=True)
    outcome = bench.outcomes["move-1"]
    assert "does not confirm that it runs. Look for it with `virsh domstate g1`" in outcome.reason
    assert (outcome.recovery_command, bench.requests("reset_state")) == (None, [])


def test_a_refused_reset_leaves_the_command_to_the_operator():
    bench = bench_of()
    bench.fail("reset_state", Refused("policy", 403))
    bench.apply(ONE, reset_state_after_abort=True)
    assert bench.outcomes["move-1"].recovery_command == RESET


@pytest.mark.parametrize(
    ("in_error", "words"),
    [(True, "ended it. (2) libvirt failed. (3) "), (False, "ended it. (2) Someone aborted it")],
)
def test_novas_own_timeout_is_named_and_its_error_is_not_cleared(in_error, words):
    bench = bench_of(20, "timeout", error_after_rollback=in_error)
    bench.apply(ONE, reset_state_after_abort=True, poll_interval=0.1)
    assert f"live_migration_completion_timeout {words}" in bench.outcomes["move-1"].reason
    assert bench.outcomes["move-1"].guest_in_error == in_error
    assert not bench.requests("reset_state")


def test_a_force_complete_says_for_how_long_it_paused_the_guest():
    bench = bench_of(forced_seconds=40)
    assert bench.apply(ONE, on_deadline="force_complete") == {"move-1": "done"}
    assert any("That pauses the guest" in (event.message or "") for event in bench.events)
    outcome = bench.outcomes["move-1"]
    assert 40 <= outcome.paused_seconds <= 42
    assert f"paused the guest for up to {outcome.paused_seconds} seconds" in outcome.reason


@pytest.mark.parametrize("ours", [True, False])
def test_post_copy_is_never_aborted(ours):
    bench = bench_of(post_copy=True, forced_seconds=600)
    fake, how = bench.fake_cloud, "force_complete" if ours else "abort"
    if not ours:
        bench.at(20, lambda: fake.force_complete(*fake.migrations_in_flight()))
    assert bench.apply(ONE, **NO_DEADLINE, on_deadline=how) == {"move-1": "done"}
    assert len(bench.requests()) == 1 + ours
    outcome = bench.outcomes["move-1"]
    assert ("by post-copy" in outcome.reason, outcome.paused_seconds) == (True, None)


def test_a_guest_that_post_copy_has_lost_is_not_said_to_run():
    bench = bench_of(post_copy=True, forced_seconds=100)
    fake = bench.fake_cloud
    bench.at(20, lambda: fake.force_complete(*fake.migrations_in_flight()))
    bench.at(60, lambda: fake.set_up("B", False))
    statuses = bench.apply(TWO, reset_state_after_abort=True)
    assert list(statuses.values()) == ["failed", "not_started"]
    outcome = bench.outcomes["move-1"]
    assert "in post-copy" in outcome.reason and "does not confirm that it runs" in outcome.reason
    assert (outcome.recovery_command, fake.is_running("g1")) == (None, False)


def test_a_dead_source_is_named_at_once_and_not_waited_for_until_the_deadline():
    bench = bench_of(100)
    bench.at(20, lambda: bench.fake_cloud.set_up("A", False))
    assert bench.apply(ONE, max_wait=100) == {"move-1": "in_flight"}
    assert bench.outcomes["move-1"].reason.endswith("running, but its source A is down")
    assert bench.clock.seconds() < 400
    assert not bench.requests("abort")


def test_cells_are_named_as_a_likely_cause_of_no_valid_host():
    bench = bench_of(10)
    bench.fake_cloud.scheduler.refusal = lambda *_: "No valid host was found. "
    bench.apply(ONE)
    assert "(1) The two hosts are in different cells" in bench.outcomes["move-1"].reason
