"""What Placement enforces, whichever filters are enabled."""

from bisect import bisect_left
from collections.abc import Hashable
from functools import cached_property

from trimtab.filters.base import Filter, Refusal
from trimtab.filters.child_traits import offered_traits, unavoidable_traits
from trimtab.filters.implied_traits import implied_traits, traits_unknown_to_nova
from trimtab.filters.request_keys import DEMAND, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.demand import Demand
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import Inventory
from trimtab.text import listed

DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"


class _ByResourceClass(Filter):
    """Gives a refusal for each resource class that falls short."""

    def refuses(self, request: Request, host: HostState) -> str | None:
        found = self.refusals(request, host)
        return found[0].reason if found else None

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable:
        return request.demand


def _max_unit(inventory: Inventory) -> int:
    return inventory.total if inventory.max_unit is None else inventory.max_unit


class Units(_ByResourceClass):
    """The host must have each resource class, and hand it out in such amounts."""

    code = "max_unit"
    reads = ("inventories",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._ranks: dict[tuple[str, int], Hashable] = {}

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable:
        """Where each amount falls among the hosts' limits, which thousands of flavors may share."""
        amounts, ranks = request.demand.resources.items(), self._ranks
        for amount in amounts:
            if amount not in ranks:
                ranks[amount] = self._rank(*amount)
        return tuple(map(ranks.__getitem__, amounts))

    def _rank(self, name: str, amount: int) -> Hashable:
        largest, units = self._limits.get(name, ([], []))
        fits_units = tuple(amount >= least and not amount % step for least, step in units)
        return name, bisect_left(largest, amount), fits_units

    @cached_property
    def _limits(self) -> dict[str, tuple[list[int], list[tuple[int, int]]]]:
        """For each class, the hosts' distinct `max_unit`s, and pairs of `min_unit` and step."""
        by_class: dict[str, list[Inventory]] = {}
        for inventories in {host.inventories for host in self.cluster.hosts}:
            for name, inventory in inventories.by_class.items():
                by_class.setdefault(name, []).append(inventory)
        return {
            name: (
                sorted(set(map(_max_unit, each))),
                list({(i.min_unit, i.step_size) for i in each}),
            )
            for name, each in by_class.items()
        }

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        found = []
        for name, amount in request.demand.resources.items():
            if (have := host.inventories.by_class.get(name)) is None:
                found.append(Refusal(f"capacity:{name}", f"the host has no {name}"))
                continue
            most = _max_unit(have)
            if amount > most:
                reason = f"it needs {amount:,} {name}, and one guest may have {most:,}"
                found.append(Refusal(f"max_unit:{name}", reason))
            elif amount < have.min_unit or amount % have.step_size:
                reason = (
                    f"it needs {amount:,} {name}, which comes from {have.min_unit:,} up "
                    f"in steps of {have.step_size:,}"
                )
                found.append(Refusal(f"step_size:{name}", reason))
        return found


class Capacity(_ByResourceClass):
    """The host must have room for each resource that the guest requests."""

    code = "capacity"
    monotone = True

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        found = []
        used, capacity = host.used, host.inventories.capacity
        for name, amount in request.demand.resources.items():
            if name in capacity and used.get(name, 0) + amount > capacity[name]:
                free = max(0, int(capacity[name] - used.get(name, 0)))
                reason = f"it needs {amount:,} {name}, and {free:,} is free"
                found.append(Refusal(f"capacity:{name}", reason))
        return found


class RequiredTraits(Filter):
    """The host must have the traits that the flavor and the image require."""

    code = "required_trait"
    reads = ("record.traits", "record.child_providers")

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._traits: dict[Demand, frozenset[str]] = {}

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable | None:
        required = self._required(request.demand)
        return (required, frozenset(request.demand.resources)) if required else None

    def _required(self, demand: Demand) -> frozenset[str]:
        if demand not in self._traits:
            implied = implied_traits(demand, self.settings)
            required = frozenset(demand.required_traits | implied)
            if demand.setting("tpm_version"):
                required -= self._unknown_to_nova
            self._traits[demand] = required
        return self._traits[demand]

    @cached_property
    def _unknown_to_nova(self) -> frozenset[str]:
        return traits_unknown_to_nova(self.cluster.snapshot.hosts)

    def refuses(self, request: Request, host: HostState) -> str | None:
        missing = self._required(request.demand).difference(host.record.traits)
        if missing and host.record.child_providers:
            missing -= offered_traits(host.record, request.demand)
        return f"the host lacks the trait {listed(sorted(missing))}" if missing else None


class ForbiddenTraits(Filter):
    """The host must have no trait that the flavor forbids."""

    code = "forbidden_trait"
    reads = ("record.traits", "record.child_providers")

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable | None:
        return request.demand if request.demand.forbidden_traits else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if not request.demand.forbidden_traits:
            return None
        found = request.demand.forbidden_traits.intersection(host.record.traits) - {DISABLED_TRAIT}
        if host.record.child_providers:
            found |= unavoidable_traits(host.record, request.demand)
        return f"the host has the forbidden trait {listed(sorted(found))}" if found else None


class ForEveryGuest(Filter):
    """A rule that reads nothing of the request."""

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable:
        return ()


class Enabled(ForEveryGuest):
    """The host's compute service must be enabled."""

    code = "disabled"
    reads = ("record.status", "record.traits")

    def refuses(self, request: Request, host: HostState) -> str | None:
        record = host.record
        if record.status == "enabled" and DISABLED_TRAIT not in record.traits:
            return None
        return "the host is disabled" + (
            f": {record.disabled_reason}" if record.disabled_reason else ""
        )


class Up(ForEveryGuest):
    """The host's compute service must be up."""

    code = "down"
    reads = ("record.state",)

    def refuses(self, request: Request, host: HostState) -> str | None:
        return None if host.record.state == "up" else "the host is down"
