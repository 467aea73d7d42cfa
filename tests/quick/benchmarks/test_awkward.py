"""The section on awkward clouds, with made-up times."""

import pytest

from benchmarks import awkward, tables
from benchmarks.workbench import Workbench
from tests.support.awkward_clouds import KINDS, awkward_cloud


class SlowOnTwoKinds(Workbench):
    """A run takes a second, but `basic` needs 5 s on `full` and never ends on `soft`."""

    def plan(self, cloud, *options, limit=900, **_):
        slow = {"awkward, full": 5, "awkward, soft": 999} if "basic" in options else {}
        seconds = min(limit, slow.get(cloud.label, 1))
        return {"seconds": seconds, "cpu_seconds": seconds, "cut_off": seconds == limit}, []


def test_each_strategy_is_judged_by_its_worst_kind(tmp_path):
    section = awkward.timed(SlowOnTwoKinds(tmp_path, None, hosts=25))
    text = tables.section_text(section)
    assert "| `basic` | 1 | 1 | 5 | 1 | 1 | **cut off** |" in text
    assert "| `basic` | 0 | 0 | 0 | 3 | 0 | 0 | **cut off** |" in text
    missed = [(c["case"], c["detail"]) for c in section["checks"] if not c["met"]]
    assert missed == [
        ("`basic`", "cut off at 15 s ÷ 1 s, at worst on `soft`"),
        ("`basic`", "cut off at 4.5 s ÷ 1 s, at worst on `soft`"),
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_is_seeded_and_differs_from_plain(kind):
    cloud = awkward_cloud(kind, 10)
    assert cloud == awkward_cloud(kind, 10) != awkward_cloud(kind, 10, seed=2)
    assert (cloud == awkward_cloud("plain", 10)) == (kind == "plain")
