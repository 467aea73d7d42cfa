"""Small clouds written by hand, in the snapshot file's own words."""

import msgspec

from trimtab.config.overlay import ASSUMED_EXTRA_FILTERS
from trimtab.formats.integrity import check_snapshot
from trimtab.model.scheduler_settings import NOVA_DEFAULT_FILTERS
from trimtab.model.snapshot import Snapshot

USUAL_FILTERS = [*NOVA_DEFAULT_FILTERS, *ASSUMED_EXTRA_FILTERS]
GIB = 1024


class Cloud:
    """Hosts have 16 cores and 64 GiB unless told otherwise. A guest's id is its name."""

    def __init__(self, *hosts, filters=USUAL_FILTERS, **scheduler):
        self.data = {
            "version": 1,
            "taken_at": "2026-01-05T10:00:00+00:00",
            "scheduler": {"enabled_filters": list(filters), **scheduler},
            **{part: [] for part in ("hosts", "aggregates", "flavors", "images", "instances")},
            **{part: [] for part in ("server_groups", "migrations")},
        }
        for name in hosts:
            self.host(name)

    def host(self, name, vcpus=16, gib=64, **fields):
        record = {"name": name, "vcpus": vcpus, "memory_mb": gib * GIB, "disk_gb": 2000, **fields}
        self.data["hosts"].append(record)
        return self

    def guest(self, name, host, cores=0.0, vcpus=None, gib=2, used_gib=1, **fields):
        """`cores` are busy ones, or None if unmeasured. `specs` and `properties` give it a
        flavor's extra specs and an image. Other fields are the instance's."""
        vcpus = vcpus or max(1, int(-(-(cores or 0) // 1)))
        flavor = {"name": f"flavor-{name}", "vcpus": vcpus, "ram_mb": gib * GIB, "disk_gb": 10}
        self.data["flavors"].append({**flavor, "extra_specs": fields.pop("specs", {})})
        record = {"id": name, "name": name, "host": host, "flavor": flavor["name"]}
        if "properties" in fields:
            record["image"] = f"image-{name}"
            image = {"id": record["image"], "properties": fields.pop("properties")}
            self.data["images"].append(image)
        if cores is not None:
            record["usage"] = {"cpu_percent": 100 * cores / vcpus, "ram_mb": used_gib * GIB}
        self.data["instances"].append(record | fields)
        return self

    def aggregate(self, name, *hosts, **metadata):
        number = len(self.data["aggregates"]) + 1
        record = {"name": name, "id": number, "hosts": list(hosts), "metadata": metadata}
        self.data["aggregates"].append(record)
        return self

    def zone(self, name, *hosts):
        return self.aggregate(name, *hosts, availability_zone=name)

    def group(self, policy, *members, **rules):
        name = f"group-{len(self.data['server_groups']) + 1}"
        record = {"id": name, "name": name, "policy": policy, "members": list(members)}
        self.data["server_groups"].append({**record, "rules": rules})
        return self

    def migration(self, instance, source, destination, **fields):
        record = {"instance": instance, "source": source, "destination": destination}
        self.data["migrations"].append(record | fields)
        return self

    def snapshot(self):
        snapshot = msgspec.convert(self.data, Snapshot)
        check_snapshot(snapshot)
        return snapshot

    def write(self, path):
        path.write_bytes(msgspec.json.encode(self.data))
        return path
