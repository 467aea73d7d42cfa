"""What the applier says about a migration: its progress, why it failed, and how to recover."""

import shlex

from trimtab.applier.outcomes import CopyProgress
from trimtab.model.snapshot import Instance
from trimtab.text import duration, memory, numbered

_SEE_THE_LOG = "See the source's nova-compute log"
_TIMED_OUT = "Nova's live_migration_completion_timeout ended it"
_NO_REASON = "Nova gives no reason"
_UNEXPLAINED = {
    "failed": f"The migration was rolled back. {_NO_REASON}. {_SEE_THE_LOG}",
    "cancelled": _NO_REASON,
    "reverted": "Someone reverted the migration",
}
_CANCELLED = (_TIMED_OUT, "Someone aborted it")
_BROKE_OFF = (_TIMED_OUT, "libvirt failed", "One of the two hosts failed")
_NO_VALID_HOST = (
    "The two hosts are in different cells. If so, list the cells in [cells]",
    "Nova has a filter or a check that trimtab does not know",
)
_POSSIBLE = "The possible causes are"
FORCING = "That pauses the guest until the copy ends, unless Nova permits post-copy"


def progress_text(progress: CopyProgress) -> str:
    left = f"{progress.percent}% copied, {memory(-(-progress.bytes_left // 2**20))} left"
    if progress.seconds_left is None:
        return f"{left}, time left unknown"
    return f"{left}, about {duration(max(progress.seconds_left, 1))} to go"


def failure_text(status: str, *sentences: str | None) -> str:
    """The reason of a failed action. Like each of its sentences, it has no final full stop."""
    return ". ".join(filter(None, (f"Nova's record says {status}", *sentences)))


def quoted(said: str | None) -> str:
    """`said` is Nova's reason."""
    return f"The reason: {said.rstrip('. ')}" if said else _NO_REASON


def unreadable(error: Exception) -> str:
    return f"it cannot be read from Nova ({error})"


def novas_cause(status: str, said: str | None, was_copying: bool) -> tuple[str, str | None]:
    """Of a migration that trimtab did not abort: what is known, and a list of what is possible."""
    if said:
        possible = numbered(f"trimtab's own checks had passed. {_POSSIBLE}", _NO_VALID_HOST)
        return quoted(said), possible if said.startswith("No valid host") else None
    if status in _UNEXPLAINED:
        possible = numbered(_POSSIBLE, _CANCELLED)
        return _UNEXPLAINED[status], possible if status == "cancelled" else None
    if was_copying:
        return f"{_NO_REASON}. {_SEE_THE_LOG}", numbered(_POSSIBLE, _BROKE_OFF)
    return _NO_REASON, None


def forced_text(seconds: int | None) -> str:
    """For a migration that was force-completed. `seconds` is None after post-copy."""
    if seconds is None:
        return "it was finished by post-copy, so the guest was not held paused"
    return (
        f"it was force-completed. That paused the guest for up to {duration(seconds)}, "
        "unless Nova switched to post-copy"
    )


def reset_command(guest: Instance) -> str:
    return f"openstack server set --state active {shlex.quote(guest.id)}"


def in_error_text(guest: Instance, runs: bool, is_live: bool, hosts: tuple[str, str]) -> str:
    """The state of a guest in ERROR, and what recovers it. `hosts` are those of the move."""
    where, name = f"The guest is in ERROR on {guest.host}", shlex.quote(guest.id)
    both, reboot = " and ".join(hosts), f"`openstack server reboot --hard {name}`"
    reset = f"`{reset_command(guest)}`"
    if runs:
        return f"{where}, but it still runs there. To clear the state, run {reset}"
    where += ". That host does not confirm that it runs"
    if not is_live:
        return (
            f"{where}. See the nova-compute logs of {both}. "
            f"If its disks are on {guest.host}, start it there with {reboot}"
        )
    return (
        f"{where}. Look for it with `virsh domstate {name}` on {both}. "
        f"If it is running or paused on {guest.host}, run {reset}. "
        f"If it was paused, then pause it again. If it is off on both hosts, run {reboot}"
    )
