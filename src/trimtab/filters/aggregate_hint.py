"""AggregateHintFilter. scheduler/for_nova/ has the same rule for nova-scheduler."""

from trimtab.filters.base import MEMBERSHIP, Filter
from trimtab.filters.request_keys import RELATIONS, decided_by
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.text import listed


class AggregateHintFilter(Filter):
    """For each of `aggregate_hint_keys` that is hinted, the metadata must have a hinted value."""

    reads = MEMBERSHIP

    @decided_by(RELATIONS)
    def request_key(self, request: Request) -> tuple[tuple[str, frozenset[str]], ...] | None:
        hints = (
            (key, frozenset(request.instance.hint(key)) - {""})
            for key in self.settings.aggregate_hint_keys
        )
        return tuple((key, wanted) for key, wanted in hints if wanted) or None

    def refuses(self, request: Request, host: HostState) -> str | None:
        for key, wanted in self.request_key(request) or ():
            values = host.membership.metadata.get(key, set())
            if wanted.isdisjoint(values):
                have = f"{key}={listed(sorted(values))}" if values else f"no {key}"
                asked = " or ".join(sorted(wanted))
                return f"its hint asks for {key}={asked}, and the host has {have}"
        return None
