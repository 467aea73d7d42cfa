"""The figures that a forecast takes from each guest's profile."""

import numpy as np
import pytest

from trimtab.load.profile_statistics import estimated_peaks, root_mean_squares
from trimtab.load.profiles import UNKNOWN


def test_a_partly_busy_hour_is_raised_towards_the_busiest():
    codes = np.uint8([[0, 0, 0, 0, 80, 160, 40, UNKNOWN]])  # The mean is 40.
    # 80 is a third of the way from 40 to 160, which becomes 1 - (2/3)**3 of 1.1 times the way.
    assert estimated_peaks(codes).tolist() == [[0, 0, 0, 0, 133, 172, 40, UNKNOWN]]
    assert estimated_peaks(codes, caution=0).tolist() == [[0, 0, 0, 0, 84, 172, 40, UNKNOWN]]


@pytest.mark.parametrize("caution", [0, 0.3, 1])
def test_peaks_keep_the_order_of_the_hours_and_what_is_unknown(caution):
    codes = np.random.default_rng(1).integers(0, 256, (5000, 30), np.uint8)
    codes[:3] = [[0], [UNKNOWN], [UNKNOWN - 1]]
    codes.sort(axis=1)
    peaks = estimated_peaks(codes, caution)
    assert (peaks >= codes).all()
    assert (np.diff(peaks.astype(int)) >= 0).all()
    assert ((peaks == UNKNOWN) == (codes == UNKNOWN)).all()
    assert (peaks[:3] == codes[:3]).all()


def test_an_unknown_hour_is_not_an_idle_one():
    levels, hours = root_mean_squares(np.uint8([[10, 70, UNKNOWN], [UNKNOWN] * 3]))
    assert (levels.tolist(), hours.tolist()) == ([50, 0], [2, 0])
