"""Small, dense, seeded clouds for property tests. Each has a few kinds of rule, drawn from all.

Guests are placed with an eye on capacity only, so some already break a rule, as in real clouds.
"""

import json
import random
import uuid
from collections import Counter

from tests.support.clouds import GIB, USUAL_FILTERS

SCOPE = "aggregate_instance_extra_specs:"
PROJECTS = ("red", "green", "blue")


def random_cloud(seed, hosts=8, guests=40, rules=None):
    """A snapshot as a dict. `rules` are functions such as those in RULES; by default, a few."""
    draft = Draft(random.Random(seed), hosts, guests)
    for rule in draft.rng.sample(RULES, draft.rng.randint(2, 6)) if rules is None else rules:
        rule(draft)
    return draft.data


class Draft:
    """A cloud with no rules yet, and the means to add them."""

    def __init__(self, rng, hosts, guests):
        self.rng, self.pick = rng, lambda *choices: rng.choice(choices)
        self.scheduler = {"enabled_filters": list(USUAL_FILTERS)}
        self.flavors = [self._flavor(number) for number in range(8)]
        self.images = [{"id": self._uuid(), "properties": {}} for _ in range(5)]
        scale = max(1, round(guests / hosts / 5))
        self.hosts = [self._host(number, scale) for number in range(hosts)]
        self._held = Counter()
        weights = [self.pick(1, 1, 2, 4) for _ in self.hosts]
        self.guests = [self._guest(number, weights) for number in range(guests)]
        self.data = {
            "version": 1,
            "taken_at": "2026-01-05T10:00:00+00:00",
            "scheduler": self.scheduler,
            "hosts": self.hosts,
            "aggregates": [],
            "flavors": self.flavors,
            "images": self.images,
            "server_groups": [],
            "instances": self.guests,
        }

    def some(self, records, share=0.3):
        """At least one."""
        count = max(1, round(len(records) * share))
        return self.rng.sample(records, min(count, len(records)))

    def enable(self, *filters):
        enabled = self.scheduler["enabled_filters"]
        enabled += [name for name in filters if name not in enabled]

    def aggregate(self, hosts, metadata):
        number = len(self.data["aggregates"]) + 1
        names = [host["name"] for host in hosts]
        record = {"name": f"aggregate-{number}", "id": number, "hosts": names, "metadata": metadata}
        self.data["aggregates"].append(record)

    def group(self, policy, candidates, size, **rules):
        groups = self.data["server_groups"]
        taken = {member for group in groups for member in group["members"]}
        free = [guest["id"] for guest in candidates if guest["id"] not in taken]
        members = self.rng.sample(free, min(size, len(free)))
        groups.append({"id": self._uuid(), "policy": policy, "members": members, "rules": rules})

    def neighbours(self, guest):
        return [other for other in self.guests if other["host"] == guest["host"]]

    def _uuid(self):
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def _flavor(self, number):
        return {
            "name": f"flavor-{number}",
            "vcpus": self.pick(1, 2, 2, 4, 4, 8),
            "ram_mb": self.pick(1, 2, 4, 4, 8) * GIB,
            "disk_gb": self.pick(0, 10, 20, 40),
            "ephemeral_gb": self.pick(0, 0, 0, 10),
            "swap_mb": self.pick(0, 0, 0, 512, 1024, 1025),
            "extra_specs": {},
        }

    def _host(self, number, scale):
        return {
            "name": f"host-{number}",
            "vcpus": self.pick(16, 16, 24, 32) * scale,
            "memory_mb": self.pick(32, 48, 64) * GIB * scale,
            "disk_gb": 1000 * scale,
            "traits": [],
            "inventories": {},
            "capabilities": {"host_ip": f"192.0.{2 + number // 250}.{1 + number % 250}"},
        }

    def _guest(self, number, weights):
        flavor = self.pick(*self.flavors)
        for host in self.rng.choices(self.hosts, weights, k=20):
            if self._held[host["name"]] + flavor["ram_mb"] <= host["memory_mb"]:
                break
        self._held[host["name"]] += flavor["ram_mb"]
        return {
            "id": self._uuid(),
            "name": f"guest-{number}",
            "host": host["name"],
            "flavor": flavor["name"],
            "image": self.pick(*self.images)["id"],
            "project_id": self.pick(*PROJECTS),
            "volume_backed": self.rng.random() < 0.2,
            "scheduler_hints": {},
            "usage": {
                "cpu_percent": round(self.rng.uniform(1, self.pick(20, 50, 100)), 1),
                "ram_mb": round(flavor["ram_mb"] * self.rng.uniform(0.1, 0.9)),
            },
        }


