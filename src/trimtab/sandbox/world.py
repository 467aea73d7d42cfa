"""The sandbox's state: a fake cloud, and what Nova knows that a snapshot does not."""

import itertools
import uuid
from datetime import UTC, datetime

from msgspec import Struct, field
from msgspec.structs import replace

from trimtab.cloud.fake.cloud import MOVABLE_STATES, FakeCloud
from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.cloud.protocol import Clock, Refused
from trimtab.model.record import Record
from trimtab.model.snapshot import Aggregate, Image, Instance, Migration, Snapshot, in_utc
from trimtab.sandbox.flavor_store import FlavorStore, Listing
from trimtab.sandbox.moves import (
    EndedMove,
    MoveRequest,
    SandboxMigrations,
    TieBreak,
    no_valid_host,
    scheduler_over,
)
from trimtab.scheduler.selection import NOWHERE, Target

USER = "admin"
DEFAULT_IMAGE_NAME = "sandbox-image"
DEFAULT_IMAGE = Image("5a4db0c5-0000-4000-8000-000000000001", disk_format="raw")
COPY_SECONDS = 1.0


class Stranded(Record, frozen=True):
    """A server for which no host was found."""

    guest: Instance
    fault: str


class Extras(Struct):
    """The sandbox's own records, which the state file keeps beside the snapshot's fields."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)  # No other cloud has it.
    flavors: dict[str, Listing | None] = {}
    key_pairs: dict[str, str] = {}  # Public keys, by name.
    key_names: dict[str, str] = {}  # By server.
    stranded: dict[str, Stranded] = {}
    last_aggregate_id: int = 0
    began: datetime | None = None  # When the copied servers count as created.
    created: dict[str, datetime] = {}  # Of the servers that were booted here.
    updated: dict[str, datetime] = {}  # Of the servers that changed here.
    first_disks: dict[str, int] = {}  # In GB, before a server's first resize.
    deleted: dict[str, Instance] = {}
    migrations: list[EndedMove] = []
    last_migration_id: int = 0
    is_copy: bool = False  # Of a real cloud, and not of a made-up one.


def stable_id(kind: str, name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{kind} {name}"))


class World(FakeCloud):
    """The fake cloud behind the sandbox's API, which can also boot and resize servers.

    It is for one thread at a time. Its time starts now.
    """

    migrations_type = SandboxMigrations
    migrations: SandboxMigrations

    def __init__(
        self, snapshot: Snapshot, extras: Extras, clock: Clock, break_tie: TieBreak
    ) -> None:
        started = datetime.now(UTC)
        super().__init__(
            replace(snapshot, taken_at=started, migrations=[]), clock, _briefly, scheduler_lag=0
        )
        self.migrations.set_up(break_tie)
        self.bmcs.shutdown = self.bmcs.service_down_time = self.bmcs.boot = 0
        scheduler_over(self.state, self.part((), ()))  # An unknown filter stops it here.
        self.extras, self.warnings = extras, snapshot.warnings
        self.flavor_store = FlavorStore(self.state.flavors, extras.flavors)
        self.provider_ids = {name: stable_id("host", name) for name in self.state.hosts}
        self.provider_hosts = {ident: name for name, ident in self.provider_ids.items()}
        self.deleted, self.created = extras.deleted, extras.created
        self.first_disks = extras.first_disks
        self.began = in_utc(extras.began or min(in_utc(snapshot.taken_at or started), started))
        stranded = (each.guest for each in extras.stranded.values())
        self._noticed = {
            guest.id: (guest, in_utc(extras.updated.get(guest.id, self.began)))
            for guest in (*snapshot.instances, *stranded, *self.deleted.values())
        }
        self._zones: tuple[list[Aggregate], dict[str, str]] = [], {}  # With what they came from.
        self._number_aggregates()
        self.state.images.setdefault(DEFAULT_IMAGE.id, DEFAULT_IMAGE)
        for guest in snapshot.instances:
            if guest.image and guest.image not in self.state.images:
                self.state.images[guest.image] = Image(guest.image)
        self._take_over_history(snapshot)

    def server(self, server_id: str) -> Instance:
        """The server with this id, whether it is on a host or stranded."""
        if stranded := self.extras.stranded.get(server_id):
            return stranded.guest
        return self._existing(server_id)

    def placed(self, server_id: str, verb: str) -> Instance:
        if (guest := self.server(server_id)).host == NOWHERE:
            raise Refused(f"Cannot '{verb}' instance {guest.id} while it is in vm_state error", 409)
        return guest

    def updated_at(self, guest: Instance) -> datetime:
        """When it was first seen as it is now, which is never before it changed."""
        seen = self._noticed.get(guest.id)
        if seen is None or seen[0] is not guest:
            seen = self._noticed[guest.id] = (guest, self.events.now())
        return seen[1]

    def zones(self) -> dict[str, str]:
        """Each host's availability zone."""
        aggregates, zones = self._zones
        if not zones or aggregates != self.state.aggregates:
            zones = dict.fromkeys(self.state.hosts, self.state.settings.default_availability_zone)
            for aggregate in reversed(self.state.aggregates):
                if zone := aggregate.metadata.get("availability_zone"):
                    zones.update((host, zone) for host in aggregate.hosts if host in zones)
            self._zones = list(self.state.aggregates), zones
        return zones

    def next_aggregate_id(self) -> int:
        self.extras.last_aggregate_id += 1
        return self.extras.last_aggregate_id

    def boot(self, guests: list[Instance], group_id: str | None, target: Target) -> None:
        """Boot guests that are alike. As in Nova, they all get a host or none does."""
        state = self.state
        scheduler = scheduler_over(state, state.whole())
        request = scheduler.boot_request(guests[0], state.groups.get(group_id or ""))
        shortlist, placed = scheduler.shortlist(request, target), []
        for guest in guests:
            if not (winners := {host.name: host for host in shortlist.winners()}):
                break
            host = self.migrations.break_tie(list(winners))
            # Those of one request are all still being built while the next is placed.
            shortlist.admit(replace(guest, state="building"), winners[host])
            placed.append(replace(guest, host=host))
        self.created.update((guest.id, self.events.now()) for guest in guests)
        if len(placed) == len(guests):
            for guest in placed:
                state.add(guest, group_id)
            return
        fault = no_valid_host(shortlist)
        if placed:
            fault += f" They have room for {len(placed):,} of the {len(guests):,} servers."
        for guest in guests:
            self.extras.stranded[guest.id] = Stranded(replace(guest, state="error"), fault)

    def movable(self, server_id: str, move_request: MoveRequest, verb: str) -> Instance:
        """The checks of Nova's API."""
        guest = self._idle(server_id, verb, MOVABLE_STATES[move_request.kind])
        if move_request.kind == "cold" and self.state.hosts[guest.host].state != "up":
            raise Refused("Service is unavailable at this time.", 409)
        if move_request.host and move_request.host not in self.state.hosts:
            raise Refused(f"Compute host {move_request.host} could not be found.", 400)
        if move_request.kind == "cold" and move_request.host == guest.host:
            raise Refused("Cannot migrate to the host where the server exists.", 400)
        return guest

    def delete(self, guest_id: str) -> None:
        guest = self.server(guest_id)
        if not self.extras.stranded.pop(guest_id, None):
            super().delete(guest_id)
        self.extras.key_names.pop(guest_id, None)
        self.deleted[guest_id] = replace(guest, state="deleted", task_state=None)

    def _idle(self, guest_id: str, verb: str, states: tuple[str, ...]) -> Instance:
        return super()._idle(self.placed(guest_id, verb).id, verb, states)

    def _switch(self, guest_id: str, task: str, state: str) -> None:
        self.state.edit(guest_id, state=state)

    def _take_over_history(self, snapshot: Snapshot) -> None:
        """The state file's own records say more of an ended move than its snapshot does."""
        self.migrations.restore(self.extras.migrations, self.extras.last_migration_id)
        restored = {move.record.instance for move in self.extras.migrations}
        for migration in sorted(snapshot.migrations, key=lambda each: each.in_flight):
            if migration.in_flight or migration.instance not in restored:
                self._take_over(migration)
        for guest in snapshot.instances:
            if (at := guest.last_moved_at) and guest.id not in restored:
                self._take_over(Migration(guest.id, None, guest.host, "completed", at))

    def _take_over(self, migration: Migration) -> None:
        guest, source = self.state.guests.get(migration.instance), migration.source or ""
        if guest and guest.state == "resized" and migration.in_flight:
            if source in self.state.hosts and source != guest.host:
                self.migrations.await_confirmation(guest, source)
        else:
            super()._take_over(migration)

    def _number_aggregates(self) -> None:
        aggregates = self.state.aggregates
        known = itertools.chain([self.extras.last_aggregate_id], (a.id or 0 for a in aggregates))
        self.extras.last_aggregate_id, taken = max(known), set()
        for position, aggregate in enumerate(aggregates):
            if aggregate.id is None or aggregate.id in taken:
                aggregates[position] = replace(aggregate, id=self.next_aggregate_id())
            taken.add(aggregates[position].id)


def _briefly(*_: object) -> ScriptedOutcome:
    return ScriptedOutcome(COPY_SECONDS)
