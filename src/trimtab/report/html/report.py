"""One page about a cloud and a plan for it, to attach to a change request."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from markupsafe import Markup
from msgspec.structs import replace

from trimtab.audit.warnings import snapshot_warnings
from trimtab.load.cloud_load import cloud_load
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import with_evacuations_as_moves
from trimtab.report.contents import contents
from trimtab.report.findings import rejection_text
from trimtab.report.html.about import cloud_name, filter_names, scope_text, settings
from trimtab.report.html.charts import bar_chart
from trimtab.report.html.environment import render
from trimtab.report.html.faults import snapshot_faults
from trimtab.report.html.guests import guest_names, guests_table, unresolved_table
from trimtab.report.html.heat_map import heat_map
from trimtab.report.html.listing import Column, listing
from trimtab.report.html.load_tables import freed_note, freed_table, groups_table, hosts_table
from trimtab.report.html.moves import moves_note, moves_table
from trimtab.report.html.verdict import (
    Verdict,
    beside_faults,
    cut_short,
    failed,
    review_cloud,
    review_new_plan,
    review_plan,
)
from trimtab.report.plan import action_text

# Bytes. The rest of a page's 5 MB is for the moves that are shown, and for its fixed parts.
_ROOM, _LEAST_ROOM = 4_100_000, 500_000
_NOT_REACHED = "The plan failed, so the cloud may differ from this prediction."


class Report(NamedTuple):
    """A finished page, and the verdict with which it opens."""

    html: str
    verdict: Verdict


def report_page(
    snapshot: Snapshot,
    plan: Plan | None = None,
    *,
    is_new: bool = False,
    thresholds: Mapping[str, float | None] | None = None,
    shortfall: str = "",
    failure: str = "",
) -> Report:
    """A plan is checked against the snapshot, unless it `is_new`: just made from it.

    `shortfall` is a sentence on how much of it is not carried out. `failure` says why it failed.
    Raises InputError if its rules cannot be checked.
    """
    load = cloud_load(snapshot, plan, thresholds)
    if plan is None:
        review = review_cloud(load)
    else:
        review = review_new_plan(plan, load) if is_new else review_plan(snapshot, plan, load)
    faults = snapshot_faults(snapshot, plan, load)
    verdict = review.verdict
    if failure:
        verdict = failed(verdict, f"{failure} {shortfall}".rstrip())
    elif shortfall:
        verdict = cut_short(verdict, shortfall)
    review = review._replace(verdict=beside_faults(verdict, faults))
    shown = plan or Plan(moves=[])
    rules = replace(shown.rules, scheduler=snapshot.scheduler)
    warnings = shown.warnings + snapshot_warnings(snapshot)
    if shown.rules.scheduler not in (None, snapshot.scheduler):
        warnings.append(
            "The plan was made under other scheduler settings than the snapshot's, by which it was "
            "checked here. If it was made with --nova-conf or --config, give report the same."
        )
    sections = {
        "heat_map": heat_map(review.load),
        "groups": groups_table(review.load),
        "hosts": hosts_table(review.load),
        "freed": freed_table(shown, review.load.freed or ()),
        "actions": _actions_table(shown),
        "unresolved": unresolved_table(shown.unresolved, guest_names(snapshot, shown)),
    }
    staying = _staying(snapshot, shown)
    room = max(_ROOM - sum(len(piece.encode()) for piece in sections.values()), _LEAST_ROOM)
    # The guests that stay get their share by number, and the moves get all that they leave.
    share = room * len(staying) // max(len(staying) + len(shown.moves), 1)
    noun = "guests that do not move" if plan else "guests"
    guests = guests_table(noun, staying, {each.instance for each in shown.unresolved}, share)
    html = render(
        "report.html",
        snapshot=snapshot,
        plan=shown,
        has_plan=plan is not None,
        review=review,
        shortfall=shortfall or (_NOT_REACHED if failure else ""),
        load=review.load,
        cloud=cloud_name(snapshot.cloud),
        contents=contents(snapshot),
        rejections=list(map(rejection_text, review.rejections)),
        warnings=list(dict.fromkeys(warnings)),
        ram_mb=_ram_copied_mb(snapshot, shown),
        moves_note=moves_note(shown),
        faults=faults,
        freed_note=freed_note(shown, review.load.freed or (), load.before.serving),
        scope_text=scope_text(shown.scope),
        scope=settings(msgspec.to_builtins(shown.scope) or {}),
        parameters=settings(shown.parameters),
        filters=filter_names(rules),
        bar_chart=bar_chart,
        moves=moves_table(shown.moves, packed_bytes=room - min(len(guests), share)),
        guests=guests,
        staying=len(staying),
        **sections,
    )
    return Report(str(html), review.verdict)


def _staying(snapshot: Snapshot, plan: Plan) -> list[Instance]:
    loose = (action for action in plan.actions if action.action_type == "migrate")
    moving = {str(action.input_parameters.get("resource_id")) for action in loose}
    moving.update(move.instance for move in with_evacuations_as_moves(plan).moves)
    return [guest for guest in snapshot.instances if guest.id not in moving]


def _ram_copied_mb(snapshot: Snapshot, plan: Plan) -> int:
    ram = {flavor.name: flavor.ram_mb for flavor in snapshot.flavors}
    of_guest = {guest.id: ram[guest.flavor] for guest in snapshot.instances}
    return sum(of_guest.get(m.instance, 0) for m in plan.moves if m.migration_type == "live")


def _actions_table(plan: Plan) -> Markup:
    rows = [(action_text(action),) for action in plan.actions]
    return listing("actions", [Column("Action", "prose")], rows, always_search=False)
