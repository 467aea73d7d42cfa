"""Each rule that a host can break."""

import pytest
import referee
from nova_setup import FILTERS
from small_clouds import SCOPE, caps, cloud, hints, rejections, vm

pytestmark = pytest.mark.filterwarnings("ignore:.*is an invalid UUID")

# In each case `good` accepts the instance and `bad` refuses it for the named reason alone.
FILTER_CASES = [
    (
        "AggregateImagePropertiesIsolation",
        {
            "image": {"os_distro": "ubuntu", "made_up": "x"},
            "on_good": [{"os_distro": "rhel, ubuntu", "made_up": "y"}],
            "on_bad": [{"os_distro": "rhel"}],
        },
    ),
    (
        "AggregateInstanceExtraSpecsFilter",
        {
            "specs": {SCOPE + "cpu": "e7", "hw:cpu_cores": "1"},
            "on_good": [{"cpu": "e3"}, {"cpu": "e5, e7"}],
            "on_bad": [{"cpu": "e5"}],
        },
    ),
    ("AggregateInstanceExtraSpecsFilter", {"specs": {"ssd": "true"}, "on_good": [{"ssd": "true"}]}),
    (
        "AggregateInstanceExtraSpecsFilter",
        {  # "=" means at least; "fast" raises in Nova
            "specs": {SCOPE + "gen": "= 3"},
            "on_good": [{"gen": "4"}],
            "on_bad": [{"gen": "4,fast"}],
        },
    ),
    (
        "AggregateMultiTenancyIsolation",
        {
            "on_good": [{"filter_tenant_id": "q"}, {"filter_tenant_id_2": "r, p"}],
            "on_bad": [{"filter_tenant_id9": "q"}],
        },
    ),
    (
        "AggregateTypeAffinityFilter",
        {"on_good": [{"instance_type": "plain, mine"}], "on_bad": [{"instance_type": "plain"}]},
    ),
    (
        "AggregateNumInstancesFilter",
        {
            "others": [vm("x", "good"), vm("y", "bad")],
            "on_good": [{"max_instances_per_host": "2"}],
            "on_bad": [{"max_instances_per_host": "9"}, {"max_instances_per_host": "1"}],
        },
    ),
    (
        "AggregateIoOpsFilter",
        {
            "others": [vm("x", "good", state="building"), vm("y", "bad", state="building")],
            "on_good": [{"max_io_ops_per_host": "1,1"}],
            "on_bad": [{"max_io_ops_per_host": "1"}],
        },
    ),
    (
        "NumInstancesFilter",
        {"conf": {"max_instances_per_host": 1}, "others": [vm("x", "bad", state="stopped")]},
    ),
    (
        "IoOpsFilter",
        {
            "conf": {"max_io_ops_per_host": 1},
            "others": [
                vm("x", "good", task_state="migrating"),
                vm("y", "bad", task_state="rebuilding"),
            ],
        },
    ),
    (
        "ComputeCapabilitiesFilter",
        {
            "specs": {"capabilities:cpu_info:features": "<all-in> avx aes", "unknown": "ignored"},
            "good": caps(cpu_info={"features": ["aes", "avx2"]}),  # a substring is enough
            "bad": caps(cpu_info={"features": ["aes"]}),
        },
    ),
    (
        "ComputeCapabilitiesFilter",
        {"specs": {"free_ram_mb": ">= 8000"}, "others": [vm("x", "bad")]},
    ),
    (
        "ImagePropertiesFilter",
        {
            "image": {"architecture": "amd64"},
            "bad": caps(supported_instances=[["aarch64", "kvm", "hvm"]]),
        },
    ),
    (
        "ImagePropertiesFilter",
        {
            "image": {"img_hv_type": "kvm", "img_hv_requested_version": ">=9.0"},
            "good": caps(hypervisor_version=9000000),
        },
    ),
    ("IsolatedHostsFilter", {"conf": {"isolated_hosts": ["good"], "isolated_images": ["img"]}}),
    ("IsolatedHostsFilter", {"conf": {"isolated_hosts": ["bad"]}}),
    (
        "JsonFilter",
        {"me": hints(query=['[">=", "$free_ram_mb", 8000]']), "others": [vm("x", "bad")]},
    ),
    ("DifferentHostFilter", {"me": hints(different_host=["x"]), "others": [vm("x", "bad")]}),
    ("SameHostFilter", {"me": hints(same_host=["x", "gone"]), "others": [vm("x", "good")]}),
    (
        "SimpleCIDRAffinityFilter",
        {
            "me": hints(build_near_host_ip=["192.0.2.1"]),
            "good": caps(host_ip="192.0.2.9"),
            "bad": caps(host_ip="198.51.100.9"),
        },
    ),
    (
        "ServerGroupAntiAffinityFilter",
        {"group": {"policy": "anti-affinity", "members": ["vm", "x"]}, "others": [vm("x", "bad")]},
    ),
    (
        "ServerGroupAntiAffinityFilter",
        {
            "group": {
                "policy": "anti-affinity",
                "members": ["vm", "x", "y", "z"],
                "rules": {"max_server_per_host": 2},
            },
            "others": [vm("x", "good"), vm("y", "bad"), vm("z", "bad")],
        },
    ),
    (
        "ServerGroupAffinityFilter",
        {"group": {"policy": "affinity", "members": ["vm", "x"]}, "others": [vm("x", "good")]},
    ),
]
RULE_CASES = [
    (
        "capacity:VCPU",
        {
            "good": {"cpu_allocation_ratio": 2, "reserved": {"vcpus": 7}},
            "bad": {"cpu_allocation_ratio": 1.9, "reserved": {"vcpus": 7}},
        },
    ),
    (
        "capacity:MEMORY_MB",
        {
            "good": {"memory_mb": 4096},
            "bad": {"memory_mb": 4095},
            "others": [vm("x", "good"), vm("y", "bad", state="stopped")],
        },
    ),
    (
        "capacity:DISK_GB",
        {  # 10 + 5 + 1: swap rounds up
            "flavor": {"ephemeral_gb": 5, "swap_mb": 1},
            "good": {"disk_gb": 16},
            "bad": {"disk_gb": 16, "reserved": {"disk_gb": 1}},
        },
    ),
    (
        "capacity:DISK_GB",
        {
            "me": {"volume_backed": True},
            "flavor": {"ephemeral_gb": 5},
            "good": {"disk_gb": 5},
            "bad": {"disk_gb": 5, "reserved": {"disk_gb": 1}},
        },
    ),
    ("capacity:MEMORY_MB", {"specs": {"resources:MEMORY_MB": "8192"}, "others": [vm("x", "bad")]}),
    (
        "capacity:CUSTOM_KEY",
        {
            "specs": {"resources:CUSTOM_KEY": "1"},
            "good": {"inventories": {"CUSTOM_KEY": {"total": 1}}},
        },
    ),
    (
        "capacity:PCPU",
        {"specs": {"hw:cpu_policy": "dedicated"}, "good": {"inventories": {"PCPU": {"total": 2}}}},
    ),
    ("max_unit:VCPU", {"good": {"vcpus": 2}, "bad": {"vcpus": 1}}),
    ("required_trait", {"specs": {"trait:CUSTOM_A": "required"}, "good": {"traits": ["CUSTOM_A"]}}),
    ("required_trait", {"image": {"trait:CUSTOM_A": "required"}, "good": {"traits": ["CUSTOM_A"]}}),
    (
        "required_trait",
        {
            "conf": {"image_metadata_prefilter": True},
            "image": {"hw_disk_bus": "scsi"},
            "good": {"traits": ["COMPUTE_STORAGE_BUS_SCSI"]},
        },
    ),
    (
        "forbidden_trait",
        {
            "specs": {"trait:CUSTOM_A": "forbidden"},
            "image": {"trait:CUSTOM_B": "forbidden"},
            "good": {"traits": ["CUSTOM_B"]},
            "bad": {"traits": ["CUSTOM_A"]},
        },
    ),
    ("disabled", {"src": {"status": "disabled"}, "bad": {"status": "disabled"}}),
    ("disabled", {"bad": {"traits": ["COMPUTE_STATUS_DISABLED"]}}),
    ("down", {"bad": {"state": "down"}}),
    (
        "availability_zone",
        {
            "me": {"pinned_availability_zone": "a"},
            "on_good": [{"availability_zone": "a"}],
            "on_bad": [{"availability_zone": "b"}],
        },
    ),
    (
        "availability_zone",
        {  # once an aggregate names the default zone, only its hosts count
            "me": {"pinned_availability_zone": "nova"},
            "on_good": [{"availability_zone": "nova"}],
        },
    ),
    (
        "leaves_zone",
        {"me": {"pinned_availability_zone": "nova"}, "on_bad": [{"availability_zone": "b"}]},
    ),
    (
        "isolated_aggregate",
        {
            "conf": {"enable_isolated_aggregate_filtering": True},
            "specs": {"trait:CUSTOM_A": "required"},
            "good": {"traits": ["CUSTOM_A"]},
            "on_good": [{"trait:CUSTOM_A": "required"}],
            "bad": {"traits": ["CUSTOM_A"]},
            "on_bad": [{"trait:CUSTOM_A": "required", "trait:CUSTOM_B": "required"}],
        },
    ),
    (
        "tenant_aggregate",
        {  # unlike the filter, the pre-filter does not split on commas
            "conf": {"limit_tenants_to_placement_aggregate": True},
            "on_good": [{"filter_tenant_id": "p"}],
            "on_bad": [{"filter_tenant_id": "p,q"}],
        },
    ),
    ("cell", {"src": {"cell": "1"}, "good": {"cell": "1"}, "bad": {"cell": "2"}}),
    ("hypervisor_type", {"bad": caps(hypervisor_type="VMware vCenter Server")}),
    (
        "hypervisor_version",
        {"good": caps(hypervisor_version=8002001), "bad": caps(hypervisor_version=8001999)},
    ),
]
CASES = [(name, {"filters": [name], **case}) for name, case in FILTER_CASES] + RULE_CASES
PASS_ALL = ["AllHostsFilter", "MetricsFilter", "NUMATopologyFilter", "PciPassthroughFilter"]


