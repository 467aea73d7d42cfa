"""Rules for `random_cloud` that go into the corners: old names and odd values."""

import json

from tests.referee.odd_features import amounts, device_models, devices, features, give, pinning
from tests.support.random_clouds import SCOPE


def small_hosts(cloud):
    for host in cloud.some(cloud.hosts, 0.75):
        host |= cloud.pick(
            {"memory_mb": 2048, "ram_allocation_ratio": 40},
            {"disk_gb": cloud.pick(0, 9, 10, 11), "disk_allocation_ratio": 90.5},
            {"cpu_allocation_ratio": 0},
            {"inventories": host["inventories"] | {"VCPU": {"total": 64, "max_unit": 2}}},
        )


def few_filters(cloud):
    cloud.scheduler["enabled_filters"] = cloud.some(cloud.scheduler["enabled_filters"], 0.3)
    cloud.group(cloud.pick("affinity", "anti-affinity"), cloud.guests, 4)
    cloud.pick(*cloud.hosts)["state"] = "down"
    cloud.pick(*cloud.hosts)["status"] = "disabled"


def many_at_rest(cloud):
    for guest in cloud.some(cloud.guests, 0.7):
        guest["state"] = cloud.pick("stopped", "paused")


def odd_zones(cloud):
    cloud.scheduler["default_availability_zone"] = cloud.pick("nova", "home")
    names = ("nova", "home", "a", "a,b", "A")
    for host in cloud.some(cloud.hosts, 0.5):
        cloud.aggregate([host], {"availability_zone": cloud.pick(*names)})
    cloud.aggregate([], {"availability_zone": cloud.pick(*names)})
    for guest in cloud.some(cloud.guests, 0.6):
        guest["pinned_availability_zone"] = cloud.pick(*names, "", "gone")


def odd_tenants(cloud):
    cloud.scheduler["limit_tenants_to_placement_aggregate"] = cloud.rng.random() < 0.7
    cloud.scheduler["placement_aggregate_required_for_tenants"] = cloud.pick(True, False)
    for _ in range(3):
        key = cloud.pick("filter_tenant_id", "filter_tenant_ids", "filter_tenant", "owner")
        value = cloud.pick("red", "green", " red", "red,blue", "", "RED", "None")
        cloud.aggregate(cloud.some(cloud.hosts, 0.4), {key: value})
    for guest in cloud.some(cloud.guests, 0.1):
        guest["project_id"] = None


WORDS = ("1", "2", "2.0", "10", "-3", "1e1", "nan", "inf", "a", "ab", "b", "A", "true", "")
SIGNS = ("=", "==", "!=", ">=", "<=", "s==", "s!=", "s<", "s<=", "s>", "s>=", "<in>", "<all-in>")


def requirement(cloud, words):
    first, second, sign = cloud.pick(*words), cloud.pick(*words), cloud.pick(*SIGNS)
    return cloud.pick(
        first,
        *[f"{sign} {first}"] * 5,
        f"  {sign}\t{first} {second}",
        f"<or> {first} <or> {second}",
        f"<or> {first} {second} {cloud.pick(*words)} <or>",
        cloud.pick(sign, "<or>", f"{sign}{first}", f"> {first}", f"{first},{second}", f" {first}"),
    )


def operators(cloud):
    words, keys = cloud.pick(WORDS, WORDS[:8]), ("k", "a:b", "group_policy")
    for _ in range(4):
        values = {key: " , ".join(cloud.some(words, cloud.pick(0, 0.15))) for key in keys}
        cloud.aggregate(cloud.some(cloud.hosts, 0.4), values)
    for _ in range(10):
        key = cloud.pick(SCOPE, SCOPE, "", "other:") + cloud.pick(*keys)
        give(cloud, cloud.some(cloud.guests, 0.1), {key: requirement(cloud, words)}, {})


IMAGE_VALUES = {
    "os_distro": ("rhel", "RHEL", "", "rhel, suse"),
    "vmware_ostype": ("rhel", "suse"),
    "os_type": ("linux", "Windows", "windows"),
    "hw_qemu_guest_agent": ("yes", "True", "true", "no"),
    "hw_video_ram": ("0", "64", "064"),
    "hw_scsi_model": ("lsiLogicsas", "lsisas1068", "ParaVirtual", "vmpvscsi"),
    "hw_vif_model": ("VirtualVmxnet3", "vmxnet3", "E1000", "e1000"),
    "vmware_adaptertype": ("ide", "lsiLogic", ""),
    "hw_disk_bus": ("ide", "scsi"),
    "hw_architecture": ("amd64", "x86_64"),
    "owner_id": ("me", "you"),
    "img_owner_id": ("me", "you"),
    "hw_numa_mem.0": ("2048",),
    "hw_numa_cpus.0": ("0-3",),
    "trait:CUSTOM_A": ("required",),
    "made_up": ("x", "y"),
}
LISTS = {
    "traits_required": ("['CUSTOM_A']", "CUSTOM_A"),
    "hw_numa_mem": ("[2048]", "2048"),
    "hw_numa_cpus": ("0-3",),
}


