"""A replay with `anticipate` learns from the past alone, and says when capacity is lacking."""

from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support.clouds import Cloud
from tests.support.histories import START, Store, curves
from trimtab.metrics.usage import with_usage
from trimtab.replay.replay import replay_history

GIVEN = [{"threshold": 50, "anticipate": True}]
GUESTS, STEP = [f"vm-{number}" for number in range(8)], 1200


def cloud():
    made = Cloud("a", "b", "c", "d")
    for number, name in enumerate(GUESTS):
        made.guest(name, "abcd"[number % 3], vcpus=8)
    return made.snapshot()


def history(seed, samples=90):
    """Each guest keeps a load for five samples."""
    return np.random.default_rng(seed).choice([5, 10, 60], (8, samples // 5)).repeat(5, axis=1)


def source(loads):
    return curves(cloud(), STEP, **dict(zip(GUESTS, loads.tolist(), strict=True)))


def moves_until(replay, sample):
    return [move for move in replay.moves if move.at.timestamp() <= START + STEP * sample]


@pytest.mark.parametrize("last", [60, 61, 71])  # On the hour, just after it, and just before it.
def test_no_decision_uses_a_later_sample(last):
    """Not from the file, and not from a profile in the snapshot. Reasons are compared too."""
    loads = history(1)
    loads[:, last:] = history(2)[:, last:]  # So that the last sample is news.
    other = np.hstack([loads[:, : last + 1], 100 - loads[:, last + 1 :]])
    knowing = with_usage(cloud(), source(other), profiles=True)
    short, whole, changed = (
        replay_history(snapshot, source(each), GIVEN, span=STEP * (each.shape[1] - 50))
        for snapshot, each in ((cloud(), loads[:, : last + 1]), (cloud(), loads), (knowing, other))
    )
    assert short.moves == moves_until(whole, last) == moves_until(changed, last)
    assert short.moves
    assert whole.moves != changed.moves


def test_the_weeks_before_the_replayed_time_are_read_from_a_store():
    store = Store(cloud(), hours=200)
    replay = replay_history(cloud(), store, GIVEN, end=store.now, span=1800)
    assert replay.moves[0].at < datetime.fromtimestamp(store.now, UTC)
    assert "of the last 199 hours" in replay.moves[0].reason
    assert [request.granularity for request in store.requests] == [300, 3600]


def test_a_replay_says_at_which_threshold_the_cloud_needs_capacity():
    loads = np.full((8, 10), 40)  # The mean is 40%, and the hosts a and b are at 60%.
    runs = [{"threshold": most} for most in (30, 42, 50)]
    replay = replay_history(cloud(), source(loads), runs)
    assert [run.near_capacity > 0 for run in replay.runs] == [True, True, False]
    assert "near or over the threshold of 42%. The cloud needs more capacity" in replay.summary
    assert "capacity" not in replay_history(cloud(), source(loads), runs[2:]).summary
