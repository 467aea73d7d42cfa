"""What a proposal comes to: its moves within the cap, its outcome and its quality."""

from trimtab.model.plan import Outcome, Unresolved
from trimtab.strategies.base import Proposal
from trimtab.text import counted


def within_the_cap(proposal: Proposal, cap: int | None) -> Proposal:
    """A plug-in may know nothing of `max_migrations`. Its first moves are legal by themselves."""
    if not (isinstance(cap, int) and 0 < cap < len(proposal.moves)):
        return proposal
    left = [move.request for move in proposal.moves[cap:]]
    why = f"max_migrations={cap} is reached"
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


def quality_of(proposal: Proposal) -> str | None:
    if proposal.optimal:
        return "The plan is optimal."
    if proposal.quality or proposal.lower_bound is None:
        return proposal.quality
    extra = counted(len(proposal.moves) - proposal.lower_bound, "move")
    caveat = ", though another might leave less undone" if proposal.unresolved else ""
    return f"The plan has at most {extra} more than the best possible{caveat}."
