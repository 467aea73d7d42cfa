"""Peaks decide among equal plans; `sustained` waits, and `anticipate` does not."""

import random

import msgspec
import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.histories import curves
from tests.support.random_clouds import random_cloud
from trimtab.api import InputError, MetricsError, Snapshot, make_plan
from trimtab.metrics.usage import with_usage
from trimtab.model.snapshot import LowestLoad


def cloud(**guests_on):
    """Hosts have 16 cores and guests 8, so a guest at 20% adds 10 points."""
    made = Cloud(*guests_on)
    for host, names in guests_on.items():
        for name in names.split():
            made.guest(name, host, vcpus=8)
    return made


def plan_after(made, history, step=300, **parameters):
    snapshot, sustained = made.snapshot(), parameters.get("sustained", 0)
    measured = with_usage(snapshot, curves(snapshot, step, **history), sustained=sustained)
    return make_plan(measured, parameters={"threshold": 50, **parameters})


def moves(plan):
    return [(move.instance, move.destination) for move in plan.moves]


@pytest.mark.parametrize(("spiky", "calm"), [("b", "c"), ("c", "b")])
def test_a_guest_lands_where_peaks_are_lowest_though_another_host_is_cooler_now(spiky, calm):
    made = cloud(a="x y", **{spiky: "quiet-now", calm: "even"})
    history = {"x": [60, 60], "y": [50, 50], "quiet-now": [90, 2], "even": [20, 20]}
    assert [host for _, host in moves(plan_after(made, history))] == [calm]
    now = {name: values[-1:] for name, values in history.items()}
    assert [host for _, host in moves(plan_after(made, now))] == [spiky]


def test_small_guests_are_steadier_company_than_a_large_one_that_is_a_little_cooler():
    made, small = cloud(a="x y", b="large", c=""), [f"small-{number}" for number in range(8)]
    for name in small:
        made.guest(name, "c", vcpus=1)
    history = {"x": [40, 60], "y": [30, 50], "large": [10, 10]} | dict.fromkeys(small, (12, 12))
    assert [host for _, host in moves(plan_after(made, history))] == ["c"]


@pytest.mark.parametrize("spiky", "xyz")
def test_of_guests_that_would_do_the_one_that_peaks_goes(spiky):
    history = {name: [70 if name == spiky else 36, 36] for name in "xyz"}
    plan = plan_after(cloud(a="x y z", b=""), history)
    assert (moves(plan), plan.optimal) == ([(spiky, "b")], True)


def test_a_guest_that_peaks_but_would_not_clear_the_host_stays():
    history = {"x": [70, 70], "y": [44, 44], "z": [100, 4]}
    assert [guest for guest, _ in moves(plan_after(cloud(a="x y z", b=""), history))] != ["z"]


def test_peaks_do_not_put_a_soft_group_together():
    made = cloud(a="x", b="twin", c="other").guest("y", "a", vcpus=8, locked=True)
    made.group("soft-anti-affinity", "x", "twin")
    history = {"x": [60, 60], "y": [50, 50], "twin": [2, 2], "other": [90, 10]}
    assert [host for _, host in moves(plan_after(made, history))] == ["c"]


def with_history(seed):
    plain, rng = msgspec.convert(random_cloud(seed), Snapshot), random.Random(seed)

    def peaked(usage):
        if usage.cpu_percent is None:
            return usage
        rise = rng.choice((0, 5, 40))
        return replace(usage, cpu_percent_peak=usage.cpu_percent + rise, cpu_percent_deviation=rise)

    guests = [replace(guest, usage=peaked(guest.usage)) for guest in plain.instances]
    return plain, replace(plain, instances=guests), rng


def excess(plan):
    return round(sum(max(0, load.after - plan.parameters["threshold"]) for load in plan.loads), 2)


def test_history_changes_neither_the_length_of_a_plan_nor_what_it_leaves():
    differing = 0
    for seed in range(40):
        plain, peaked, rng = with_history(seed)
        given = {"threshold": rng.choice((15, 25, 40)), "cross_zones": True}
        without, by_peaks = (
            make_plan(snapshot, parameters=given, suggest=False) for snapshot in (plain, peaked)
        )
        assert len(by_peaks.moves) == len(without.moves), seed
        assert excess(by_peaks) == excess(without), seed
        differing += set(moves(by_peaks)) != set(moves(without))
    assert differing >= 5


