"""The order in which the guests of a failed host are placed."""

from collections.abc import Sequence

from trimtab.failover.evacuees import Evacuee

Order = list[tuple[Evacuee, Sequence[Evacuee]]]  # Each with those that must follow it to its host.


def hardest_first(evacuee: Evacuee) -> tuple[object, ...]:
    """Ids settle ties, so the way in which guests came to the host makes no difference."""
    kind, ident = evacuee.kind, evacuee.request.instance.id
    return not evacuee.rules, kind.choices, -kind.demand[1], -kind.demand[0], ident


def with_followers(order: list[Evacuee]) -> Order:
    """A guest that a same_host hint names comes just before those who follow it, given with it."""
    hinting = [each for each in order if each.rules and each.request.instance.hint("same_host")]
    if not hinting:
        return [(each, ()) for each in order]
    by_id = {each.request.instance.id: each for each in order}
    units = {each: [each] for each in order}
    for follower in hinting:
        named = (by_id[i] for i in follower.request.instance.hint("same_host") if i in by_id)
        own = units[follower]
        if leader := next((each for each in named if units[each] is not own), None):
            units[leader] += own
            units.update(dict.fromkeys(own, units[leader]))
    distinct = {units[each][0]: units[each] for each in order}.values()
    return [(each, () if at else unit[1:]) for unit in distinct for at, each in enumerate(unit)]
