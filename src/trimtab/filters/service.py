"""Nova's filters on the standing of a host, and those that have nothing to check from outside."""

from collections.abc import Hashable

from trimtab.filters.base import Filter
from trimtab.filters.placement import ForEveryGuest
from trimtab.filters.request_keys import DEMAND, decided_by
from trimtab.model.host_state import HostState
from trimtab.model.request import Request

TRUSTED_TRAIT = "CUSTOM_TRUSTED"


class ComputeFilter(ForEveryGuest):
    """The host's compute service must be enabled and up."""

    reads = ("record.in_service",)

    def refuses(self, request: Request, host: HostState) -> str | None:
        return None if host.record.in_service else "the host's compute service is not in service"


class TrustedFilter(Filter):
    """Gone from Nova 17. A trait stands for the attestation server's verdict."""

    reads = ("record.traits",)

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable | None:
        return request.flavor.extra_specs.get("trust:trusted_host") or None

    def refuses(self, request: Request, host: HostState) -> str | None:
        level = "trusted" if TRUSTED_TRAIT in host.record.traits else "untrusted"
        if (wanted := self.request_key(request)) in (None, level):
            return None
        return f"its flavor asks for a host that is {wanted}, and this one is {level}"


class AllHostsFilter(Filter):
    """A filter that accepts every host."""

    reads = ()

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> None:
        return None

    def refuses(self, request: Request, host: HostState) -> None:
        return None


class RetryFilter(AllHostsFilter):
    """Gone from Nova 22. Each move is a new request, for which no host has been tried."""


class NUMATopologyFilter(AllHostsFilter):
    """The destination makes the same check itself, so `numa.py` holds with or without it."""


class PciPassthroughFilter(AllHostsFilter):
    """No API shows a host's PCI pools: `movability.py` marks such guests as unverified."""


class MetricsFilter(AllHostsFilter):
    """No API shows a host's monitors: if any is required, `movability.py` marks every guest."""
