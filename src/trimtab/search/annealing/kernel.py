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

SLIGHT = 1 << 32
FOR_BEING_OVER = 0.15  # Points, added to any excess, so that clearing a host is worth most.
_NOISE = -np.log((np.arange(4096) + 0.5) / 4096)  # Exponential, for the Metropolis rule.


class Problem(NamedTuple):
    """What the annealer does not change."""

    demand: Floats  # By guest and dimension.
    source: Integers
    cost: Floats
    slight: Integers  # `SLIGHT` if it may leave only a host that is then cleared, or else 0.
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
    arrivals: Integers  # For each host, their count, plus `slight` of each guest that has left.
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
    """Each step takes one guest from host a to b, and perhaps another from b to c."""
    (
        demand,
        source,
        cost,
        slight,
        group,
        kind,
        allowed,
        hosts,
        first_of_kind,
        first,
        points,
        is_goal,
    ) = problem
    host, banned, free, places, arrivals, penalty, moved, slot, best, best_score, counters = (
        position
    )
    nobody, random, count = len(source) - 1, np.uint64(counters[0]), counters[1]
    spent, excess, broken = 0.0, 0.0, 0
    for at in range(count):
        spent += cost[moved[at]]
    for at in range(len(penalty)):
        excess += penalty[at]
        broken += penalty[at] > 0 and arrivals[at] > 0
    ends, new_penalty, new_arrivals = np.empty(3, np.int64), np.empty(3), np.empty(3, np.int64)
    for _ in range(steps):
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        one, way = np.int64(random >> np.uint64(40)), np.int64(random >> np.uint64(33)) & 127
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        two, luck = np.int64(random >> np.uint64(40)), np.int64(random >> np.uint64(28)) & 4095

        # Choose the guest g, and the guest k that makes room for it.
        k = nobody
        if way < 32 or not count:
            g = focus[one * len(focus) >> 24] if way & 2 else one * nobody >> 24
            if way & 1 and count:
                k = moved[two * count >> 24]
        else:
            g = moved[one * count >> 24]
            if 60 <= way < 88:
                k = moved[two * count >> 24]
            elif way >= 88:  # It goes back, and one of its neighbours goes instead.
                b = source[g]
                k = first[b] + (two * (first[b + 1] - first[b]) >> 24)
                if host[k] != b:
                    continue
        a = c = host[g]
        if k != nobody:
            b = host[k]
            if way >= 112 and count:
                start = first_of_kind[kind[k]]
                c = hosts[start + (luck * (first_of_kind[kind[k] + 1] - start) >> 12)]
                luck = one & 4095
        elif 52 <= way < 60:
            b = source[g]
        else:
            start = first_of_kind[kind[g]]
            b = hosts[start + (two * (first_of_kind[kind[g] + 1] - start) >> 24)]
        if a == b or c == b:
            continue

        # The most that the weighted penalties of the hosts may come to.
        change = cost[g] * ((b != source[g]) - (a != source[g]))
        change += cost[k] * ((c != source[k]) - (b != source[k]))
        ends[0], ends[1], ends[2] = b, a, c
        touched = 2 if c == a else 3
        budget = noise[luck] - change
        for end in range(touched):
            h = ends[end]
            budget += penalty[h] * weights[h, min(arrivals[h], 1)]
        for end in range(touched):
            if budget < 0:
                break
            h = ends[end]
            comes = g if h == b else k if h == c else nobody
            goes = k if h == b else g if h == a else nobody
            here = arrivals[h]
            if comes != nobody:
                here += 1 if source[comes] != h else -slight[comes]
            if goes != nobody:
                here -= 1 if source[goes] != h else -slight[goes]
            over = 0.0
            for d in range(len(is_goal)):
                left = free[h, d] - demand[comes, d] + demand[goes, d]
                if left < 0 and (is_goal[d] or here & (SLIGHT - 1)):
                    over += FOR_BEING_OVER - left * points[h, d]
            new_penalty[end], new_arrivals[end] = over, here
            budget -= over * weights[h, min(here, 1)]
        if budget < 0:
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
            penalty[h], arrivals[h] = new_penalty[end], new_arrivals[end]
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
        gain = best_score[0] - excess
        if not broken and (gain > 1e-6 or (gain > -1e-6 and spent < best_score[1] - 1e-9)):
            best_score[0], best_score[1], counters[2] = excess, spent, count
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
