"""Read what Nova can still show while one of its cells is down."""

from collections.abc import Collection, Iterator

from trimtab.cloud.client.page_size import PAGE
from trimtab.cloud.client.sender import CallError
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.reading.guests import HINTS_FROM
from trimtab.cloud.reading.hosts import Node, Service
from trimtab.cloud.reading.nova import Nova
from trimtab.model.snapshot import Instance, ServerGroup
from trimtab.text import counted, listed

UNKNOWN_GROUP = "the members of its server group, which reaches into a cell that is down"


class Cells:
    """The cells during one read. Those that are down as it begins may be left out."""

    def __init__(self, nova: Nova, may_leave_out: bool) -> None:
        """Raises CloudError if a cell is down and may not be left out."""
        self._nova = nova
        self.first_services, self.down_hosts = nova.services_and_down_hosts()
        if self.down_hosts and not may_leave_out:
            raise nova.cell_is_down(self.down_hosts, "; to go on without it, list it under [cells]")
        self._hidden_hosts: set[str] = set()

    @property
    def unread_hosts(self) -> set[str]:
        return self.down_hosts | self._hidden_hosts

    def services(self) -> dict[str, Service]:
        """Those of the hosts that are read. Raises CloudError if a further cell is down now."""
        services, down = self._nova.services_and_down_hosts()
        if further := down - self.unread_hosts:
            raise self._nova.cell_is_down(further)
        unread = self.unread_hosts
        return {host: service for host, service in services.items() if host not in unread}

    def nodes(self) -> list[Node]:
        if not self.down_hosts:
            return self._nova.nodes()
        nodes = [node for node in self._first_nodes() if node.host not in self.down_hosts]
        if not nodes:
            cause = ", and Nova shows no hypervisor of the cells that were created after it"
            raise self._nova.cell_is_down(self.down_hosts, cause)
        self._hidden_hosts = self.first_services.keys() - {node.host for node in nodes}
        return sorted(nodes, key=lambda node: (node.host, node.name, node.id))

    def groups(
        self, guests: Collection[Instance], workers: Workers
    ) -> tuple[list[ServerGroup], dict[str, str]]:
        """The groups, and for each guest whose group cannot be read, that group's id.

        Nova cannot show or list a group that has a member in a cell that is down.
        """
        nova = self._nova
        try:
            return nova.groups(), {}
        except CallError as error:
            if not self.down_hosts or not error.is_server_error:
                raise
        if nova.version >= HINTS_FROM:
            own = {guest.id: guest.hint("group") for guest in guests}
        else:
            own = workers.each(nova.group_ids_of, (guest.id for guest in guests), "guests' groups")
        found = workers.each(self._group, sorted({uuid for ids in own.values() for uuid in ids}))
        unread = {guest: uuid for guest, ids in own.items() for uuid in ids if found[uuid] is None}
        return [group for groups in found.values() for group in groups or ()], unread

    def warnings(self) -> Iterator[str]:
        for hosts, cause in (
            (self.down_hosts, "Nova cannot reach the cell of"),
            (self._hidden_hosts, "While a cell is down, Nova shows no hypervisor for"),
        ):
            if hosts:
                yield (
                    f"{cause} {counted(len(hosts), 'host')}: {listed(sorted(hosts))}. "
                    "The snapshot leaves them out, with their guests."
                )

    def _first_nodes(self) -> Iterator[Node]:
        """Nova fills a page cell by cell, and fails when it gets to one that is down.

        So pages shrink until not even one more hypervisor can be had.
        """
        limit, marker = min(PAGE, len(self.first_services)), None
        while limit:
            try:
                page = self._nova.page_of_nodes(limit, marker)
            except CallError as error:
                if not error.is_server_error:
                    raise
                limit //= 2
                continue
            if not page:
                return
            yield from page
            marker = page[-1].id

    def _group(self, group_id: str) -> list[ServerGroup] | None:
        """Empty if it is deleted, and None if it cannot be read."""
        try:
            return [group] if (group := self._nova.without_retries().group(group_id)) else []
        except CallError as error:
            if not error.is_server_error:
                raise
            return None
