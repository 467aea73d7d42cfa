"""Evacuations under crashes, lost replies, stale reads, failures and meddling."""

from collections import Counter

import pytest

from tests.simulation.evacuations import MEDDLING, EvacuationSchedule
from tests.simulation.oracle import Violation
from trimtab.applier import job
from trimtab.applier.checks.evacuation_check import EvacuationCheck
from trimtab.applier.running.evacuation import RunningEvacuation
from trimtab.applier.verification import review
from trimtab.failover import evacuation_rules

CASES = (
    *("crash", "interrupt", "stale read", "busy", "lost request", "late request", "lost reply"),
    *("done", "already", "skipped", "failed", "succeeded", "left behind", "host alive", *MEDDLING),
)


def run(seeds):
    seen = Counter()
    for seed in seeds:
        try:
            seen += EvacuationSchedule(seed).run()
        except Violation as violation:
            raise AssertionError(f"seed {seed}: {violation}") from violation
    return seen


def test_no_guest_leaves_a_living_host_is_asked_for_twice_or_stays_in_silence():
    assert not Counter(CASES) - run(range(200)), "the schedules no longer reach these cases"


@pytest.mark.parametrize(
    ("owner", "name", "broken", "violation"),
    [
        (evacuation_rules, "fence_refusal", lambda _host: None, "not fenced"),
        (EvacuationCheck, "_still_reporting", lambda *_: None, "not fenced"),
        (RunningEvacuation, "_follow", lambda self: self.launch(), "twice|unjournalled"),
        (job.Job, "succeeded", lambda *_: True, "false success"),
        (review, "_review_emptied", lambda *_: None, "false success|left in silence"),
    ],
)
def test_the_schedules_catch_a_broken_applier(monkeypatch, owner, name, broken, violation):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=violation):
        run(range(400))
