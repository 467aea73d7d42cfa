"""What `check` lists and `policy_repair` does not move guests for."""

from collections.abc import Container

from trimtab.filters.capabilities import ComputeCapabilitiesFilter
from trimtab.filters.counts import IoOpsFilter
from trimtab.filters.json_query import JsonFilter
from trimtab.filters.manager import FilterManager, applies, judge
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Instance
from trimtab.text import counted, listed


def left_alone(manager: FilterManager, chosen: Container[str]) -> list[str]:
    """A sentence for each kind of finding on these hosts, with the guests where they are now."""
    hosts = [host for host in manager.cluster.hosts if host.guests and host.name in chosen]
    sentences = []
    if closed := [host for host in hosts if not host.record.in_service]:
        guests = counted(sum(len(host.guests) for host in closed), "guest")
        sentences.append(
            f"`trimtab check` lists {guests} on hosts that are disabled or down "
            f"({listed((host.name for host in closed), 3)}), which need a drain or an evacuation."
        )
    if late := [guest.label for host in hosts for guest in _unwelcome_now(manager, host)]:
        sentences.append(
            f"`trimtab check` lists {counted(len(late), 'guest')} ({listed(late, 3)}) for a rule "
            "that holds only on arrival, which needs no move."
        )
    residents = (guest for host in hosts for guest in host.guests.values())
    if lost := [guest.label for guest in residents if manager.cluster.wrongly_allocated_on(guest)]:
        sentences.append(
            f"`trimtab check` lists {counted(len(lost), 'guest')} ({listed(lost, 3)}) with an "
            "allocation on another host, which no move repairs."
        )
    return sentences


def _unwelcome_now(manager: FilterManager, host: HostState) -> list[Instance]:
    """The guests that the host would refuse today only because of how busy or full it is."""
    cluster, found = manager.cluster, []
    busy = [r for r in manager.filters if isinstance(r, IoOpsFilter) and host.io_operations]
    about_usage = [
        r for r in manager.filters if isinstance(r, ComputeCapabilitiesFilter | JsonFilter)
    ]
    for guest in host.guests.values():
        if busy or guest.scheduler_hints or cluster.flavors[guest.flavor].extra_specs:
            request = cluster.request(guest)
            rules = [
                r for r in about_usage if applies(r, request) and r.host_facts(request) is None
            ]
            if (busy or rules) and judge([*busy, *rules], request, host.without([guest.id])):
                found.append(guest)
    return found
