"""The benchmarks have a job for every strategy, so a new strategy cannot stop `make bench`."""

import pytest

from benchmarks.strategies import cloud_for, parameters_for
from benchmarks.workbench import Cloud
from tests.support.awkward_clouds import awkward_cloud
from trimtab.api import make_plan
from trimtab.strategies.catalogue import BUILT_IN


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_strategy_accepts_its_job(name, tmp_path):
    cloud = Cloud("small", tmp_path / "small.json", awkward_cloud("plain", 20, 1))
    snapshot = cloud_for(name, cloud).snapshot
    assert make_plan(snapshot, name, parameters_for(name, snapshot)).strategy == name
