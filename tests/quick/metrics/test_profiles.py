"""A profile holds hourly means. It grows from new samples alone, and comes out the same."""

from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.histories import START, Store, curves
from trimtab.api import MetricsError, read_snapshot, write_json
from trimtab.load.measures import CPU
from trimtab.load.profiles import MOST_HOURS, UNKNOWN, stored_loads
from trimtab.metrics import hourly
from trimtab.metrics.readings import GranularityError
from trimtab.metrics.usage import with_usage

CLOUD = Cloud("a").guest("x", "a", vcpus=4).guest("y", "a", vcpus=4).snapshot()


def measured(snapshot, source):
    return with_usage(snapshot, source, profiles=True, needs=("cpu",))


def hours_of(snapshot):
    return [[list(each.hours) for each in guest.profiles] for guest in snapshot.instances]


def test_a_profile_has_the_mean_of_each_whole_hour_and_a_gap_is_unknown():
    history = {"x": [None, 10, 30, None, None, 100, 900, 77], "y": [None] * 7 + [5]}
    found = measured(CLOUD, curves(CLOUD, 1800, **history))
    assert hours_of(found) == [[[40, UNKNOWN, 200]], []]  # 900% is impossible.
    (profile,) = found.instances[0].profiles
    assert (profile.metric, profile.size, profile.until.timestamp()) == (CPU, 4, START + 3 * 3600)


def test_profiles_are_read_only_when_asked_for():
    store = Store(CLOUD, hours=30)
    assert hours_of(with_usage(CLOUD, store)) == [[], []]
    assert len(store.requests) == 1


def test_a_profile_grows_from_new_samples_alone_and_ends_as_if_read_at_once():
    store, snapshot, rng = Store(CLOUD, hours=MOST_HOURS - 20), CLOUD, np.random.default_rng(0)
    for turn, minutes in enumerate([0, 5, 55, 5, *rng.integers(5, 600, 12).tolist()]):
        store.wait(60 * minutes)
        snapshot = measured(snapshot, store)
        if turn:
            assert sum(each.span for each in store.requests) <= 2 * 3600 + 60 * minutes
        store.requests.clear()
    assert snapshot == measured(CLOUD, store)
    assert len(snapshot.instances[0].profiles[0].hours) == MOST_HOURS


def test_a_new_guest_does_not_have_the_weeks_read_again():
    store = Store(CLOUD, hours=100)
    old, _ = measured(CLOUD, store).instances
    store.wait(3600)
    store.requests.clear()
    found = measured(replace(CLOUD, instances=[old, CLOUD.instances[1]]), store)
    assert [len(guest.profiles[0].hours) for guest in found.instances] == [101, 1]
    assert max(each.span for each in store.requests) == 3600


def test_weeks_are_read_in_parts_and_at_a_granularity_that_the_store_keeps(monkeypatch):
    store, whole = Store(CLOUD, hours=100), measured(CLOUD, Store(CLOUD, hours=100))
    monkeypatch.setattr(hourly, "_SAMPLES_AT_ONCE", 2 * 12 * 30)

    def read(request):
        if request.granularity != 300:
            raise GranularityError("It has 300", [300])
        return store.read(request)

    assert measured(CLOUD, SimpleNamespace(name="Store", read=read)) == whole
    assert max(each.span for each in store.requests) == 30 * 3600


def test_older_history_that_cannot_be_read_is_a_warning(monkeypatch):
    store = Store(CLOUD, hours=100)
    monkeypatch.setattr(hourly, "_SAMPLES_AT_ONCE", 2 * 30)

    def read(request):
        if len(store.requests) == 2:
            raise MetricsError("Store: the query timed out")
        return store.read(request)

    found = measured(CLOUD, SimpleNamespace(name="Store", read=read))
    assert len(found.instances[0].profiles[0].hours) == 30
    assert "the forecast lacks some load from before" in found.warnings[-1]
    assert found.warnings[-1].endswith("Store: the query timed out.")


def test_a_history_that_ends_earlier_takes_the_later_hours_away():
    later = measured(CLOUD, curves(CLOUD, 3600, x=[0, 10, 20, 30]))
    assert hours_of(measured(later, curves(CLOUD, 3600, x=[0, 10, 20])))[0] == [[0, 20, 40]]


@pytest.mark.parametrize(("vcpus", "codes"), [(8, [20, 80]), (2, [80, 200])])
def test_a_resized_guest_keeps_its_busy_cores_as_far_as_they_fit(vcpus, codes):
    found = measured(CLOUD, curves(CLOUD, 3600, x=[None, 20, 80]))
    resized = replace(found, flavors=[replace(each, vcpus=vcpus) for each in found.flavors])
    assert stored_loads(resized, CPU).codes.tolist() == [codes, [UNKNOWN] * 2]


def test_a_snapshot_with_profiles_gives_the_plan_that_the_file_gives(tmp_path):
    cloud, csv, profiled = (tmp_path / name for name in ("cloud.json", "load.csv", "new.json"))
    write_json(cloud, Cloud("a", "b").guest("x", "a", vcpus=8).guest("y", "a", vcpus=8).snapshot())
    rows = (
        f"{START + 3600 * hour},{guest},{80 if hour % 24 == 10 else 5}\n"
        for hour in range(100)
        for guest in "xy"
    )
    csv.write_text("timestamp,instance,cpu_percent\n" + "".join(rows))
    assert "needs samples" in trimtab("snapshot", cloud, "--profiles", "-o", profiled).err
    assert trimtab("snapshot", cloud, "--metrics", csv, "--profiles", "-o", profiled).status == 0
    assert len(read_snapshot(profiled).instances[0].profiles[0].hours) == 100
    options = "-p", "threshold=50", "-p", "anticipate=true", "--format", "json"
    kept, read = (trimtab("plan", *i, *options) for i in ([profiled], [cloud, "--metrics", csv]))
    assert kept.json()["moves"] == read.json()["moves"]
    assert "from 09:00 UTC on 4 of the last 5 days" in kept.json()["moves"][0]["reason"]
