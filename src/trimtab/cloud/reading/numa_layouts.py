"""Read where Nova has put the guests that have pinned CPUs, huge pages or NUMA nodes."""

from collections.abc import Iterable
from functools import partial

import msgspec
from msgspec.structs import replace

from trimtab.cloud.client.api import Api, Json
from trimtab.cloud.client.sender import CallError
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.reading.nova import server_path
from trimtab.model.demand import demand_of
from trimtab.model.snapshot import Flavor, Image, Instance, NumaLayout

Records = tuple[list[Instance], list[Flavor], list[Image]]


def numa_guests(records: Records) -> list[Instance]:
    """Those whose flavor or image asks for a NUMA fit."""
    instances, flavors, images = records
    flavor_named, image_named = {f.name: f for f in flavors}, {i.id: i for i in images}
    wanting = {
        (flavor, image)
        for flavor, image in {(guest.flavor, guest.image) for guest in instances}
        if demand_of(flavor_named[flavor], image_named.get(image or ""), False).needs_numa
    }
    return (
        [guest for guest in instances if (guest.flavor, guest.image) in wanting] if wanting else []
    )


def with_layouts(
    api: Api, workers: Workers, instances: list[Instance], wanted: Iterable[Instance]
) -> list[Instance]:
    """One call for each wanted guest that has no layout yet.

    A guest that is being moved or resized gets none, since Nova may show either host's.
    """
    hosts = {
        guest.id: guest.host
        for guest in wanted
        if not guest.numa and not guest.task_state and guest.state != "resized"
    }
    if not hosts:
        return instances
    found = workers.each(partial(_read, api, hosts), hosts, "guests' NUMA nodes")
    return [replace(each, numa=found[each.id]) if each.id in found else each for each in instances]


def _read(api: Api, hosts: dict[str, str], server_id: str) -> NumaLayout | None:
    path = f"{server_path(server_id)}/topology"
    try:
        reply = api.find(path)
    except CallError as error:
        if error.status != 403:  # With no layout, a guest counts on every node of its host.
            raise
        return None
    with api.expecting(path):
        return layout_from(reply, hosts[server_id]) if reply and reply["nodes"] else None


def layout_from(reply: Json, host: str) -> NumaLayout:
    """Nova's policy may hide the host's nodes, and still show the page size."""
    shown = reply["nodes"] if all("host_node" in node for node in reply["nodes"]) else ()
    nodes = [
        {
            "host_node": node["host_node"],
            "memory_mb": node["memory_mb"],
            "shared_vcpus": len(node["vcpu_set"]) - len(node["cpu_pinning"]),
            "pinned_vcpus": len(node["cpu_pinning"]),
        }
        for node in shown
    ]
    size = reply["pagesize_kb"]  # It is negative until Nova has chosen one.
    layout = {"host": host, "nodes": nodes, "page_size_kb": size if size and size > 0 else None}
    return msgspec.convert(layout, NumaLayout)
