"""Nova's listings, as records. Some of them come back short with no error; each says how."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TypeVar
from urllib.parse import quote

from trimtab.cloud.client.api import LISTING_TRIES, Api, Json, Paging, Query, Version
from trimtab.cloud.client.page_size import PageSize
from trimtab.cloud.client.sender import AbsentError, retrying
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.reading.guests import HOST, GuestRecord, guest_from, listed_flavor_from
from trimtab.cloud.reading.hosts import Node, Service, node_from, service_from
from trimtab.cloud.reading.relations import aggregate_from, group_from, migration_from
from trimtab.errors import CloudError
from trimtab.model.snapshot import POST_COPY, Aggregate, Flavor, Migration, ServerGroup, in_utc
from trimtab.text import listed

Record = TypeVar("Record")
LAST_WITH_CPU_INFO = (2, 87)
NO_SERVER = "00000000-0000-0000-0000-000000000000"
IN_FLIGHT_STATUSES = (
    *("accepted", "queued", "preparing", "running", POST_COPY),
    *("pre-migrating", "migrating", "post-migrating", "finished", "confirming", "reverting"),
)
_NODES = Paging("id", may_be_full_from=1)  # Nova drops those that have no service.
# Nova drops hidden ones, and the second record of a move between cells.
_MIGRATIONS = Paging("uuid", may_be_full_from=50)


class Nova:
    """A client that reads Nova's listings into records."""

    def __init__(self, api: Api) -> None:
        assert api.version
        self.api = api
        self.version: Version = api.version
        self._nodes_version = min(self.version, LAST_WITH_CPU_INFO)

    def without_retries(self) -> "Nova":
        """For calls that are expected to fail."""
        return Nova(replace(self.api, retry_waits=()))

    def clock(self) -> datetime:
        """The cloud's time, which `changes-since` goes by. Fails unless the caller is an admin.

        Nova shows other callers only their own server groups, whatever its policy allows. Asking
        for deleted servers is refused by the same test.
        """
        query = {"all_tenants": 1, "status": "DELETED", "uuid": NO_SERVER}
        before = datetime.now(UTC).replace(microsecond=0)
        reply = retrying(
            lambda: self.api.send("GET", "/servers", query=query), self.api.retry_waits
        )
        try:
            return in_utc(parsedate_to_datetime(reply.headers["Date"]))
        except (KeyError, ValueError):
            return before

    def services(self, host: str | None = None) -> dict[str, Service]:
        """The compute services, by host.

        It fails if a cell is down, which the lists of servers and migrations skip in silence.
        """
        services, down = self.services_and_down_hosts(host)
        if down:
            raise self.cell_is_down(down)
        return services

    def services_and_down_hosts(
        self, host: str | None = None
    ) -> tuple[dict[str, Service], set[str]]:
        """The compute services by host, and apart from them the hosts whose cell is down."""
        path, query = "/os-services", {"binary": "nova-compute", **({"host": host} if host else {})}
        replies = self.api.field(path, "services", query)
        with self.api.expecting(path):
            down = {each["host"] for each in replies if each["status"] == "UNKNOWN"}
            found = (service_from(each) for each in replies if each["host"] not in down)
            return {service.host: service for service in found}, down

    def cell_is_down(self, hosts: Iterable[str], more: str = "") -> CloudError:
        return self.api.unusable(
            "/os-services", f"the cell of {listed(sorted(hosts))} is down{more}"
        )

    def nodes(self) -> list[Node]:
        path = "/os-hypervisors/detail"
        replies = self.api.listing(path, "hypervisors", version=self._nodes_version, paging=_NODES)
        with self.api.expecting(path):
            return sorted(map(node_from, replies), key=lambda node: (node.host, node.name, node.id))

    def page_of_nodes(self, limit: int, after: str | None) -> list[Node]:
        """In Nova's order, and with one try."""
        query = {"limit": limit, **({"marker": after} if after else {})}
        return self.without_retries()._records(
            "/os-hypervisors/detail", "hypervisors", node_from, query, self._nodes_version
        )

    def nodes_like(self, name: str) -> list[Node]:
        """Those whose name contains this one."""
        path, query = "/os-hypervisors/detail", {"hypervisor_hostname_pattern": name}
        try:
            return self._records(path, "hypervisors", node_from, query, self._nodes_version)
        except AbsentError:
            return []

    def host_of_node(self, node_id: str) -> str | None:
        """None if Nova has no such hypervisor."""
        path = f"/os-hypervisors/{quote(node_id, safe='')}"
        reply = self.api.find(path)
        with self.api.expecting(path):
            return str(reply["hypervisor"]["service"]["host"]) if reply else None

    def aggregates(self) -> list[Aggregate]:
        found = self._records("/os-aggregates", "aggregates", aggregate_from)
        return sorted(found, key=lambda aggregate: aggregate.name)

    def flavors(self) -> list[Flavor]:
        replies = self.api.listing("/flavors/detail", "flavors", {"is_public": "None"})
        with self.api.expecting("/flavors/detail"):
            return [listed_flavor_from(reply) for reply in replies]

    def groups(self) -> list[ServerGroup]:
        """The server groups. They are paged by offset, so pages overlap to reveal a deletion."""
        size = PageSize({})
        for _ in range(LISTING_TRIES):
            groups = page = self._groups(0, size)
            overlap = int(len(page) > 1)
            while page:
                page = self._groups(len(groups) - overlap, size)
                if overlap and (not page or page.pop(0).id != groups[-1].id):
                    break
                if page and page[0].id == groups[0].id:
                    break
                groups = groups + page
            else:
                return sorted({group.id: group for group in groups}.values(), key=lambda g: g.id)
        raise self.api.unusable("/os-server-groups", "the list kept changing between its pages")

    def group(self, group_id: str) -> ServerGroup | None:
        """None if it is deleted."""
        with self.api.expecting("/os-server-groups"):
            reply = self.api.find_one("/os-server-groups", group_id)
            return group_from(reply["server_group"]) if reply else None

    def group_ids_of(self, server_id: str) -> list[str]:
        with self.api.expecting(server_path(server_id)):
            reply = self.api.find(server_path(server_id))
            return list(reply["server"]["server_groups"]) if reply else []

    def migrations(self, since: datetime, workers: Workers | None = None) -> dict[str, Migration]:
        """By uuid: all that are in flight, however old, and all that changed since a time."""
        found: dict[str, Migration] = {}
        by_status = (workers or Workers()).each(
            lambda status: self._migrations({"status": status}), IN_FLIGHT_STATUSES
        )
        # Last, since it has any record that changed its status between the calls above.
        for part in (*by_status.values(), self._migrations({"changes-since": stamp(since)})):
            found |= part
        return found

    def migration_records(
        self, query: Query, convert: Callable[[Json], Record]
    ) -> dict[str, Record]:
        """By uuid. Those of a cell that is down are left out in silence."""
        replies = self.api.listing("/os-migrations", "migrations", query, paging=_MIGRATIONS)
        with self.api.expecting("/os-migrations"):
            return {reply["uuid"]: convert(reply) for reply in replies}

    def guest(self, server_id: str) -> GuestRecord | None:
        """None if the server is gone or on no host."""
        path = server_path(server_id)
        if (reply := self.api.find(path)) is None:
            return None
        with self.api.expecting(path):
            return self._guest(path, reply["server"])

    def guests_on(self, host: str) -> dict[str, GuestRecord]:
        found = self._servers({"host": host})
        return {server_id: guest for server_id, guest in found.items() if guest}

    def guests_changed(self, since: datetime) -> dict[str, GuestRecord | None]:
        """None stands for a server that is now deleted or on no host."""
        return self._servers({"changes-since": stamp(since)})

    def ids_on(self, host: str) -> set[str]:
        """The ids of a host's guests. This is much cheaper than `guests_on`."""
        replies = self.api.listing("/servers", "servers", {"all_tenants": 1, "host": host})
        with self.api.expecting("/servers"):
            return {reply["id"] for reply in replies}

    def _servers(self, filters: Query) -> dict[str, GuestRecord | None]:
        path, found = "/servers/detail", {}
        for page in self.api.pages(path, "servers", {"all_tenants": 1, **filters}):
            with self.api.expecting(path):
                for server in page:
                    found[server["id"]] = guest = self._guest(path, server)
                    # Nova's database compares names without regard to case.
                    if guest and "host" in filters and not _same(server[HOST], filters["host"]):
                        cause = "the `host` filter was ignored; the policy must allow all filters"
                        raise self.api.unusable(path, cause)
        return found

    def _guest(self, path: str, server: Json) -> GuestRecord | None:
        if server["status"] == "UNKNOWN" and "name" not in server:
            raise self.api.unusable(path, f"the cell of server {server['id']} is down")
        return guest_from(server, self.version)

    def _groups(self, offset: int, size: PageSize) -> list[ServerGroup]:
        path, key = "/os-server-groups", "server_groups"
        body = self.api.page(path, key, {"all_projects": 1, "offset": offset}, size)
        with self.api.expecting(path):
            return [group_from(reply) for reply in body[key]]

    def _migrations(self, query: Query) -> dict[str, Migration]:
        return self.migration_records(query, migration_from)

    def _records(
        self,
        path: str,
        key: str,
        convert: Callable[[Json], Record],
        query: Query | None = None,
        version: Version | None = None,
    ) -> list[Record]:
        replies: Iterable[Json] = self.api.field(path, key, query, version=version)
        with self.api.expecting(path):
            return [convert(reply) for reply in replies]


def server_path(server_id: str) -> str:
    return f"/servers/{quote(server_id, safe='')}"


def stamp(moment: datetime) -> str:
    """As `changes-since` takes it."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _same(name: str, other: object) -> bool:
    return name.lower() == str(other).lower()
