"""What a defragmenting plan achieves, in words and in figures."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from trimtab.model.plan import Unresolved
from trimtab.strategies.defragment.parameters import DefragmentParameters
from trimtab.text import counted


class Room(NamedTuple):
    """How many new guests of one flavor fit."""

    flavor: str
    before: int
    after: int
    bound: int  # No plan within `max_migrations` makes more fit.
    uncapped_bound: int  # Nor does any plan.
    suits_a_host: bool


def summary(rooms: list[Room], moves: int, given: DefragmentParameters) -> str:
    sentences = [_sentence(room, moves, given) for room in rooms]
    if len(rooms) > 1:
        sentences.append("Each flavor is counted as if the others were not booted.")
    return " ".join(sentences)


def unresolved(
    rooms: list[Room], given: DefragmentParameters, held: Callable[[], Counter[str]]
) -> list[Unresolved]:
    """Without `count` there is no target to miss, unless not even one guest fits.

    `held` counts the guests that may not move at all, by rule.
    """
    return [_shortage(room, given, held) for room in rooms if room.after < (given.count or 1)]


def efficacy(rooms: list[Room], moves: int) -> dict[str, float]:
    figures = {"instance_migrations_count": float(moves)}
    for room in rooms:
        suffix = f":{room.flavor}" if len(rooms) > 1 else ""
        figures[f"fit_before{suffix}"] = room.before
        figures[f"fit_after{suffix}"] = room.after
        figures[f"fit_at_most{suffix}"] = room.bound
    return figures


def _sentence(room: Room, moves: int, given: DefragmentParameters) -> str:
    kind = f"of flavor {room.flavor}" + (f" in zone {given.zone}" if given.zone else "")
    text = f"There is room for {counted(room.before, 'new guest')} {kind} now"
    text += f", and for {room.after:,} after {counted(moves, 'move')}." if moves else "."
    if not moves and room.before >= (given.count or room.uncapped_bound + 1):
        return text
    if not moves and room.bound > room.before:
        text += " No moves were found that make more room."
    cap = given.max_migrations
    plan = f"No plan of {counted(cap, 'move')}" if cap else "No plan"
    return f"{text} {plan} can make room for more than {room.bound:,}."


def _shortage(
    room: Room, given: DefragmentParameters, held: Callable[[], Counter[str]]
) -> Unresolved:
    wanted, flavor = given.count or 1, room.flavor
    reason = f"Room is missing for {counted(wanted - room.after, 'guest')} of flavor {flavor}."
    if not room.suits_a_host:
        cause = "No host would take that flavor, even if it were empty."
        step = "Run `trimtab place` with this flavor. It names the rule that refuses each host."
    elif room.uncapped_bound < wanted:
        cause = f"The free room is enough for at most {room.uncapped_bound:,}."
        step = "Add hosts, or delete guests. `trimtab capacity` says what runs out first."
    elif room.bound < wanted:
        cause = f"It takes more moves than max_migrations={given.max_migrations}."
        step = "Raise max_migrations."
    else:
        cause = "The search found no place for the guests that are in the way."
        more = ["--time-limit 60"] + ([] if given.cross_zones else ["-p cross_zones=true"])
        more += ["a higher ceiling"] * bool(given.ceiling)
        more += ["a higher max_migrations"] * bool(given.max_migrations)
        step = f"Plan again with one of these: {', '.join(more)}."
        if rules := held():
            causes = ", ".join(f"{rule}: {count:,}" for rule, count in rules.most_common())
            cause += f" {counted(rules.total(), 'guest')} may not move at all ({causes})."
            step = f"If those guests are in the way, lift what holds them. If not: {step}"
    return Unresolved(reason=f"{reason} {cause}", next_step=step)
