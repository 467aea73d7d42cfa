"""No strategy does worse on the seeded clouds than it did in the first release."""

from functools import cache

import pytest

from tests.support.quality import CLOUDS, jobs, measure

# For each job: the score and the moves, summed over the clouds.
RELEASED = {
    "balance": (7.61, 97),
    "balance tightly": (138.14, 256),
    "balance capped": (252.68, 94),
    "stabilize": (0.105, 154),
    "stabilize both": (1.307, 509),
    "drain": (17, 320),
    "drain a third": (385, 1888),
    "migrate a third": (387, 1880),
    "consolidate": (288, 1537),
    "consolidate tightly": (249, 1913),
    "repair": (54, 265),
}
CHANCE = 1.005  # Two searches that are equally good end a little apart.


@cache
def all_jobs():
    return [jobs(make()) for make in CLOUDS.values()]


def test_every_job_has_a_recorded_figure():
    assert all_jobs()[0].keys() == RELEASED.keys()


@pytest.mark.parametrize("job", RELEASED)
def test_a_strategy_leaves_no_more_undone_and_takes_no_more_moves(job):
    scores, moves, _ = zip(*(measure(*each[job]) for each in all_jobs()), strict=True)
    released_score, released_moves = RELEASED[job]
    assert sum(scores) <= CHANCE * released_score
    assert sum(moves) <= CHANCE * released_moves or CHANCE * sum(scores) < released_score
