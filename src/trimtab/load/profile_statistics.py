"""Figures that a forecast takes from each guest's profile. Unknown hours count in none of them."""

from collections.abc import Iterator

import numpy as np

from trimtab.load.guest_table import Floats
from trimtab.load.profiles import FULL, UNKNOWN, Codes

_PULL_TO_THE_BUSIEST = 2  # It is added to an exponent of 1.
_ABOVE_THE_BUSIEST = 1.1  # The busiest hour has a peak too.
_ROWS_AT_ONCE = 4096


def batches(guests: int) -> Iterator[slice]:
    """A large cloud's profiles would take too much memory as floats all at once."""
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, guests, _ROWS_AT_ONCE))


def estimated_peaks(codes: Codes, caution: float = 1.0) -> Codes:
    """Each hour in which a guest was above its mean is raised towards its busiest hour.

    Most guests switch between idle and busy. So in a partly busy hour, some samples were high.
    With a `caution` of 0, each of those hours is raised only as the busiest one is.
    """
    peaks, pull = codes.copy(), 1 + caution * _PULL_TO_THE_BUSIEST
    for rows in batches(len(codes)):
        is_known = codes[rows] != UNKNOWN
        known = np.multiply(codes[rows], is_known, dtype=np.float32)
        hours = is_known.sum(axis=1, keepdims=True, dtype=np.float32)
        mean = known.sum(axis=1, keepdims=True) / np.maximum(hours, 1)
        span = np.maximum(known.max(axis=1, keepdims=True, initial=0) - mean, 1e-3)
        below_the_busiest = np.maximum(mean + span - known, 0) / span
        raised = mean + _ABOVE_THE_BUSIEST * span * (1 - below_the_busiest**pull)
        raised = np.rint(raised).clip(0, UNKNOWN - 1)
        np.copyto(peaks[rows], raised, where=known > mean, casting="unsafe")
    return peaks


def root_mean_squares(codes: Codes) -> tuple[Floats, Floats]:
    """For each guest, the root mean square of its codes, and their number."""
    squares, hours = np.zeros((2, len(codes)))
    for rows in batches(len(codes)):
        is_known = codes[rows] != UNKNOWN
        known = np.multiply(codes[rows], is_known, dtype=np.int32)
        squares[rows], hours[rows] = np.einsum("ij,ij->i", known, known), is_known.sum(axis=1)
    return np.sqrt(squares / np.maximum(hours, 1)), hours


def hourly_changes(codes: Codes) -> tuple[Floats, Floats]:
    """For each guest, the sum of the squares of its changes from hour to hour, and their number."""
    squares, counts = np.zeros((2, len(codes)))
    for rows in batches(len(codes)):
        before, after = codes[rows, :-1], codes[rows, 1:]
        is_known = np.maximum(before, after) != UNKNOWN
        changes = np.subtract(after, before, dtype=np.int32) * is_known
        squares[rows], counts[rows] = np.einsum("ij,ij->i", changes, changes), is_known.sum(axis=1)
    return squares / FULL**2, counts
