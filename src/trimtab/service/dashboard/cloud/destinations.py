"""Where a guest may go, and why not elsewhere. A page judges only the hosts that it shows."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from trimtab.errors import InputError
from trimtab.filters.base import Refusal
from trimtab.filters.manager import judge
from trimtab.load.host_loads import Reading
from trimtab.load.measures import ALLOCATED_RAM, CPU
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance, MigrationType
from trimtab.service.dashboard.cloud.view import CloudView
from trimtab.service.dashboard.paging import Slice, slice_from
from trimtab.text import did_you_mean

HOSTS_AT_A_TIME = 100


class Verdict(NamedTuple):
    """What the rules say of one host as a guest's destination."""

    host: str
    refusals: list[Refusal]  # Nova's. The guest's own blockers are not repeated.
    avoided: list[Refusal]  # The policies that the move would break.
    cpu: Reading
    ram: Reading  # Allocated.


class RuleCount(NamedTuple):
    """How many hosts one rule closes to a guest."""

    rule: str
    hosts: int
    example: str


class Destinations(NamedTuple):
    """One page of verdicts, with the best hosts first."""

    request: Request
    immovable: list[Refusal]
    page: Slice[Verdict]
    rules: list[RuleCount]  # If there are other pages, only the rules that no move changes.
    asked: Verdict | None  # Of the host that was named.
    warnings: list[str]

    @property
    def is_whole(self) -> bool:
        return len(self.page.rows) == self.page.total

    @property
    def accepting(self) -> int:
        return 0 if self.immovable else sum(not each.refusals for each in self.page.rows)


def destinations(
    cloud: CloudView, guest: Instance, host: str = "", migration_type: MigrationType | None = None
) -> Destinations:
    """Raises InputError if `host` is given and unknown."""
    cluster = cloud.cluster
    if host and host not in cluster.host_named:
        like = (e.name for e in cloud.names.search(host[:-1] or host) if e.kind == "hosts")
        raise InputError(f"There is no host {host!r}.{did_you_mean(host, like)}")
    with cloud.lock:  # The rules keep caches of their own.
        request, order = cluster.request(guest, migration_type), cloud.least_busy_first
        order = order[order != request.source.index]
        is_open = cloud.feasibility.feasible_hosts(request).hosts.mask[order]
        ranked = np.concatenate([order[is_open], order[~is_open]])
        indexes: Slice[int] = slice_from(ranked, HOSTS_AT_A_TIME)
        verdicts = [_verdict(cloud, request, cluster.hosts[at]) for at in indexes.rows]
        verdicts.sort(key=lambda each: (bool(each.refusals), bool(each.avoided)))
        is_whole = len(verdicts) == indexes.total
        return Destinations(
            request,
            cloud.manager.blockers(request),
            Slice(verdicts, *indexes[1:]),
            sorted(
                _counts(verdicts) if is_whole else _fixed(cloud, request), key=lambda r: -r.hosts
            ),
            _verdict(cloud, request, cluster.host_named[host]) if host else None,
            cloud.warnings,
        )


def _verdict(cloud: CloudView, request: Request, host: HostState) -> Verdict:
    refusals = cloud.manager.refusals(request, host)
    avoided = [] if refusals else cloud.manager.policy_refusals(request, host)
    loads = cloud.reading(host.name, CPU), cloud.reading(host.name, ALLOCATED_RAM)
    return Verdict(host.name, refusals, avoided, *loads)


def _counts(verdicts: list[Verdict]) -> list[RuleCount]:
    refusals = [refusal for verdict in verdicts for refusal in verdict.refusals]
    examples = {each.rule: each.reason for each in reversed(refusals)}
    counts = Counter(each.rule for each in refusals)
    return [RuleCount(rule, count, examples[rule]) for rule, count in counts.items()]


def _fixed(cloud: CloudView, request: Request) -> list[RuleCount]:
    found = []
    for rule, allowed in cloud.feasibility.fixed_verdicts(request):
        closed = np.flatnonzero(~allowed)
        closed = closed[closed != request.source.index]
        if rule in cloud.manager.filters and len(closed):
            example = judge([rule], request, cloud.cluster.hosts[closed[0]])[0]
            found.append(RuleCount(rule.name, len(closed), example.reason))
    return found
