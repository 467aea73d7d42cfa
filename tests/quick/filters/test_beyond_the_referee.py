"""Rules that always hold, on facts that the referee does not read."""

import pytest

from tests.quick.filters.verdicts import chain, refusals, refused
from tests.support.clouds import GIB, Cloud

OLD = {"arch": "x86_64", "vendor": "Intel", "features": ["sse4", "avx"]}
NEW = OLD | {"features": ["sse4", "avx", "avx512"]}


def two_cpus(source, destination, **scheduler):
    cloud = Cloud(**scheduler).host("a", capabilities={"cpu_info": source})
    return cloud.host("b", capabilities={"cpu_info": destination}).guest("vm", "a")


@pytest.mark.parametrize(
    ("source", "destination", "words"),
    [
        (OLD, OLD, None),
        (OLD, NEW, None),
        (NEW, OLD, "the host's CPU lacks avx512"),
        (NEW, '{"features": ["avx", "sse4"]}', "the host's CPU lacks avx512"),
        (OLD, NEW | {"vendor": "AMD"}, "its CPU is Intel, and the host's is AMD"),
        (OLD, {"arch": "aarch64"}, "its CPU is x86_64, and the host's is aarch64"),
        (NEW, {}, None),
        (NEW, OLD | {"features": []}, None),
        ("not json", OLD, None),
        ("[1]", {"features": 7}, None),
    ],
)
def test_cpu_compatibility(source, destination, words):
    found = refusals(two_cpus(source, destination))
    assert found == ([("cpu_model", words)] if words else [])


def test_a_cold_move_needs_no_cpu_features():
    assert refused(two_cpus(NEW, OLD), kind="cold") == []


@pytest.mark.parametrize("kind", ["live", "cold"])
@pytest.mark.parametrize("source", [None, "ceph"])
@pytest.mark.parametrize("destination", [None, "ceph", "nfs"])
def test_storage_domains(source, destination, kind):
    cloud = Cloud().host("a", storage_domain=source).host("b", storage_domain=destination)
    expected = [] if source == destination else ["storage_domain"]
    assert refused(cloud.guest("vm", "a"), kind=kind) == expected


@pytest.mark.parametrize(
    ("flavor", "config_drive", "passes"),
    [
        ({}, False, True),
        ({}, True, False),
        ({"swap_mb": 1}, False, False),
        ({"ephemeral_gb": 1}, False, False),
    ],
)
def test_a_guest_with_only_volumes_may_leave_its_storage_domain(flavor, config_drive, passes):
    cloud = Cloud("b").host("a", storage_domain="ceph")
    cloud.guest("vm", "a", volume_backed=True, config_drive=config_drive)
    cloud.data["flavors"][0] |= flavor
    assert refused(cloud) == ([] if passes else ["storage_domain"])


@pytest.mark.parametrize(
    ("source", "destination", "security", "passes"),
    [
        ("2_0", "2_0", "user", True),  # Nova 29
        ("2_0 TIS", "2_0 TIS", "user", True),  # Nova 31
        ("2_0 TIS", "2_0 CRB", "user", False),
        ("2_0 TIS", "2_0 TIS", "host", False),
        ("2_0", "", "user", False),
        ("2_0 TIS SECRET_SECURITY_USER", "2_0 TIS", "user", False),
    ],
)
def test_a_vtpm_needs_only_the_traits_that_the_clouds_nova_knows(
    source, destination, security, passes
):
    cloud = Cloud()
    for name, traits in (("a", source), ("b", destination)):
        cloud.host(name, traits=[f"COMPUTE_SECURITY_TPM_{each}" for each in traits.split()])
    specs = {"hw:tpm_version": "2.0", "hw:tpm_secret_security": security}
    assert refused(cloud.guest("vm", "a", specs=specs), kind="cold") == (
        [] if passes else ["required_trait"]
    )


@pytest.mark.parametrize(
    ("inventory", "passes"),
    [({"step_size": 2}, True), ({"step_size": 3}, False), ({"min_unit": 5}, False)],
)
def test_units(inventory, passes):
    cloud = Cloud("a").host("b", inventories={"VCPU": {"total": 16, **inventory}})
    assert refused(cloud.guest("vm", "a", vcpus=4)) == ([] if passes else ["step_size:VCPU"])


@pytest.mark.parametrize(
    ("disk_format", "volume_backed", "passes"),
    [("raw", False, True), ("qcow2", False, False), ("qcow2", True, True), ("odd", False, True)],
)
def test_image_type_support(disk_format, volume_backed, passes):
    cloud = Cloud("a", query_placement_for_image_type_support=True)
    cloud.host("b", traits=["COMPUTE_IMAGE_TYPE_RAW"])
    cloud.guest("vm", "a", properties={}, volume_backed=volume_backed)
    cloud.data["images"][0]["disk_format"] = disk_format
    assert refused(cloud) == ([] if passes else ["required_trait"])


METRICS = {"filters": ["MetricsFilter"], "metrics_weight_setting": ["cpu.percent=-1"]}


