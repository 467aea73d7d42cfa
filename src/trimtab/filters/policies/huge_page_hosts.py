"""Keep other guests out of hosts that have huge pages in an unknown amount."""

from collections.abc import Hashable

from trimtab.filters.migration_checks import MigrationCheck
from trimtab.filters.request_keys import SOURCE, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.request import Request


class HugePageHosts(MigrationCheck):
    """A host with a huge-page guest and unknown pools takes guests only from another such host."""

    code = "special_pool"
    reads = ("index",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        facts = cluster.numa
        self._hosts = {
            host.index
            for host in (cluster.hosts if facts.is_needed else ())
            if any(map(facts.has_huge_pages, facts.first_guests(host))) and not facts.pools(host)
        }

    @decided_by(SOURCE)
    def request_key(self, request: Request) -> Hashable | None:
        return () if self._hosts and request.source.index not in self._hosts else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if host.index not in self._hosts or request.source.index in self._hosts:
            return None
        return "the host has huge pages, and nothing shows how much of its free RAM they are"