@pytest.mark.parametrize("reason, case", CASES, ids=[reason for reason, _ in CASES])
def test_one_host_accepts_and_one_refuses(reason, case):
    verdict = referee.hosts(cloud(**case), ["vm"])["instances"]["vm"]
    assert verdict["accepted"] == ["good"]
    assert verdict["rejected"] == {"src": ["destination_is_source"], "bad": [reason]}
    assert rejections(cloud(**case), ("vm", "src", "bad"), ("vm", "src", "good")) == {0: [reason]}


@pytest.mark.parametrize(
    "bad, rule", [({"status": "disabled"}, "disabled"), ({"state": "down"}, "down")]
)
def test_compute_filter(bad, rule):
    snapshot = cloud(["ComputeFilter"], bad=bad)
    assert rejections(snapshot, ("vm", "src", "bad"), ("vm", "src", "good")) == {
        0: [rule, "ComputeFilter"]
    }


def test_every_filter_of_nova_is_covered():
    covered = {name for name, _ in FILTER_CASES} | {"ComputeFilter", *PASS_ALL}
    assert covered == set(FILTERS)
    assert rejections(cloud(PASS_ALL), ("vm", "src", "good")) == {}


def test_options_do_not_leak_between_snapshots():
    referee.hosts(cloud(["NumInstancesFilter"], conf={"max_instances_per_host": 1}))
    snapshot = cloud(others=[vm("x", "good")])
    del snapshot["scheduler"]
    assert rejections(snapshot, ("vm", "src", "good")) == {}
    assert "ComputeCapabilitiesFilter" in referee.Cloud(snapshot).filters
