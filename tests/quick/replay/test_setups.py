"""Other strategies, the service's limits, moves that take time, and recommendations."""

import json
import shlex
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.histories import START, STEP, curves, day_source
from trimtab.api import Plan, Scope, check_plan, make_plan
from trimtab.config.engine_settings import AutomationOptions
from trimtab.demo.day import generate_day
from trimtab.demo.generate import generate_cloud
from trimtab.formats.scope_file import parse_scope
from trimtab.metrics.usage import with_usage
from trimtab.planner.effects import snapshot_after
from trimtab.replay.recommend import recommend
from trimtab.replay.replay import Replayer, replay_history
from trimtab.replay.setup import Setup


def sample(number):
    return datetime.fromtimestamp(START + STEP * number, UTC)


@pytest.mark.parametrize(
    ("strategy", "parameters", "period"),
    [
        ("workload_stabilization", {"thresholds": {"instance_cpu_usage": 0.005}}, 720),
        ("basic", {"max_migrations": 6}, 7200),
        ("vm_workload_consolidation", {}, 3600),
        ("node_resource_consolidation", {"max_migrations": 6}, 3600),
    ],
)
def test_each_audit_is_the_plan_for_the_cloud_as_the_last_one_left_it(strategy, parameters, period):
    first = generate_cloud(12, 3)
    snapshot = first = replace(first, instances=first.instances[::5])
    day, expected = generate_day(snapshot, 3, 4), []
    replay = replay_history(
        snapshot, day_source(snapshot, day), [parameters], setup=Setup(strategy)
    )
    for count, now in enumerate(day.times, 1):
        seen = with_usage(snapshot, day_source(snapshot, day, count), period=period)
        plan = make_plan(replace(seen, taken_at=now), strategy, parameters, suggest=False)
        expected += [(now, move.instance, move.destination) for move in plan.moves]
        snapshot, moved = snapshot_after(snapshot, plan), {move.instance for move in plan.moves}
        guests = [replace(g, last_moved_at=now) if g.id in moved else g for g in snapshot.instances]
        snapshot = replace(snapshot, instances=guests)
    assert [(m.at, m.instance, m.destination) for m in replay.moves] == expected != []
    assert check_plan(first, Plan(moves=replay.moves, rules=replay.rules)) == []
    with_moves, without = replay.runs[0].balanced, replay.runs[0].untouched
    figure = "deviation" if strategy == "workload_stabilization" else "hosts_in_use"
    assert getattr(with_moves, figure)[-1] < getattr(without, figure)[-1]


def crowded(gib=2, **setup):
    """Host a is at 100%, and three of its four guests must go. Each sample is the same."""
    cloud = Cloud(*"bcd").host("a", gib=4096)
    for host in cloud.data["hosts"]:
        host["memory_mb"] = 4096 * 1024
    for name in "wxyz":
        cloud.guest(name, "a", vcpus=4, gib=gib)
    snapshot = cloud.snapshot()
    source = curves(snapshot, **{name: [100] * 8 for name in "wxyz"})
    return replay_history(snapshot, source, [{"threshold": 30}], setup=Setup(**setup))


def test_the_services_cap_and_windows_apply_on_request():
    assert crowded().runs[0].moves_by_sample[0] == 3
    window = f"{sample(2):%H:%M}-{sample(4):%H:%M}"
    replay = crowded(automation=AutomationOptions(max_moves=1, windows=(window,)))
    assert replay.runs[0].moves_by_sample == [0, 0, 1, 1, 0, 0, 0, 0]


def test_a_large_guest_loads_its_source_until_it_has_arrived():
    replay, each = crowded(gib=200, timed_moves=True), timedelta(seconds=15 + 2 * 210)
    assert [move.ends_at for move in replay.moves] == [sample(0) + n * each for n in (1, 2, 3)]
    assert replay.runs[0].balanced.hottest == [100, 100, 75, 50, 50, 25, 25, 25]
    assert crowded(gib=200).runs[0].balanced.hottest[:2] == [100, 25]


def test_no_move_starts_after_the_window_has_closed():
    window = AutomationOptions(windows=(f"{sample(0):%H:%M}-{sample(2):%H:%M}",))
    assert len(crowded(gib=200, timed_moves=True, automation=window).moves) == 2


def recommended(budget, parameters, strategy="workload_balance", **options):
    snapshot = generate_cloud(12, 2)
    source = day_source(snapshot, generate_day(snapshot, 2, 12))  # An hour.
    setup = Setup(strategy, automation=AutomationOptions())
    replayer = Replayer(snapshot, source, parameters, setup=setup, **options)
    return replayer, recommend(replayer, parameters, budget)


