"""The inner loop of the annealer, which Numba compiles on first use and keeps on disk.

It knows arrays only: room, masks of allowed hosts, and anti-affinity groups. Guests are numbered
from 0, and the number after the last stands for no guest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

FOR_BEING_OVER = 0.15  # Points, added to any excess, so that clearing a host is worth most.
# A random number below 128 picks the kind of step: the first of these that it is less than. Above
# the last, a guest is replaced by a neighbour that goes to another host than it did.
_ANY_GUEST, _REDIRECT, _SEND_BACK, _SWAP, _REPLACE = 32, 52, 60, 88, 112
_NOISE = -np.log((np.arange(4096) + 0.5) / 4096)  # Exponential, for the Metropolis rule.


class Problem(NamedTuple):
    """What the annealer does not change."""

    demand: Floats  # By guest and dimension.
    source: Integers
    cost: Floats
    slight: Floats  # Its points, if they are too few to count on a host that stays hot. Else 0.
    group: Integers  # Its anti-affinity group, or 0.
    kind: Integers  # Guests of one kind may go to the same hosts.
    allowed: NDArray[np.bool_]  # By kind and host.
    hosts_of_kinds: Integers  # The allowed hosts of each kind, one kind after another.
    first_of_kind: Integers  # Where each kind starts in that list.
    first_of_host: Integers  # The guests are sorted by source. Where each host's guests start.
    points: Floats  # By host and dimension: the points in one unit.
    is_goal: NDArray[np.bool_]  # By dimension: it binds even a host that receives no guest.


class Position(NamedTuple):
    """Where the guests are, and what follows from that."""

    host: Integers
    banned: Integers  # For each guest, a host that it must avoid, or -1.
    free: Floats  # By host and dimension.
    places: NDArray[np.int32]  # By group and host: how many more members it may take.
    arrivals: Integers  # The count for each host.
    forfeit: Floats  # For each host, the sum of `slight` over the guests that have left it.
    penalty: Floats  # For each host, the points by which it is over its limits.
    moved: Integers  # The guests that have moved come first.
    slot: Integers  # Where each of those is in `moved`.
    best: Integers  # Pairs of a guest and a host, for the best position in which all limits held.
    best_score: Floats  # Its penalty and its cost.
    counters: Integers  # The random state, the guests moved, and the pairs in `best`.


def _anneal(
    problem: Problem,
    position: Position,
    focus: Integers,
    weights: Floats,
    noise: Floats,
    steps: int,
) -> None:
    """Each step takes guest g from host a to host b, and perhaps guest k from b to c.

    It is one function because Numba counts references to arrays at every call, which would make
    each step several times slower.
    """
    demand, source, cost, slight, group, kind, allowed, hosts, starts, first, points, is_goal = (
        problem
    )
    host, banned, free, places, arrivals, forfeit, penalty, moved, slot, best, record, counters = (
        position
    )
    nobody, random, count = len(source) - 1, np.uint64(counters[0]), counters[1]
    spent, excess, broken = 0.0, 0.0, 0
    for at in range(count):
        spent += cost[moved[at]]
    for at in range(len(penalty)):
        excess += penalty[at]
        broken += penalty[at] > 0 and arrivals[at] > 0
    ends, new_arrivals = np.empty(3, np.int64), np.empty(3, np.int64)
    new_penalty, new_forfeit = np.empty(3), np.empty(3)
    for _ in range(steps):
        # A linear congruential generator. `x * n >> 24` takes 24 random bits to a number below n.
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        one, way = np.int64(random >> np.uint64(40)), np.int64(random >> np.uint64(33)) & 127
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        two, luck = np.int64(random >> np.uint64(40)), np.int64(random >> np.uint64(28)) & 4095

        k = nobody
        if way < _ANY_GUEST or not count:
            g = focus[one * len(focus) >> 24] if way & 2 else one * nobody >> 24
            if way & 1 and count:
                k = moved[two * count >> 24]
        else:
            g = moved[one * count >> 24]
            if _SEND_BACK <= way < _SWAP:
                k = moved[two * count >> 24]
            elif way >= _SWAP:  # It goes back, and one of its neighbours goes instead.
                b = source[g]
                k = first[b] + (two * (first[b + 1] - first[b]) >> 24)
                if host[k] != b:
                    continue
        a = c = host[g]
        if k != nobody:
            b = host[k]
            if way >= _REPLACE:
                start = starts[kind[k]]
                c, luck = hosts[start + (luck * (starts[kind[k] + 1] - start) >> 12)], one & 4095
        elif _REDIRECT <= way < _SEND_BACK:
            b = source[g]
        else:
            start = starts[kind[g]]
            b = hosts[start + (two * (starts[kind[g] + 1] - start) >> 24)]
        if a == b or c == b:
            continue

        # The step is taken if the hosts' new penalties stay within this margin.
        change = cost[g] * ((b != source[g]) - (a != source[g]))
        change += cost[k] * ((c != source[k]) - (b != source[k]))
        ends[0], ends[1], ends[2] = b, a, c
        touched, margin = 2 if c == a else 3, noise[luck] - change
        for end in range(touched):
            margin += penalty[ends[end]] * weights[ends[end], min(arrivals[ends[end]], 1)]
        for end in range(touched):
            if margin < 0:
                break
            h = ends[end]
            comes = g if h == b else k if h == c else nobody
            goes = k if h == b else g if h == a else nobody
            arrived, lost, over = arrivals[h], forfeit[h], 0.0
            if source[comes] == h:
                lost -= slight[comes]
            else:
                arrived += comes != nobody
            if source[goes] == h:
                lost += slight[goes]
            else:
                arrived -= goes != nobody
            for d in range(len(is_goal)):
                left = free[h, d] - demand[comes, d] + demand[goes, d]
                if left < 0 and (arrived or is_goal[d]):
                    over += FOR_BEING_OVER + lost - left * points[h, d]
            new_penalty[end], new_arrivals[end], new_forfeit[end] = over, arrived, lost
            margin -= over * weights[h, min(arrived, 1)]
        if margin < 0:
            continue

        refused = False
        for x, to, swapped in ((g, b, k), (k, c, g if c == a else nobody)):
            if x != nobody:
                refused |= to != source[x] and (to == banned[x] or not allowed[kind[x], to])
                refused |= places[group[x], to] + (group[x] == group[swapped]) <= 0
        if refused:
            continue

        for end in range(touched):
            h = ends[end]
            excess += new_penalty[end] - penalty[h]
            broken -= penalty[h] > 0 and arrivals[h] > 0
            penalty[h], arrivals[h], forfeit[h] = (
                new_penalty[end],
                new_arrivals[end],
                new_forfeit[end],
            )
            broken += penalty[h] > 0 and arrivals[h] > 0
        for x, to in ((g, b), (k, c)):
            if x == nobody:
                continue
            was, host[x] = host[x], to
            for d in range(len(is_goal)):
                free[was, d] += demand[x, d]
                free[to, d] -= demand[x, d]
            places[group[x], was] += 1
            places[group[x], to] -= 1
            if was == source[x]:
                slot[x], moved[count] = count, x
                count += 1
            elif to == source[x]:
                count -= 1
                moved[slot[x]], slot[moved[count]] = moved[count], slot[x]
        spent += change
        gain = record[0] - excess
        if not broken and (gain > 1e-6 or (gain > -1e-6 and spent < record[1] - 1e-9)):
            record[0], record[1], counters[2] = excess, spent, count
            for at in range(count):
                best[at, 0], best[at, 1] = moved[at], host[moved[at]]
    counters[0], counters[1] = np.int64(random), count


def _compiled() -> Callable[..., Any]:
    try:
        return numba.njit(cache=True, error_model="numpy")(_anneal)
    except RuntimeError:  # No folder can be written to, as in a read-only container.
        return numba.njit(error_model="numpy")(_anneal)


_kernel = _compiled()


def run_steps(
    problem: Problem,
    position: Position,
    focus: Integers,
    weights: Floats,
    temperature: float,
    steps: int,
) -> None:
    """`focus` has the guests to try more often. `weights` has the moves that a point of penalty is
    worth, for each host: first while it receives no guest, and then while it does."""
    _kernel(problem, position, focus, weights, temperature * _NOISE, steps)
