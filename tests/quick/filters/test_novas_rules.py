"""One case for each rule that tests/referee compares with Nova, with the words that it gives."""

import pytest

from tests.quick.filters.verdicts import refusals, refused
from tests.support.clouds import Cloud
from trimtab.filters.catalogue import BUILT_IN
from trimtab.filters.matching import matches


def caps(**capabilities):
    return {"capabilities": capabilities}


def hints(**named):
    return {"scheduler_hints": named}


def case(rule, words, vm=None, good=None, bad=None, pools=({}, {}), **scheduler):
    """`good` takes the guest and `bad` refuses it. They hold `friend`, and `foe` and `busy`."""
    cloud = Cloud("a", filters=[rule] if rule in BUILT_IN else [], **scheduler)
    cloud.host("good", **good or {}).host("bad", **bad or {}).guest("vm", "a", **vm or {})
    cloud.guest("friend", "good").guest("foe", "bad").guest("busy", "bad", state="building")
    cloud.aggregate("yes", "good", **pools[0]).aggregate("no", "bad", **pools[1])
    if rule.startswith("ServerGroup"):
        anti = "Anti" in rule
        cloud.group("anti-affinity" if anti else "affinity", "vm", "foe" if anti else "friend")
    return pytest.param(cloud, rule, words, id=rule)


RED = {"project_id": "red"}
CASES = [
    case("down", "the host is down", bad={"state": "down"}),
    case("disabled", "disabled: fan", bad={"status": "disabled", "disabled_reason": "fan"}),
    case("cell", "another cell (two)", bad={"cell": "two"}),
    case("capacity:MEMORY_MB", "2,048 MEMORY_MB, and 1,024 is", good={"gib": 4}, bad={"gib": 5}),
    case("max_unit:VCPU", "may have 2", vm={"vcpus": 3}, good={"vcpus": 3}, bad={"vcpus": 2}),
    case(
        "required_trait",
        "lacks the trait CUSTOM_A",
        vm={"properties": {"trait:CUSTOM_A": "required"}},
        good={"traits": ["CUSTOM_A"]},
    ),
    case(
        "forbidden_trait",
        "forbidden trait CUSTOM_A",
        vm={"specs": {"trait:CUSTOM_A": "forbidden"}},
        bad={"traits": ["CUSTOM_A"]},
    ),
    case(
        "availability_zone",
        "pinned to zone east, and the host is in nova",
        vm={"pinned_availability_zone": "east"},
        pools=({"availability_zone": "east"}, {}),
    ),
    case(
        "leaves_zone",
        "pinned to zone nova, and the host is in east",
        vm={"pinned_availability_zone": "nova"},
        pools=({}, {"availability_zone": "east"}),
    ),
    case(
        "tenant_aggregate",
        "kept to aggregate yes",
        vm=RED,
        pools=({"filter_tenant_id": "red"}, {"filter_tenant_id": "red,blue"}),
        limit_tenants_to_placement_aggregate=True,
    ),
    case(
        "isolated_aggregate",
        "aggregate no is kept for guests that require CUSTOM_A",
        pools=({}, {"trait:CUSTOM_A": "required"}),
        enable_isolated_aggregate_filtering=True,
    ),
    case("hypervisor_type", "runs ch", bad=caps(hypervisor_type="ch", hypervisor_version=1)),
    case("hypervisor_version", "8.1.0, is older", bad=caps(hypervisor_version=8001000)),
    case(
        "AggregateInstanceExtraSpecsFilter",
        "asks for disk=ssd, and the host has disk=hdd",
        vm={"specs": {"disk": "ssd"}},
        pools=({"disk": "hdd, ssd"}, {"disk": "hdd"}),
    ),
    case(
        "AggregateImagePropertiesIsolation",
        "aggregate no takes hw_disk_bus=ide, and its image has scsi",
        vm={"properties": {"vmware_adaptertype": "paraVirtual"}},
        pools=({"hw_scsi_model": "vmpvscsi"}, {"hw_disk_bus": "ide"}),
    ),
    case(
        "AggregateMultiTenancyIsolation",
        "aggregate no is kept for other projects",
        vm=RED,
        pools=({"filter_tenant_id": "blue, red"}, {"filter_tenant_id2": "blue"}),
    ),
    case("AggregateTypeAffinityFilter", "kept for m1", pools=({}, {"instance_type": "m1"})),
    case("NumInstancesFilter", "holds 2 guests", max_instances_per_host=2),
    case("AggregateNumInstancesFilter", "limit is 2", pools=({}, {"max_instances_per_host": "2"})),
    case("IoOpsFilter", "the limit is 1", max_io_ops_per_host=1),
    case("AggregateIoOpsFilter", "the limit is 1", pools=({}, {"max_io_ops_per_host": "1"})),
    case(
        "ComputeCapabilitiesFilter",
        "asks for cpu_info:features <in> avx, and the host has none",
        vm={"specs": {"capabilities:cpu_info:features": "<in> avx"}},
        good=caps(cpu_info={"features": ["avx2"]}),
    ),
    case(
        "ImagePropertiesFilter",
        "does not support its image's x86_64",
        vm={"properties": {"architecture": "amd64"}},
        bad=caps(supported_instances=[["aarch64", "kvm", "hvm"]]),
    ),
    case("IsolatedHostsFilter", "kept for the isolated images", isolated_hosts=["bad"]),
    case("JsonFilter", "does not satisfy", vm=hints(query='["<", "$num_instances", 2]')),
    case("DifferentHostFilter", "away from foe", vm=hints(different_host=["foe"])),
    case("SameHostFilter", "holds none of the guests", vm=hints(same_host=["friend", "gone"])),
    case(
        "SimpleCIDRAffinityFilter",
        "192.0.2.0/24, and the host's address is unknown",
        vm=hints(build_near_host_ip="192.0.2.1"),
        good=caps(host_ip="192.0.2.9"),
    ),
    case("ServerGroupAntiAffinityFilter", "holds foe of anti-affinity group group-1"),
    case("ServerGroupAffinityFilter", "group-1 is on a, good"),
]


@pytest.mark.parametrize(("cloud", "rule", "words"), CASES)
def test_one_host_accepts_and_one_refuses(cloud, rule, words):
    assert refused(cloud, "good") == []
    [refusal] = refusals(cloud, "bad")
    assert refusal.rule == rule
    assert words in refusal.reason


def test_every_broken_rule_is_given():
    cloud = Cloud("a").host("b", gib=1, status="disabled").guest("vm", "a", locked=True)
    expected = ["locked", "disabled", "max_unit:MEMORY_MB", "capacity:MEMORY_MB", "ComputeFilter"]
    assert refused(cloud) == expected


@pytest.mark.parametrize(
    ("value", "requirement", "result"),
    [
        ("5", "= 4", True),
        ("5", "== 5.0", True),
        ("5", ">=5", False),
        ("5", "> 4", False),
        ("10", "s< 9", True),
        ("avx2 aes", "<all-in> avx aes", True),
        ("b", "<or> a <or> b", True),
        ("b", "<or> a b", False),
        ("5", ">=", False),
        ("", "", True),
    ],
)
def test_operators(value, requirement, result):
    assert matches(value, requirement) is result
