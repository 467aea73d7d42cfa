"""What an operator can do about an unresolved entry for which no suggestion was proved."""

import math
import re
import shlex
from itertools import islice
from typing import Any

from trimtab.filters.base import Refusal
from trimtab.model.plan import Unresolved
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance
from trimtab.strategies.base import Strategy
from trimtab.strategies.evacuate.relocating import Relocating
from trimtab.strategies.wording.refusals import identified

_GUESTS_OF_A_HOST = 2
_NONE_FOUND = "No next step was found."
_NOT_SEARCHED = (
    "No next step was found, because trimtab stopped looking early. "
    "Plan with a smaller scope to look further."
)
_CAP_REACHED = re.compile(r"max_migrations=\d+( is reached)?\.$")
_WAIT = "Wait until Nova has finished with it, and plan again."
_CONFIRM = (
    "Ask its owner to confirm the move (`openstack server resize confirm {id}`) or to revert it. "
    "Then plan again."
)
_AFFINITY = (
    "Nova does not migrate a guest whose affinity group is all on one host. Ask the owner to "
    "shelve every member (`openstack server shelve {id}`), and to unshelve them once the host is "
    "disabled. That stops the guests."
)
_TERMS = "Plan again when its wait has ended. In an emergency, plan with -p ignore_terms=true."
_NO_TIME = (
    "Waiting does not help. Agree on longer open hours with the tenant, and change the terms. "
    "In an emergency, plan with -p ignore_terms=true."
)
_COLD = "Ask its owner to stop it, and plan again. A stopped guest moves cold."
# By the rule that holds the guest in place.
_STEPS = {
    "source_down": "Bring its host back. Or power the host off, and evacuate the guest "
    "(`trimtab evacuate`).",
    "locked": "Unlock it (`openstack server unlock {id}`), and plan again.",
    "optimize": "Remove optimize=false (`openstack server unset --property optimize {id}`), "
    "and plan again.",
    "scope": "Plan with a scope that includes it.",
    "task_state": _WAIT,
    "already_moving": _WAIT,
    "unverified": "If other hosts have what it needs, plan with -p allow_unverified=true.",
    "sriov_port": "If it may lose that network while it moves, plan with "
    "-p allow_sriov_ports=true.",
    "encrypted_volume": "If trimtab's user may read the volume's key in Barbican, plan with "
    "-p allow_encrypted_volumes=true.",
    "power_state": "Find out why it does not run. A hard reboot (`openstack server reboot --hard "
    "{id}`) starts it. Then plan again.",
    "tunnelled_block_migration": f"If its host's disks are shared, list the host under "
    f"[storage_domains]. If they are not: {_COLD}",
    "daily_limit": _TERMS,
    "cooldown": "Plan again later, or with -p cooldown=0.",
    "failure_cooldown": "Find out why its last move failed. Then plan with -p failure_cooldown=0.",
    "disable_live_migration": "Plan with -p disable_live_migration=false.",
    "disable_cold_migration": "Plan with -p disable_cold_migration=false.",
    "pci_passthrough": _COLD,
    "memory_encryption": _COLD,
    "vtpm": _COLD,
    "same_host_hint": "If the guests may run on different hosts, plan with -p ignore_hints=true.",
}
# By the search for suggestions.
_TRIED = ("locked", "optimize", "unverified", "sriov_port", "encrypted_volume", "same_host_hint")
_STEPS_BY_STATE = {
    "error": "Repair it (`openstack server show {id}` gives the fault), and plan again.",
    "suspended": "Resume it (`openstack server resume {id}`), and plan again.",
    "rescued": "End the rescue (`openstack server unrescue {id}`), and plan again.",
    "shelved": "Offload it (`openstack server shelve --offload {id}`), and plan again.",
    "building": _WAIT,
}


def next_step(strategy: Strategy[Any], entry: Unresolved, *, searched: bool) -> str:
    """`searched` says that the search for suggestions reached this entry, and found none."""
    if _CAP_REACHED.search(entry.reason):
        text = "Raise max_migrations, or apply this plan and then plan again."
    elif guest := strategy.cluster.instances.get(entry.instance or ""):
        text = _for_guest(strategy, guest, searched=searched)
    else:
        text = _for_host(strategy, entry, searched=searched)
    return text or (_NONE_FOUND if searched else _NOT_SEARCHED)


def _for_host(strategy: Strategy[Any], entry: Unresolved, *, searched: bool) -> str:
    """The steps for the first few guests that the entry's reason names."""
    if (host := strategy.cluster.host_named.get(entry.host or "")) is None:
        return ""
    if host.record.state == "down":
        return "Bring the host back, and plan again."
    named = (guest for guest in host.guests.values() if identified(guest) in entry.reason)
    steps = ((guest, _for_guest(strategy, guest, searched=searched)) for guest in named)
    texts = (f"For {guest.label}: {text}" for guest, text in steps if text)
    return " ".join(islice(texts, _GUESTS_OF_A_HOST))


def _for_guest(strategy: Strategy[Any], guest: Instance, *, searched: bool) -> str:
    is_cold = isinstance(strategy, Relocating) and strategy.moves_cold(guest)
    request = strategy.cluster.request(guest, "cold" if is_cold else None)
    if request.source.record.state == "down":
        steps = [_STEPS["source_down"]]
    else:
        steps = [_CONFIRM] if guest.state == "resized" else _steps(strategy, request)
    if searched and any(_STEPS[rule] in steps for rule in _TRIED):
        steps.append("That alone may not be enough.")
    return " ".join(dict.fromkeys(steps)).format(id=shlex.quote(guest.id))


def _steps(strategy: Strategy[Any], request: Request) -> list[str]:
    group, index = request.group, strategy.feasibility
    is_together = group and strategy.cluster.headcount(group).keys() == {request.source}
    if group and group.policy == "affinity" and is_together:
        return [_AFFINITY]

    def step(refusal: Refusal) -> str | None:
        if refusal.rule == "state":
            return _STEPS_BY_STATE.get(request.instance.state)
        if refusal.rule == "closed_hours":
            hold = strategy.tenant_terms.hold(request.instance)
            return _NO_TIME if hold and hold.until == math.inf else _TERMS
        return _STEPS.get(refusal.rule)

    refusals = strategy.held_back(request) or index.pins(request, index.feasible_hosts(request))
    return list(filter(None, map(step, refusals)))
