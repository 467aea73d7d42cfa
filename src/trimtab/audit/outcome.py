"""What a proposal comes to: its moves within the cap, its outcome and its quality."""

from trimtab.model.plan import Outcome, Unresolved
from trimtab.strategies.base import Proposal
from trimtab.text import counted


def within_the_cap(proposal: Proposal, cap: int | None) -> Proposal:
    """A plug-in may know nothing of `max_migrations`. Its first moves are legal by themselves."""
    if not (isinstance(cap, int) and 0 < cap < len(proposal.moves)):
        return proposal
    return first_moves(proposal, cap, f"max_migrations={cap} is reached")


def first_moves(proposal: Proposal, cap: int, why: str) -> Proposal:
    """The proposal up to a number of moves. The guests of the other moves are unresolved."""
    left = [move.request for move in proposal.moves[cap:]]
    return Proposal(
        f"The plan has the first {cap:,} of {counted(len(proposal.moves), 'move')}: {why}.",
        proposal.moves[:cap],
        proposal.actions,
        proposal.unresolved
        + [
            Unresolved(
                host=each.source.name,
                instance=each.instance.id,
                reason=f"{each.instance.label} stays on {each.source.name}: {why}.",
            )
            for each in left
        ],
        proposal.warnings,
        most_at_once=proposal.most_at_once,
    )


def outcome_of(proposal: Proposal) -> Outcome:
    only_disables = all(a.input_parameters.get("state") == "disabled" for a in proposal.actions)
    if proposal.unresolved and not proposal.moves and only_disables:
        return "blocked"
    if proposal.moves or proposal.actions:
        return "partial" if proposal.unresolved else "solved"
    return "nothing_to_do"


def summary_of(proposal: Proposal, cap: int | None) -> str:
    """It names a cap that has left something undone."""
    is_reached = proposal.unresolved and len(proposal.moves) == cap
    if is_reached and "max_migrations" not in proposal.summary:
        return f"{proposal.summary} The plan stops at max_migrations={cap}."
    return proposal.summary


def quality_of(proposal: Proposal, cap: int | None) -> str | None:
    if proposal.optimal:
        within = f" within max_migrations={cap}" if cap and proposal.unresolved else ""
        return f"The plan is optimal{within}."
    if proposal.quality or proposal.lower_bound is None:
        return proposal.quality
    caveat = " Another plan might resolve more." if proposal.unresolved else ""
    if extra := len(proposal.moves) - proposal.lower_bound:
        return f"The plan has at most {counted(extra, 'move')} more than the best possible.{caveat}"
    return f"No plan with fewer moves achieves as much.{caveat}"
