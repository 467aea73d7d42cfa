"""What the applier says about a migration: its progress, why it failed, and how to recover."""

import shlex

from trimtab.applier.outcomes import CopyProgress
from trimtab.model.snapshot import Instance
from trimtab.text import duration, memory

_SEE_THE_LOG = "see the source's nova-compute log"
_TIMEOUT = "Nova's live_migration_completion_timeout"
_UNEXPLAINED = {
    "failed": f"it was rolled back, and Nova gives no reason; {_SEE_THE_LOG}",
    "cancelled": f"{_TIMEOUT} ended it, or someone aborted it",
    "reverted": "someone reverted it",
}
_BROKE_OFF = f"{_TIMEOUT} ended it, or libvirt or a host failed; {_SEE_THE_LOG}"
_NO_VALID_HOST = (
    "trimtab's checks passed, so the two hosts may be in different cells (list them in [cells]), "
    "or Nova has a filter or a check that trimtab does not know"
)
FORCING = "that pauses the guest until the copy ends, unless Nova permits post-copy"


def progress_text(progress: CopyProgress) -> str:
    left = f"{progress.percent}% copied, {memory(-(-progress.bytes_left // 2**20))} left"
    if progress.seconds_left is None:
        return f"{left}, time left unknown"
    return f"{left}, about {duration(max(progress.seconds_left, 1))} to go"


def novas_cause(status: str, said: str | None, was_copying: bool) -> str:
    """Why a migration failed that trimtab did not abort. `said` is Nova's reason."""
    if said:
        said = said.rstrip(".")
        return f"{said}. {_NO_VALID_HOST}" if said.startswith("No valid host") else said
    return _UNEXPLAINED.get(status, _BROKE_OFF if was_copying else "Nova gives no reason")


def forced_text(seconds: int | None) -> str:
    """For a migration that was force-completed. `seconds` is None after post-copy."""
    if seconds is None:
        return "it was finished by post-copy, so the guest was not held paused"
    return (
        f"it was force-completed, which paused the guest for up to {duration(seconds)}, "
        "unless Nova switched to post-copy"
    )


def reset_command(guest: Instance) -> str:
    return f"openstack server set --state active {shlex.quote(guest.id)}"


def in_error_text(guest: Instance, runs: bool, is_live: bool, hosts: tuple[str, str]) -> str:
    """The state of a guest in ERROR, and what recovers it. `hosts` are those of the move."""
    where, name = f"the guest is in ERROR on {guest.host}", shlex.quote(guest.id)
    both, reboot = " and ".join(hosts), f"`openstack server reboot --hard {name}`"
    if runs:
        return f"{where}, but it still runs there. To clear the state: {reset_command(guest)}"
    if not is_live:
        return (
            f"{where}, which does not confirm that it runs. See the nova-compute logs of {both}. "
            f"If its disks are on {guest.host}, {reboot} starts it there"
        )
    return (
        f"{where}, which does not confirm that it runs. Look for it with `virsh domstate {name}` "
        f"on {both}. If it is running or paused on {guest.host}: `{reset_command(guest)}`, and "
        f"pause it again if it was paused. If it is off on both: {reboot}"
    )