def tight_hosts(cloud):
    for host in cloud.some(cloud.hosts, 0.6):
        host |= cloud.pick(
            {"cpu_allocation_ratio": cloud.pick(0.7, 1, 1.5), "reserved": {"vcpus": 2}},
            {"ram_allocation_ratio": cloud.pick(0.6, 0.9, 1.5), "reserved": {"memory_mb": 4096}},
            {"disk_gb": cloud.pick(100, 150), "reserved": {"disk_gb": 10}},
            {"vcpus": cloud.pick(3, 4, 6), "cpu_allocation_ratio": 16},
        )


def hosts_out_of_service(cloud):
    for host in cloud.some(cloud.hosts, 0.2):
        host |= cloud.pick({"status": "disabled"}, {"state": "down"})


def zones(cloud):
    zone_of = {host["name"]: cloud.pick("east", "west", "nova") for host in cloud.hosts}
    for zone in ("east", "west"):
        members = [host for host in cloud.hosts if zone_of[host["name"]] == zone]
        cloud.aggregate(members, {"availability_zone": zone})
    for guest in cloud.some(cloud.guests, 0.5):
        guest["pinned_availability_zone"] = zone_of[guest["host"]]


def pools(cloud):
    cloud.aggregate(cloud.some(cloud.hosts, 0.5), {"disk": "ssd", "generation": "4"})
    cloud.aggregate(cloud.some(cloud.hosts), {"disk": "hdd, nvme", "generation": "2"})
    for flavor in cloud.some(cloud.flavors):
        flavor["extra_specs"] |= cloud.pick(
            {"disk": "ssd"}, {SCOPE + "disk": "<or> ssd <or> nvme"}, {SCOPE + "generation": ">= 3"}
        )


def traits(cloud):
    for host in cloud.some(cloud.hosts, 0.5):
        host["traits"].append("CUSTOM_FAST")
    for flavor in cloud.some(cloud.flavors, 0.4):
        flavor["extra_specs"]["trait:CUSTOM_FAST"] = cloud.pick("required", "forbidden")


def isolated_aggregates(cloud):
    cloud.scheduler["enable_isolated_aggregate_filtering"] = True
    licensed = cloud.some(cloud.hosts)
    cloud.aggregate(licensed, {"trait:CUSTOM_LICENSED": "required"})
    for host in licensed:
        host["traits"].append("CUSTOM_LICENSED")
    cloud.pick(*cloud.images)["properties"]["trait:CUSTOM_LICENSED"] = "required"


def custom_resources(cloud):
    name = cloud.pick("CUSTOM_DONGLE", "VGPU")
    for host in cloud.some(cloud.hosts, 0.6):
        host["inventories"][name] = {"total": cloud.pick(2, 4, 8), "max_unit": cloud.pick(1, 2)}
    for flavor in cloud.some(cloud.flavors, 0.25):
        flavor["extra_specs"][f"resources:{name}"] = cloud.pick("1", "2")


def tenants(cloud):
    cloud.aggregate(cloud.some(cloud.hosts), {"filter_tenant_id": cloud.pick("red", "red, blue")})
    cloud.aggregate(cloud.some(cloud.hosts), {"filter_tenant_id_2": "green"})
    cloud.scheduler["limit_tenants_to_placement_aggregate"] = cloud.pick(True, False)


def flavor_pools(cloud):
    names = [flavor["name"] for flavor in cloud.some(cloud.flavors, 0.5)]
    cloud.aggregate(cloud.some(cloud.hosts), {"instance_type": ", ".join(names)})


def image_pools(cloud):
    cloud.aggregate(cloud.some(cloud.hosts), {"os_distro": cloud.pick("windows", "rhel, ubuntu")})
    for image in cloud.some(cloud.images, 0.7):
        image["properties"]["os_distro"] = cloud.pick("windows", "rhel", "debian")


def architectures(cloud):
    for host in cloud.some(cloud.hosts):
        host["capabilities"]["supported_instances"] = [["aarch64", "kvm", "hvm"]]
    for image in cloud.some(cloud.images, 0.5):
        image["properties"]["hw_architecture"] = cloud.pick("x86_64", "x86_64", "aarch64")


def isolated_hosts(cloud):
    cloud.enable("IsolatedHostsFilter")
    cloud.scheduler |= {
        "isolated_hosts": [host["name"] for host in cloud.some(cloud.hosts)],
        "isolated_images": [image["id"] for image in cloud.rng.sample(cloud.images, 2)][
            : cloud.pick(0, 1, 2)
        ],
        "restrict_isolated_hosts_to_isolated_images": cloud.pick(True, False),
    }


def capabilities(cloud):
    for flavor in cloud.some(cloud.flavors):
        flavor["extra_specs"] |= cloud.pick(
            {"capabilities:vcpus_total": ">= 24"},
            {"capabilities:free_ram_mb": ">= 24000"},
            {"num_instances": cloud.pick("<= 4", ">= 4")},
        )


