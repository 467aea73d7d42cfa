"""Failure domains: the zones, or the hosts that share a value of an aggregate's metadata key."""

from collections.abc import Sequence

from trimtab.errors import InputError
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Snapshot
from trimtab.text import counted, did_you_mean, listed

ZONE_KEYS = ("zone", "availability_zone")


class Domains:
    """The failure domains of one key, by number. Hosts are given by index.

    A host with several values is in several domains. A host with none is a domain by itself.
    """

    def __init__(self, hosts: Sequence[HostState], key: str) -> None:
        self.key = key
        named: dict[str, list[int]] = {}
        self.unlabelled: list[HostState] = []
        for host in hosts:
            own = host.membership
            values = {own.zone} if key in ZONE_KEYS else own.metadata.get(key, set()) - {""}
            for value in values:
                named.setdefault(f"{key}={value}", []).append(host.index)
            if not values:
                self.unlabelled.append(host)
        found = [*sorted(named.items()), *((host.name, [host.index]) for host in self.unlabelled)]
        self.names = [name for name, _ in found]  # Such as `rack=r1`, or else a host's name.
        self.hosts = [tuple(own) for _, own in found]
        self.of_host: list[tuple[int, ...]] = [()] * len(hosts)
        for number, own_hosts in enumerate(self.hosts):
            for index in own_hosts:
                self.of_host[index] += (number,)

    def warnings(self) -> list[str]:
        if not (hosts := self.unlabelled):
            return []
        return [
            f"No aggregate gives the key {self.key} to {counted(len(hosts), 'host')} "
            f"({listed((host.name for host in hosts), 3)}). Each counts as a domain by itself."
        ]


def require_domain_key(snapshot: Snapshot, key: str, place: str) -> None:
    """Raises InputError unless some host has the key. `place` says where it was typed."""
    keys = {name for each in snapshot.aggregates if each.hosts for name in each.metadata}
    if key not in ZONE_KEYS and key not in keys:
        known = ["zone", *sorted(keys - set(ZONE_KEYS))]
        hint = did_you_mean(key, known) or f" It is expected to be one of {listed(known, 10)}."
        raise InputError(f"{place}: no aggregate with hosts has the metadata key {key!r}.{hint}")