def odd_images(cloud):
    def draw(table, count):
        return {key: cloud.pick(*table[key]) for key in cloud.rng.sample(sorted(table), count)}

    for host in cloud.hosts:
        host["traits"].append("CUSTOM_A")
        cloud.aggregate([host], draw(IMAGE_VALUES | LISTS, 3))
    for _ in range(10):
        give(cloud, cloud.some(cloud.guests, 0.1), {}, draw(IMAGE_VALUES, 4))
    for guest in cloud.some(cloud.guests, 0.1):
        guest["image"] = cloud.pick(None, "deleted")


def odd_platforms(cloud):
    offers = [["x86_64", "kvm", "hvm"], ["i686", "qemu", "hvm"], ["x86_64", "xen", "xen"]]
    for host in cloud.hosts:
        host["capabilities"]["supported_instances"] = cloud.rng.sample(offers, cloud.pick(0, 2, 3))
        host["capabilities"]["hypervisor_version"] = cloud.pick(0, 8002000, 8002000, 9001, 9000001)
    cloud.scheduler["skip_hypervisor_version_check_on_lm"] = True
    cloud.scheduler["image_properties_default_architecture"] = cloud.pick(None, "i686", "x86_64")
    ranges = (">=8.2", "==8.2.0", "<9", ">8.2,<=9.0.1", "!=8.2", " >= 9.1rc1 ")
    for _ in range(10):
        choices = [
            (cloud.pick("architecture", "hw_architecture"), cloud.pick("I386", "x86_32", "amd64")),
            (cloud.pick("hypervisor_type", "img_hv_type"), cloud.pick("KVM", "qemu", "xapi")),
            (cloud.pick("vm_mode", "hw_vm_mode"), cloud.pick("pv", "HV", "baremetal", "exe")),
            ("hypervisor_version_requires", cloud.pick(*ranges)),
            ("img_hv_requested_version", cloud.pick(*ranges)),
            ("hw_maxphysaddr_bits", cloud.pick("0", "0", "42")),
        ]
        give(cloud, cloud.some(cloud.guests, 0.1), {}, dict(cloud.rng.sample(choices, 2)))


ATTRIBUTES = {
    "host": ("host-1", "host-3"),
    "nodename": ("host-2", "node.example"),
    "hypervisor_hostname": ("host-2", "node.example"),
    "host_ip": ("192.0.2.2", "192.0.2.5"),
    "hypervisor_type": ("QEMU", "qemu"),
    "hypervisor_version": (8002000, 7000000),
    "supported_instances": ("kvm", "['x86_64',"),
    "cpu_info": ("avx2", '"Intel"'),
    "vcpus_total": (16, 24),
    "vcpus_used": (8, 20),
    "total_usable_ram_mb": (32768, 49152),
    "total_usable_disk_gb": (1000,),
    "free_ram_mb": (20000, 40000),
    "free_disk_mb": (900000, 950000),
    "disk_mb_used": (50000, 100000),
    "cpu_allocation_ratio": (4.0, 4),
    "ram_allocation_ratio": (1.0,),
    "num_instances": (0, 3, 5),
    "num_io_ops": (0, 1),
    "failed_builds": (0, 2),
    "io_workload": ("0", "1"),
    "num_vm_active": ("2", "4"),
    "num_task_None": ("2", "4"),
    "num_proj_red": ("1", "2"),
    "num_os_type_None": ("2", "4"),
    "rack": ("r1", "r2"),
    "missing": ("x",),
    "stats:rack": ("r1", "r2"),
    "stats:num_instances": ("3", "5"),
    "stats:nested:depth": (1, 2),
    "nested:depth": (1, 2),
    "cpu_info:model": ("Intel", "AMD"),
    "cpu_info:flags": ("avx", "aes", "'avx2'"),
    "cpu_info:topology:cores": (4, 8),
    "cpu_info:model:more": ("x",),
    "service:disabled": (False, "False"),
    "service:host": ("host-1",),
}


