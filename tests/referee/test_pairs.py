"""For each guest and host, trimtab gives the verdict of Nova's code, for the same reasons."""

from collections import Counter
from types import SimpleNamespace

import pytest

from tests.referee.cases import codes, manager_of, mixed_cloud
from tests.support.clouds import Cloud
from tests.support.referee import RefereeError

CLOUDS = 420
# Every reason in the referee's README that one move can get, but for ComputeFilter.
JUDGED = """
    destination_is_source state migration_type task_state locked optimize source_down
    group_filter_not_enabled accelerator pci_passthrough memory_encryption vtpm
    capacity:VCPU capacity:MEMORY_MB capacity:DISK_GB capacity:PCPU capacity:VGPU
    capacity:CUSTOM_DONGLE max_unit:VCPU max_unit:MEMORY_MB max_unit:DISK_GB
    required_trait forbidden_trait disabled availability_zone tenant_aggregate isolated_aggregate
    down cell leaves_zone hypervisor_type hypervisor_version
    AggregateImagePropertiesIsolation AggregateInstanceExtraSpecsFilter AggregateIoOpsFilter
    AggregateMultiTenancyIsolation AggregateNumInstancesFilter AggregateTypeAffinityFilter
    ComputeCapabilitiesFilter DifferentHostFilter ImagePropertiesFilter IoOpsFilter
    IsolatedHostsFilter JsonFilter NumInstancesFilter SameHostFilter ServerGroupAffinityFilter
    ServerGroupAntiAffinityFilter SimpleCIDRAffinityFilter
"""


@pytest.fixture(scope="module")
def tally(referee):
    found = SimpleNamespace(differences=[], verdicts=Counter(), pairs=Counter(), unverified=[])
    for seed in range(CLOUDS):
        cloud, forced = mixed_cloud(seed), (None, None, None, None, None, "live", "cold")[seed % 7]
        manager, careful = manager_of(cloud), manager_of(cloud, allow_unverified=False)
        for ident, nova in referee.hosts(cloud, migration_type=forced)["instances"].items():
            request = manager.cluster.request(manager.cluster.instances[ident], forced)
            assert request.migration_type == nova["migration_type"]
            held_back = "unverified" in codes(careful.blockers(request))
            found.unverified.append((nova["partly_judged"], held_back))
            for host in manager.cluster.hosts:
                ours = codes(manager.blockers(request) + manager.refusals(request, host))
                theirs = frozenset(nova["rejected"].get(host.name, ()))
                found.verdicts[theirs] += 1
                found.pairs[request.migration_type] += host is not request.source
                if ours != theirs:
                    found.differences.append((seed, request.instance.name, host.name, ours, theirs))
    return found


def test_every_verdict_has_the_same_reasons(tally):
    assert tally.differences[:5] == []


def test_there_are_enough_pairs_and_enough_are_accepted(tally):
    assert tally.pairs.total() >= 100_000
    assert min(tally.pairs["live"], tally.pairs["cold"]) >= 15_000
    assert tally.verdicts[frozenset()] >= tally.pairs.total() / 5


def test_every_rule_is_often_the_sole_refusal(tally):
    sole = {rule: tally.verdicts[frozenset([rule])] for rule in JUDGED.split()}
    assert {rule: count for rule, count in sole.items() if count < 100} == {}
    seen = {rule.partition(":")[0] for reasons in tally.verdicts for rule in reasons}
    assert seen == {rule.partition(":")[0] for rule in sole} | {"ComputeFilter"}


@pytest.mark.parametrize("other_code", ["disabled", "down"])
def test_compute_filter_is_often_the_only_other_refusal(tally, other_code):
    """It is never the sole one: a host that it refuses is `disabled` or `down` as well."""
    assert tally.verdicts[frozenset(["ComputeFilter", other_code])] >= 100


def test_what_the_referee_cannot_judge_is_unverified(tally):
    outcomes = Counter(tally.unverified)
    assert set(outcomes) == {(True, True), (False, False)}
    assert outcomes[True, True] >= 100


