"""Read the records of a snapshot or a plan."""

import uuid


class BadInput(Exception):
    pass


def get(record, key, default=None):
    """An absent field and a null one mean the same."""
    value = record.get(key)
    return default if value is None else value


def need(record, what, **fields):
    if not isinstance(record, dict):
        raise BadInput(f"{what} is not an object")
    for key, kind in fields.items():
        if not isinstance(record.get(key), kind):
            raise BadInput(f"{what}: {key} is missing or has the wrong type")


def table(snapshot, section, key, **fields):
    records = {}
    for n, record in enumerate(get(snapshot, section, [])):
        need(record, f"{section}[{n}]", **{key: str}, **fields)
        if record[key] in records:
            raise BadInput(f"{section}: {record[key]} appears twice")
        records[record[key]] = record
    return records


def uuid_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def inventories(host):
    """Resource class -> (capacity, max_unit), as Placement would hold them."""
    reserved = get(host, "reserved", {})
    found = {}
    for name, field, ratio, default in (
        ("VCPU", "vcpus", "cpu_allocation_ratio", 4.0),
        ("MEMORY_MB", "memory_mb", "ram_allocation_ratio", 1.0),
        ("DISK_GB", "disk_gb", "disk_allocation_ratio", 1.0),
    ):
        total = host[field]
        found[name] = ((total - get(reserved, field, 0)) * get(host, ratio, default), total)
    for name, inv in get(host, "inventories", {}).items():
        capacity = (inv["total"] - get(inv, "reserved", 0)) * get(inv, "allocation_ratio", 1.0)
        found[name] = (capacity, get(inv, "max_unit", inv["total"]))
    return found


def is_up(host):
    return get(host, "state", "up") == "up"


def is_enabled(host):
    return get(host, "status", "enabled") == "enabled"
