"""Which hosts and guests an audit may touch."""

from collections.abc import Iterable
from uuid import UUID

from msgspec import Struct

from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Aggregate, Instance
from trimtab.text import did_you_mean


class Scope(Struct, frozen=True, omit_defaults=True):
    """Hosts outside it neither give nor take guests. An excluded guest counts as load, and stays.

    Aggregates and zones add up; with neither, every host is in. `*` stands for all of a kind.
    """

    aggregates: tuple[str | int, ...] = ()  # Names, or Nova's ids.
    zones: tuple[str, ...] = ()
    exclude_aggregates: tuple[str | int, ...] = ()
    exclude_hosts: tuple[str, ...] = ()
    exclude_instances: tuple[str, ...] = ()  # Ids, or unique names.
    exclude_projects: tuple[str, ...] = ()
    exclude_metadata: tuple[tuple[str, str], ...] = ()


class Selection:
    """A scope, matched with a cloud. Raises InputError if a name in it matches nothing."""

    def __init__(self, scope: Scope, cluster: Cluster) -> None:
        self._scope, self._cluster = scope, cluster
        self.warnings: list[str] = []
        try:
            self.hosts = self._hosts()
            self._instances = {self._instance(name) for name in scope.exclude_instances}
            self._projects = self._project_ids() if scope.exclude_projects else set()
        except InputError as error:
            raise InputError(f"scope: {error}") from None
        self.warnings += [
            f"The scope excludes metadata {key}={value}, which no guest has."
            for key, value in scope.exclude_metadata
            if not any(_is_marked(guest, key, value) for guest in cluster.snapshot.instances)
        ]

    def excludes(self, guest: Instance) -> bool:
        if guest.id in self._instances or (self._projects and guest.project_id in self._projects):
            return True
        marks = self._scope.exclude_metadata
        return bool(marks) and any(_is_marked(guest, key, value) for key, value in marks)

    def _instance(self, name: str) -> str:
        # Guests come and go, so a kept scope may hold an id that is gone. A name may be a typo.
        if name in self._cluster.instances or not (ident := _as_uuid(name)):
            return self._cluster.find_instance(name).id
        if str(ident) in self._cluster.instances:
            return str(ident)
        if any(guest.name == name for guest in self._cluster.snapshot.instances):
            return self._cluster.find_instance(name).id  # Tools often name a guest by a UUID.
        self.warnings.append(f"The scope excludes instance {name}, which does not exist.")
        return str(ident)

    def _project_ids(self) -> set[str | None]:
        known, found = {guest.project_id for guest in self._cluster.snapshot.instances}, set()
        for name in self._scope.exclude_projects:
            ident = _as_uuid(name)
            matches = known & ({name, ident.hex, str(ident)} if ident else {name})
            if not matches and not ident:
                raise InputError(f"no guest has the project {name!r}; projects are named by id")
            if not matches:
                self.warnings.append(f"The scope excludes project {name}, which has no guest.")
            found |= matches
        return found

    def _hosts(self) -> set[str]:
        scope, cluster = self._scope, self._cluster
        names = set(cluster.host_named)
        if scope.aggregates or scope.zones:
            zones = {host.zone for host in cluster.hosts}
            for zone in scope.zones:
                if zone not in zones and zone != "*":
                    hint = did_you_mean(zone, zones)
                    raise InputError(f"the zone {zone!r} matches no host.{hint}")
            wanted = zones if "*" in scope.zones else scope.zones
            in_zones = {host.name for host in cluster.hosts if host.zone in wanted}
            names &= in_zones | self._members(scope.aggregates)
        names -= self._members(scope.exclude_aggregates)
        names -= {cluster.find_host(name).name for name in scope.exclude_hosts}
        if not names and cluster.hosts:
            raise InputError("it matches no host")
        return names

    def _members(self, aggregates: Iterable[str | int]) -> set[str]:
        return {host for name in aggregates for each in self._named(name) for host in each.hosts}

    def _named(self, name: str | int) -> list[Aggregate]:
        every = self._cluster.snapshot.aggregates
        found = [each for each in every if name in (each.name, "*")]
        found = found or [each for each in every if str(each.id) == str(name)]
        if not found:
            hint = did_you_mean(str(name), (each.name for each in every))
            raise InputError(f"the aggregate {name!r} matches nothing.{hint}")
        return found


def _is_marked(guest: Instance, key: str, value: str) -> bool:
    return key in guest.metadata and guest.metadata[key].lower() == value.lower()


def _as_uuid(text: str) -> UUID | None:
    """In any case, with or without hyphens."""
    try:
        return UUID(text.strip())
    except ValueError:
        return None
