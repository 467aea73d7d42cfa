"""The real nova-scheduler loads AggregateHintFilter, and agrees with trimtab's."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.lab import HOST, wait_for
from tests.support.sandbox_of_lab import snapshot_of
from trimtab.queries.place import Wanted, place
from trimtab.scheduler import for_nova

OPTIONS = (
    ("available_filters", "nova.scheduler.filters.all_filters"),
    ("available_filters", "aggregate_hint_filter.AggregateHintFilter"),
    ("enabled_filters", "ComputeFilter,AggregateHintFilter"),
    ("aggregate_hint_keys", "brand,rack"),
)
CASES = (
    ({"brand": ["Huawei"]}, {"compute-1", "compute-2"}),
    ({"brand": ["Inspur"]}, {"compute-3"}),
    ({"brand": ["Huawei"], "rack": ["b"]}, {"compute-2"}),
    ({"brand": ["HP", "Sugon"]}, {"compute-3"}),
    ({"brand": ["huawei"]}, set()),
    ({"brand": ["Inspur"], "rack": ["b"]}, set()),
    ({"brand": ["Sugon"], "colour": ["red"]}, {"compute-3"}),
    ({"brand": [""], "rack": ["b"]}, {"compute-2", "compute-4"}),
)


def restart_scheduler(lab, remembered):
    """With these contents of lab.json. `up --set` would restart every host as well."""
    (lab.directory / "lab.json").write_text(json.dumps(remembered))
    lab.run("down", "nova-scheduler")
    lab.run("up")
    lab.delete(lab.boot("probe"))  # From now on it hears of changes to aggregates.


@pytest.fixture
def with_the_filter(lab):
    plugins = lab.directory / "plugins"
    plugins.mkdir(exist_ok=True)
    shutil.copy(Path(for_nova.__file__).with_name("aggregate_hint_filter.py"), plugins)
    before = json.loads((lab.directory / "lab.json").read_text())
    added = [["filter_scheduler", *option] for option in OPTIONS]
    try:
        restart_scheduler(lab, {**before, "set": before["set"] + added})
        yield
    finally:
        restart_scheduler(lab, before)
        shutil.rmtree(plugins)


def test_nova_places_by_brand(lab, with_the_filter):
    lab.aggregate("huawei", ["compute-1", "compute-2"], {"brand": "Huawei"})
    lab.aggregate("others", ["compute-3"], {"brand": "Sugon, Inspur"})
    lab.aggregate("rack-b", ["compute-2", "compute-4"], {"rack": "b", "colour": "blue"})
    lab.boot("unhinted", "compute-6")
    snapshot = snapshot_of(lab)
    servers = [lab.boot("hinted", hints=hints, wait=False) for hints, _ in CASES]
    for (hints, allowed), server in zip(CASES, servers, strict=True):
        wait_for(lambda id=server: lab.server(id)["status"] != "BUILD", "the boot")
        assert lab.server(server)[HOST] in (allowed or {None}), hints
        assert lab.server(server)["status"] == ("ACTIVE" if allowed else "ERROR")
        forecast = place(snapshot, Wanted("m1.tiny", None, hints=hints))
        assert {landing.host for landing in forecast.landings} == allowed
