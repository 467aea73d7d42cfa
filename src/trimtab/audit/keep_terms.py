"""Hold any strategy to tenants' daily limits, and say when the wait of a held guest ends.

If a plan moves too many of a project's guests, the limit goes to some of them. The others are
held back, and the strategy plans again.
"""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import replace

from trimtab.audit.outcome import first_moves
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Instance
from trimtab.planner.schedule import Relocation
from trimtab.strategies.base import Proposal
from trimtab.tenants.hours import first_opening, local_time
from trimtab.tenants.ledger import Quota, move_seconds
from trimtab.tenants.planning import PlannedTerms
from trimtab.text import counted, listed

_MOST_ROUNDS = 9  # Each is a whole search.
_FREE_ROUNDS = 6  # After these, no further guest that has a daily limit may join the plan.


def keeping_terms(
    cluster: Cluster, terms: PlannedTerms, proposal: Proposal, plan_again: Callable[[], Proposal]
) -> Proposal:
    """The proposal, or another that keeps to the terms. `plan_again` must heed `terms`."""
    if not terms.index.terms:
        return proposal
    for number in range(_MOST_ROUNDS):
        if not (over := terms.ledger.overdrawn(move.request.instance for move in proposal.moves)):
            break
        if number == _FREE_ROUNDS:
            over = terms.ledger.overdrawn(cluster.snapshot.instances) | over
        chosen = _chosen(terms, proposal.moves)
        terms.chosen |= {quota: chosen[quota] for quota in over}
        cluster.reset()
        proposal = plan_again()
    if terms.chosen:  # The search has proved nothing about other choices of guests.
        proposal = dataclasses.replace(proposal, optimal=None, lower_bound=None, quality=None)
    return _up_to_a_breach(cluster, terms, proposal)


def _chosen(terms: PlannedTerms, moves: list[Relocation]) -> defaultdict[Quota, set[str]]:
    """Whole hosts first, in the plan's order, and then single guests.

    Guests that only make room come last, since another project's guest may do as well.
    """
    destinations, by_host = {move.destination for move in moves}, defaultdict(list)
    for move in sorted(moves, key=lambda move: move.request.source in destinations):
        by_host[move.request.source].append(move.request.instance)
    times = Counter(move.request.instance.id for move in moves)  # A guest that parks moves twice.
    chosen, used, taken = defaultdict[Quota, set[str]](set), Counter[Quota](), set[str]()
    for unit in (*by_host.values(), *([guest] for own in by_host.values() for guest in own)):
        new = [
            (q, guest.id)
            for guest in unit
            if guest.id not in taken
            for q in terms.index.daily(guest)
        ]
        wanted = Counter(quota for quota, ident in new for _ in range(times[ident]))
        if all(used[quota] + count <= terms.ledger.room(quota) for quota, count in wanted.items()):
            used += wanted
            for quota, ident in new:
                chosen[quota].add(ident)
                taken.add(ident)
    return chosen


def _up_to_a_breach(cluster: Cluster, terms: PlannedTerms, proposal: Proposal) -> Proposal:
    """A plug-in may know nothing of terms. Its first moves are legal by themselves."""
    ledger = terms.ledger_after(())
    for position, move in enumerate(proposal.moves):
        guest = move.request.instance
        if hold := ledger.hold(guest, move_seconds(cluster, guest)):
            return first_moves(proposal, position, f"for {guest.label}, {hold.refusal}")
        ledger.record(guest, ledger.now)
    return proposal


def with_waits(cluster: Cluster, terms: PlannedTerms, plan: Plan) -> Plan:
    """The plan, with the time from which each unresolved guest may move."""
    if not terms.index.terms:
        return plan
    moved = [cluster.instances[move.instance] for move in plan.moves]
    ledger, ends, entries = terms.ledger_after(moved), dict[str, float](), []
    for entry in plan.unresolved:
        guest = cluster.instances.get(entry.instance or "")
        until = terms.all_free_at([guest], ledger) if guest and terms.hold(guest) else 0
        if guest and until > ledger.now:
            ends[guest.id] = until
            if until < math.inf:
                entry = replace(entry, not_before=datetime.fromtimestamp(math.ceil(until), UTC))
        entries.append(entry)
    summary = plan.summary or ""
    if held := [cluster.instances[ident] for ident in ends]:
        first = min(held, key=lambda guest: ends[guest.id])
        wait = _wait(terms, first, ends[first.id], terms.all_free_at(held, ledger))
        summary += f" Tenants' terms hold {counted(len(held), 'guest')}. {wait}"
    warnings = [*plan.warnings, *_late_warnings(terms, moved, plan)]
    return replace(plan, summary=summary, unresolved=entries, warnings=warnings)


def _wait(terms: PlannedTerms, first: Instance, begins: float, ends: float) -> str:
    if begins == math.inf:
        return "The terms leave no time to move them."
    own = terms.index.of(first)[0]
    opening = f"The wait ends on {local_time(own, begins)}"
    if ends == begins:
        return f"{opening}."
    if ends == math.inf:
        return f"{opening} for the first guest. The terms never let all guests move at once."
    return f"{opening} for the first guest, and on {local_time(own, ends)} for all."


def _late_warnings(terms: PlannedTerms, moved: list[Instance], plan: Plan) -> list[str]:
    now, seconds = terms.ledger.now, plan.estimate.seconds if plan.estimate else 0
    bound = {each: None for guest in moved for each in terms.index.of(guest)}
    if not (late := [each.name for each in bound if first_opening([each], now, seconds) > now]):
        return []
    return [
        f"The plan may last into the closed hours of the terms {listed(late)}. "
        "The applier then leaves out the moves that are too late."
    ]
