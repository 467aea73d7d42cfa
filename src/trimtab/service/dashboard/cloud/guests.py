"""A guest's page: its load, its rules, its moves, and where it may go now."""

from flask import Blueprint, Response, request, url_for
from markupsafe import Markup

from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Instance
from trimtab.service.api.errors import not_found
from trimtab.service.dashboard.cloud.destinations import destinations
from trimtab.service.dashboard.cloud.freshness import freshness
from trimtab.service.dashboard.cloud.hosts import guest_row
from trimtab.service.dashboard.cloud.view import required_cloud
from trimtab.service.dashboard.history import recent_moves
from trimtab.service.dashboard.links import link
from trimtab.service.dashboard.page_request import go_to, page, page_request
from trimtab.service.store.columns import now
from trimtab.service.store.skips import HEEDED_HOURS, spared_guests
from trimtab.text import listed

pages = Blueprint("guests", __name__)
_NAMED = 10


@pages.get("/guests/<path:identity>")
def guest_page(identity: str) -> Response:
    cloud, moves = required_cloud(), recent_moves(instance=identity)
    if not (guest := cloud.cluster.instances.get(identity)):
        if next(cloud.names.search(identity), None):  # A name, or an id that a table cut short.
            return go_to(url_for("finding.search_page", q=identity))
        if moves:
            return page("gone_guest.html", 404, identity=identity, moves=moves)
        raise not_found("The guest", identity, " It may have been deleted.")
    host, refusal = request.args.get("host", "").strip()[:255], None
    try:
        found = destinations(cloud, guest, host)
    except InputError as error:
        found, refusal = destinations(cloud, guest), str(error)
    return page(
        "guest.html",
        400 if refusal else 200,
        guest=guest,
        row=guest_row(cloud, guest),
        rules=_rules(cloud.cluster, guest),
        migration=cloud.cluster.in_flight.get(guest.id),
        found=found,
        host=host,
        refusal=refusal,
        moves=moves,
        freshness=freshness(),
    )


def _rules(cluster: Cluster, guest: Instance) -> list[tuple[str, str]]:
    """What limits where the guest may be, each with a title."""

    def guests(ids: list[str]) -> str:
        known = [cluster.instances[each] for each in ids if each in cluster.instances]
        links = Markup(", ").join(link("guests", each.id, each.label) for each in known[:_NAMED])
        more = f" and {len(known) - _NAMED:,} more" if len(known) > _NAMED else ""
        return links + more if known else "no other guest"

    rules: list[tuple[str, str]] = []
    if guest.is_kept_in_place:
        rules.append(("Kept in place", "Its metadata says optimize=false."))
    if guest.locked:
        rules.append(("Locked", "No plan moves it, unless it has move_locked."))
    with page_request.store.reading() as session:
        if guest.id in spared_guests(session, now()):
            why = f"Its move was skipped, so automation leaves it alone for {HEEDED_HOURS} hours."
            rules.append(("Skipped", why))
    if group := cluster.group_of.get(guest.id):
        others = [member for member in group.members if member != guest.id]
        title = f"Server group {group.name or group.id}, {group.policy}"
        rules.append((title, guests(others)))
    for hint in guest.scheduler_hints:
        names_guests = hint in ("same_host", "different_host")
        rules.append((f"Hint {hint}", (guests if names_guests else listed)(guest.hint(hint))))
    if zone := guest.pinned_availability_zone:
        rules.append(("Pinned to the zone", link("zones", zone)))
    image = cluster.images.get(guest.image or "")
    for title, pairs in (
        ("Extra specs of its flavor", cluster.flavors[guest.flavor].extra_specs),
        ("Properties of its image", image.properties if image else {}),
    ):
        if pairs:
            rules.append((title, listed((f"{k}={v}" for k, v in pairs.items()), 2 * _NAMED)))
    if guest.unverified:
        rules.append(("Needs that no API can confirm", listed(guest.unverified)))
    return rules
