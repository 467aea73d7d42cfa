"""Generate a cloud in which every guest obeys the rules and load was never looked at."""

import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random

from msgspec.structs import replace

from trimtab.model.scheduler_settings import NOVA_DEFAULT_FILTERS, SchedulerSettings
from trimtab.model.snapshot import (
    SNAPSHOT_VERSION,
    Aggregate,
    Capabilities,
    CloudIdentity,
    Flavor,
    Host,
    Image,
    Instance,
    Policy,
    Reserved,
    ServerGroup,
    Snapshot,
    Usage,
)

_ZONES = ("east", "west", "north")
_POOLS = ("general", "general", "general", "fast", "general", "windows", "general", "finance")
_HOST_SIZES = ((48, 256), (64, 384), (96, 512))  # Cores and GiB.
_SHAPES = ((1, 2), (1, 4), (2, 4), (2, 8), (2, 8), (4, 8), (4, 16), (8, 32))  # vCPUs and GiB.
_ROLES = ("web", "api", "db", "cache", "batch", "queue", "ci", "mail")
_TIES = ("anti-affinity",) * 5 + ("soft-anti-affinity", "affinity", "different_host", "same_host")
_POLICIES: tuple[Policy, ...] = ("anti-affinity", "soft-anti-affinity", "affinity")
_GUESTS_FOR_EACH_HOST, _MOST_ON_A_HOST, _RESERVED_GIB = 20, 60, 8
_HOSTS_FOR_A_SATURATED_ONE, _SATURATED = 32, 1.25  # Its guests want this share of its cores.
_SSD = "STORAGE_DISK_SSD"
_FILTERS = (
    *NOVA_DEFAULT_FILTERS,
    "DifferentHostFilter",
    "SameHostFilter",
    "AggregateInstanceExtraSpecsFilter",
    "AggregateMultiTenancyIsolation",
    "AggregateImagePropertiesIsolation",
    "NumInstancesFilter",
)


def generate_cloud(
    hosts: int = 96,
    seed: int = 1,
    *,
    plain: bool = False,
    tied: float = 0.15,
    own_projects: bool = False,
    noisy: bool = False,
) -> Snapshot:
    """The same arguments give the same cloud.

    A `plain` cloud has no rule but capacity. Otherwise about the share `tied` of the guests are in
    server groups or hinted pairs, and with `own_projects` no two guests share a project.
    A `noisy` cloud has the same guests, and more that saturate a few hosts. All have a steal.
    """
    return _Generator(hosts, seed, plain, tied, own_projects).snapshot(noisy)


@dataclass(eq=False)
class _Slot:
    host: Host
    zone: str
    pool: str
    vcpus: int
    gib: int
    guests: int = 0

    def take(self, flavor: Flavor) -> bool:
        """Reserve room for a guest, if there is any."""
        fits = flavor.vcpus <= self.vcpus and flavor.ram_mb <= 1024 * self.gib
        if not fits or self.guests >= _MOST_ON_A_HOST:
            return False
        self.vcpus -= flavor.vcpus
        self.gib -= flavor.ram_mb // 1024
        self.guests += 1
        return True


@dataclass
class _Application:
    role: str
    pool: str
    zone: str | None
    wants_ssd: bool
    tie: str | None
    members: list[Instance] = field(default_factory=list)
    slots: list[_Slot] = field(default_factory=list)


