"""What a filter is. docs/extending.md shows how to write one."""

from collections.abc import Hashable, Iterable
from typing import ClassVar, NamedTuple

from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.request import Request

MEMBERSHIP = ("membership",)


class Refusal(NamedTuple):
    """A rule that a move breaks, and why."""

    rule: str  # A filter's name, or a code such as `capacity:VCPU`.
    reason: str  # A clause for the operator.

    def __str__(self) -> str:
        """The rule's name is added, unless the reason ends with it, as in `it is locked`."""
        is_named = self.reason.partition(":")[0].endswith(f" {self.rule}")
        return self.reason if is_named else f"{self.reason} ({self.rule})"


class Filter:
    """One rule. Only `refuses` is required: the rest lets the search go faster."""

    code: ClassVar[str | None] = None
    """The name in a refusal, if not the class's."""

    reads: ClassVar[tuple[str, ...] | None] = None
    """The attributes of the host that decide the verdict, if no move can change them. Hosts that
    agree on these get one verdict for each `request_key`. None means that it is asked each time."""

    monotone: ClassVar[bool] = False
    """True if a guest's leaving never turns a yes into a no, and if two unrelated guests that may
    arrive in one order may arrive in the other. Otherwise its moves have the host to themselves."""

    moves_only: ClassVar[bool] = False
    """True if it compares a destination with a source, and says nothing on where a guest is."""

    metadata_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of aggregate metadata that it reads. `trimtab topology` counts them as read, and an
    anonymized snapshot keeps their names."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.settings = cluster, cluster.settings
        self.name = self.code or type(self).__name__
        self.reads_guests = self.reads is None
        self.minds_departures = self.reads_guests and not self.monotone
        self.has_own_refusals = type(self).refusals is not Filter.refusals

    def refuses(self, request: Request, host: HostState) -> str | None:
        """Why the host will not do, or None if it will. An exception counts as a refusal."""
        raise NotImplementedError

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        reason = self.refuses(request, host)
        return [] if reason is None else [Refusal(self.name, reason)]

    def request_key(self, request: Request) -> Hashable | None:
        """Equal for requests that get the same verdicts. None if every host will do."""
        return request.instance.id

    def host_facts(self, request: Request) -> tuple[str, ...] | None:
        """`reads`, for a filter in which that depends on the request."""
        return self.reads

    def only_hosts(self, request: Request) -> Iterable[HostState] | None:
        """A few hosts that include all that it accepts now, if it can name them."""
        return None

    def guest_limit(self, host: HostState) -> int | None:
        """How many guests it lets a host hold, if it limits that."""
        return None

    def pins(self, request: Request) -> str | None:
        """Why no host will ever do, whatever else moves first."""
        return None
