"""The disabled reasons with which trimtab records a host's power state in Nova."""

from trimtab.model.snapshot import Host

FREED = "watcher_disabled"  # A consolidation emptied it. Other tools look for these words too.
SWITCHED_OFF = "trimtab_switched_off"
OFF_FAILED = "trimtab_switch_off_failed"
WAKE_FAILED = "trimtab_wake_failed"


def is_disabled_for(host: Host, *reasons: str) -> bool:
    return host.status == "disabled" and host.disabled_reason in reasons


def is_switched_off(host: Host) -> bool:
    """Whether trimtab switched the host off, so that it is no fault if it is down."""
    return is_disabled_for(host, SWITCHED_OFF)