def query(text):
    return {"scheduler_hints": {"query": [text]}}


@pytest.mark.parametrize(
    ("rule", "guest", "host"),
    [
        ("JsonFilter", query('["and"' + ", 1" * 2000 + "]"), {}),
        ("JsonFilter", query('["and", "$uuid"]'), {}),
        ("JsonFilter", query('["and", "$service.topic"]'), {}),
        ("ComputeCapabilitiesFilter", {"specs": {"capabilities:cell_uuid": "s!= x"}}, {}),
        (
            "SimpleCIDRAffinityFilter",
            {"scheduler_hints": {"build_near_host_ip": "192.0.2.1", "cidr": "/+24"}},
            {"capabilities": {"host_ip": "192.0.2.2"}},
        ),
        ("bad_request", {"specs": {"hw:tpm_model": "tpm-new"}}, {}),
        ("step_size:VCPU", {}, {"inventories": {"VCPU": {"total": 16, "step_size": 2}}}),
        ("storage_domain", {}, {"storage_domain": "ceph"}),
        ("capacity:MEMORY_MB", {}, {"allocated": {"MEMORY_MB": 65000}}),
    ],
)
def test_where_the_docs_say_that_trimtab_is_stricter(referee, rule, guest, host):
    filters = ["JsonFilter", "ComputeCapabilitiesFilter", "SimpleCIDRAffinityFilter"]
    cloud = Cloud("a", filters=filters).host("b", **host).guest("vm", "a", **guest).data
    assert referee.hosts(cloud)["instances"]["vm"]["accepted"] == ["b"]
    manager = manager_of(cloud)
    request = manager.cluster.request(manager.cluster.instances["vm"])
    assert codes(manager.verdict(request, manager.cluster.host_named["b"])) == {rule}


@pytest.mark.parametrize(
    ("specs", "properties"),
    [
        ({"hw:cpu_policy": "pinned"}, {}),
        ({"hw:cpu_policy": "shared"}, {"hw_cpu_policy": "dedicated"}),
        ({"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "one"}, {}),
        ({"hw:cpu_thread_policy": "isolate"}, {"hw_cpu_thread_policy": "prefer"}),
        ({"hw:emulator_threads_policy": "alone"}, {}),
        ({"hw:tpm_version": "1.2"}, {"hw_tpm_version": "2.0"}),
        ({"hw:tpm_version": "3"}, {}),
        ({"hw:tpm_version": "2.0", "hw:tpm_secret_security": "none"}, {}),
        ({"os:secure_boot": "disabled"}, {"os_secure_boot": "required"}),
        ({"hw:mem_encryption": "false"}, {"hw_mem_encryption": "true"}),
        ({"hw:virtio_packed_ring": "true"}, {"hw_virtio_packed_ring": "false"}),
        ({"hw:ephemeral_encryption": ""}, {"hw_ephemeral_encryption": "true"}),
        ({"hw:maxphysaddr_mode": "emulate"}, {"hw_maxphysaddr_mode": "passthrough"}),
        ({"hw:pci_numa_affinity_policy": "near"}, {}),
        ({"hw:sound_model": "usb"}, {"hw_sound_model": "virtio"}),
        ({}, {"hw_video_ram": "plenty"}),
    ],
)
def test_a_request_that_nova_cannot_build_stays_put(referee, specs, properties):
    cloud = Cloud("a", "b").guest("plain", "a").data
    assert referee.hosts(cloud)["instances"]["plain"]["accepted"] == ["b"]
    cloud = Cloud("a", "b").guest("vm", "a", specs=specs, properties=properties).data
    with pytest.raises(RefereeError):
        referee.hosts(cloud)
    manager = manager_of(cloud)
    request = manager.cluster.request(manager.cluster.instances["vm"])
    assert "bad_request" in codes(manager.blockers(request))
