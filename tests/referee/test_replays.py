"""Nova's code judges every move of a replay, in order, as if they were one plan."""

import pytest

from tests.support.histories import day_source
from trimtab.demo.day import generate_day
from trimtab.demo.generate import generate_cloud
from trimtab.replay.replay import replay_history


@pytest.mark.parametrize(
    ("seed", "parameters"),
    [
        (1, {"threshold": 19, "cross_zones": True}),
        (2, {"threshold": 23, "anticipate": True}),
        (4, {"threshold": 20, "cooldown": 0}),
    ],
)
def test_a_replay_breaks_no_rule(referee, seed, parameters):
    cloud = generate_cloud(60, seed, tied=0.4)
    source = day_source(cloud, generate_day(cloud, seed, 60))
    replay = replay_history(cloud, source, [parameters])
    assert len(replay.moves) > 15, "too calm a day to judge"
    assert referee.check(cloud, {"moves": replay.moves})["rejections"] == []
