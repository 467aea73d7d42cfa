"""Which hosts a consolidation frees, and the sentences that count them."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab.model.plan import Plan
from trimtab.planner.effects import host_of
from trimtab.text import counted, listed

_NAMED = 3


class FreedHosts(NamedTuple):
    """The names of the hosts that `released_compute_nodes_count` counts."""

    emptied: Sequence[str] = ()
    already_empty: Sequence[str] = ()  # The plan only disables them.

    @property
    def names(self) -> list[str]:
        return sorted([*self.emptied, *self.already_empty])


def freed_hosts(plan: Plan) -> FreedHosts | None:
    """None for any other plan. A consolidation empties every host that loses a guest."""
    if "released_compute_nodes_count" not in plan.efficacy:
        return None
    emptied = {move.source for move in plan.moves}
    disabled = {
        host
        for action in plan.actions
        if (host := host_of(action)) and action.input_parameters.get("state") == "disabled"
    }
    return FreedHosts(sorted(emptied), sorted(disabled - emptied))


def achievement(freed: FreedHosts, filled: Sequence[str], moves: int, hosts: int) -> list[str]:
    """For a plan that frees a host. `filled` are the empty hosts that take guests."""
    share = f"{len(freed.names):,} of {counted(hosts, 'host')}"
    if moves:
        sentences = [f"{counted(moves, 'move')} {'frees' if moves == 1 else 'free'} {share}."]
    else:
        sentences = [f"{share} can be freed with no move."]
    for verb, names, noun in (
        ("empties", freed.emptied, "host"),
        ("disables", freed.already_empty, "already empty host"),
        ("fills", filled, "empty host"),
    ):
        if names:
            examples = listed(sorted(names), _NAMED)
            sentences.append(f"The plan {verb} {counted(len(names), noun)} ({examples}).")
    return sentences


def not_counted(idle: int, outside: int) -> list[str]:
    """The hosts that are neither freed nor kept, so that the figures add up to the cloud."""
    sentences = []
    if idle:
        sentences.append(f"The plan leaves {counted(idle, 'already empty host')} enabled.")
    if outside:
        hosts = counted(outside, "host that is", "hosts that are")
        sentences.append(f"The figures leave out {hosts} disabled, down or out of scope.")
    return sentences
