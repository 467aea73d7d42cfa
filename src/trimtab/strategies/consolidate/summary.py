"""The sentences that count the hosts which a consolidation frees."""

from collections.abc import Sequence

from trimtab.planner.freed_hosts import FreedHosts
from trimtab.text import counted, listed

_NAMED = 3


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
