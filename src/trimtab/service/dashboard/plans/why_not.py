"""Where a guest could have gone, by the snapshot that a plan was made from."""

from typing import Any

from flask import Blueprint, Response, request
from markupsafe import Markup

from trimtab.errors import InputError
from trimtab.queries.explain import RULE_PARAMETERS, Explanation, explain
from trimtab.report.html.listing import Column, listing
from trimtab.service.dashboard.page_request import page, page_request
from trimtab.service.dashboard.plans.review import plan_named
from trimtab.service.engine.queries import kept_snapshot
from trimtab.text import did_you_mean

pages = Blueprint("why_not", __name__)
_COLUMNS = (Column("Host", "name"), Column("Verdict"), Column("Why", "prose"))


@pages.get("/plans/<identity>/why-not")
def why_not(identity: str) -> Response:
    page_request.require("data_model:get_all")
    row, plan = plan_named(identity)
    guest, host = (request.args.get(name, "").strip()[:255] for name in ("guest", "host"))
    asked: dict[str, Any] = {"row": row, "plan": plan, "guest": guest, "host": host}
    if not guest:
        return page("why_not.html", **asked, found=None, refusal=None)
    try:
        snapshot = kept_snapshot(page_request.store, row.uuid)
        if host and host not in (names := [each.name for each in snapshot.hosts]):
            raise InputError(f"there is no host {host!r}.{did_you_mean(host, names)}")
        moves = {key: m for m in plan.moves for key in (m.instance_name, m.instance)}
        found = explain(
            snapshot,
            guest,
            migration_type=moves[guest].migration_type if guest in moves else None,
            allow_unverified=plan.rules.allow_unverified,
            parameters={k: v for k, v in plan.parameters.items() if k in RULE_PARAMETERS},
        )
    except InputError as error:
        return page("why_not.html", 400, **asked, found=None, refusal=str(error))
    move = moves.get(found.instance.id)
    return page("why_not.html", **asked, found=found, refusal=None, move=move, hosts=_hosts(found))


def _hosts(found: Explanation) -> Markup:
    rows = [(name, "✓ accepted", "") for name in found.accepted if name not in found.avoided]
    for verdict, hosts in (("! avoided", found.avoided), ("✕ refused", found.rejected)):
        rows += ((name, verdict, "; ".join(map(str, why))) for name, why in hosts.items())
    return listing("hosts", _COLUMNS, rows, shown=200, packed_bytes=1_000_000)
