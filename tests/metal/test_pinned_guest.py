"""A pinned guest moves with no opt-in, once node_exporter shows the destination's memory."""

import json
from contextlib import suppress

from tests.support.lab import wait_for
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reader import read_cloud
from trimtab.config.settings import PrometheusOptions, Settings
from trimtab.errors import NoSamplesError
from trimtab.formats.files import read_plan, read_snapshot, write_json
from trimtab.metrics.sources import open_source
from trimtab.metrics.usage import with_usage

PINNING = {"compute": {"cpu_shared_set": 0, "cpu_dedicated_set": 1}}


def test_a_pinned_guest_goes_where_it_fits(metal, tmp_path):
    def pinning_hosts():
        return {
            host.name for host in read_cloud(connect("lab")).hosts if "PCPU" in host.inventories
        }

    def trimtab(*words):
        done = metal.trimtab(*words)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    metal.configure(compute_1=PINNING, compute_2=PINNING)
    wait_for(lambda: pinning_hosts() == {"compute-1", "compute-2"}, "the hosts to report PCPU")
    flavor = metal.flavor("pinned", ram_mb=64, extra_specs={"hw:cpu_policy": "dedicated"})
    guest = metal.boot("pinned", "compute-1", flavor=flavor)
    cloud, plan = tmp_path / "cloud.json", tmp_path / "plan.json"
    trimtab("snapshot", "--os-cloud", "lab", "--nova-conf", metal.nova_conf, "-o", cloud)
    assert "node_exporter" in trimtab("explain", cloud, "pinned")

    source = open_source(Settings(prometheus=PrometheusOptions(url=metal.prometheus)))

    def with_pools():
        with suppress(NoSamplesError):
            found = with_usage(read_snapshot(cloud), source, period=30, granularity=30)
            return all(host.usage and host.usage.huge_pages for host in found.hosts) and found

    write_json(cloud, wait_for(with_pools, "node_exporter's readings", seconds=600))
    [node] = read_snapshot(cloud).instances[0].numa.nodes
    assert (node.memory_mb, node.pinned_vcpus, node.shared_vcpus) == (64, 1, 0)
    assert json.loads(trimtab("explain", cloud, "pinned", "--format", "json"))["accepted"] == [
        "compute-2"
    ]
    trimtab("drain", cloud, "compute-1", "-o", plan)
    assert not read_plan(plan).rules.allow_unverified
    trimtab("apply", plan, "--os-cloud", "lab", "--yes")
    assert metal.host_of(guest) == "compute-2"
    assert metal.virsh("compute-2", "vcpupin", guest).split() == ["0", "1"]
