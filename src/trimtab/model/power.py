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


def gives_way_to(host: Host, reason: str | None) -> bool:
    """Whether disabling for this reason replaces the host's own, as it must for maintenance.

    With its own, a later plan could switch the host or enable it while someone works on it.
    """
    is_other = bool(reason) and reason not in (FREED, SWITCHED_OFF)
    return is_other and is_disabled_for(host, FREED, SWITCHED_OFF)
