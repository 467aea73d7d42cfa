"""An explanation as text and as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from trimtab.filters.base import Refusal
from trimtab.queries.explain import Explanation
from trimtab.report.page import Page
from trimtab.strategies.wording.refusals import SWITCHES
from trimtab.text import counted

_NAMES_SHOWN = 40


def explanation_json(found: Explanation) -> dict[str, Any]:
    return {
        "instance": found.instance.id,
        "name": found.instance.name,
        "host": found.instance.host,
        "migration_type": found.migration_type,
        "immovable": [refusal.rule for refusal in found.immovable],
        "accepted": found.accepted,
        "rejected": _rules(found.rejected),
        "avoided": _rules(found.avoided),
        "details": {
            host: [str(refusal) for refusal in refusals]
            for host, refusals in (found.rejected | found.avoided).items()
        },
        "stages": [stage._asdict() for stage in found.stages],
        "warnings": found.warnings,
    }


def write_explanation(page: Page, found: Explanation, host: str | None) -> None:
    guest, others = found.instance, len(found.accepted) + len(found.rejected) - 1
    ident = f" ({guest.id})" if guest.label != guest.id else ""
    page.paragraph(
        f"{guest.label}{ident} is on {guest.host}. It may move {found.migration_type} to "
        f"{len(found.accepted):,} of {counted(others, 'other host')}."
    )
    liftable = all(refusal.rule in SWITCHES for refusal in found.immovable)
    title = "It is held back" if liftable else "It cannot move at all"
    page.bullets(title, _with_opt_ins(found.immovable))
    if host in found.rejected:
        page.bullets(f"Why it cannot move to {host}", _with_opt_ins(found.rejected[host]), 100)
    elif host in found.avoided:
        title = f"Nova would accept {host}, but plans avoid it by default"
        page.bullets(title, _with_opt_ins(found.avoided[host]))
    elif host:
        page.heading(f"Nova would accept {host}.")
    if found.stages:
        page.heading("Hosts that each rule leaves")
        rows = [(each.rule, f"{each.refuses:,}", f"{each.leaves:,}") for each in found.stages]
        notes = [f"For example: {each.example}" for each in found.stages]
        page.table(("rule", "refuses", "leaves"), rows, notes)
    _write_names(page, "Accepted", [name for name in found.accepted if name not in found.avoided])
    by_rule: dict[str, list[str]] = {}
    for name, refusals in found.avoided.items():
        by_rule.setdefault(refusals[0].rule, []).append(name)
    for rule, names in by_rule.items():
        _write_names(page, f"Accepted by Nova, but avoided by plans ({rule})", names)
        if rule in SWITCHES:
            page.paragraph(_opt_in(rule), "  ")
    page.bullets("Warnings", found.warnings)


def _with_opt_ins(refusals: Sequence[Refusal]) -> list[str]:
    return [f"{r}. {_opt_in(r.rule)}" if r.rule in SWITCHES else str(r) for r in refusals]


def _opt_in(rule: str) -> str:
    return f"To lift this rule, give -p {SWITCHES[rule]}=true."


def _write_names(page: Page, title: str, names: list[str]) -> None:
    if names:
        page.heading(title)
        page.paragraph(", ".join(page.first(names, _NAMES_SHOWN)), "  ")
        page.rest(len(names), _NAMES_SHOWN)


def _rules(verdicts: Mapping[str, Sequence[Refusal]]) -> dict[str, list[str]]:
    return {host: [refusal.rule for refusal in refusals] for host, refusals in verdicts.items()}