def hypervisors(cloud):
    for host in cloud.some(cloud.hosts, 0.4):
        host["capabilities"] |= cloud.pick(
            {"hypervisor_version": 6002000},
            {"hypervisor_version": 9000000},
            {"hypervisor_type": "ch"},
        )
    cloud.scheduler["skip_hypervisor_version_check_on_lm"] = cloud.rng.random() < 0.2


def cells(cloud):
    for host in cloud.some(cloud.hosts, 0.4):
        host["cell"] = "cell2"


def guest_limits(cloud):
    usual = len(cloud.guests) // len(cloud.hosts)
    cloud.enable(cloud.pick("NumInstancesFilter", "AggregateNumInstancesFilter"))
    cloud.scheduler["max_instances_per_host"] = usual + cloud.pick(1, 2, 3)
    for limit in (str(usual), cloud.pick(str(usual + 5), "1,2", "many")):
        cloud.aggregate(cloud.some(cloud.hosts), {"max_instances_per_host": limit})


def io_limits(cloud):
    cloud.enable(cloud.pick("IoOpsFilter", "AggregateIoOpsFilter"))
    cloud.scheduler["max_io_ops_per_host"] = cloud.pick(1, 1, 2)
    cloud.aggregate(cloud.some(cloud.hosts), {"max_io_ops_per_host": cloud.pick("1", "3", "1.5")})
    tasks = ("image_snapshot", "image_backup", "rebuilding", "resize_prep", "rescuing", "rebooting")
    for guest in cloud.some(cloud.guests, 0.1):
        guest |= cloud.pick({"state": "building"}, {"task_state": cloud.pick(*tasks)})


def anti_affinity(cloud):
    for _ in range(3):
        limit = cloud.pick(1, 1, 2)
        cloud.group("anti-affinity", cloud.guests, 3 * limit + 1, max_server_per_host=limit)


def affinity(cloud):
    cloud.group("affinity", cloud.neighbours(cloud.pick(*cloud.guests)), cloud.pick(1, 2, 3))
    cloud.group("affinity", cloud.guests, cloud.pick(2, 4, 6))


def soft_groups(cloud):
    cloud.group("soft-anti-affinity", cloud.guests, 5)
    cloud.group("soft-affinity", cloud.neighbours(cloud.pick(*cloud.guests)), 3)


def different_host_hints(cloud):
    for guest in cloud.some(cloud.guests, 0.25):
        others = cloud.some(cloud.guests, cloud.pick(0, 0.1))
        guest["scheduler_hints"]["different_host"] = [other["id"] for other in others]


def same_host_hints(cloud):
    for guest in cloud.some(cloud.guests, 0.15):
        others = cloud.some(cloud.neighbours(guest), 0)
        others += cloud.pick([], cloud.some(cloud.guests, 0.1))
        guest["scheduler_hints"]["same_host"] = [other["id"] for other in others]


def network_hints(cloud):
    cloud.enable("SimpleCIDRAffinityFilter")
    for guest in cloud.some(cloud.guests):
        near = cloud.pick(*cloud.hosts)["capabilities"]["host_ip"]
        guest["scheduler_hints"]["build_near_host_ip"] = [near]
        guest["scheduler_hints"] |= cloud.pick({}, {"cidr": ["/29"]}, {"cidr": ["/30"]})


def query_hints(cloud):
    cloud.enable("JsonFilter")
    for guest in cloud.some(cloud.guests):
        query = cloud.pick(
            [">=", "$free_ram_mb", 24000],
            ["and", [">", "$vcpus_total", 16], [">=", "$num_instances", 3]],
            ["not", ["=", "$host", cloud.pick(*cloud.hosts)["name"]]],
        )
        guest["scheduler_hints"]["query"] = [json.dumps(query)]


def guests_that_stay(cloud):
    for guest in cloud.some(cloud.guests, 0.25):
        guest |= cloud.pick(
            {"state": cloud.pick("error", "suspended", "rescued", "resized")},
            {"task_state": "powering-off"},
            {"locked": True},
            {"metadata": {"optimize": cloud.pick("false", "False", "true")}},
        )


def guests_at_rest(cloud):
    for guest in cloud.some(cloud.guests, 0.2):
        guest["state"] = cloud.pick("stopped", "stopped", "paused")
        guest["usage"]["cpu_percent"] = 0.0


RULES = (
    tight_hosts,
    hosts_out_of_service,
    zones,
    pools,
    traits,
    isolated_aggregates,
    custom_resources,
    tenants,
    flavor_pools,
    image_pools,
    architectures,
    isolated_hosts,
    capabilities,
    hypervisors,
    cells,
    guest_limits,
    io_limits,
    anti_affinity,
    affinity,
    soft_groups,
    different_host_hints,
    same_host_hints,
    network_hints,
    query_hints,
    guests_that_stay,
    guests_at_rest,
)
