"""Keep the mistakes in a plug-in filter's shortcuts from reaching a plan."""

import logging
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from operator import attrgetter
from typing import TypeVar

from trimtab.filters.base import Filter, Refusal
from trimtab.model.host_state import HostState
from trimtab.model.request import Request

Value = TypeVar("Value")


class PluginFilter(Filter):
    """A filter from another package. Its verdicts count as they are, and so do its exceptions.

    A shortcut that fails is reported once and then offers nothing. It is wrapped and not patched,
    since the plug-in's own `refuses` may call a shortcut and must see its exception.
    """

    def __init__(self, plugin: Filter) -> None:
        super().__init__(plugin.cluster)
        self._plugin, self.name = plugin, plugin.name
        self._sound_facts: set[tuple[str, ...]] = set()
        self._has_keys = True
        reads = self._guarded("reads", lambda: self._checked(plugin.reads))
        vars(self).update(reads=reads, monotone=plugin.monotone, moves_only=plugin.moves_only)
        # The final check of a plan takes none of the plug-in's promises on trust.
        self.reads_guests = self.minds_departures = True

    def refuses(self, request: Request, host: HostState) -> str | None:
        return self._plugin.refuses(request, host)

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        return self._plugin.refusals(request, host)

    def request_key(self, request: Request) -> Hashable | None:
        try:
            hash(key := self._plugin.request_key(request))
        except Exception as error:
            _warn(self.name, "request_key", type(error).__name__)
            self._has_keys = False
            return request.instance.id
        return key

    def host_facts(self, request: Request) -> tuple[str, ...] | None:
        if not self._has_keys:
            return None
        return self._guarded("reads", lambda: self._checked(self._plugin.host_facts(request)))

    def only_hosts(self, request: Request) -> Iterable[HostState] | None:
        def listed() -> list[HostState] | None:
            hosts = self._plugin.only_hosts(request)
            return None if hosts is None else list(hosts)

        return self._guarded("only_hosts", listed)

    def guest_limit(self, host: HostState) -> int | None:
        return self._guarded("guest_limit", lambda: self._plugin.guest_limit(host))

    def pins(self, request: Request) -> str | None:
        return self._guarded("pins", lambda: self._plugin.pins(request))

    def _checked(self, facts: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """Raises unless every host has these attributes, and hosts can be grouped by them."""
        if facts is None:
            return None
        if (facts := tuple(facts)) and facts not in self._sound_facts:
            hash(tuple(map(attrgetter(*facts), self.cluster.hosts)))
            self._sound_facts.add(facts)
        return facts

    def _guarded(self, shortcut: str, call: Callable[[], Value]) -> Value | None:
        try:
            return call()
        except Exception as error:
            _warn(self.name, shortcut, type(error).__name__)
            return None


@cache
def _warn(name: str, shortcut: str, error: str) -> None:
    logging.getLogger(__name__).warning(
        "`%s` of the filter %s fails with %s. The filter is still asked about each move, "
        "so planning may be slower.",
        shortcut,
        name,
        error,
    )
