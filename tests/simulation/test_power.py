"""Hosts are switched off and woken under crashes, lost replies, stale reads and meddling."""

from collections import Counter

import pytest

from tests.simulation.oracle import Violation
from tests.simulation.power import PowerSchedule
from trimtab.applier.checks import power_check
from trimtab.applier.running import power

CASES = (
    *("save", "wake", "balance", "by hand", "boot", "enable", "take over", "judged", "judged off"),
    *("crash", "stale read", "busy", "lost request", "late request", "lost reply"),
    *("off done", "off skipped", "off failed", "on done", "on failed"),
)


def test_no_schedule_switches_off_a_guest_or_anothers_host_or_misreports():
    seen = Counter()
    for seed in range(200):
        try:
            seen += PowerSchedule(seed).run()
        except Violation as violation:
            raise AssertionError(f"seed {seed}: {violation}") from violation
    assert not Counter(CASES) - seen, "the schedules no longer reach these cases"


BREAKAGES = {
    "makes no last check": (power, "check_power", None, "switched off a guest"),
    "takes any host": (power_check, "why_not_ours", None, "switched off another's host"),
    "marks no failed host": (
        power.RunningWake,
        "_end_in_failure",
        power.Outcome("failed"),
        "may be chosen again",
    ),
}


@pytest.mark.parametrize("name", BREAKAGES)
def test_the_simulation_catches_an_applier_that(name, monkeypatch):
    owner, attribute, result, expected = BREAKAGES[name]
    monkeypatch.setattr(owner, attribute, lambda *_: result)
    for seed in range(1000):
        try:
            PowerSchedule(seed, ("save", "wake", "by hand")[seed // 3 % 3]).run()
        except Violation as violation:
            if str(violation).startswith(expected):
                return
    pytest.fail(f"no schedule showed {expected!r}")
