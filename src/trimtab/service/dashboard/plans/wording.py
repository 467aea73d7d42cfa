"""Reword a stored status for a page: as a thing of the past, and with no internal id."""

import re
from collections.abc import Iterable

from sqlalchemy import or_, select

from trimtab.service.dashboard.links import UUID
from trimtab.service.dashboard.page_request import page_request
from trimtab.service.store.tables import Action

# A status is written once, and what held a plan back may be over when it is read.
_PAST = {
    "automation is paused": "automation was paused",
    "automation has paused itself": "automation had paused itself",
    "it is outside the time windows": "it was outside the time windows",
    " is down (": " was down (",
    " are down (": " were down (",
}
_ACTION = re.compile(rf"\b(?:(?:move|action)-\d+|{UUID})\b")


def in_the_past(status: str) -> str:
    for present, past in _PAST.items():
        if "automation" in status or "down" not in present:
            status = status.replace(present, past)
    return status


def with_actions_named(plan_uuid: str, texts: Iterable[str]) -> dict[str, str]:
    """For each text, the same with what an action does in place of its uuid or key."""
    distinct = set(texts)
    names: dict[str, str] = {}
    if ids := {found for text in distinct for found in _ACTION.findall(text)}:
        named = or_(Action.uuid.in_(ids), Action.key.in_(ids))
        with page_request.store.reading() as session:
            for action in session.scalars(
                select(Action).where(Action.plan_uuid == plan_uuid, named)
            ):
                names[action.uuid] = names[action.key] = f"“{action_name(action)}”"
    return {t: _ACTION.sub(lambda m: names.get(m[0], m[0]), in_the_past(t)) for t in distinct}


def action_name(action: Action) -> str:
    """What it does, without the reason."""
    if action.action_type != "migrate":
        return action.description
    inputs = action.input_parameters
    guest = inputs.get("resource_name") or inputs["resource_id"]
    return f"move {guest} to {inputs.get('destination_node', 'any host')}"
