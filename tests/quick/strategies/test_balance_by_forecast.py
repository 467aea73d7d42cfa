"""`anticipate` goes by cycles and by guests that rise together, and a move must repay its cost."""

import random
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest

from tests.support.clouds import Cloud
from tests.support.histories import START, curves
from tests.support.random_clouds import random_cloud
from trimtab.api import Snapshot, make_plan
from trimtab.load.forecast import Forecast
from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import CPU, measure
from trimtab.load.profiles import UNKNOWN, HourlyLoads, with_profiles
from trimtab.metrics.usage import with_usage
from trimtab.model.cluster import Cluster


def cloud(**guests_on):
    """Hosts have 16 cores and guests 8, so a guest at 20% adds 10 points. Capitals are locked."""
    made = Cloud(*guests_on)
    for host, names in guests_on.items():
        for name in names.split():
            made.guest(name, host, vcpus=8, locked=name.isupper())
    return made


def hourly(days, busy=lambda day, hour: False, high=70):
    """A sample at the end of each hour, from a Monday until 08:00 after so many days."""
    return [10] + [high if busy(*divmod(at, 24)) else 10 for at in range(24 * days + 8)]


def mornings(day, hour):
    return 9 <= hour < 12 and day % 7 < 5


def nights(day, hour):
    return hour < 3


def plan_after(made, history, **parameters):
    snapshot = made.snapshot()
    measured = with_usage(snapshot, curves(snapshot, 3600, **history), profiles=True)
    return make_plan(measured, parameters={"threshold": 50, "anticipate": True, **parameters})


def moves(plan):
    return [(move.instance, move.destination) for move in plan.moves]


WORKDAYS = dict.fromkeys("xY", hourly(7, mornings))


def test_a_guest_moves_before_the_daily_surge_and_the_reason_says_what_is_expected():
    plan = plan_after(cloud(a="x Y", b=""), WORKDAYS)
    assert (moves(plan), plan.outcome, plan.warnings[1:]) == ([("x", "b")], "solved", [])
    # 70% is 55 over the mean, so its peaks are 75.5%. That is 25.5 points in 15 hours of 177.
    # They weigh 21 of 201, and the past before the last hours is 9.2 of the 12 hours.
    assert plan.moves[0].reason == (
        "With its present guests, a was over 50% CPU from 09:00 UTC on 5 of the last 7 days. "
        "The move is expected to save 294 points of excess in 12 hours, and costs 30. "
        "At the present load, the whole plan takes a from 10.0% to 5.0%, and leaves b at 5.0%."
    )
    assert not plan_after(cloud(a="x Y", b=""), WORKDAYS, anticipate=False).moves


def test_a_host_that_is_hot_at_all_times_of_day_is_not_said_to_have_a_daily_peak():
    def often(day, hour):
        return hour == 9 or (day + hour) % 5 == 0

    (move,) = plan_after(cloud(a="x Y", b=""), dict.fromkeys("xY", hourly(7, often))).moves
    assert "was over 50% CPU in 39 of the last 177 hours." in move.reason


def test_hours_with_no_sample_are_not_said_to_have_been_cool():
    history = dict.fromkeys("xY", [70] * 20 + [None] * 200 + [70] * 3)
    plan = plan_after(cloud(a="x Y", b=""), history)
    assert "in 23 of the 23 hours with samples." in plan.moves[0].reason
    assert "The forecast has only 23 hours of history." in plan.warnings[-1]


def test_a_reason_is_about_the_metric_that_the_move_relieves():
    made, history = cloud(a="X Y", b="").guest("q", "a", vcpus=1), WORKDAYS | {"q": [0] * 177}
    history["X"] = history.pop("x")
    ram = 100 * 2.5 * 1024 / made.snapshot().hosts[0].memory_mb  # Each guest uses 1 GiB.
    thresholds = {"instance_cpu_usage": 50, "instance_ram_usage": ram}
    (move,) = plan_after(made, history, thresholds=thresholds).moves
    assert move.reason.startswith(f"a is over {ram:g}% RAM now.")
    assert "CPU" not in move.reason


def test_a_plan_says_that_its_cap_left_hosts_at_risk():
    made, history = cloud(a="x Y", b="z W", c="", d=""), dict.fromkeys("xYzW", hourly(7, mornings))
    capped, whole = (plan_after(made, history, max_migrations=most) for most in (1, 2))
    assert "The plan stops at max_migrations=1, and more moves may be worth" in capped.summary
    assert "max_migrations" not in whole.summary


def test_min_gain_is_not_blamed_for_a_move_that_costs_too_much():
    made = cloud(a="X Y", b="").guest("q", "a", vcpus=1)
    plan = plan_after(made, dict.fromkeys("XY", [60] * 177) | {"q": [1] * 177})
    assert "saves less than it costs" in plan.unresolved[0].reason
    assert "min_gain" not in plan.unresolved[0].reason


