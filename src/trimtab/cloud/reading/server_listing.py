"""Find which guests are where, in a cloud that changes while it is read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta

from trimtab.cloud.client.workers import Workers
from trimtab.cloud.reading.guests import GuestRecord, as_listed, guests_of
from trimtab.cloud.reading.nova import Nova
from trimtab.model.snapshot import Snapshot

# Nova's times are whole seconds, and a change is stamped a moment before it can be seen.
OVERLAP = timedelta(seconds=2)


class ServerListing:
    """The guests of some hosts, by id. What was read later replaces what was read earlier."""

    def __init__(
        self, nova: Nova, workers: Workers, hosts: Collection[str], started: datetime
    ) -> None:
        self._nova, self._workers, self._hosts, self._started = nova, workers, hosts, started
        self.guests: dict[str, GuestRecord] = {}

    def list_hosts(self, hosts: Collection[str]) -> None:
        """A guest that moves meanwhile is in two lists or none, but it is among the changes."""
        if not hosts:
            return
        lists = self._workers.each(self._nova.guests_on, sorted(hosts), "hosts' guests")
        self.guests = {
            uuid: guest for uuid, guest in self.guests.items() if guest.instance.host not in hosts
        }
        for guests in lists.values():
            self._take(guests)
        self._catch_up(self._started)

    def carry_over(self, previous: Snapshot, taken_at: datetime) -> None:
        old = {uuid: as_listed(guest) for uuid, guest in guests_of(previous).items()}
        self._take(old)
        self._catch_up(taken_at)
        self._read_again(
            guest
            for uuid, guest in self.guests.items()
            if guest is old.get(uuid) and _is_doubtful(guest)
        )

    def disputed(self, consumers: Mapping[str, set[str]]) -> list[str]:
        """The hosts where Placement has other consumers than these guests."""
        ids = self._ids_by_host()
        return [host for host in sorted(self._hosts) if consumers.get(host) != ids[host]]

    def verify(self, hosts: Collection[str], consumers: Mapping[str, set[str]]) -> None:
        """Compare these hosts' guests with the ids that Nova has there.

        This finds deleted rows that were archived, and a cell that was down for one call.
        """
        ours, theirs = self._ids_by_host(), self._workers.each(self._nova.ids_on, hosts)
        gone: set[str] = set()
        wrong = set()
        for host in hosts:
            absent = ours[host] - theirs[host]
            if theirs[host] - ours[host] or absent & consumers.get(host, absent):
                wrong.add(host)
            else:  # Neither Nova nor Placement has them there.
                gone |= absent
        self._take(dict.fromkeys(gone))
        if wrong:
            self.list_hosts(wrong)
        elif gone:
            self._catch_up(self._started)  # They may have moved just now.

    def _read_again(self, guests: Iterable[GuestRecord]) -> None:
        """Never more calls than there are hosts."""
        hosts = {guest.instance.id: guest.instance.host for guest in guests}
        if len(hosts) <= len(self._hosts):
            self._take(self._workers.each(self._nova.guest, hosts))
        else:
            self.list_hosts(set(hosts.values()))

    def _catch_up(self, since: datetime) -> None:
        self._workers.progress("guests that changed")
        self._take(self._nova.guests_changed(since - OVERLAP))

    def _take(self, found: Mapping[str, GuestRecord | None]) -> None:
        for uuid, guest in found.items():
            if guest and guest.instance.host in self._hosts:
                self.guests[uuid] = guest
            else:
                self.guests.pop(uuid, None)

    def _ids_by_host(self) -> dict[str, set[str]]:
        ids: dict[str, set[str]] = defaultdict(set)
        for uuid, guest in self.guests.items():
            ids[guest.instance.host].add(uuid)
        return ids


def _is_doubtful(guest: GuestRecord) -> bool:
    """Whether a refresh must read the guest again.

    Deleting a metadata key is not a change to Nova, and a snapshot keeps no volume ids.
    """
    return "optimize" in guest.instance.metadata or guest.image is None