@pytest.mark.parametrize(
    ("guest", "scheduler", "words"),
    [
        ({"specs": {"hw:cpu_policy": "dedicated"}}, {}, "a NUMA fit"),
        ({"specs": {"hw:mem_page_size": "large"}}, {}, "a NUMA fit"),
        ({"properties": {"hw_numa_nodes": "2"}}, {}, "a NUMA fit"),
        ({"specs": {"pci_passthrough:alias": "nic:1"}, "state": "stopped"}, {}, "PCI devices"),
        ({"unverified": ["a vGPU"]}, {}, "a vGPU"),
        ({}, METRICS, "MetricsFilter"),
    ],
)
def test_an_unverifiable_guest_stays_unless_the_operator_opts_in(guest, scheduler, words):
    cloud = Cloud("a", **scheduler).host("b", inventories={"PCPU": {"total": 4}})
    [refusal] = refusals(cloud.guest("vm", "a", **guest))
    assert refusal.rule == "unverified"
    assert words in refusal.reason
    assert refused(cloud, allow_unverified=True) == []


def test_opting_in_waives_nothing_that_can_be_checked():
    specs = {"hw:cpu_policy": "dedicated", "pci_passthrough:alias": "nic:1"}
    cloud = Cloud("a", "b").guest("vm", "a", specs=specs)
    assert refused(cloud, allow_unverified=True) == ["pci_passthrough", "capacity:PCPU"]


@pytest.mark.parametrize(
    "change",
    [{"metrics_weight_setting": []}, {"ignored_filters": ["MetricsFilter"]}, {"filters": []}],
)
def test_metrics_that_no_filter_requires_hold_nothing_back(change):
    assert refused(Cloud("a", "b", **METRICS | change).guest("vm", "a")) == []


@pytest.mark.parametrize(
    ("policy", "weighers", "passes"),
    [
        ("soft-affinity", ["nova.scheduler.weights.all_weighers"], True),
        ("soft-affinity", ["nova.scheduler.weights.affinity.ServerGroupSoftAffinityWeigher"], True),
        ("soft-affinity", ["ServerGroupSoftAntiAffinityWeigher"], False),
        ("soft-anti-affinity", ["ServerGroupSoftAntiAffinityWeigher"], True),
        ("soft-anti-affinity", ["nova.scheduler.weights.ram.RAMWeigher"], False),
    ],
)
def test_a_soft_group_needs_its_weigher(policy, weighers, passes):
    cloud = Cloud("a", "b", weight_classes=weighers).guest("vm", "a").group(policy, "vm")
    assert refused(cloud) == ([] if passes else ["group_weigher_not_enabled"])


@pytest.mark.parametrize(
    ("allocated", "passes"), [(0, True), (2 * GIB, True), (4 * GIB, True), (4 * GIB + 1, False)]
)
def test_a_leak_takes_up_room(allocated, passes):
    cloud = Cloud("a").host("b", gib=6, allocated={"MEMORY_MB": allocated})
    cloud.guest("vm", "a").guest("resident", "b")
    assert refused(cloud) == ([] if passes else ["capacity:MEMORY_MB"])


def test_a_leak_stays_when_the_guests_leave():
    cloud = Cloud("a").host("b", allocated={"MEMORY_MB": 5 * GIB}).guest("resident", "b")
    cluster = chain(cloud).cluster
    cluster.move(cluster.instances["resident"], cluster.host_named["a"])
    assert cluster.host_named["b"].used["MEMORY_MB"] == 3 * GIB


def with_a_migration(source, destination, status="running", gib=64, hints=None):
    cloud = Cloud("a", "c").host("b", gib=gib).guest("vm", "a", scheduler_hints=hints or {})
    return cloud.guest("mover", source).migration("mover", source, destination, status=status)


@pytest.mark.parametrize("ends", [("c", "b"), ("b", "c"), ("b", None)])
def test_a_guest_in_flight_repels_on_both_hosts_and_draws_on_neither(ends):
    assert refused(with_a_migration(*ends)) == []
    assert refused(with_a_migration(*ends, gib=3)) == ["capacity:MEMORY_MB"]
    apart = with_a_migration(*ends).group("anti-affinity", "vm", "mover")
    assert refused(apart) == ["ServerGroupAntiAffinityFilter"]
    together = with_a_migration(*ends).group("affinity", "vm", "mover")
    assert refused(together) == ["ServerGroupAffinityFilter"]
    for hint, rule in (("same_host", "SameHostFilter"), ("different_host", "DifferentHostFilter")):
        assert refused(with_a_migration(*ends, hints={hint: ["mover"]})) == [rule]
    assert refused(with_a_migration(*ends), "a", guest="mover") == ["already_moving"]


@pytest.mark.parametrize("status", ["error", "completed", "cancelled"])
def test_a_migration_that_has_ended_holds_nothing(status):
    assert refused(with_a_migration("c", "b", status, gib=3)) == []


def test_placements_claim_for_a_migration_is_not_counted_twice():
    cloud = with_a_migration("c", "b", gib=4)
    cloud.data["hosts"][-1]["allocated"] = {"MEMORY_MB": 2 * GIB}
    assert refused(cloud) == []
