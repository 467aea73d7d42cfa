"""No hook ever meets a running guest: `Night` looks at every call, and whenever a host reboots."""

from collections import Counter

import pytest

from tests.simulation.patch_night import KilledOnce, require_put_back, run_nights
from tests.support.clouds import Cloud
from trimtab.rolling import guests, host_steps

ORDER = {"hosts": "ABC", "size": 2, "check": "check", "stops_guests": True}
CASES = (
    *("crash", "crash during a hook", "crash with guests stopped", "failed hook", "failed move"),
    *("busy", "lost request", "late request", "lost reply", "lost read", "boot", "start refused"),
    *("succeeded", "skipped a host", "stopped"),
)


def small_cloud():
    """A live move, a cold one, a host that is disabled already, and guests that must be stopped."""
    cloud = Cloud(*"ACDE").host("B", status="disabled", disabled_reason="bad DIMM")
    cloud.guest("live", "A").guest("cold", "B", state="stopped")
    cloud.guest("one", "C").guest("two", "C", state="stopped")
    return cloud.group("affinity", "one", "two").snapshot()


@pytest.mark.parametrize(("pause", "has_power"), [(0, True), (600, False)])
def test_after_a_kill_at_any_step_the_same_command_finishes_the_night(pause, has_power):
    (whole := KilledOnce(cloud := small_cloud())).run(**ORDER)
    assert {"migrate", "confirm", "stop", "start", "set_locked", "started"} < set(whole.steps)
    for step, what in enumerate(whole.steps):
        night, place = KilledOnce(cloud, step), f"killed at step {step} ({what})"
        assert night.run_twice(pause, has_power, **ORDER).succeeded, place
        assert night.succeeded == Counter("ABC"), place
        assert len(night.hooked) == 3 or not has_power, place
        assert [request[0] for request in night.requests].count("migrate") <= 3, place
        require_put_back(night)


def test_no_fault_lets_a_hook_meet_a_guest_or_a_run_misreport():
    assert not Counter(CASES) - run_nights(range(40)), "the nights no longer reach these cases"


def done(*_):
    yield from ()


@pytest.mark.parametrize(
    ("owner", "name", "broken"),
    [
        (host_steps, "obstacle", lambda *_: None),
        (host_steps.HostSteps, "_await_return", done),
        (guests.StayingGuests, "_lock", done),
        (guests.StayingGuests, "start_again", lambda *_, **__: done()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_nights_catch_a_run_that_lacks_a_safeguard(monkeypatch, owner, name, broken):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=r"^seed \d+: at"):
        run_nights(range(80))
