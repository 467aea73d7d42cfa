import json
import time

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.several import BOTH, hot_in_each
from trimtab.cloud.client.connection import connect
from trimtab.config.settings import Settings
from trimtab.metrics.measuring import measured
from trimtab.metrics.readings import Guest, Request
from trimtab.metrics.sources import open_source
from trimtab.model.snapshot import Usage
from trimtab.strategies.base import MetricsWanted

DAY = 86400


def test_a_past_day_is_steady_but_for_the_peak_in_its_last_hour(serve):
    cloud = Cloud()
    cloud.host("a")
    usage = {"cpu_percent": 10, "ram_mb": 700, "cpu_percent_peak": 80, "ram_mb_peak": 900}
    cloud.guest("g", "a", vcpus=4, usage=usage)
    serve(cloud.snapshot())
    end = int(time.time()) // 300 * 300 - DAY
    source = open_source(Settings(), connection=connect(None))
    samples = source.read(Request([Guest("g", None, 4, 4096)], end + 299, DAY, 300)).samples
    for metric, mean, peak in (("cpu", 10, 80), ("ram", 700, 900)):
        values = dict(zip(samples[metric].time, samples[metric].value, strict=True))
        assert max(values) == end
        day = range(end - DAY, end + 1, 300)
        assert [values[at] for at in day] == [peak if at == end - 3300 else mean for at in day]


def test_a_deviation_is_that_of_the_served_history_and_not_the_snapshots(serve):
    cloud = Cloud("a")
    stated = {"cpu_percent": 10, "ram_mb": 700, "cpu_percent_deviation": 5, "ram_mb_deviation": 50}
    cloud.guest("peaked", "a", usage=stated | {"cpu_percent_peak": 80, "ram_mb_peak": 700})
    cloud.guest("peakless", "a", usage=stated)
    serve(snapshot := cloud.snapshot())
    read = measured(snapshot, MetricsWanted(()), Settings(), None, connect(None), lambda _: None)
    peaked, peakless = (guest.usage for guest in read.instances)
    assert 15 < peaked.cpu_percent_deviation < 25  # One sample in a dozen is 70 points higher.
    assert (peaked.cpu_percent, peaked.cpu_percent_peak, peaked.ram_mb_deviation) == (10, 80, 0)
    assert peakless == Usage(10, 700)


def test_a_plan_from_gnocchi_holds_several_thresholds(serve):
    serve(hot_in_each().snapshot())
    plan = trimtab("plan", "-p", f"thresholds={json.dumps(BOTH)}", "--format", "json").json()
    assert (plan["outcome"], {move["source"] for move in plan["moves"]}) == ("solved", {"a", "b"})
