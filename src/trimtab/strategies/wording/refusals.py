"""A refusal in a plan's sentences, with the parameter that would lift it."""

from trimtab.filters.base import Refusal
from trimtab.model.snapshot import Instance

ALSO = ". Also, "  # Between two causes, each of which may have an "and" of its own.
# For a rule, the parameter that turns it off.
SWITCHES = {
    "other_zone": "cross_zones",
    "special_pool": "enter_special_pools",
    "newer_hypervisor": "allow_newer_hypervisor",
    "newer_cpu": "allow_newer_cpu",
    "different_host_hint": "ignore_hints",
    "same_host_hint": "ignore_hints",
    "spread": "ignore_spread",
    "unverified": "allow_unverified",
    "sriov_port": "allow_sriov_ports",
    "encrypted_volume": "allow_encrypted_volumes",
}


def worded(refusal: Refusal) -> str:
    if refusal.rule in SWITCHES:
        return f"{refusal.reason} ({SWITCHES[refusal.rule]}=true would allow it)"
    return refusal.reason if refusal.rule in refusal.reason else str(refusal)


def identified(guest: Instance) -> str:
    """Its name and its id, since names need not be unique."""
    return guest.id if guest.label == guest.id else f"{guest.label} [{guest.id}]"


def clauses(refusals: list[Refusal]) -> str:
    """The first two, as the end of a sentence and one more sentence."""
    return ALSO.join(map(worded, refusals[:2]))
