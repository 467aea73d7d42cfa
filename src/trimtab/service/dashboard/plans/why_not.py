"""Where a guest could have gone, by the snapshot that a plan was made from."""

from typing import Any

from flask import Blueprint, Response, request

from trimtab.errors import InputError
from trimtab.service.dashboard.cloud.destinations import destinations
from trimtab.service.dashboard.page_request import page, page_request
from trimtab.service.dashboard.plans.kept_cloud import plan_named

pages = Blueprint("why_not", __name__)


@pages.get("/plans/<identity>/why-not")
def why_not(identity: str) -> Response:
    page_request.require("data_model:get_all")
    row, kept = plan_named(identity)
    name, host = (request.args.get(name, "").strip()[:255] for name in ("guest", "host"))
    asked: dict[str, Any] = {"row": row, "guest": name, "host": host}
    if not name:
        return page("why_not.html", **asked, found=None, refusal=None)
    try:
        cloud = kept.cloud()
        entry = cloud.names.only(name)
        guest = cloud.cluster.find_instance(entry.key if entry else name)
        move = next((m for m in reversed(kept.plan.moves) if m.instance == guest.id), None)
        found = destinations(cloud, guest, host, move.migration_type if move else None)
    except InputError as error:
        return page("why_not.html", 400, **asked, found=None, refusal=str(error))
    return page("why_not.html", **asked, found=found, refusal=None, move=move)
