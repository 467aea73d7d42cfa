"""The parameters that every strategy has, and how any strategy's are read."""

import math
from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from trimtab.errors import InputError
from trimtab.model import msgspec_errors
from trimtab.model.plan import Limits, Rules, Veto
from trimtab.model.scheduler_settings import SchedulerSettings
from trimtab.model.tenants import Word
from trimtab.text import did_you_mean

Seconds = Annotated[int, Meta(ge=0, le=10**8)]
Window = Annotated[int, Meta(ge=1, le=10**8)]
AtLeastOne = Annotated[int, Meta(ge=1, le=10**9)]

# Watcher takes fractions for these. Here they are whole numbers, so a fraction is rounded up.
_ROUNDED_UP = ("period", "granularity", "retry_count", "migration_attempts")


def about(description: str) -> Meta:
    return Meta(description=description)


class Parameters(Struct, frozen=True, kw_only=True):
    """A strategy's own extend these. `__post_init__` may raise ValueError with a sentence."""

    max_migrations: Annotated[
        AtLeastOne | None,
        about("The most moves that a plan may have. The most useful moves are chosen."),
    ] = None
    minimize: Annotated[
        Literal["moves", "ram", "data"],
        about(
            "What to keep low: the number of moves (moves), the RAM to copy (ram), or the RAM and "
            "local disks to copy (data)."
        ),
    ] = "moves"
    parking: Annotated[
        bool,
        about(
            "Let a guest move twice, by way of a third host, so that two full hosts can swap "
            "guests."
        ),
    ] = False
    cross_zones: Annotated[
        bool,
        about("Let a guest move to another availability zone, unless it is pinned to its zone."),
    ] = False
    enter_special_pools: Annotated[
        bool,
        about(
            "Let a guest move to special hosts that it does not need, such as GPU hosts or an "
            "aggregate that only other guests ask for."
        ),
    ] = False
    allow_newer_hypervisor: Annotated[
        bool,
        about("Let a guest move to a host with a newer hypervisor. It cannot live-migrate back."),
    ] = False
    allow_newer_cpu: Annotated[
        bool,
        about("Let a guest move to a host with a newer CPU. It cannot live-migrate back."),
    ] = False
    ignore_hints: Annotated[
        bool,
        about("Let a move break a same_host or different_host hint, if Nova would allow that."),
    ] = False
    ignore_soft_groups: Annotated[
        bool, about("Ignore soft-affinity and soft-anti-affinity groups when choosing moves.")
    ] = False
    allow_unverified: Annotated[
        bool,
        about("Also move guests that need something that trimtab cannot check, such as a vGPU."),
    ] = False
    allow_sriov_ports: Annotated[
        bool, about("Move guests with SR-IOV ports, which lose that network during a live move.")
    ] = False
    allow_encrypted_volumes: Annotated[
        bool, about("Move guests with encrypted volumes, if trimtab's user may read their keys.")
    ] = False
    keep_failover: Annotated[
        bool,
        about(
            "Keep room for a host failure: the plan must not add to the guests that could not "
            "restart if their host failed."
        ),
    ] = False
    failover_domain: Annotated[
        Word | None,
        about(
            "Also keep room for the failure of a whole group of hosts. Give zone, or a key of "
            "aggregate metadata such as rack."
        ),
    ] = None
    spread_domain: Annotated[
        Word | None,
        about(
            "Spread each anti-affinity group over zones or other groups of hosts. Give zone, or a "
            "key of aggregate metadata such as rack."
        ),
    ] = None
    spread_projects: Annotated[
        str | tuple[str, ...],
        about("The ids of projects whose guests are also spread over `spread_domain`."),
    ] = ()
    ignore_spread: Annotated[
        bool,
        about("Let a move put guests that should be spread into the same zone or other domain."),
    ] = False
    ignore_terms: Annotated[
        bool,
        about(
            "Ignore tenants' terms, both in planning and in applying the plan. This is for "
            "emergencies."
        ),
    ] = False
    cooldown: Annotated[
        Seconds, about("After a guest has moved, do not move it again for this many seconds.")
    ] = 3600
    failure_cooldown: Annotated[
        Seconds,
        about(
            "After a move has failed, avoid that guest and that pair of hosts for this many "
            "seconds."
        ),
    ] = 21600
    max_leaving: Annotated[
        AtLeastOne, about("How many guests may be moving off one host at the same time.")
    ] = 1
    max_arriving: Annotated[
        AtLeastOne, about("How many guests may be moving to one host at the same time.")
    ] = 2
    seed: Annotated[
        int,
        Meta(ge=0),
        about("The seed for the search's random choices. The same seed gives the same plan."),
    ] = 0

    def active_policies(self) -> tuple[str, ...]:
        turned_off = {
            "stay_in_zone": self.cross_zones,
            "avoid_special_pools": self.enter_special_pools,
            "avoid_newer_hypervisors": self.allow_newer_hypervisor,
            "avoid_newer_cpus": self.allow_newer_cpu,
            "keep_hints": self.ignore_hints,
        }
        return tuple(name for name, off in turned_off.items() if not off)

    def policies_of_a_named_move(self) -> tuple[str, ...]:
        """An operator who names the destination has chosen its zone, pool, hypervisor and CPU."""
        return () if self.ignore_hints else ("keep_hints",)

    def projects_to_spread(self) -> list[str]:
        given = self.spread_projects
        # Text that was typed as a JSON list is a valid string too, and arrives as one.
        ids = [each.strip(' []"') for each in given.split(",")] if isinstance(given, str) else given
        return [each for each in ids if each]

    def overrides(self) -> tuple[Veto, ...]:
        return ()

    def rules(self, scheduler: SchedulerSettings | None, added: tuple[str, ...] = ()) -> Rules:
        """What moves are checked under, with these settings and added filters."""
        return Rules(
            scheduler,
            added,
            self.allow_unverified,
            self.active_policies(),
            self.limits(),
            overrides=self.overrides(),
            allow_sriov_ports=self.allow_sriov_ports,
            allow_encrypted_volumes=self.allow_encrypted_volumes,
        )

    def limits(self) -> Limits:
        return Limits(self.max_leaving, self.max_arriving)


