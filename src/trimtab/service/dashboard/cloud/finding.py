"""The search box of every page."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from flask import Blueprint, Response

from trimtab.report.html.guests import guest_state
from trimtab.service.dashboard.cloud.names import Entry
from trimtab.service.dashboard.cloud.view import CloudView, required_cloud
from trimtab.service.dashboard.links import address
from trimtab.service.dashboard.page_request import go_to, page
from trimtab.service.dashboard.search import query
from trimtab.text import counted

pages = Blueprint("finding", __name__)
_SHOWN = 20


class Matches(NamedTuple):
    """The best matches of a search, each with a sentence about it."""

    best: list[tuple[Entry, str]]
    has_more: bool


@pages.get("/search")
def search_page() -> Response:
    cloud = required_cloud()
    found = cloud_matches(cloud, query()) if query() else None
    if found and len(found.best) == 1:
        entry = found.best[0][0]
        return go_to(address(entry.kind, entry.key))
    return page("search.html", query=query(), matches=found)


def cloud_matches(
    cloud: CloudView, text: str, fate: Callable[[str], str] = lambda _: ""
) -> Matches:
    """`fate` gives a further sentence about a guest, from its id."""

    def about(entry: Entry) -> str:
        if entry.kind == "guests":
            guest = cloud.cluster.instances[entry.key]
            return f"Guest on {guest.host}: {guest_state(guest)}. {fate(guest.id)}".rstrip()
        if entry.kind == "hosts":
            host = cloud.cluster.host_named[entry.key]
            state = f"{host.record.status} and {host.record.state}"
            return f"Host, {state}, with {counted(host.guest_count, 'guest')}."
        hosts = cloud.groups[entry.kind].get(entry.key, ())
        return f"{entry.kind[:-1].capitalize()} of {counted(len(hosts), 'host')}."

    found = list(islice(cloud.names.search(text), _SHOWN + 1))
    return Matches([(entry, about(entry)) for entry in found[:_SHOWN]], len(found) > _SHOWN)
