"""Read a whole cloud into a snapshot. docs/reading-a-cloud.md says what is asked, and why."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

from msgspec.structs import replace

from trimtab.cloud.client.api import Version, dotted
from trimtab.cloud.client.connection import Connection
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.reading.cells import UNKNOWN_GROUP, Cells
from trimtab.cloud.reading.completion import completed
from trimtab.cloud.reading.durations import read_durations
from trimtab.cloud.reading.guests import HINTS_FROM, PINS_FROM, records_of, with_allocations
from trimtab.cloud.reading.hosts import Node, Resources, host_from
from trimtab.cloud.reading.nova import Nova
from trimtab.cloud.reading.numa_layouts import numa_guests, with_layouts
from trimtab.cloud.reading.placement import PlacementClient
from trimtab.cloud.reading.relations import (
    HISTORY,
    current_migrations,
    recent_moves,
    with_moves,
    without_dead_group,
)
from trimtab.cloud.reading.server_listing import ServerListing
from trimtab.errors import InputError
from trimtab.model.snapshot import (
    SNAPSHOT_VERSION,
    Aggregate,
    CloudIdentity,
    Instance,
    Snapshot,
    in_utc,
)
from trimtab.text import Progress, counted, listed, no_progress


def read_cloud(
    connection: Connection,
    *,
    progress: Progress = no_progress,
    parallel: int = 4,
    previous: Snapshot | None = None,
    leave_out_down_cells: bool = False,
) -> Snapshot:
    """The cloud as its APIs show it: no scheduler settings, cells, storage domains or usage.

    With `previous`, only the servers that changed are listed. At most `parallel` calls are under
    way at once. Raises CloudError if any call fails, and InputError if `previous` is of another
    cloud.
    """
    workers = Workers(parallel, progress)
    if previous:
        _check_same_cloud(previous.cloud, connection.identity)
    progress("hosts")
    nova = Nova(connection.compute)
    started = nova.clock()
    cells = Cells(nova, leave_out_down_cells)  # A down cell fails the read now, not after minutes.
    aggregates = nova.aggregates()
    host_resources = _HostResources(cells.nodes(), PlacementClient(connection.placement), workers)

    listing = ServerListing(nova, workers, host_resources.nodes.keys(), started)
    since = previous and _refreshable_since(previous, nova.version, aggregates, started)
    if previous and since:
        listing.carry_over(previous, since)
        singly_up_to = len(host_resources.nodes)
    else:
        listing.list_hosts(host_resources.nodes.keys())
        singly_up_to = 0
    disputed = listing.disputed(host_resources.consumers())
    host_resources.read_allocations_again(disputed)
    listing.verify(disputed, host_resources.consumers())
    cells.services()  # The lists above skip a cell that is down, and it may soon be back.

    # After the guests, so that each one's group and migration are there.
    progress("groups, migrations, images, volumes and ports")
    groups, unread_groups = cells.groups([g.instance for g in listing.guests.values()], workers)
    history = nova.migrations(started - HISTORY, workers).values()
    took = read_durations(connection.compute)
    services = cells.services()  # So do the lists of migrations.
    held, moved_at = host_resources.held(), recent_moves(history, started)
    placed = [with_allocations(guest, held[uuid]) for uuid, guest in listing.guests.items()]
    guests, guest_warnings = completed(
        connection, placed, workers, images_singly_up_to=singly_up_to, is_refresh=bool(since)
    )
    instances, in_use, images = records = records_of(guests)
    instances = with_layouts(nova.api, workers, instances, numa_guests(records))
    # A guest's own copy wins. The rest are for `place`, `topology` and the sandbox.
    flavors = {flavor.name: flavor for flavor in (*nova.flavors(), *in_use)}
    group_ids = {group.id for group in groups}.union(unread_groups.values())
    misplaced = host_resources.misplaced(instances)
    instances = [
        replace(
            without_dead_group(each, group_ids),
            last_move_seconds=took.get(each.id),
            allocated_on=misplaced.get(each.id, ()),
            unverified=each.unverified + ((UNKNOWN_GROUP,) if each.id in unread_groups else ()),
        )
        for each in instances
    ]
    instances = [with_moves(g, moved_at[g.id]) if g.id in moved_at else g for g in instances]

    deleted = host_resources.nodes.keys() - services.keys()
    if lost := deleted.intersection(each.host for each in instances):  # Nova deletes no such host.
        cause = f"no service for {listed(sorted(lost))}; was it deleted during the read?"
        raise nova.api.unusable("/os-services", cause)
    host_resources.leave_out(deleted)
    return Snapshot(
        version=SNAPSHOT_VERSION,
        taken_at=started,
        cloud=connection.identity,
        microversion=dotted(nova.version),
        warnings=[
            *_version_warnings(nova.version),
            *cells.warnings(),
            *host_resources.warnings(services),
            *guest_warnings,
        ],
        hosts=[
            host_from(services[name], nodes[0], host_resources.providers.get(name, []))
            for name, nodes in host_resources.nodes.items()
        ],
        unread_hosts=tuple(sorted(cells.unread_hosts)),
        aggregates=aggregates,
        flavors=[flavors[name] for name in sorted(flavors)],
        images=images,
        server_groups=groups,
        migrations=current_migrations(history, {each.id: each for each in instances}, started),
        instances=instances,
    )


class _HostResources:
    """The hosts' hypervisors and providers, by the name of the compute service."""

    def __init__(self, nodes: list[Node], placement: PlacementClient, workers: Workers) -> None:
        self._placement, self._workers = placement, workers
        self._bare_metal = {node.host for node in nodes if node.bare_metal}
        self.nodes: dict[str, list[Node]] = {}
        for node in nodes:
            if not node.bare_metal:
                self.nodes.setdefault(node.host, []).append(node)
        trees = placement.trees()
        found = workers.each(
            lambda host: placement.providers(trees[self.nodes[host][0].id]),
            [host for host, own in self.nodes.items() if len(own) == 1 and own[0].id in trees],
            "hosts' resources",
        )
        self.providers = {host: tree for host, tree in found.items() if tree}
        self._deleted: set[str] = set()
        others = sorted(trees.keys() - {node.id for node in nodes})  # Such as shared storage.
        self._elsewhere = workers.each(placement.allocations, others).values()

    def consumers(self) -> dict[str, set[str]]:
        return {host: set(tree[0].allocations) for host, tree in self.providers.items()}

    def misplaced(self, guests: Iterable[Instance]) -> dict[str, tuple[str, ...]]:
        """For each guest that Placement holds on another host, all the hosts that hold it."""
        hosts = defaultdict(list)
        for host, consumers in sorted(self.consumers().items()):
            for consumer in consumers:
                hosts[consumer].append(host)
        at_rest = (guest for guest in guests if not guest.task_state)  # A move shifts it early.
        return {g.id: tuple(hosts[g.id]) for g in at_rest if hosts[g.id] not in ([], [g.host])}

    def held(self) -> dict[str, list[Resources]]:
        """What each consumer has on each provider."""
        held = defaultdict(list)
        on_hosts = (provider.allocations for tree in self.providers.values() for provider in tree)
        for allocations in (*on_hosts, *self._elsewhere):
            for consumer, resources in allocations.items():
                held[consumer].append(resources)
        return held

    def read_allocations_again(self, hosts: Iterable[str]) -> None:
        """Read them again, so that a guest that left during the read does not look like a leak."""
        found = self._workers.each(
            lambda host: self._placement.with_fresh_allocations(self.providers[host]),
            (host for host in hosts if host in self.providers),
        )
        self.providers = {host: tree for host, tree in (self.providers | found).items() if tree}

    def leave_out(self, deleted: set[str]) -> None:
        self._deleted = deleted
        self.nodes = {host: own for host, own in self.nodes.items() if host not in deleted}

    def warnings(self, services: Iterable[str]) -> Iterator[str]:
        several = {host for host, nodes in self.nodes.items() if len(nodes) > 1}
        unplaced = self.nodes.keys() - self.providers.keys() - several
        nodeless = set(services) - self.nodes.keys() - self._bare_metal
        for hosts, cause, effect in (
            (several, "Nova has several hypervisors", "No guest will be moved there"),
            (unplaced, "Placement has no provider", "No guest will be moved there"),
            (nodeless, "Nova has no hypervisor", "The snapshot leaves them out"),
            (self._deleted, "Nova no longer has a service", "The snapshot leaves them out"),
        ):
            if hosts:
                names = listed(sorted(hosts))
                yield f"{cause} for {counted(len(hosts), 'host')}: {names}. {effect}."


