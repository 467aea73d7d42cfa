"""A replay decides as `plan` would have, sees only the past, and counts what happened."""

from collections import defaultdict
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.histories import START, curves, day_source, source_of
from trimtab.api import MetricsError, Scope, make_plan
from trimtab.demo.day import generate_day
from trimtab.demo.generate import generate_cloud
from trimtab.metrics.readings import Samples
from trimtab.metrics.usage import with_usage
from trimtab.replay.replay import replay_history

SAMPLES = 20


def generated(seed):
    snapshot = generate_cloud(24, seed, tied=0.3)
    return snapshot, generate_day(snapshot, seed, SAMPLES)


def decisions(replay):
    return [(move.at, move.instance, move.source, move.destination) for move in replay.moves]


@pytest.mark.parametrize(
    ("seed", "parameters"),
    [
        (1, {"threshold": 16, "cross_zones": True}),
        (2, {"threshold": 24, "anticipate": True}),
        (3, {"threshold": 18, "sustained": 600, "period": 600, "cross_zones": True}),
        (4, {"threshold": 25, "metrics": "instance_ram_usage", "max_migrations": 1}),
    ],
)
def test_each_audit_is_the_plan_of_the_history_so_far(seed, parameters):
    snapshot, day = generated(seed)
    replay = replay_history(snapshot, day_source(snapshot, day), [parameters])
    window = {name: parameters[name] for name in ("period", "sustained") if name in parameters}
    window["profiles"] = "anticipate" in parameters
    expected = []
    for count, now in enumerate(day.times, 1):
        seen = with_usage(snapshot, day_source(snapshot, day, count), **window)
        plan = make_plan(replace(seen, taken_at=now), parameters=parameters, suggest=False)
        expected += [(now, move.instance, move.source, move.destination) for move in plan.moves]
        ends, soon = {m.instance: m.destination for m in plan.moves}, now + timedelta(seconds=1)
        guests = [
            replace(guest, host=ends[guest.id], last_moved_at=soon) if guest.id in ends else guest
            for guest in snapshot.instances
        ]
        snapshot = replace(snapshot, instances=guests)
    assert decisions(replay) == expected
    assert len({at for at, *_ in expected}) >= 3


def test_a_shorter_history_changes_no_earlier_decision():
    snapshot, day = generated(5)
    given = [{"threshold": 21, "anticipate": True, "cross_zones": True}]
    whole = decisions(replay_history(snapshot, day_source(snapshot, day), given))
    for count in (1, 4, 13):
        short = decisions(replay_history(snapshot, day_source(snapshot, day, count), given))
        assert short == [each for each in whole if each[0] < day.times[count]]
        assert len(short) < len(whole)


def test_the_figures_follow_from_the_samples_and_the_moves():
    snapshot, day = generated(6)
    replay = replay_history(snapshot, day_source(snapshot, day), [{"threshold": 22}])
    flavors = {flavor.name: flavor for flavor in snapshot.flavors}
    flavor_of = {guest.id: flavors[guest.flavor] for guest in snapshot.instances}

    def hot_hosts(moves):
        host_of, counts = {guest.id: guest.host for guest in snapshot.instances}, []
        for now, percents in zip(day.times, day.cpu_percent, strict=True):
            load = defaultdict(float)
            for ident, percent in zip(day.ids, percents, strict=True):
                load[host_of[ident]] += percent * flavor_of[ident].vcpus
            counts.append(sum(h.in_service and load[h.name] > 22 * h.vcpus for h in snapshot.hosts))
            host_of |= {move.instance: move.destination for move in moves if move.at == now}
        return counts

    (run,) = replay.runs
    assert (run.balanced.hot_hosts, run.untouched.hot_hosts) == (
        hot_hosts(replay.moves),
        hot_hosts([]),
    )
    assert 0 < run.balanced.overload == sum(run.balanced.hot_hosts) < run.untouched.overload
    assert run.ram_copied_mb == sum(flavor_of[move.instance].ram_mb for move in replay.moves)
    assert run.move_count == sum(run.moves_by_sample) == len({move.id for move in replay.moves})


def pair():
    made = Cloud("a", "b").guest("x", "a", vcpus=8).guest("y", "a", vcpus=8, locked=True)
    return made.guest("z", "b", vcpus=8, locked=True)


def played(made, history, parameters=None, **options):
    snapshot = made.snapshot()
    given = [{"threshold": 50, **(parameters or {})}]
    return replay_history(snapshot, curves(snapshot, **history), given, **options)


