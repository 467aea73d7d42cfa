"""A snapshot as Watcher's cluster model and datasource."""

import csv
import math
import uuid
from collections import defaultdict
from datetime import datetime


class BadInput(ValueError):
    """The snapshot or the parameters cannot be used."""


def stable_uuid(kind, name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{kind}/{name}"))


HOST_DEFAULTS = {
    "cpu_allocation_ratio": 4.0,
    "ram_allocation_ratio": 1.0,
    "disk_allocation_ratio": 1.0,
    "reserved": {},
    "status": "enabled",
    "state": "up",
    "disabled_reason": None,
}
RESERVED_DEFAULTS = {"vcpus": 0, "memory_mb": 0, "disk_gb": 0}
FLAVOR_DEFAULTS = {"ephemeral_gb": 0, "swap_mb": 0}
GUEST_DEFAULTS = {
    "name": "",
    "project_id": "",
    "state": "active",
    "task_state": None,
    "locked": False,
    "volume_backed": False,
    "metadata": {},
    "usage": {},
}


def with_defaults(record, defaults):
    """A copy in which a null counts as absent."""
    return {**defaults, **{key: value for key, value in record.items() if value is not None}}


def read_samples(file):
    """A CSV file as [(timestamp, {guest id: CPU percent})], oldest first."""
    rows, samples = filter(None, csv.reader(file)), defaultdict(dict)
    header, needed = next(rows, []), ("timestamp", "instance", "cpu_percent")
    if not set(needed) <= set(header):
        raise BadInput(f"the metrics need the columns {', '.join(needed)}")
    time, guest, cpu = map(header.index, needed)
    for row in rows:
        if len(row) != len(header):
            raise BadInput(f"the metrics row {row} does not match the header")
        if row[cpu]:
            samples[row[time]][row[guest]] = float(row[cpu])
    if not samples:
        raise BadInput("the metrics have no sample")
    return sorted(samples.items(), key=lambda sample: datetime.fromisoformat(sample[0]))


class Cluster:
    """The snapshot as it stands between audits."""

    def __init__(self, snapshot):
        if snapshot["version"] != 1:
            raise BadInput(f"snapshot version {snapshot['version']!r} is not 1")
        self.hosts = {h["name"]: with_defaults(h, HOST_DEFAULTS) for h in snapshot["hosts"]}
        self.flavors = {f["name"]: with_defaults(f, FLAVOR_DEFAULTS) for f in snapshot["flavors"]}
        self.guests = {g["id"]: with_defaults(g, GUEST_DEFAULTS) for g in snapshot["instances"]}
        self.location = {ident: guest["host"] for ident, guest in self.guests.items()}
        for name, host in self.hosts.items():
            if host["vcpus"] <= 0 or host["memory_mb"] <= 0:
                raise BadInput(f"host {name}: vcpus and memory_mb must be positive")
        for guest in self.guests.values():
            if guest["host"] not in self.hosts:
                raise BadInput(f"instance {guest['id']}: unknown host {guest['host']}")
            if guest["flavor"] not in self.flavors:
                raise BadInput(f"instance {guest['id']}: unknown flavor {guest['flavor']}")

    def local_disk_gb(self, guest):
        flavor = self.flavors[guest["flavor"]]
        root = 0 if guest["volume_backed"] else flavor["disk_gb"]
        return root + flavor["ephemeral_gb"] + math.ceil(flavor["swap_mb"] / 1024)

    def movable(self, guest):
        return (
            guest["state"] in ("active", "paused", "stopped")
            and not guest["task_state"]
            and not guest["locked"]
            and str(guest["metadata"].get("optimize")).lower() != "false"
            and self.hosts[self.location[guest["id"]]]["state"] == "up"
        )

    def fingerprint(self):
        return hash(tuple(self.location.values()))

    def cpu_readings(self, percents):
        """Like `readings`, for one sample of the guests' CPU. A stopped guest uses none."""
        return {
            (ident, "instance_cpu_usage"): 0.0 if g["state"] == "stopped" else percents.get(ident)
            for ident, g in self.guests.items()
        }

    def readings(self):
        """Map (guest id or host name, Watcher meter) to a value in Watcher's units."""
        table = {}
        cores = dict.fromkeys(self.hosts, 0.0)
        ram_mb = dict.fromkeys(self.hosts, 0.0)
        for ident, guest in self.guests.items():
            flavor = self.flavors[guest["flavor"]]
            table[ident, "instance_ram_allocated"] = float(flavor["ram_mb"])
            table[ident, "instance_root_disk_size"] = float(self.local_disk_gb(guest))
            usage = guest["usage"]
            table[ident, "instance_cpu_usage"] = usage.get("cpu_percent")
            table[ident, "instance_ram_usage"] = usage.get("ram_mb")
            host = self.location[ident]
            cores[host] += (usage.get("cpu_percent") or 0) * flavor["vcpus"] / 100
            ram_mb[host] += usage.get("ram_mb") or 0
        for name, host in self.hosts.items():
            table[name, "host_cpu_usage"] = 100 * cores[name] / host["vcpus"]
            table[name, "host_ram_usage"] = ram_mb[name] * 1024  # KiB
        return table

    def relist(self, model, host):
        """List the host's guests as a newly built model would: that order breaks Watcher's ties."""
        node = stable_uuid("host", host)
        for ident in (ident for ident, place in self.location.items() if place == host):
            model.unmap_instance(ident, node)
            model.map_instance(ident, node)

    def watcher_model(self, exclude_unmovable):
        """The model that Watcher's Nova collector would build from this cloud."""
        from watcher.decision_engine.model import element, model_root

        model = model_root.ModelRoot()
        nodes = {}
        for name, host in self.hosts.items():
            reserved = with_defaults(host["reserved"], RESERVED_DEFAULTS)
            nodes[name] = element.ComputeNode(
                uuid=stable_uuid("host", name),
                hostname=name,
                status=host["status"],
                state=host["state"],
                disabled_reason=host["disabled_reason"],
                vcpus=host["vcpus"],
                vcpu_reserved=reserved["vcpus"],
                vcpu_ratio=host["cpu_allocation_ratio"],
                memory=host["memory_mb"],
                memory_mb_reserved=reserved["memory_mb"],
                memory_ratio=host["ram_allocation_ratio"],
                disk=host["disk_gb"],
                disk_gb_reserved=reserved["disk_gb"],
                disk_ratio=host["disk_allocation_ratio"],
            )
            model.add_node(nodes[name])
        for ident, guest in self.guests.items():
            flavor = self.flavors[guest["flavor"]]
            host = self.location[ident]
            instance = element.Instance(
                uuid=ident,
                name=guest["name"] or ident,
                state=guest["state"],
                vcpus=flavor["vcpus"],
                memory=flavor["ram_mb"],
                disk=self.local_disk_gb(guest),
                metadata=guest["metadata"],
                project_id=stable_uuid("project", guest["project_id"]),
                locked=guest["locked"],
                watcher_exclude=exclude_unmovable and not self.movable(guest),
                host=host,
                hypervisor_hostname=host,
            )
            model.add_instance(instance)
            model.map_instance(instance, nodes[host])
        return model


def make_datasource(readings):
    """A Watcher datasource, with Watcher's own cache in front, over a fixed table."""
    from watcher.decision_engine.datasources.base import DataSourceBase

    class SnapshotSource(DataSourceBase):
        NAME = "snapshot"
        queries = 0

        def _statistic_aggregation(self, resource, resource_type, meter_name, **_window):
            # Prometheus and Aetos answer these two from the model, without a request.
            if meter_name not in ("instance_ram_allocated", "instance_root_disk_size"):
                self.queries += 1
            key = resource.hostname if resource_type == "compute_node" else resource.uuid
            return readings.get((key, meter_name))

    def getter(meter):
        kind = "compute_node" if meter.startswith("host_") else "instance"

        def get(self, resource, period=300, aggregate="mean", granularity=300):
            return self.statistic_aggregation(resource, kind, meter, period, aggregate, granularity)

        return get

    for meter in DataSourceBase.METRIC_MAP:
        setattr(SnapshotSource, f"get_{meter}", getter(meter))
    return SnapshotSource()