class _Generator:
    def __init__(self, hosts: int, seed: int, plain: bool, tied: float, own_projects: bool) -> None:
        self._rng, self._plain, self._own_projects = Random(seed), plain, own_projects
        self._identity = CloudIdentity(f"demo-{hosts}-{seed}", "demo")
        self._tie_chance = 0.0 if plain else tied / (2.6 - 1.6 * tied)  # A tie has 2.6 guests.
        self._projects = [self._id().replace("-", "") for _ in range(2 + hosts // 4)]
        self._images = {name: Image(self._id(), {"os_type": name}) for name in ("linux", "windows")}
        self._slots = [self._slot(number) for number in range(hosts)]
        self._choices: dict[tuple[str, str | None, bool], list[_Slot]] = {}
        self._flavors: dict[str, Flavor] = {}
        self._guests: list[Instance] = []
        self._groups: list[ServerGroup] = []

    def snapshot(self, noisy: bool) -> Snapshot:
        wanted = _GUESTS_FOR_EACH_HOST * len(self._slots)
        for _ in range(2 * wanted):
            if len(self._guests) < wanted:
                self._boot_application()
        if noisy:
            self._add_noisy_neighbors()
        return Snapshot(
            version=SNAPSHOT_VERSION,
            taken_at=datetime(2026, 1, 5, 10, tzinfo=UTC),
            cloud=self._identity,
            scheduler=SchedulerSettings(_FILTERS, max_instances_per_host=_MOST_ON_A_HOST),
            hosts=[slot.host for slot in self._slots],
            aggregates=[] if self._plain else self._aggregates(),
            flavors=list(self._flavors.values()),
            images=list(self._images.values()),
            server_groups=self._groups,
            instances=self._guests,
        )

    def _id(self) -> str:
        return str(uuid.UUID(int=self._rng.getrandbits(128), version=4))

    def _slot(self, number: int) -> _Slot:
        rng, (vcpus, gib) = self._rng, self._rng.choice(_HOST_SIZES)
        pool = "general" if self._plain else _POOLS[number // len(_ZONES) % len(_POOLS)]
        disabled = not self._plain and number % 97 == 13
        host = Host(
            f"node-{number + 1:03}",
            vcpus,
            1024 * gib,
            100 * vcpus,
            reserved=Reserved(memory_mb=1024 * _RESERVED_GIB),
            status="disabled" if disabled else "enabled",
            disabled_reason="awaiting a new fan" if disabled else None,
            traits=(_SSD,) if rng.random() < 0.6 else (),
            capabilities=Capabilities(cpu_info={"arch": "x86_64", "features": ["aes", "avx2"]}),
        )
        return _Slot(host, _ZONES[number % len(_ZONES)], pool, 4 * vcpus, gib - _RESERVED_GIB)

    def _boot_application(self) -> None:
        rng, rules = self._rng, not self._plain
        like = rng.choice(self._slots)  # So that the pools and zones fill evenly.
        app = _Application(
            role=rng.choice(_ROLES),
            pool=like.pool,
            zone=like.zone if rules and rng.random() < 0.4 else None,
            wants_ssd=rules and bool(like.host.traits) and rng.random() < 0.12,
            tie=rng.choice(_TIES) if rng.random() < self._tie_chance else None,
        )
        size = 1 if app.tie is None else rng.randint(2, 4) if "anti" in app.tie else 2
        project = rng.choice(self._projects[1:])
        for _ in range(size):
            self._boot(app, project)
        for policy in _POLICIES:
            if app.tie == policy and app.members:
                name = f"{app.role}-group-{len(self._groups) + 1}"
                members = tuple(guest.id for guest in app.members)
                self._groups.append(ServerGroup(self._id(), policy, name, members))

    def _boot(self, app: _Application, project: str) -> None:
        rng, flavor = self._rng, self._flavor(app)
        if (slot := self._place(app, flavor)) is None:
            return
        if app.pool == "finance":
            project = self._projects[0]
        elif self._own_projects:
            project = self._id().replace("-", "")
        luck = 1.0 if self._plain else rng.random()
        hinted = app.members and app.tie in ("different_host", "same_host")
        guest = Instance(
            self._id(),
            slot.host.name,
            flavor.name,
            name=f"{app.role}-{len(self._guests) + 1}",
            image=self._images["windows" if app.pool == "windows" else "linux"].id,
            project_id=project,
            state="stopped" if luck < 0.03 else "active",
            locked=0.03 <= luck < 0.04,
            pinned_availability_zone=app.zone,
            scheduler_hints={str(app.tie): [app.members[0].id]} if hinted else {},
            usage=Usage(0.0, 0.0) if luck < 0.03 else self._usage(flavor),
        )
        self._guests.append(guest)
        app.members.append(guest)
        app.slots.append(slot)

    def _add_noisy_neighbors(self) -> None:
        """A saturated host shares its cores fairly, so each guest waits for the same share."""
        wanted: defaultdict[str, float] = defaultdict(float)  # Cores, by host.
        for guest in self._guests:
            cores = self._flavors[guest.flavor].vcpus
            wanted[guest.host] += cores * (guest.usage.cpu_percent or 0) / 100
        flavor = self._flavor(_Application("encode", "general", None, False, None), (8, 8))
        slots = [slot for slot in self._slots if slot.pool == "general" and slot.host.in_service]
        slots.sort(key=lambda slot: (slot.host.vcpus, -slot.gib))
        for slot in slots[: max(1, len(self._slots) // _HOSTS_FOR_A_SATURATED_ONE)]:
            name = slot.host.name
            while wanted[name] < _SATURATED * slot.host.vcpus and slot.take(flavor):
                wanted[name] += flavor.vcpus
                guest = Instance(
                    self._id(),
                    name,
                    flavor.name,
                    name=f"encode-{len(self._guests) + 1}",
                    image=self._images["linux"].id,
                    project_id=self._projects[1],
                    usage=Usage(100.0, flavor.ram_mb / 2),
                )
                self._guests.append(guest)
        sizes = {slot.host.name: slot.host.vcpus for slot in self._slots}
        for at, guest in enumerate(self._guests):
            waiting = 1 - sizes[guest.host] / max(wanted[guest.host], sizes[guest.host])
            steal = round(waiting * (guest.usage.cpu_percent or 0), 2)
            self._guests[at] = replace(guest, usage=replace(guest.usage, cpu_steal_percent=steal))

    def _flavor(self, app: _Application, shape: tuple[int, int] | None = None) -> Flavor:
        vcpus, gib = shape or self._rng.choice(_SHAPES)
        name = f"{app.pool}{'.ssd' if app.wants_ssd else ''}.c{vcpus}m{gib}"
        if name not in self._flavors:
            specs = {} if self._plain else {"aggregate_instance_extra_specs:pool": app.pool}
            specs |= {f"trait:{_SSD}": "required"} if app.wants_ssd else {}
            self._flavors[name] = Flavor(name, vcpus, 1024 * gib, 20 * vcpus, extra_specs=specs)
        return self._flavors[name]

    def _place(self, app: _Application, flavor: Flavor) -> _Slot | None:
        key = (app.pool, app.zone, app.wants_ssd)
        if key not in self._choices:
            self._choices[key] = [
                slot
                for slot in self._slots
                if slot.pool == app.pool and app.zone in (None, slot.zone)
                if slot.host.in_service and (slot.host.traits or not app.wants_ssd)
                for _ in range(slot.host.vcpus // 16)
            ]
        together = app.slots and app.tie in ("affinity", "same_host")
        choices = app.slots if together else self._choices[key]
        for slot in self._rng.choices(choices, k=6) if choices else ():
            if (together or slot not in app.slots) and slot.take(flavor):
                return slot
        return None

    def _usage(self, flavor: Flavor) -> Usage:
        """Most guests nearly idle, and a few are flat out."""
        rng = self._rng
        busy = rng.random() < 0.13
        cpu = rng.uniform(45, 100) if busy else min(100.0, rng.lognormvariate(1.6, 1.0))
        return Usage(round(cpu, 2), float(round(flavor.ram_mb * rng.uniform(0.25, 0.7))))

    def _aggregates(self) -> list[Aggregate]:
        members: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for slot in self._slots:
            members["availability_zone", slot.zone].append(slot.host.name)
            members["pool", slot.pool].append(slot.host.name)
        more = {
            "windows": {"os_type": "windows"},
            "finance": {"filter_tenant_id": self._projects[0]},
        }
        return [
            Aggregate(value, tuple(hosts), {key: value, **more.get(value, {})}, number)
            for number, ((key, value), hosts) in enumerate(sorted(members.items()), 1)
        ]
