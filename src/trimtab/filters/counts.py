"""Nova's filters that limit how many guests a host holds, and how many are busy with I/O."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from trimtab.filters.base import Filter
from trimtab.filters.placement import ForEveryGuest
from trimtab.model.host_state import HostState
from trimtab.model.request import Request

Number = TypeVar("Number", int, float)

_NO_LIMIT = 10**9


def least_in_aggregates(
    host: HostState, key: str, parse: Callable[[str], Number], default: Number
) -> Number:
    """One value that is no number discards them all, as in Nova."""
    try:
        return min(map(parse, host.membership.whole_values(key)), default=default)
    except ValueError:
        return default


def guest_limits(filters: Sequence[Filter], hosts: Sequence[HostState]) -> list[int]:
    """How many guests the filters let each host hold."""
    limits = [_NO_LIMIT] * len(hosts)
    for rule in filters:
        if hosts and rule.guest_limit(hosts[0]) is not None:
            own = (_NO_LIMIT if most is None else most for most in map(rule.guest_limit, hosts))
            limits = list(map(min, limits, own))
    return limits


class NumInstancesFilter(ForEveryGuest):
    """A host with `max_instances_per_host` guests takes no more."""

    monotone = True

    def guest_limit(self, host: HostState) -> int:
        return self.settings.max_instances_per_host

    def refuses(self, request: Request, host: HostState) -> str | None:
        limit = self.guest_limit(host)
        if len(host.guests) < limit:
            return None
        return f"the host holds {len(host.guests)} guests, and the limit is {limit}"


class AggregateNumInstancesFilter(NumInstancesFilter):
    """A host takes guests up to the least `max_instances_per_host` of its aggregates."""

    metadata_keys = ("max_instances_per_host",)

    def guest_limit(self, host: HostState) -> int:
        return least_in_aggregates(host, "max_instances_per_host", int, super().guest_limit(host))


class IoOpsFilter(ForEveryGuest):
    """A host that is busy with `max_io_ops_per_host` I/O operations takes no guest."""

    monotone = True

    def _limit(self, host: HostState) -> int:
        return self.settings.max_io_ops_per_host

    def refuses(self, request: Request, host: HostState) -> str | None:
        busy, limit = host.io_operations, self._limit(host)
        if busy < limit:
            return None
        return f"the host is busy with {busy} I/O operations, and the limit is {limit}"


class AggregateIoOpsFilter(IoOpsFilter):
    """A host's limit on I/O operations is the least `max_io_ops_per_host` of its aggregates."""

    metadata_keys = ("max_io_ops_per_host",)

    def _limit(self, host: HostState) -> int:
        return least_in_aggregates(host, "max_io_ops_per_host", int, super()._limit(host))