def _describe_hosts(cloud):
    # The referee does not compare CPUs, so these differ neither in `vendor` nor in `features`.
    for host in cloud.some(cloud.hosts, 0.8):
        cpu = {
            "model": cloud.pick("Intel", "AMD"),
            "flags": cloud.rng.sample(["avx", "avx2", "aes"], 2),
            "topology": {"cores": cloud.pick(4, 8)},
            "maxphysaddr": {"bits": cloud.pick(40, 46)},
        }
        stats = {"rack": cloud.pick("r1", "r2"), "failed_builds": cloud.pick("0", 2)}
        stats["nested"] = json.dumps({"depth": cloud.pick(1, 2)})
        host["capabilities"] |= {
            "cpu_info": cloud.pick(cpu, cpu, json.dumps(cpu), "not json"),
            "stats": dict(cloud.rng.sample(sorted(stats.items()), 2)),
            "hypervisor_hostname": cloud.pick(None, "node.example"),
        }


def odd_capabilities(cloud):
    _describe_hosts(cloud)
    for _ in range(12):
        path = cloud.pick(*ATTRIBUTES)
        wish = requirement(cloud, [str(value) for value in ATTRIBUTES[path]])
        specs = {cloud.pick("capabilities:", "capabilities:", "") + path: wish}
        give(cloud, cloud.some(cloud.guests, 0.1), specs, {})
    give(cloud, cloud.some(cloud.guests, 0), {"hw:maxphysaddr_bits": cloud.pick("42", "")}, {})
    give(cloud, cloud.some(cloud.guests, 0), {cloud.pick("update", "__doc__", "limits"): "x"}, {})
    enabled = cloud.scheduler["enabled_filters"]
    enabled[:] = [name for name in enabled if name != "AggregateInstanceExtraSpecsFilter"]


def _query(cloud, depth):
    if depth and cloud.rng.random() < 0.6:
        parts = [_query(cloud, depth - 1) for _ in range(cloud.pick(0, 1, 1, 2, 2, 3))]
        return [cloud.pick("and", "or", "not"), *parts]
    path = cloud.pick(*ATTRIBUTES)
    name = "$" + path.replace(":", ".")
    values = [cloud.pick(*ATTRIBUTES[path]) for _ in range(cloud.pick(1, 1, 1, 2))]
    if cloud.rng.random() < 0.2:
        values.insert(cloud.pick(0, 1), cloud.pick(None, "", "$", True, 0, [], {}, "text", name))
    return [cloud.pick("=", "=", "<", ">", "<=", ">=", "in", "in", "and", "not"), name, *values]


BROKEN_QUERIES = (
    *("", "[", "[]", "{}", "0", "1", "null", "true", '"="', '"and"', '{"and": 1}', '{"or": 0}'),
    *('["!=", 1, 2]', "[[]]", '[["and"]]', '["<", NaN, 1]', '[">", Infinity, "$vcpus_total"]'),
    *('["=", "\\u0024host", "host-1"]', '["not", ["and", {"a": 1}]]', '\ufeff["and"]'),
)


def odd_queries(cloud):
    _describe_hosts(cloud)
    cloud.enable("JsonFilter")
    for guest in cloud.guests:
        text = json.dumps(_query(cloud, 2))
        broken = cloud.pick([cloud.pick(*BROKEN_QUERIES)], cloud.pick([], [text, text], ["", ""]))
        guest["scheduler_hints"]["query"] = cloud.pick([text], [text], [text], text, broken)


def odd_hints(cloud):
    cloud.enable("SimpleCIDRAffinityFilter")
    for host in cloud.some(cloud.hosts):
        host["capabilities"]["host_ip"] = cloud.pick(None, "2001:db8::1", "fe80::1")
    addresses = ("192.0.2.1", "192.0.2.6", "2001:db8::", "fe80::1%1", "192.0.2", "host-1", "")
    masks = ("/0", "/30", "/33", "/64", "/255.255.255.252", "/0.0.0.3", "", "4", "/", "/-1")
    for guest in cloud.guests:
        near, other = cloud.pick(*addresses[:2], *addresses), cloud.pick(*cloud.guests)["id"]
        ids = cloud.pick([], "", [""], ["", ""], other, [other, other], ["gone"], [other.upper()])
        guest["scheduler_hints"] |= cloud.pick(
            {"build_near_host_ip": near, "cidr": [cloud.pick(*masks)]},
            {"build_near_host_ip": cloud.pick([near], [near, near], []), "cidr": []},
            {"build_near_host_ip": cloud.pick([near], [near, "/24"], ["", ""])},
            {cloud.pick("same_host", "different_host"): ids},
            {cloud.pick("same_host", "different_host"): [guest["id"], other]},
        )


ODD_RULES = (
    pinning,
    amounts,
    devices,
    features,
    device_models,
    small_hosts,
    few_filters,
    many_at_rest,
    odd_zones,
    odd_tenants,
    operators,
    odd_images,
    odd_platforms,
    odd_capabilities,
    odd_queries,
    odd_hints,
)
