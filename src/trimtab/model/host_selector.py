"""Find the hosts that a user means by names, patterns, `aggregate:NAME` and `zone:NAME`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec.structs import replace

from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Host, Snapshot
from trimtab.text import did_you_mean, listed

GROUP_PREFIXES = ("aggregate:", "zone:")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")
_RANGE_OF_NUMBERS = re.compile(r"\[[^\]]*(\d\d-\d|\d-\d\d|,)[^\]]*\]")


def split_selectors(words: Iterable[str]) -> list[str]:
    """The selectors in a command's arguments, each of which may hold several between commas."""
    parts = (part.strip() for word in words for part in _COMMA_OUTSIDE_BRACKETS.split(word))
    return [part for part in parts if part]


def select_hosts(snapshot: Snapshot, words: Iterable[str]) -> list[str]:
    """The names of the hosts, each once, in the order of the words and then by name.

    Raises InputError if any selector matches no host, or matches one that could not be read.
    """
    unread = [Host(name, 0, 0, 0) for name in snapshot.unread_hosts]
    cluster = Cluster(replace(snapshot, hosts=snapshot.hosts + unread))
    found = (name for selector in split_selectors(words) for name in _select(cluster, selector))
    names = list(dict.fromkeys(found))
    if missed := sorted(set(names).intersection(snapshot.unread_hosts)):
        raise InputError(f"{listed(missed)} could not be read, because a cell of Nova is down")
    return names


def _select(cluster: Cluster, selector: str) -> list[str]:
    if selector in cluster.host_named:
        return [selector]
    groups = _groups(cluster)
    if selector.startswith(GROUP_PREFIXES):
        kind, _, name = selector.partition(":")
        known = [each.removeprefix(f"{kind}:") for each in groups if each.startswith(f"{kind}:")]
        if not (names := _matching(name.strip(), known)):
            raise InputError(f"there is no {kind} {name!r}.{did_you_mean(name, known)}")
        if not (hosts := {host for each in names for host in groups[f"{kind}:{each}"]}):
            raise InputError(f"the {kind} {name!r} has no host")
        return sorted(hosts)
    if matches := _matching(selector, cluster.host_named):
        return matches
    if any(mark in selector for mark in "*?["):
        raise InputError(f"the pattern {selector!r} matches no host")
    meant = [prefix + selector for prefix in GROUP_PREFIXES if prefix + selector in groups]
    hint = did_you_mean(selector, [*cluster.host_named, *groups])
    raise InputError(
        f"there is no host {selector!r}." + (f" Did you mean {meant[0]!r}?" if meant else hint)
    )


def _matching(pattern: str, names: Iterable[str]) -> list[str]:
    if pattern in (names := list(names)):
        return [pattern]
    if _RANGE_OF_NUMBERS.search(pattern):  # As a pattern, node-[1-12] is node-1 and node-2.
        raise InputError(
            f"{pattern!r}: brackets match one character, as in node-0[1-9]. "
            "For a longer range, give several patterns, or use the shell's node-{01..12}."
        )
    return sorted(name for name in names if fnmatchcase(name, pattern))


def _groups(cluster: Cluster) -> dict[str, list[str]]:
    """The hosts of each aggregate and zone, by its selector."""
    groups: dict[str, list[str]] = {
        f"aggregate:{each.name}": [] for each in cluster.snapshot.aggregates
    }
    for host in cluster.hosts:
        groups.setdefault(f"zone:{host.zone}", []).append(host.name)
        for aggregate in host.membership.aggregates:
            groups[f"aggregate:{aggregate.name}"].append(host.name)
    return groups
