"""An operator's own metric, from its query to a plan that is applied."""

import re
import time
from pathlib import Path

import pytest

from tests.support.clouds import GIB, Cloud
from tests.support.command import only_cloud_is_prod, trimtab
from tests.support.manual import PROMETHEUS, blocks, lines_for
from tests.support.prometheus import prometheus
from trimtab.api import read_plan, read_snapshot
from trimtab.applier import journal_file
from trimtab.cli import apply_run
from trimtab.cloud.fake.clock import FakeClock
from trimtab.sandbox.server import Sandbox

SENT = "libvirt_domain_interface_stats_transmit_bytes_total"
QUERY = f"8 / 1e6 * sum without(target_device) (rate({SENT}[5m]))"
MBPS = {"cache": 5000, "cdn": 3000, "web": 1000, "backup": 6000}  # Over two interfaces each.
THRESHOLDS = "-p", 'thresholds={"custom_network": 50, "instance_cpu_usage": 60}'


def cloud():
    """By CPU, every host is cool and `slow` is the coolest."""
    found = Cloud("hot", "slow", "fast").aggregate("fast", "fast")
    for name in MBPS:
        found.guest(name, "fast" if name == "backup" else "hot", None, vcpus=2)
    return found


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    now, series = int(time.time()), []
    times = range(now - 4200, now + 3600, 60)  # Into the future, however slow the tests are.
    for name, mbps in MBPS.items():
        labels = {"instance": "node:9177", "domain": f"instance-{name}"}
        rates = [("libvirt_domain_info_cpu_time_seconds_total", labels, 1)]
        rates += [("libvirt_domain_vcpu_delay_seconds_total", labels | {"vcpu": "0"}, 0.2)]
        rates += [(SENT, labels | {"target_device": d}, mbps * 1e6 / 16) for d in ("tap0", "tap1")]
        series += [(n, own, [(at, r * (at - times[0])) for at in times]) for n, own, r in rates]
        for gauge, own, value in (
            ("libvirt_domain_openstack_info", labels | {"instance_id": name}, 1),
            ("libvirt_domain_memory_stats_rss_bytes", labels, GIB << 20),
        ):
            series.append((gauge, own, [(at, value) for at in times]))
    with prometheus(tmp_path_factory.mktemp("custom"), series) as url:
        yield url


@pytest.fixture
def flags(url, tmp_path, monkeypatch):
    """Gives the flags for the sandbox, with a configuration of this query and these capacities."""
    monkeypatch.chdir(tmp_path)

    def with_config(query=QUERY, capacities="4000, 10000 on hot, 25000 on aggregate:fast"):
        (tmp_path / "trimtab.conf").write_text(
            f"[prometheus]\nurl = {url}\nseries = libvirt\nnode_exporter = false\n"
            f"[applier]\npoll_interval = 60\njournal_dir = {tmp_path}\n"
            f"[metric_queries]\ncustom_network = {query}\n"
            f"[metric_capacities]\ncustom_network = {capacities}\n"
        )
        return "--config", "trimtab.conf"

    clock = FakeClock()
    monkeypatch.setattr(apply_run, "SystemClock", lambda: clock)
    monkeypatch.setattr(journal_file, "LOCK_DIR", tmp_path)
    with Sandbox(cloud().snapshot(), clock=clock) as sandbox:
        only_cloud_is_prod(monkeypatch, sandbox.environment, tmp_path)
        yield with_config


def loads(flags):
    found = trimtab("top", *flags, "--by", "custom_network", "--format", "json").json()
    return [(host["name"], host["use"]["custom_network"]["percent"]) for host in found["hosts"]]


