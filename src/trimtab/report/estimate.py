"""A plan's estimate in words."""

from trimtab.model.plan import Estimate
from trimtab.text import counted, duration, memory


def estimate_text(estimate: Estimate, subject: str = "The plan") -> str:
    """What is copied and for how long, and what that time rests on."""
    basis = "The time is a guess, since too few past migrations are known."
    if estimate.learned_from:
        basis = f"The time is learned from {counted(estimate.learned_from, 'past migration')}."
    return f"{subject} {_copies(estimate)}. It takes about {duration(estimate.seconds)}. {basis}"


def estimate_note(estimate: Estimate) -> str:
    """To put under the time."""
    return f"{'as past moves went' if estimate.learned_from else 'a guess'}; {_copies(estimate)}"


def _copies(estimate: Estimate) -> str:
    sizes = ((estimate.ram_mb, "RAM"), (estimate.disk_gb * 1024, "local disk"))
    copied = " and ".join(f"{memory(mb)} of {what}" for mb, what in sizes if mb)
    return f"copies up to {copied}" if copied else "copies no RAM or disk"
