"""A day of changing loads, read from a real Gnocchi and a real Prometheus."""

import json
import random
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from itertools import accumulate

import pytest
from typer.testing import CliRunner

from tests.support.clouds import Cloud
from tests.support.gnocchi import post_measures
from tests.support.loads import STEP
from tests.support.prometheus import prometheus
from trimtab.cli.main import app
from trimtab.cloud.client.connection import connect
from trimtab.config.settings import PrometheusOptions, Settings
from trimtab.metrics import gnocchi, promql
from trimtab.metrics.readings import METRICS, Guest, Request
from trimtab.metrics.sources import open_source

DAY = 86400
GUESTS = [Guest(str(uuid.UUID(int=0xDA7 << 100 | n)), None, 4, 4096) for n in range(8)]
NEWEST = int(time.time()) // 3600 * 3600 - 3600
STAMPS = range(NEWEST - DAY, NEWEST + 1, STEP)
MOVED_AT = STAMPS[100]  # The first guest's count restarts, on another host.
_seeded = random.Random(1)
LOADS = {
    "cpu": [{at: _seeded.randint(1, 100) for at in STAMPS} for _ in GUESTS],
    "ram": [{at: _seeded.randint(500, 4000) for at in STAMPS} for _ in GUESTS],
}


def stays(position):
    """The host and the readings of each stay. A reading is taken a minute before its stamp."""
    parts = {"a": STAMPS}
    if position == 0:
        parts = {"a": STAMPS[: STAMPS.index(MOVED_AT)], "b": STAMPS[STAMPS.index(MOVED_AT) :]}
    for host, stamps in parts.items():
        read_at = [at - 60 for at in stamps]
        seconds = accumulate(LOADS["cpu"][position][at] * 4 * STEP // 100 for at in stamps)
        sizes = (LOADS["ram"][position][at] for at in stamps)
        yield host, list(zip(read_at, seconds, strict=True)), list(zip(read_at, sizes, strict=True))


def times(points, factor):
    return [(at, value * factor) for at, value in points]


def expected(metric, stamps, at_steps=False):
    """A first count gives no load: neither the oldest that is read, nor one after a restart.

    Counts that are read only `at_steps` leave the new host's first sample in doubt too.
    """
    stamps = [at for at in stamps if at in STAMPS][metric == "cpu" :]
    found = {
        (position, at): load[at]
        for position, load in enumerate(LOADS[metric])
        for at in stamps
        if (metric, position, at) != ("cpu", 0, MOVED_AT)
    }
    if at_steps and metric == "cpu" and (first := (0, MOVED_AT + STEP)) in found:
        found[first] = max(found[first], found[0, MOVED_AT - STEP])
    return found


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """It refuses a query for the whole day."""
    series = []
    for position, guest in enumerate(GUESTS):
        for host, counts, sizes in stays(position):
            own = {"resource": guest.id, "host": host}
            domain = {"instance": host, "domain": f"instance-{position}"}
            ones = [(at, 1) for at, _ in sizes]
            series += [
                ("ceilometer_cpu", own, times(counts, 10**9)),
                ("ceilometer_memory_resident", own, sizes),
                ("libvirt_domain_info_cpu_time_seconds_total", domain, counts),
                ("libvirt_domain_memory_stats_rss_bytes", domain, times(sizes, 2**20)),
                ("libvirt_domain_openstack_info", {**domain, "instance_id": guest.id}, ones),
            ]
    with prometheus(tmp_path_factory.mktemp("day"), series, "--query.max-samples=2000") as url:
        yield url


@pytest.fixture(scope="module")
def sources(lab, url):
    measures = {guest.id: {"cpu": [], "memory.resident": []} for guest in GUESTS}
    for position, meters in enumerate(measures.values()):
        for _, counts, sizes in stays(position):
            meters["cpu"] += times(counts, 10**9)
            meters["memory.resident"] += sizes
    post_measures(lab, measures)
    found = {
        series: open_source(Settings(prometheus=PrometheusOptions(url=url, series=series)))
        for series in ("ceilometer", "libvirt")
    }
    found["as through Aetos"] = replace(found["libvirt"], takes_time=False)
    return found | {"gnocchi": open_source(Settings(), connection=connect("lab"))}


@pytest.mark.parametrize(
    ("end", "span", "points_per_reply"),
    [
        pytest.param(NEWEST, 7 * DAY, None, id="more than is kept"),
        # The readings of the next interval have been taken by then, and must not show.
        pytest.param(MOVED_AT + 3599.5, 7200, None, id="in the past"),
        pytest.param(MOVED_AT + 3600, 7200, 20, id="a step or a guest at a time"),
        pytest.param(NEWEST - 2 * DAY, 3600, None, id="before anything"),
    ],
)
def test_every_store_gives_the_history_that_it_holds(
    sources, monkeypatch, end, span, points_per_reply
):
    if points_per_reply:
        for module in (gnocchi, promql):
            monkeypatch.setattr(module, "POINTS_PER_REPLY", points_per_reply)
    stamps = range(int(end - span) // STEP * STEP - 2 * STEP, int(end) + 1, STEP)
    for name, source in sources.items():
        readings = source.read(Request(GUESTS, end, span, STEP))
        for metric in METRICS:
            rows = [
                ((g, at), value) for g, at, value in zip(*readings.samples[metric], strict=True)
            ]
            wanted = expected(metric, stamps, at_steps=name in ("libvirt", "as through Aetos"))
            assert sorted(rows) == sorted(wanted.items()), (name, metric)


@pytest.mark.usefixtures("sources")
@pytest.mark.parametrize(("metric", "threshold"), [("cpu", 40), ("ram", 14)])
def test_every_source_gives_the_same_replay(url, tmp_path, metric, threshold):
    """Of four hours with no gap: only in a store does an older sample stand in for a lost one."""
    cloud = Cloud("a", "b", "c", "d")
    for position, guest in enumerate(GUESTS):
        cloud.guest(guest.id, "ab"[position % 2], None, vcpus=4, gib=4)
    (snapshot := tmp_path / "cloud.json").write_text(json.dumps(cloud.data))
    (config := tmp_path / "trimtab.conf").write_text(f"[prometheus]\nurl = {url}\n")
    cpu = expected("cpu", STAMPS)
    rows = (
        f"{at},{GUESTS[position].id},{cpu.get((position, at), '')},{size}\n"
        for (position, at), size in expected("ram", STAMPS).items()
    )
    (csv := tmp_path / "day.csv").write_text("time,instance,cpu_percent,ram_mb\n" + "".join(rows))
    until = datetime.fromtimestamp(MOVED_AT + 6 * 3600, UTC).isoformat()

    def replay(*source):
        options = ["--until", until, "--hours", 4, "--format", "json"]
        options += ["-p", f"metrics=instance_{metric}_usage", "-p", f"threshold={threshold}"]
        command = list(map(str, ["replay", snapshot, *source, *options]))
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) | {"warnings": None}  # A file's say how old it is.

    from_file = replay("--metrics", csv)
    assert len(from_file["times"]) == 48
    assert len({move["at"] for move in from_file["moves"]}) > 1
    assert replay("--os-cloud", "lab") == from_file
    assert replay("--config", config) == from_file
