"""Seeded schedules of crashes, lost replies, stale reads, failures and meddling."""

from collections import Counter

import pytest

from tests.simulation.aims import KINDS
from tests.simulation.schedule import run_schedules

BATCH = 250
CASES = (
    *("crash", "interrupt", "stale read", "busy", "lost request", "late request", "lost reply"),
    *("done", "already", "skipped", "failed", "not_started", "in_flight", "overdue", "retried"),
    *("stopped early", "slow copy", "time left", "runs in ERROR", "reset", "post-copy"),
)


@pytest.mark.parametrize("first", range(0, 1000, BATCH))
def test_no_schedule_breaks_a_rule_repeats_a_request_passes_a_limit_or_misreports(first):
    seen = run_schedules(range(first, first + BATCH))
    assert not Counter(CASES) - seen, "the schedules no longer reach these cases"
    assert seen["excused"] < seen["judged"] / 20, "too many moves raced with the meddler"


def test_reported_success_means_that_the_aim_holds_in_the_cloud():
    seen = run_schedules(range(600), has_aim=True)
    cases = [f"{kind} {end}" for kind in KINDS for end in ("succeeded", "failed")]
    cases += ["boot", "dead host", "crash", "enabled again", "failed with every action done"]
    assert not Counter(cases) - seen, "the schedules no longer reach these cases"