@pytest.mark.parametrize("moves_an_hour", [1, 3])
def test_the_recommended_threshold_fits_the_budget_and_the_next_lower_does_not(moves_an_hour):
    replayer, replay = recommended(24 * moves_an_hour, {"cross_zones": "true"})
    given = replay.recommendation.parameters
    assert replayer.compare([given]).moves == replay.moves
    lower = replayer.compare([given | {"threshold": given["threshold"] - 1}])
    assert len(replay.moves) <= moves_an_hour < len(lower.moves)
    assert any("The history has only 60 minutes" in each for each in replay.warnings)


def test_a_large_budget_does_not_lead_under_the_mean_load():
    _, replay = recommended(10**6, {})
    assert replay.moves and not replay.runs[0].near_capacity
    assert "too near the hosts' mean load" in replay.recommendation.summary


def recommended_for_a_busy_host(load, windows=(), **guest):
    cloud = Cloud(*"abcd").guest("x", "a", vcpus=4, **guest).guest("y", "a", vcpus=4, **guest)
    snapshot, setup = cloud.snapshot(), Setup(automation=AutomationOptions(windows=windows))
    replayer = Replayer(snapshot, curves(snapshot, x=load, y=load), {}, setup=setup)
    return recommend(replayer, {}, 1000)


def test_no_threshold_is_recommended_if_no_window_was_open():
    replay = recommended_for_a_busy_host([100] * 3, (f"{sample(9):%H:%M}-{sample(11):%H:%M}",))
    assert (replay.recommendation.parameters, replay.recommendation.commands) == (None, [])
    assert "includes one of the [automation] windows" in replay.recommendation.summary
    assert any("No window was open" in each for each in replay.warnings)


def test_no_threshold_is_recommended_if_no_guest_may_move():
    found = recommended_for_a_busy_host([100] * 3, locked=True).recommendation
    assert found.commands == [] and "why guests stay" in found.summary


@pytest.mark.parametrize(
    ("samples", "sentence"),
    [
        (12, "24.0 moves a day, at the rate of 1 move in 60 minutes."),
        (286, "1.0 moves a day on average, and 1 in the busiest 24 hours."),
    ],
)
def test_a_busiest_day_is_given_only_for_a_whole_day(samples, sentence):
    replay = recommended_for_a_busy_host([1] * (samples - 1) + [100])
    assert sentence in replay.recommendation.summary


def test_a_threshold_that_no_destination_can_keep_is_not_recommended():
    found = recommended_for_a_busy_host([1] * 11 + [100]).recommendation
    assert found.parameters == {"threshold": 25}  # The load of one guest.
    assert "At the next lower threshold, no move was found." in found.summary


def test_a_full_cloud_gets_no_command():
    snapshot = Cloud("a", "b").guest("x", "a", vcpus=16).guest("y", "b", vcpus=16).snapshot()
    replayer = Replayer(snapshot, curves(snapshot, x=[99] * 3, y=[95] * 3), {})
    found = recommend(replayer, {}, 1000).recommendation
    assert (found.parameters, found.commands) == (None, [])
    assert "needs more capacity" in found.summary


@pytest.mark.parametrize(
    ("strategy", "parameters"),
    [
        ("workload_stabilization", {"metrics": "instance_cpu_usage"}),
        ("workload_balance", {"thresholds": '{"instance_cpu_usage": 9, "allocated_ram": 95}'}),
    ],
)
def test_the_commands_hold_the_parameters_and_the_scope(strategy, parameters):
    scope = Scope(zones=("east",), exclude_metadata=(("it's", "$(gold)"),))
    _, replay = recommended(72, parameters, strategy, scope=scope, interval=600)
    template, audit = map(shlex.split, replay.recommendation.commands)
    assert parse_scope(json.loads(template[2])) == scope
    assert audit[audit.index("-i") + 1] == "600"
    (typed,) = (word for word in audit if word.startswith("thresholds="))
    thresholds = json.loads(typed.partition("=")[2])
    assert thresholds.items() <= replay.parameters["thresholds"].items()
    assert max(Counter(move.at for move in replay.moves).values(), default=0) <= 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-s", "host_maintenance"], "strategies that balance or consolidate: workload_balance"),
        (["-s", "basic", "--recommend", 5], "basic has none"),
        (["--recommend", 5, "-p", "threshold=50"], "give no -p threshold"),
        (["--hot", 70], "give -p threshold"),
        (["-s", "basic", "--hot", 0.7], "from 1 to 100"),
    ],
)
def test_flags_that_do_not_go_together_are_refused_before_anything_is_read(words, message):
    done = trimtab("replay", "missing.json", *words)
    assert (done.status, message in done.err) == (2, True), done.err
