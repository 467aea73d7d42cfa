"""Why the rules refuse an action, as the reason of its outcome."""

from collections.abc import Sequence

from trimtab.text import with_causes


def cannot_leave(causes: Sequence[str]) -> str:
    return causes[0] if len(causes) == 1 else with_causes("the guest cannot leave", causes)


def cannot_arrive(host: str, causes: Sequence[object]) -> str:
    return with_causes(f"{host} cannot take the guest", [str(each) for each in causes])
