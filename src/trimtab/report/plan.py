"""A plan as text."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from trimtab.load.cloud_load import plan_load
from trimtab.load.host_loads import CloudLoad, HostLoads
from trimtab.model.actions import EVACUATE, Evacuate, inputs_of
from trimtab.model.plan import Action, Move, Plan, Unresolved
from trimtab.planner.effects import evacuation_as_move, host_of
from trimtab.planner.freed_hosts import freed_hosts
from trimtab.report.estimate import estimate_text
from trimtab.report.page import Page, Tone
from trimtab.strategies.wording.causes import split_causes, split_steps
from trimtab.text import counted

_BAR = 24  # Characters.
_UNRESOLVED_SHOWN = 5
_TONES: dict[str, Tone] = {"Solved": "good", "Nothing to do": "good", "Blocked": "bad"}
NO_NEXT_STEP = "No next step was found"
RAM_COPIED = "ram_copied_mb"  # In the `efficacy` of a plan with `minimize=ram`.


def write_plan(page: Page, plan: Plan) -> None:
    outcome = (plan.outcome or "plan").replace("_", " ").capitalize()
    if plan.alerts and plan.outcome == "nothing_to_do":
        outcome = "Needs attention"
    quality = plan.quality if plan.moves else None
    page.verdict(outcome, f"{plan.summary or ''} {quality or ''}", _TONES.get(outcome, "warning"))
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
    page.heading("Left unresolved", "warning")
    for entry in page.first(entries, _UNRESOLVED_SHOWN):
        page.bullet_with_list(*split_causes(entry.reason))
        if entry.instance:
            page.paragraph(f"Id: {entry.instance}", "    ")
        for step in split_steps(entry.next_step) if entry.next_step else ():
            page.paragraph(next_step_text(step), "    ", "      ")
        for number, suggestion in enumerate(entry.suggestions):
            opening = "Or" if number else "What would unblock it"
            page.paragraph(f"{opening}: {suggestion.text}", "    ", "      ")
    page.rest(len(entries), _UNRESOLVED_SHOWN)


def next_step_text(step: str) -> str:
    return step if step.startswith(NO_NEXT_STEP) else f"Next step: {step}"


def action_text(action: Action) -> str:
    inputs = action.input_parameters
    if action.action_type == EVACUATE:
        evacuation = inputs_of(EVACUATE, action)
        assert isinstance(evacuation, Evacuate)
        return str(replace(evacuation, resource_name=_label(evacuation_as_move(evacuation))))
    if host := host_of(action):
        reason = inputs.get("disabled_reason")
        if inputs["state"] in ("on", "off"):
            return f"switch {inputs['state']} {host}"
        if inputs["state"] == "enabled":
            return f"enable {host}"
        return f"disable {host}" + (f" ({reason})" if reason else "")
    return f"{action.action_type}: {', '.join(f'{k}={v}' for k, v in inputs.items())}"


def repeated_moves(moves: Sequence[Move]) -> str:
    """Such as `1 guest moves twice`. Empty if each guest has one move."""
    again = [count for count in Counter(move.instance for move in moves).values() if count > 1]
    if not again:
        return ""
    often = "twice" if max(again) == 2 else "more than once"
    return f"{counted(len(again), 'guest moves', 'guests move')} {often}"


def _write_moves(page: Page, plan: Plan) -> None:
    notes = [f"Moves, in {counted(len(plan.steps()), 'step')}", repeated_moves(plan.moves)]
    page.heading("; ".join(filter(None, notes)))
    moves = page.first(plan.moves)
    rows = [
        (str(move.step), _label(move), move.source, move.destination, move.migration_type)
        for move in moves
    ]
    page.table(("step", "guest", "from", "to", "type"), rows, [move.reason or "" for move in moves])
    page.rest(len(plan.moves))
    if plan.estimate:
        page.heading(estimate_text(plan.estimate))


def _label(move: Move) -> str:
    """Names need not be unique."""
    name = move.instance_name
    return f"{name} ({move.instance[:8]})" if name and name != move.instance else move.instance


def _write_loads(page: Page, plan: Plan, freed: set[str]) -> None:
    """A table for each metric. Each marks a host that stays over any threshold."""
    load = plan_load(plan)

    def mark(host: HostLoads) -> str:
        if host.name in freed:
            return "freed"
        over = [e.label for e in load.by_metric if e.is_over(e.named[host.name], "after")]
        if over and load.others:
            return f"hot ({', '.join(over)})"
        return "hot" if over else ""

    for each in load.by_metric:
        limit = f", threshold {each.threshold:g}" if load.others and each.threshold else ""
        page.heading(f"Load in percent ({each.metric}{limit})")
        _write_load_table(page, each, {host.name: mark(host) for host in load.hosts})


def _write_load_table(page: Page, load: CloudLoad, marks: dict[str, str]) -> None:
    """The hosts that stay hot come first, since a long table is cut short."""
    figures = [
        (host.name, host.before.percent, host.after.percent)
        for host in load.hosts
        if host.before.percent is not None and host.after.percent is not None
    ]
    figures.sort(key=lambda row: (not marks[row[0]].startswith("hot"), -max(row[1:])))
    top = max([1.0, *(max(row[1:]) for row in figures)])
    rows = [
        (name, f"{before:6.1f}", f"{after:5.1f}", _bar(before / top, after / top), marks[name])
        for name, before, after in page.first(figures)
    ]
    tones: list[Tone | None] = ["bad" if row[-1].startswith("hot") else None for row in rows]
    page.table(("host", "before", "after", "# stays, - goes, + comes", "result"), rows, tones=tones)
    page.rest(len(figures))


def _bar(*shares: float) -> str:
    before, after = (round(_BAR * share) for share in shares)
    return "#" * min(before, after) + "-" * (before - after) + "+" * (after - before)