def _check_same_cloud(old: CloudIdentity | None, new: CloudIdentity) -> None:
    if not old or not old.id:
        raise InputError("the snapshot does not say which cloud it is of; take a new one")
    if old.id != new.id:
        raise InputError(
            f"the snapshot is of another cloud: {_described(old)}, not {_described(new)}"
        )


def _described(cloud: CloudIdentity) -> str:
    region = f" in {cloud.region}" if cloud.region else ""
    return f"{cloud.name!r}{region} (id {str(cloud.id)[:8]})"


def _refreshable_since(
    previous: Snapshot, version: Version, aggregates: list[Aggregate], now: datetime
) -> datetime | None:
    """None if the guests must all be read again."""
    if not previous.taken_at or previous.microversion != dotted(version):
        return None
    if previous.unread_hosts or previous.predates_attachments:
        return None
    if version < HINTS_FROM and _zones(previous.aggregates) != _zones(aggregates):
        return None  # Guests are pinned to their hosts' zones.
    # Nova does not report every change. One full read each day ends whatever was missed.
    then = in_utc(previous.taken_at).astimezone(UTC)
    return then if then <= now and then.date() == now.astimezone(UTC).date() else None


def _zones(aggregates: Iterable[Aggregate]) -> Mapping[str, str]:
    return {
        host: zone
        for aggregate in aggregates
        if (zone := aggregate.metadata.get("availability_zone"))
        for host in aggregate.hosts
    }


def _version_warnings(version: Version) -> Iterator[str]:
    if version < HINTS_FROM:
        hidden = "zone pins and scheduler hints" if version < PINS_FROM else "scheduler hints"
        yield (
            f"Nova's API {dotted(version)} hides {hidden} ({dotted(HINTS_FROM)} shows them). Every "
            "guest is kept in its zone, and Nova may refuse a move that breaks a hint."
        )
