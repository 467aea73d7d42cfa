"""A goal that has only the three methods that it must have works through `solve`."""

import math

import numpy as np
import pytest

from tests.support.clouds import Cloud
from tests.support.search_states import state_of
from trimtab.search.budget import Budget
from trimtab.search.objective import Goal, Objective
from trimtab.search.solver import solve
from trimtab.search.terms.migration_cost import MigrationCost


class Crowding(Goal):
    """The guests that hosts have beyond their second."""

    def counts(self):
        return np.array([len(host.guests) for host in self.state.hosts])

    def value(self):
        return float(np.maximum(self.counts() - 2, 0).sum())

    def delta(self, guest, hosts):
        counts = self.counts()
        return (counts[hosts] >= 2) - float(counts[guest.source] > 2)

    def worst_hosts(self):
        return np.flatnonzero(self.counts() > 2).tolist()


def solved(hosts, **constraints):
    cloud = Cloud(*hosts).guest("b", "B")
    for gib in (8, 1, 16, 2, 4):
        cloud.guest(f"a{gib}", "A", gib=gib)
    state = state_of(cloud.snapshot(), **constraints)
    found = solve(state, Objective(Crowding(state), MigrationCost(state, "moves"), []), Budget())
    return found, sorted(step.request.instance.id for step in found.steps)


@pytest.mark.parametrize(("cap", "guests"), [(math.inf, ["a1", "a2", "a4"]), (2, ["a1", "a2"])])
def test_it_is_met_with_the_fewest_and_smallest_guests(cap, guests):
    found, moved = solved("ABC", max_moves=cap)
    assert (moved, found.score) == (guests, (3 - len(guests), len(guests)))


def test_if_it_cannot_be_met_only_the_useful_move_is_made():
    found, moved = solved("AB")
    assert (moved, found.score, found.is_optimal) == (["a1"], (2, 1), False)
