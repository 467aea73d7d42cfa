"""Real guests' load, as the real exporters show it, leads to a move.

The lab's hosts are one machine, which may be busy with other work. So no test expects a figure:
the threshold follows from what was measured, and the hosts' own use is left out of the plan.
"""

import os

import pytest

from tests.support.command import trimtab
from tests.support.lab import wait_for
from trimtab.api import read_plan
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reader import read_cloud
from trimtab.config.settings import PrometheusOptions, Settings
from trimtab.errors import NoSamplesError
from trimtab.load.cloud_load import cloud_load
from trimtab.metrics.sources import open_source
from trimtab.metrics.usage import with_usage

SECONDS = 30  # Ceilometer's polling interval.


@pytest.fixture(scope="module")
def guests(metal):
    ids = [metal.boot(name, "compute-1", wait=False) for name in "abc"]
    metal.wait(*ids)
    for server_id in ids:
        metal.load(server_id, cpu=30)
    return ids


def measured(metal, **options):
    """The cloud with its load, once every guest has a CPU sample."""
    snapshot = read_cloud(connect("lab"))
    source = open_source(Settings(prometheus=PrometheusOptions(url=metal.prometheus, **options)))

    def read():
        try:
            found = with_usage(snapshot, source, period=SECONDS, granularity=SECONDS)
        except NoSamplesError:
            return None
        return all(guest.usage.cpu_percent for guest in found.instances) and found

    return wait_for(read, "a CPU sample of each guest", seconds=600)


@pytest.mark.usefixtures("guests")
@pytest.mark.parametrize("series", ["libvirt", "ceilometer"])
def test_the_real_exporters_are_read(metal, series):
    def with_the_hosts_cpu():
        found = measured(metal, series=series)
        return all(e.usage and e.usage.cpu_percent is not None for e in found.hosts) and found

    snapshot = wait_for(with_the_hosts_cpu, "each host's CPU use", seconds=600)
    assert len(snapshot.instances) == 3
    for host in snapshot.hosts:
        assert 0 < host.usage.overhead_ram_mb <= host.usage.ram_mb < host.memory_mb
        assert 0 <= host.usage.overhead_cpus <= os.cpu_count()
    if series == "ceilometer":  # Debian's libvirt exporter has no resident memory.
        assert all(10 < guest.usage.ram_mb < 608 for guest in snapshot.instances)


def test_measured_load_leads_to_a_move_that_is_applied(metal, guests, tmp_path):
    config, file = tmp_path / "trimtab.conf", tmp_path / "plan.json"
    config.write_text(f"[prometheus]\nurl = {metal.prometheus}\nnode_exporter = false\n")
    cloud = ["--os-cloud", "lab", "--config", config]

    def plan_and_apply():
        """The load can change between the steps, and then no move is the right answer."""
        load = cloud_load(measured(metal, node_exporter=False)).named["compute-1"].before.percent
        given = {"threshold": max(0.8 * load, 1), "period": SECONDS, "granularity": SECONDS}
        parameters = [word for pair in given.items() for word in ("-p", "{}={}".format(*pair))]
        planned = trimtab("plan", *cloud, *parameters, "-o", file)
        assert planned.status in (0, 1), planned.err
        if not read_plan(file).moves:
            return None
        applied = trimtab("apply", file, *cloud, "--yes")
        assert applied.status == 0 or "would be too busy" in applied.out, applied.out + applied.err
        return {each for each in guests if metal.host_of(each) != "compute-1"}

    moved = wait_for(plan_and_apply, "a move", seconds=600)
    ends = {move.instance: move.destination for move in read_plan(file).moves}
    assert all(each in metal.domains(ends[each]) for each in moved)
    assert metal.domains("compute-1") == set(guests) - moved != set()