Own = TypeVar("Own", bound=Parameters)


class Described(NamedTuple):
    """A parameter's name, default and description, for help texts."""

    name: str
    default: str  # As it would be typed, or "required".
    description: str


def parse_values(
    kind: type[Parameters], given: Mapping[str, Any], strategy: str, hidden: Container[str] = ()
) -> dict[str, Any]:
    """Read each value by itself, so required ones may be absent. Raises InputError.

    `hidden` has the parameters that a command does not take. No message suggests them.
    """
    every = msgspec.structs.fields(kind)
    fields = {field.encode_name: field for field in every if field.encode_name not in hidden}
    values = {}
    for name, value in given.items():
        if name not in fields:
            hint = did_you_mean(name, fields) or f" It has {', '.join(fields)}."
            raise InputError(f"{strategy} has no parameter {name!r}.{hint}")
        values[fields[name].name] = _converted(name, value, fields[name].type)
    return values


def parse_parameters(kind: type[Own], given: Mapping[str, Any], strategy: str) -> Own:
    """Text is also tried as JSON, since a command line has only text. Raises InputError."""
    values = parse_values(kind, given, strategy)
    if values.get("failover_domain"):
        values.setdefault("keep_failover", True)
    for field in msgspec.structs.fields(kind):
        if field.required and field.encode_name not in given:
            raise InputError(f"{strategy} needs the parameter {field.encode_name}")
    try:
        return kind(**values)
    except ValueError as error:
        raise InputError(f"parameter {error}") from None


def describe(kind: type[Parameters]) -> list[Described]:
    """A strategy's own first, then those that all have."""
    record = msgspec.inspect.type_info(kind)
    assert isinstance(record, msgspec.inspect.StructType)
    common = Parameters.__struct_fields__
    found = []
    for field in sorted(record.fields, key=lambda field: field.name in common):
        notes = getattr(field.type, "extra_json_schema", None) or {}
        factory = field.default_factory
        default = field.default if factory is msgspec.NODEFAULT else factory()
        typed = "required" if field.required else msgspec.json.encode(default).decode().strip('"')
        found.append(Described(field.encode_name, typed, notes.get("description", "")))
    return found


def without_effect(given: Parameters, *names: str) -> list[str]:
    """A warning, if any of these parameters, which only Watcher acts on, is not at its default."""
    usual = type(given)()
    changed = [name for name in names if getattr(given, name) != getattr(usual, name)]
    if not changed:
        return []
    return [f"Accepted as in Watcher, but of no effect here: {', '.join(changed)}."]


def _converted(name: str, value: Any, kind: Any) -> Any:
    readings = [value]
    if isinstance(value, str):
        try:
            readings.append(msgspec.json.decode(value))
        except (msgspec.DecodeError, ValueError, RecursionError):
            readings.append({"yes": True, "no": False}.get(value.lower(), value))
    if name in _ROUNDED_UP and isinstance(last := readings[-1], float) and math.isfinite(last):
        readings.append(math.ceil(last))
    problem = ""
    for reading in readings:
        try:
            converted = msgspec.convert(reading, kind, strict=False)
        except (msgspec.ValidationError, OverflowError, UnicodeError) as error:
            problem = msgspec_errors.in_parameter(error, str(value), kind)
            continue
        if not (isinstance(converted, float) and not math.isfinite(converted)):
            return converted
        problem = "expected a finite number"
    raise InputError(f"parameter {name}={str(value)[:60]}: {problem}")
