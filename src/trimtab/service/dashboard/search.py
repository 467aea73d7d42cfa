"""Search the dashboard's lists, and the guests and hosts of a cloud. An exact name comes first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from flask import request
from sqlalchemy import Text, case, func, or_, select, type_coerce

from trimtab.model.plan import Plan
from trimtab.model.snapshot import Snapshot
from trimtab.report.html.guests import guest_state, name_and_id
from trimtab.service.store.database import Condition
from trimtab.service.store.tables import Action, ActionPlan, Audit
from trimtab.text import counted

_LONGEST_QUERY, _MOST_WORDS, _MATCHES_SHOWN = 255, 10, 20
_INPUTS = type_coerce(Action.input_parameters, Text)  # As it is stored: compact JSON.


class RowFilter(NamedTuple):
    """The conditions and the sort order that a search gives to `slice_of`."""

    conditions: Sequence[Condition] = ()
    order: Sequence[Any] = ()


class Match(NamedTuple):
    """A guest or host that a search found."""

    name: str
    id: str  # Of a guest that has a name as well.
    is_guest: bool
    text: str


class Matches(NamedTuple):
    """The best matches of a search, with the number of all matches."""

    best: list[Match]
    total: int


def query() -> str:
    return request.args.get("q", "")[:_LONGEST_QUERY].strip()


def audit_search() -> RowFilter:
    if not (text := query()):
        return RowFilter()
    columns = (Audit.name, Audit.uuid, Audit.strategy, Audit.state, Audit.status_message)
    is_exact = func.lower(Audit.name) == text.lower()
    return RowFilter([_holds(word, *columns) for word in _words(text)], [_first(is_exact)])


def plan_search(*, in_actions: bool) -> RowFilter:
    """`in_actions` also finds a plan by the guests and hosts of its actions."""
    if not (text := query()):
        return RowFilter()
    columns = (ActionPlan.uuid, ActionPlan.strategy, ActionPlan.state, ActionPlan.status_message)
    if not in_actions:
        return RowFilter([_holds(word, *columns) for word in _words(text)])

    def has_action(condition: Condition) -> Condition:
        return ActionPlan.uuid.in_(select(Action.plan_uuid).where(condition))

    conditions = [
        or_(_holds(word, *columns), has_action(_holds(word, _INPUTS))) for word in _words(text)
    ]
    return RowFilter(conditions, [_first(has_action(_has_input(text)))])


def action_search() -> RowFilter:
    if not (text := query()):
        return RowFilter()
    columns = (Action.description, Action.state, Action.status_message)
    conditions = [
        or_(_holds(word, *columns), _has_input(word, "resource_id", is_whole=False))
        for word in _words(text)
    ]
    return RowFilter(
        conditions, [_first(_has_input(text, "resource_name")), _first(_has_input(text))]
    )


def cloud_matches(snapshot: Snapshot, text: str, plan: Plan | None = None) -> Matches:
    """The guests and hosts whose name or id holds every word."""
    words = _words(text.lower())
    stops: defaultdict[str, list[str]] = defaultdict(list)
    for move in plan.moves if plan else ():
        stops[move.instance].append(move.destination)
    stuck = {entry.instance for entry in plan.unresolved} if plan else set()
    counts, found = Counter(guest.host for guest in snapshot.instances), []
    for host in snapshot.hosts:
        if all(word in host.name.lower() for word in words):
            about = (
                f"Host, {host.status} and {host.state}, with {counted(counts[host.name], 'guest')}."
            )
            found.append(Match(host.name, "", False, about))
    for guest in snapshot.instances:
        if all(word in f"{guest.label} {guest.id}".lower() for word in words):
            about = f"Guest on {guest.host}: {guest_state(guest)}."
            if guest.id in stops:
                about += f" The plan moves it to {', and then to '.join(stops[guest.id])}."
            elif guest.id in stuck:
                about += " The plan leaves it unresolved."
            elif plan:
                about += " No move is planned for it."
            found.append(Match(*name_and_id(guest.name, guest.id), True, about))

    def rank(match: Match) -> tuple[bool, bool, int]:
        is_exact = text.lower() in (match.name.lower(), match.id.lower())
        return match.name != text, not is_exact, len(match.name)

    return Matches(sorted(found, key=rank)[:_MATCHES_SHOWN], len(found))


def _words(text: str) -> list[str]:
    return text.split()[:_MOST_WORDS]


def _holds(word: str, *columns: Any) -> Condition:
    return or_(*(column.icontains(word, autoescape=True) for column in columns))


def _has_input(value: str, name: str = "", *, is_whole: bool = True) -> Condition:
    """Whether an action's input of this name, or any input, is the value or starts with it."""
    quoted = msgspec.json.encode(value).decode()
    return _holds(f'{name}":{quoted if is_whole else quoted[:-1]}', _INPUTS)


def _first(condition: Condition) -> Any:
    return case((condition, 0), else_=1)
