"""The rules for switching a host off or on, which planning and applying share."""

from msgspec.structs import replace

from trimtab.model.actions import PowerChange
from trimtab.model.host_state import HostState
from trimtab.model.plan import Action
from trimtab.model.power import FREED, SWITCHED_OFF, WAKE_FAILED, is_disabled_for, is_switched_off
from trimtab.model.snapshot import Host
from trimtab.planner.effects import power_action, service_action
from trimtab.text import counted, listed


def why_not_ours(host: Host, change: PowerChange) -> str | None:
    """Why the host's service forbids the change. A host that others disabled is theirs."""
    now = "it is enabled"
    if host.status == "disabled":
        now = f"it is disabled ({host.disabled_reason or 'no reason'})"
    if host.forced_down:
        return f"{host.name} is forced down, so someone has fenced it"
    if change.state == "on":
        if is_disabled_for(host, SWITCHED_OFF, WAKE_FAILED):
            return None
        return f"trimtab did not switch {host.name} off: {now}"
    if not is_disabled_for(host, FREED, SWITCHED_OFF):
        return f"no consolidation has emptied and disabled {host.name}: {now}"
    if host.state == "down" and host.disabled_reason == FREED:
        return f"{host.name} is down, so Nova cannot know what runs there"
    return None


def why_not_empty(host: HostState) -> str | None:
    """A guest in any state counts, and so does whatever Placement holds on the host."""
    if host.guests:
        names = listed(guest.label for guest in host.guests.values())
        return f"{host.name} has {counted(len(host.guests), 'guest')}: {names}"
    if host.unsettled:
        return f"a migration to or from {host.name} is not over"
    if any(host.unaccounted.values()):
        return f"Placement holds resources on {host.name} for a guest that Nova does not show there"
    return None


def can_be_woken(host: Host) -> bool:
    """Whether a strategy may choose it. One that is up may be in someone's hands."""
    return is_switched_off(host) and host.state == "down" and not host.forced_down


def into_service(host: Host) -> list[Action]:
    """The actions that enable a host which trimtab freed, and first wake it if it is off."""
    enable = service_action(host.name, "enabled", FREED)
    if host.disabled_reason == FREED:
        return [enable]
    wake = power_action(host.name, "on")
    return [wake, replace(enable, parents=(str(wake.id),))]