@pytest.mark.parametrize(
    ("x", "step", "is_relieved"),
    [
        ([70, 70, 70], 300, True),
        ([10, 70, 70, 70], 300, True),
        ([70, 10, 70], 300, False),
        ([70, 70, 10, 70, 70], 300, False),
        ([70, None, 70], 300, False),  # A gap is no overload.
        ([70, 70], 300, False),  # The history is too short to tell.
        ([70, 70], 600, True),
        ([10, 70], 600, False),
    ],
)
def test_sustained_waits_until_the_overload_has_lasted(x, step, is_relieved):
    history = {"x": x, "y": [50] * len(x)}
    plan = plan_after(cloud(a="x y", b=""), history, step, sustained=600)
    assert len(plan.moves) == is_relieved
    assert (
        "(a) is over 50% CPU, but has not been seen so for 600 s" in plan.summary
    ) != is_relieved
    assert [load.host for load in plan.loads][:1] == ["a"]


def test_a_host_that_waits_neither_gives_nor_takes_a_guest():
    waited = 0
    for seed in range(30):
        snapshot, _, rng = with_history(seed)
        brief = {host.name for host in snapshot.hosts if rng.random() < 0.4}
        hosts = [
            replace(host, lowest_load=LowestLoad(600, 0 if host.name in brief else 1000))
            for host in snapshot.hosts
        ]
        given = {"threshold": rng.choice((10, 15, 25)), "sustained": 600, "cross_zones": True}
        plan = make_plan(replace(snapshot, hosts=hosts), parameters=given, suggest=False)
        waiting = brief & {load.host for load in plan.loads if load.before > given["threshold"]}
        assert not waiting & {host for m in plan.moves for host in (m.source, m.destination)}, seed
        waited += bool(waiting and plan.moves)
    assert waited >= 5


def test_sustained_never_guesses_from_a_snapshot():
    snapshot = cloud(a="x y", b="").snapshot()
    other_span = with_usage(snapshot, curves(snapshot, x=[70] * 4, y=[50] * 4), sustained=300)
    for each in (snapshot, other_span):
        with pytest.raises(MetricsError, match="sustained=600 needs the load of the last 600 s"):
            make_plan(each, parameters={"sustained": 600})


SWINGING = {"x": [20, 70, 20, 50], "y": [70, 20, 70, 44]}


def test_anticipate_relieves_a_host_that_swings_close_to_the_threshold():
    assert not plan_after(cloud(a="x y", b=""), SWINGING).moves
    plan = plan_after(cloud(a="x y", b=""), SWINGING, anticipate=True)
    assert [host for _, host in moves(plan)] == ["b"]
    assert (plan.outcome, plan.optimal) == ("solved", None)
    assert plan.summary == "No host is over 50% CPU. 1 move relieves 1 host that may soon be hot."
    assert plan.moves[0].reason.startswith("a may pass 50% CPU: its present guests have reached 47")
    assert "The forecast goes by the last hour alone" in plan.warnings[-1]


def test_anticipate_leaves_a_steady_host_and_says_if_there_is_no_history():
    steady = plan_after(cloud(a="x y", b=""), {"x": [49, 50, 49], "y": [44] * 3}, anticipate=True)
    unknown = plan_after(cloud(a="x y", b=""), {"x": [50], "y": [49]}, anticipate=True)
    assert steady.moves == unknown.moves == []
    assert ["nothing to go by" in "".join(p.warnings) for p in (steady, unknown)] == [False, True]


def test_anticipate_does_not_just_move_the_risk():
    history = SWINGING | {"z": [20, 70, 20, 50]}
    assert not plan_after(cloud(a="x y", b="z"), history, anticipate=True).moves


def test_anticipate_keeps_to_max_migrations():
    history = SWINGING | {"v": SWINGING["x"], "w": SWINGING["y"]}
    made = cloud(a="x y", b="v w", c="", d="")
    plans = [plan_after(made, history, anticipate=True, max_migrations=most) for most in (1, 5)]
    assert [len(plan.moves) for plan in plans] == [1, 2]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sustained": 600, "anticipate": True}, "give only one"),
        ({"anticipate": True, "metrics": "allocated_ram"}, "anticipate goes by measured load"),
        ({"sustained": -1}, "sustained"),
    ],
)
def test_parameters_that_cannot_work_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        make_plan(cloud(a="x").snapshot(), parameters=parameters)