def test_a_cost_that_rounds_to_the_saving_is_said_to_be_less():
    (move,) = plan_after(cloud(a="x Y", b=""), WORKDAYS, move_cost=293.6).moves
    assert "save 294 points of excess in 12 hours, and costs slightly less." in move.reason


def test_a_weekly_surge_is_expected_on_its_day():
    def mondays(day, hour):
        return day % 7 == 0 and 9 <= hour < 11

    due, past = (dict.fromkeys("xY", hourly(days, mondays, 58)) for days in (14, 16))
    (move,) = plan_after(cloud(a="x Y", b=""), due).moves
    assert "over 50% CPU from 09:00 UTC on each of the last 2 Mondays" in move.reason
    assert not plan_after(cloud(a="x Y", b=""), past).moves


def test_a_move_must_repay_its_cost():
    plans = [plan_after(cloud(a="x Y", b=""), WORKDAYS, move_cost=cost) for cost in (280, 310)]
    assert [len(plan.moves) for plan in plans] == [1, 0]


def test_with_minimize_ram_a_large_guest_costs_more_to_move():
    made = cloud(a="Y", b="").guest("x", "a", vcpus=8, gib=16)
    plans = [plan_after(made, WORKDAYS, move_cost=280, minimize=unit) for unit in ("moves", "ram")]
    assert [len(plan.moves) for plan in plans] == [1, 0]


def test_the_move_of_a_quiet_guest_has_longer_to_repay_its_cost():
    def reasons(days, **parameters):
        made = cloud(a="X Y", b="").guest("q", "a", vcpus=1)
        history = dict.fromkeys("XY", hourly(days, mornings)) | {"q": [8] * len(hourly(days))}
        return [move.reason for move in plan_after(made, history, **parameters).moves]

    # It adds half a point, so its horizon is 1.2 / 0.5 times 12 hours. In 12 hours it saves 5.8.
    assert "save 14 points of excess in 29 hours" in reasons(7, move_cost=10)[0]
    assert not reasons(7, move_cost=15)
    assert "in 14 hours" in reasons(1, move_cost=1)[0]  # One day says little of how quiet it is.


def test_a_surge_that_has_just_ended_counts_for_more_than_an_old_one():
    def with_surge(hours_ago):
        load = hourly(7)
        load[-hours_ago] = 60
        return plan_after(cloud(a="x Y", b=""), dict.fromkeys("xY", load))

    assert moves(with_surge(2)) == [("x", "b")]
    assert not with_surge(30).moves


def test_guests_that_were_partly_busy_in_the_same_hours_may_peak_together():
    def plan_with(busiest, at_night=10):
        x, y = hourly(7, mornings, 45), hourly(7, mornings, 45)
        x[2], y[4] = busiest, busiest
        others = dict.fromkeys("ZW", hourly(7, nights, at_night))
        return plan_after(cloud(a="x Y", b="", c="Z W"), {"x": x, "Y": y} | others)

    assert moves(plan_with(80)) == [("x", "b")]  # No hour's mean was over the threshold.
    assert not plan_with(45).moves
    assert not plan_with(80, at_night=127).moves  # A nearly full cloud goes by likelier peaks.


@pytest.mark.parametrize(
    ("others", "hours_ago", "cost"), [(44, 23, 60), (44, 25, 30), (44, None, 30), (20, 23, 30)]
)
def test_in_a_nearly_full_cloud_a_guest_that_moved_in_the_last_day_costs_double(
    others, hours_ago, cost
):
    now = datetime.fromtimestamp(START + 3600 * len(hourly(7)), UTC)
    at = now - timedelta(hours=hours_ago) if hours_ago else None
    made = cloud(a="X Y", b="Z W").guest("q", "a", vcpus=4, last_moved_at=at)
    made.data["taken_at"] = now
    levels = {"X": 49, "Y": 49, "q": 16, "Z": others, "W": others}
    plan = plan_after(made, {name: [each] * len(hourly(7)) for name, each in levels.items()})
    assert f"and costs {cost}." in plan.moves[0].reason
    assert any("costs twice as much" in each for each in plan.warnings) == (cost == 60)


def test_a_host_that_is_barely_hot_keeps_its_guests_and_says_why():
    history = {name: [45] * len(hourly(7)) + [50.5] for name in "xY"}
    plan = plan_after(cloud(a="x Y", b=""), history)
    assert plan.outcome == "blocked"
    assert "no move was found that would save more than move_cost" in plan.summary
    assert "the move saves less than it costs (move_cost=30)" in plan.unresolved[0].reason
    (move,) = plan_after(cloud(a="x Y", b=""), history, move_cost=5).moves
    assert move.reason.startswith("a is over 50% CPU now.")