def test_excess_adds_up_the_points_over_the_threshold():
    history = {"x": [60, 60, 60], "y": [46, 50, 30], "z": [0, 0, 0]}  # a is at 53, 55 and 45%.
    (run,) = played(pair(), history).runs
    assert (run.untouched.excess, run.balanced.excess) == (8, 3)


def minutes(replay):
    return [round(move.at.timestamp() - START) // 60 for move in replay.moves]


CHASED = {"x": [50] * 16, "y": [60] + [0] * 15, "z": [0] + [60] * 15}


def test_no_guest_moves_twice_within_an_hour_unless_the_cooldown_is_off():
    calm, restless = (played(pair(), CHASED, given) for given in ({}, {"cooldown": 0}))
    assert (minutes(calm), calm.runs[0].moved_again, calm.runs[0].beyond_help) == ([0, 65], 0, 12)
    assert (minutes(restless), restless.runs[0].moved_again) == ([0, 5], 1)


def test_the_snapshots_own_cooldowns_are_not_of_the_history():
    made = pair().migration("x", "a", "b", status="error", at="2026-01-05T09:59:00Z")
    made.data["instances"][0]["last_moved_at"] = "2026-01-05T09:58:00Z"
    assert minutes(played(made, CHASED))[0] == 0


def test_an_interval_spaces_the_audits_and_every_sample_still_counts():
    history = {"x": [50] * 6, "y": [0] + [60] * 5, "z": [0] * 6}
    replay = played(pair(), history, interval=900)
    assert (minutes(replay), replay.runs[0].balanced.overload) == ([15], 3)


def test_a_span_replays_only_its_samples():
    replay = played(pair(), CHASED, end=START + 1200, span=900)
    assert [time.timestamp() - START for time in replay.times] == [600, 900, 1200]
    with pytest.raises(MetricsError, match=r"no sample in the time .* from 2026-01-05 00:00 UTC"):
        played(pair(), CHASED, end=START - 1)


def test_an_end_after_the_last_sample_does_not_shift_the_span():
    replay = played(pair(), CHASED, end=START + 7200, span=3000)
    assert [time.timestamp() - START for time in replay.times] == [4500]
    assert "between 2026-01-05 01:15 UTC and 2026-01-05 02:00 UTC" in " ".join(replay.warnings)
    assert any(note.startswith("One sample cannot show a gain") for note in replay.warnings)
    with pytest.raises(MetricsError, match="no sample in the time to replay"):
        played(pair(), CHASED, end=START + 86400, span=3600)


@pytest.mark.parametrize(
    ("missing", "span", "between"),
    [
        ((), 4800, None),
        ((5,), 4800, None),
        ((), 7200, "2026-01-04 23:15 UTC and 2026-01-05 00:00 UTC."),
        (range(12, 16), 4800, "2026-01-05 00:55 UTC and 2026-01-05 01:15 UTC."),
        (range(2, 8), 7200, "00:00 UTC, nor in 1 other period."),
    ],
)
def test_a_time_with_no_sample_at_all_is_named(missing, span, between):
    rows = [(g, START + 300 * n, 10) for n in range(16) if n not in missing for g in range(3)]
    source = source_of({"cpu": Samples.of(rows)}, end=START + 4500)
    replay = replay_history(pair().snapshot(), source, [{}], span=span)
    notes = [note for note in replay.warnings if "has no sample between" in note]
    assert [between in note for note in notes] == [True] * bool(between)


def test_guests_that_report_at_their_own_seconds_make_one_sample():
    rows = [
        (g, START + 300 * n + 7 * g, load) for n in range(3) for g, load in enumerate((50, 60, 0))
    ]
    source = source_of({"cpu": Samples.of(rows)})
    replay = replay_history(pair().snapshot(), source, [{"threshold": 50}])
    assert [time.timestamp() - START for time in replay.times] == [14, 314, 614]
    assert (replay.runs[0].balanced.hot_hosts, len(replay.moves)) == ([1, 0, 0], 1)


def test_missing_samples_are_named_and_never_taken_for_an_idle_destination():
    replay = played(pair(), {"x": [50] * 3, "y": [60] * 3, "z": [None, None, 0]})
    assert minutes(replay) == [10]
    assert any(note.startswith("2 samples missing, for 1 guest (z)") for note in replay.warnings)


def test_hosts_outside_the_scope_are_not_counted():
    replay = played(pair().host("c"), CHASED, scope=Scope(exclude_hosts=("a",)))
    assert (replay.hosts, replay.runs[0].untouched.overload, replay.moves) == (2, 0, [])
