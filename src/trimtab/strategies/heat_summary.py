"""What a balancing plan achieves, in a sentence or two."""

import numpy as np

from trimtab.search.heat import NOISE, Heat
from trimtab.search.outlook import Precaution
from trimtab.text import counted, listed


def waiting(heat: Heat) -> list[int]:
    """The hosts that are over the threshold, but have not been for long enough."""
    return [] if heat.goal.closed is None else np.flatnonzero(heat.goal.closed).tolist()


def why_no_move(*, proved: bool, ran_out: bool) -> str:
    if proved:
        return "no move helps"
    if ran_out:
        return "the time limit ended the search before it found a move"
    return "the search found no move that helps"


def summary_of(
    heat: Heat,
    moves: int,
    still_hot: int,
    precautions: list[Precaution],
    sustained: int,
    no_move: str,
    *,
    is_default: bool,
) -> str:
    limit = f"{heat.goal.threshold:g}% {heat.goal.load.label}"
    mean = f"the mean is {heat.mean:.1f}%"
    if is_default:
        limit += f" (the default threshold; {mean})"
    elif heat.hot and not moves:
        limit += f" ({mean})"
    brief = [heat.hosts[host].name for host in waiting(heat)]
    sentences = [] if brief and not heat.hot else [_relief(heat, limit, moves, still_hot, no_move)]
    if brief:
        verb, has = ("is", "has") if len(brief) == 1 else ("are", "have")
        sentences.append(
            f"{counted(len(brief), 'host')} ({listed(brief, 3)}) {verb} over {limit}, but {has} "
            f"not been seen so for {sustained:,} s yet."
        )
    if precautions:
        hosts = counted(len({each.piece.home for each in precautions}), "host")
        count = counted(len(precautions), "more move" if moves else "move")
        verb = "relieves" if len(precautions) == 1 else "relieve"
        sentences.append(f"{count} {verb} {hosts} that may soon be hot.")
    return " ".join(sentences)


def _relief(heat: Heat, limit: str, count: int, still_hot: int, no_move: str) -> str:
    in_scope = heat.goal.counted[heat.census.host]
    hot, moves = len(heat.hot), counted(count, "move")
    if not hot and (unknown := int((heat.goal.load.unknown & in_scope).sum())):
        return f"No host is known to be over {limit}, with {counted(unknown, 'guest')} unmeasured."
    if not hot:
        others_over = (heat.before > heat.goal.threshold + NOISE).any()
        among = " in service and in the scope" if others_over else ""
        return f"No host{among} is over {limit}."
    if not count:
        verb = "is" if hot == 1 else "are"
        return f"{counted(hot, 'host')} {verb} over {limit}, and {no_move}."
    verb = "brings" if count == 1 else "bring"
    if not still_hot:
        return (
            f"{moves} {verb} {'all ' if hot > 1 else ''}{counted(hot, 'hot host')} under {limit}."
        )
    return (
        f"{moves} {verb} {hot - still_hot:,} of {counted(hot, 'hot host')} under {limit}; "
        f"{still_hot:,} {'stays' if still_hot == 1 else 'stay'} hot."
    )