@pytest.mark.parametrize(("same", "opposite"), ["bc", "cb"])
def test_a_guest_joins_those_that_are_busy_at_other_times(same, opposite):
    history = WORKDAYS | {"S": hourly(7, mornings, 50), "O": hourly(7, nights, 85)}
    plan = plan_after(cloud(a="x Y", **{same: "S", opposite: "O"}), history)
    assert moves(plan) == [("x", opposite)]


def test_guests_that_never_rise_together_stay_together():
    history = {"x": hourly(7, mornings), "y": hourly(7, nights)}
    assert not plan_after(cloud(a="x y", b=""), history).moves


def test_a_host_that_is_always_just_under_the_threshold_keeps_its_guests():
    history = {name: [49] * len(hourly(7)) for name in "xY"}
    assert not plan_after(cloud(a="x Y", b=""), history).moves


def test_a_guest_is_chosen_by_the_hosts_that_can_take_it():
    made = cloud(a="y L", b="S").guest("x", "a", vcpus=8, gib=16).host("small", gib=8)
    highs = {"x": 70, "y": 60, "L": 40, "S": 40}
    history = {name: hourly(7, mornings, high) for name, high in highs.items()}
    assert moves(plan_after(made, history, max_migrations=1)) == [("y", "small")]


def test_one_sample_is_no_history_though_it_makes_a_profile():
    plan = plan_after(cloud(a="x Y", b="Z", c=""), {"x": [51], "Y": [51], "Z": [40]})
    assert moves(plan) == [("x", "c")]
    assert "nothing to go by" in plan.warnings[-1]


def test_a_guest_swings_more_if_it_did_so_in_earlier_hours_and_less_if_it_cannot_rise():
    snapshot, last_hour = cloud(a="restless calm full").snapshot(), [28, 32] * 6
    history = {
        "restless": ([10] * 12 + [50] * 12) * 3 + last_hour,
        "calm": last_hour * 7,
        "full": [96, 100] * 42,
    }
    table = GuestTable(
        Cluster(with_usage(snapshot, curves(snapshot, 300, **history), profiles=True))
    )
    restless, calm, full = Forecast(table, measure(table, CPU)).variance
    assert restless > 1.3 * calm
    assert calm > 10 * full > 0


def test_a_stopped_guest_is_not_expected_to_be_busy():
    made = cloud(a="x", b="").guest("Y", "a", vcpus=8, state="stopped")
    assert not plan_after(made, WORKDAYS).moves


def test_a_forecast_is_no_reason_to_harm_a_soft_group():
    made, history = cloud(a="x Y", b="T"), WORKDAYS | {"T": hourly(7)}
    made.group("soft-anti-affinity", "x", "T")
    assert not plan_after(made, history).moves
    assert plan_after(made, history, ignore_soft_groups=True).moves


def test_a_cloud_near_its_threshold_is_told_that_it_needs_capacity():
    def told(history, **parameters):
        warnings = plan_after(cloud(a="x Y", b="z W"), history, **parameters).warnings
        return [each for each in warnings if "needs more capacity, not moves" in each]

    (now,) = told({"x": [52], "Y": [52], "z": [44], "W": [44]}, anticipate=False)
    assert now.startswith("The hosts' mean load is 48.0% CPU, and the threshold is 50%.")
    assert now.endswith("Until then, this plan's moves help.")
    (stuck,) = told({name: [52] for name in "xYzW"}, anticipate=False)
    assert stuck.endswith("raise the threshold.")
    assert not told({"x": [52], "Y": [52], "z": [30], "W": [30]}, anticipate=False)
    (daily,) = told(dict.fromkeys("xYzW", hourly(7, mornings)))
    assert daily.startswith("The hosts' mean load was over 45% CPU in 15 of 177 past hours")
    assert not told(WORKDAYS | dict.fromkeys("zW", hourly(7)))


def test_on_random_clouds_no_destination_ends_hot_and_the_cap_holds():
    moved = 0
    for seed in range(25):
        snapshot, rng = msgspec.convert(random_cloud(seed), Snapshot), random.Random(seed)
        shape = len(snapshot.instances), 50
        codes = np.random.default_rng(seed).choice(np.uint8([0, 20, 200, UNKNOWN]), shape)
        snapshot = with_profiles(snapshot, CPU, HourlyLoads(500_000, codes))
        most, cap = rng.choice((15, 25, 40)), rng.choice((1, 3, None))
        given = {"threshold": most, "anticipate": True, "cross_zones": True, "max_migrations": cap}
        plan = make_plan(snapshot, parameters=given, suggest=False)
        after = {load.host: load.after for load in plan.loads}
        assert all(after[move.destination] <= most for move in plan.moves), seed
        assert len({move.instance for move in plan.moves}) == len(plan.moves) <= (cap or 99), seed
        moved += bool(plan.moves)
    assert moved >= 10
