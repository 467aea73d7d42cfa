"""A plan as text."""

from trimtab.model.plan import Action, HostLoad, Move, Plan, Unresolved
from trimtab.planner.effects import host_of
from trimtab.planner.freed_hosts import freed_hosts
from trimtab.report.page import Page
from trimtab.text import counted

_BAR = 24  # Characters.
_UNRESOLVED_SHOWN = 5


def write_plan(page: Page, plan: Plan) -> None:
    outcome = (plan.outcome or "plan").replace("_", " ").capitalize()
    if plan.alerts and plan.outcome == "nothing_to_do":
        outcome = "Needs attention"
    quality = plan.quality if plan.moves else None
    page.paragraph(f"{outcome}: {plan.summary or ''} {quality or ''}")
    freed = freed_hosts(plan)
    if freed:
        lines = [*freed.emptied, *(f"{name} (already empty)" for name in freed.already_empty)]
        page.bullets(f"Hosts freed ({len(lines):,})", lines)
    page.bullets("Actions", [action_text(each) for each in plan.actions])
    if plan.moves:
        _write_moves(page, plan)
    if plan.loads:
        _write_loads(page, plan, set(freed.names) if freed else set())
    write_unresolved(page, plan.unresolved)
    page.bullets("Warnings", plan.warnings)


def write_unresolved(page: Page, entries: list[Unresolved]) -> None:
    if not entries:
        return
    page.heading("Left unresolved")
    for entry in page.first(entries, _UNRESOLVED_SHOWN):
        page.paragraph(entry.reason, "  - ", "    ")
        if entry.instance:
            page.paragraph(f"Id: {entry.instance}", "    ")
        if entry.next_step:
            page.paragraph(f"Next step: {entry.next_step}", "    ", "      ")
        for number, suggestion in enumerate(entry.suggestions):
            opening = "Or" if number else "What would unblock it"
            page.paragraph(f"{opening}: {suggestion.text}", "    ", "      ")
    page.rest(len(entries), _UNRESOLVED_SHOWN)


def action_text(action: Action) -> str:
    inputs = action.input_parameters
    if host := host_of(action):
        reason = inputs.get("disabled_reason")
        if inputs["state"] == "enabled":
            return f"enable {host}"
        return f"disable {host}" + (f" ({reason})" if reason else "")
    return f"{action.action_type}: {', '.join(f'{k}={v}' for k, v in inputs.items())}"


def _write_moves(page: Page, plan: Plan) -> None:
    page.heading(f"Moves, in {counted(len(plan.steps()), 'step')}")
    moves = page.first(plan.moves)
    rows = [
        (str(move.step), _label(move), move.source, move.destination, move.migration_type)
        for move in moves
    ]
    page.table(("step", "guest", "from", "to", "type"), rows, [move.reason or "" for move in moves])
    page.rest(len(plan.moves))


def _label(move: Move) -> str:
    """Names need not be unique."""
    name = move.instance_name
    return f"{name} ({move.instance[:8]})" if name and name != move.instance else move.instance


def _write_loads(page: Page, plan: Plan, freed: set[str]) -> None:
    threshold = plan.parameters.get("threshold")

    def mark(load: HostLoad) -> str:
        if load.host in freed:
            return "freed"
        return "hot" if threshold is not None and load.after > round(threshold, 4) else ""

    page.heading(f"Load in percent ({plan.metric})")
    loads = sorted(plan.loads, key=lambda load: -max(load.before, load.after))
    top = max(loads[0].before, loads[0].after, 1.0)
    rows = [
        (
            load.host,
            f"{load.before:6.1f}",
            f"{load.after:5.1f}",
            _bar(load, top),
            mark(load),
        )
        for load in page.first(loads)
    ]
    page.table(("host", "before", "after", "# stays, - goes, + comes", "left"), rows)
    page.rest(len(loads))


def _bar(load: HostLoad, top: float) -> str:
    before, after = (round(_BAR * percent / top) for percent in (load.before, load.after))
    return "#" * min(before, after) + "-" * (before - after) + "+" * (after - before)
