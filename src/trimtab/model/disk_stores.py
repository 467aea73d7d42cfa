"""Which hosts keep their guests' disks in one store, so that its room is counted once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Host

# On Ceph or NFS each host reports the whole store. Hosts of one model also report equal totals,
# but seldom this much.
SHARED_FROM_GB = 40_000


@dataclass(frozen=True, eq=False, slots=True)
class DiskStore:
    """One host's own disk, or a store that several hosts share. Compared by identity."""

    hosts: tuple[HostState, ...]
    domain: str | None = None  # The storage domain, if the operator has named one.

    @property
    def is_shared(self) -> bool:
        return self.domain is not None or len(self.hosts) > 1

    @property
    def capacity_gb(self) -> float:
        """The most that any of its hosts may hand out, by its reserve and allocation ratio."""
        return max(host.inventories.capacity["DISK_GB"] for host in self.hosts)

    @property
    def free_gb(self) -> int:
        """The guests of all its hosts take up room, also those of a host that is down."""
        used = sum(host.used.get("DISK_GB", 0) for host in self.hosts)
        return max(0, int(self.capacity_gb - used))


def shared_total(host: Host) -> int | None:
    """Its disk total in GB, if that is large enough to be a shared store's."""
    total = host.inventories["DISK_GB"].total if "DISK_GB" in host.inventories else host.disk_gb
    return total if total >= SHARED_FROM_GB else None


def disk_stores(hosts: Iterable[HostState]) -> dict[HostState, DiskStore]:
    """The store of each host. Give all the cloud's hosts.

    The hosts of a storage domain share a store. Other hosts are taken to share one if they report
    the same very large disk. To count each store once, sum over `{stores[host] for host in some}`.
    """
    members: defaultdict[str | int | HostState, list[HostState]] = defaultdict(list)
    for host in hosts:
        members[host.record.storage_domain or shared_total(host.record) or host].append(host)
    stores = (DiskStore(tuple(own), own[0].record.storage_domain) for own in members.values())
    return {host: store for store in stores for host in store.hosts}