def test_a_host_that_is_hot_in_it_is_relieved(flags):
    assert loads(flags()) == [("hot", 90), ("fast", 24), ("slow", 0)]
    planned = trimtab("plan", *flags(), *THRESHOLDS, "-o", "plan.json", "--html", "plan.html")
    assert "1 move brings 1 hot host under 50% network and 60% CPU" in planned.out, planned.err
    assert [(m.instance, m.destination) for m in read_plan("plan.json").moves] == [
        ("cache", "fast")
    ]

    refused = trimtab("apply", "plan.json", *flags(capacities="20000"), "--yes")
    assert "would be too busy: 55.0% network" in " ".join(refused.out.split())
    applied = trimtab("apply", "plan.json", *flags(), "--yes")
    assert applied.status == 0, applied.out + applied.err
    assert loads(flags()) == [("fast", 44), ("hot", 40), ("slow", 0)]


def test_a_snapshot_keeps_it_and_so_does_an_anonymous_copy(flags):
    assert trimtab("snapshot", *flags(), "-o", "cloud.json").status == 0
    guests = read_snapshot("cloud.json").instances
    assert {g.id: g.usage.custom["custom_network"] for g in guests} == MBPS
    assert "90.0% to 40.0% network" in " ".join(
        trimtab("plan", "cloud.json", *THRESHOLDS).out.split()
    )
    assert trimtab("snapshot", "cloud.json", "--anonymize", "-o", "copy.json").status == 0
    given = "-p", "metrics=custom_anon_1", "-p", "threshold=50", "--format", "json"
    assert len(trimtab("plan", "copy.json", *given).json()["moves"]) == 1


def test_it_can_be_replayed(flags):
    given = *flags(capacities="10000 on hot, 25000 on fast"), *THRESHOLDS, "--hours", 0.5
    (run,) = trimtab("replay", *given, "--format", "json").json()["runs"]
    assert set(run["untouched"]["hottest"]) == {90}
    assert (run["move_count"], run["balanced"]["hottest"][-1]) == (1, 44)


def test_it_can_stand_beside_a_forecast(flags):
    plan = trimtab("plan", *flags(), *THRESHOLDS, "-p", "anticipate=true", "--format", "json")
    assert [move["instance"] for move in plan.json()["moves"]] == ["cache"]


def test_a_host_with_no_capacity_takes_no_guest(flags):
    plan = trimtab(
        "plan", *flags(capacities="10000 on hot"), *THRESHOLDS, "--format", "json"
    ).json()
    assert plan["outcome"] == "blocked"
    assert any("No capacity for custom_network on 2 hosts" in each for each in plan["warnings"])


@pytest.mark.parametrize(
    ("query", "message"),
    [("rate(", "Check [metric_queries] custom_network"), (f"sum({QUERY})", "has no label")],
)
def test_a_bad_query_stops_only_what_goes_by_it(flags, query, message):
    planned = trimtab("plan", *flags(query), *THRESHOLDS)
    assert (planned.status, message in planned.err) == (3, True), planned.err
    shown = trimtab("top", *flags(query), "--format", "json").json()
    assert any(message in each for each in shown["warnings"])
    assert shown["hosts"][0]["use"]["custom_network"]["percent"] is None
    assert trimtab("plan", *flags(query), "-p", "threshold=60").status == 0


def test_a_metric_that_is_not_defined_is_never_taken_for_idle(flags):
    planned = trimtab("plan", *flags(), "-p", "metrics=custom_disk")
    assert (planned.status, "a line in [metric_queries]" in planned.err) == (3, True)


@pytest.mark.parametrize("page", lines_for(PROMETHEUS))
def test_the_manuals_commands_run(page, flags, url):
    (example,) = blocks("docs/custom-metrics.md", "ini")
    example = example.replace("node-1*", "slo*")
    Path("trimtab.conf").write_text(re.sub("(?m)^url = .*", f"url = {url}", example))
    for line in lines_for(PROMETHEUS)[page]:
        done = trimtab(*line.words[1:])
        assert done.status == 0, f"{line.text}\n{done.out}{done.err}"
        assert ("steal" if "steal" in line.text else "network") in done.out
