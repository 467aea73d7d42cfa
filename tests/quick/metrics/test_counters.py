import numpy as np
import pytest

from trimtab.metrics.counters import Counts, core_percents


@pytest.mark.parametrize(
    ("rows", "expected"),  # A row has the series, the stamp, when it was read, and the count.
    [
        pytest.param([(0, 0, 0, 9), (0, 300, 270, 144)], [(0, 300, 50)], id="read early"),
        pytest.param([(0, 0, 0, 900), (0, 300, 300, 30)], [], id="restarted"),
        pytest.param([(0, 0, 0, 0), (0, 300, 30, 30)], [], id="cut short"),
        pytest.param([(0, 0, 0, 0), (0, 900, 900, 450)], [(0, 900, 50)], id="readings lost"),
        pytest.param([(0, 0, 0, 100), (0, 7200, 7200, 150)], [], id="left the host and came back"),
        pytest.param([(0, 0, 0, 0), (1, 300, 300, 30)], [], id="another series"),
        pytest.param([(0, 0, 0, 0), (0, 300, 300, np.nan)], [], id="not a number"),
    ],
)
def test_which_intervals_give_a_sample(rows, expected):
    counts = Counts(*map(np.array, zip(*rows, strict=True)))
    assert list(zip(*core_percents(counts, 300), strict=True)) == expected
