"""Everything that trimtab promises, one fact a line. `make freeze` records the new ones.

The lines are so cut that an addition only adds lines, unless it breaks a caller: what is required
is all on one line.
"""

import dataclasses
import inspect as python
import re
from pathlib import Path

import msgspec
from msgspec import NODEFAULT, inspect
from typer.main import get_command

from tests.support.clouds import Cloud
from trimtab import api
from trimtab.applier.journal import Entry
from trimtab.cli.main import app
from trimtab.config.nova_conf import NOVA_OPTIONS
from trimtab.config.sections import OPTIONS
from trimtab.config.settings import NOT_OPTIONS, Settings
from trimtab.filters import catalogue as filters
from trimtab.filters.base import Refusal
from trimtab.filters.manager import FilterManager
from trimtab.filters.policies.defaults import POLICIES
from trimtab.metrics.sources import PLUGIN_GROUP
from trimtab.model.actions import KINDS
from trimtab.model.cluster import Cluster
from trimtab.model.replay import Replay
from trimtab.model.scope import Selection
from trimtab.sandbox.world import Extras
from trimtab.search.budget import Budget
from trimtab.service.api.app import ROUTES
from trimtab.strategies import catalogue as strategies

RECORD = Path(__file__).parents[1] / "fixtures/surface.txt"

FORMATS = {
    "snapshot": api.Snapshot,
    "plan": api.Plan,
    "journal": Entry,
    "sandbox": Extras,
    "replay": Replay,
    **{f"action {name}": kind for name, kind in KINDS.items()},
}


def surface():
    parts = (_api(), _members(), _commands(get_command(app), "trimtab"), _options(), _routes())
    facts = {fact for part in (*parts, _catalogues()) for fact in part}
    return facts.union(*(_typed(f"file {name}", kind) for name, kind in FORMATS.items()))


def recorded():
    return set(RECORD.read_text().splitlines())


def broken(promised, facts):
    """A strategy may widen a range, a flag may become repeatable, and an argument optional."""
    kept = facts | {fact.replace(", repeatable", "") for fact in facts}
    for fact in facts:
        if re.fullmatch(r"command .* requires: .*", fact):
            kept.update(old for old in promised if old.startswith(fact.removesuffix("nothing")))
    ranges = {found[0]: found[1:] for found in map(_range, facts) if found}

    def is_widened(fact):
        old = _range(fact)
        return old and (new := ranges.get(old[0])) and new[0] <= old[1] and old[2] <= new[1]

    return {fact for fact in promised - kept if not is_widened(fact)}


def _range(fact):
    found = re.fullmatch(r"(strategy .*: (?:int|float))(?: ge=(\S+))?(?: le=(\S+))?", fact)
    return found and (found[1], float(found[2] or "-inf"), float(found[3] or "inf"))


def _api():
    for name in api.__all__:
        thing, place = getattr(api, name), f"api {name}"
        yield place
        if python.isfunction(thing) or dataclasses.is_dataclass(thing) or hasattr(thing, "_fields"):
            if name not in ("Request", "MetricsRequest"):  # trimtab makes these.
                yield from signature_facts(place, thing)
        elif thing is Settings:  # Only the attribute in `_members` is promised.
            continue
        elif issubclass(thing, Exception):
            yield f"{place}: a {thing.__base__.__name__}, exit status {thing.exit_status}"
        elif issubclass(thing, msgspec.Struct) and thing not in FORMATS.values():
            yield from _typed(place, thing)


def _members():
    """The attributes that the manual names, on objects such as a plug-in is given."""
    cloud = Cloud("A", "B").guest("g", "A", specs={"k": "v"})
    cloud.host("leaky", allocated={"VCPU": 1})
    snapshot = cloud.snapshot()
    cluster = Cluster(snapshot)
    request, findings = cluster.request(snapshot.instances[0]), api.check_cloud(snapshot)
    selection = Selection(api.Scope(), cluster)
    strategy = api.Strategy(FilterManager(cluster), api.Parameters(), selection, Budget(), print)
    moves = [{"instance": "g", "source": "A", "destination": "B"}]
    rejections = api.check_plan(snapshot, msgspec.convert({"moves": moves}, api.Plan))
    for thing, names in (
        (api.Filter(cluster), "refuses reads request_key monotone metadata_keys"),
        (strategy, "propose parameters parameters_type cluster filter_manager"),
        (strategy, "verify_destination relocate"),
        (cluster, "hosts find_host"),
        (request, "instance flavor group source migration_type"),
        (request.instance, "hint"),
        (request.source, "name zone record guests used membership"),
        (request.source.membership, "metadata"),
        (api.explain(snapshot, "g"), "accepted rejected"),
        (Refusal("", ""), "rule reason"),
        (rejections[0], "position move refusals"),
        (findings, "violations leaks"),
        (findings.violations[0], "instance refusals"),
        (findings.leaks[0], "host amounts"),
        (api.check_failover(snapshot)[0], "host guests stranded"),
        (api.MetricsRequest((), 0, 0, 1), "guests now span granularity needs"),
        (api.Samples.of([]), "of"),
        (Settings(), "metrics_plugin"),
    ):
        for name in filter(lambda name: hasattr(thing, name), names.split()):
            yield (place := f"api {type(thing).__name__}.{name}")
            if python.ismethod(member := getattr(thing, name)):
                yield from signature_facts(place, member)


def signature_facts(place, function):
    parameters = python.signature(function).parameters.values()
    yield f"{place} requires: {_listed(p.name for p in parameters if p.default is p.empty)}"
    for position, each in enumerate(parameters):
        where = "by name" if each.kind is each.KEYWORD_ONLY else f"at {position}"
        default = getattr(each.default, "__name__", None) or repr(each.default)
        yield f"{place}({each.name}): {where}" + f" = {default}" * (each.default is not each.empty)


def _commands(command, path):
    yield (place := f"command {path}")
    required = (_flag(each) for each in command.params if each.required)
    yield f"{place} requires: {_listed(required)}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        kind = "switch" if getattr(each, "is_flag", False) else _value_kind(each.type)
        if each.multiple or each.nargs == -1:
            kind += ", repeatable"
        if each.default not in (None, False):
            kind += f" = {each.default}"
        is_argument = each in arguments
        spellings = [f"argument {arguments.index(each)}"] if is_argument else each.opts
        for spelling in (*spellings, *each.secondary_opts):
            yield f"{place} {spelling}: {kind}"
        for choice in getattr(each.type, "choices", ()):
            yield f"{place} {spellings[0]} may be {choice}"
    for name, below in getattr(command, "commands", {}).items():
        yield from _commands(below, f"{path} {name}")


def _flag(parameter):
    return parameter.opts[0] if parameter.param_type_name == "option" else "an argument"


def _value_kind(kind):
    """In words of our own, since typer's differ from release to release."""
    name = next((n for n in ("int", "float", "choice", "path") if n in kind.name.lower()), "text")
    bounds = (getattr(kind, "min", None), getattr(kind, "max", None))
    return name + f" in {bounds}" * (bounds != (None, None))


def _options():
    for section, options in OPTIONS.items():
        for name, field in options.items():
            yield from _field(f"option [{section}] {name}", field)
    for section, name in NOVA_OPTIONS:
        yield f"option [{section}] {name}: Nova's"
    for field in msgspec.structs.fields(Settings):
        if field.name not in NOT_OPTIONS:
            yield f"settings {field.encode_name}"


def _routes():
    for route in ROUTES:
        place = f"route {route.method} {route.path}"
        yield f"{place}: {route.status}, rule {route.rule}"
        yield from (f"{place} ?{name}" for name in route.query)
        if route.body:
            yield from _typed(f"{place} body", route.body)


def _catalogues():
    for name in strategies.BUILT_IN:
        kind = strategies.strategy_named(name)
        yield f"strategy {name}: goal {kind.goal}"
        yield from _typed(f"strategy {name}", kind.parameters_type)
    yield from (f"filter {name}" for name in filters.BUILT_IN)
    yield from (f"rule {kind.code}" for kind in filters.ALWAYS)
    yield from (f"manner {name}" for name in POLICIES)
    for group in (filters.ENTRY_POINT_GROUP, strategies.ENTRY_POINT_GROUP, PLUGIN_GROUP):
        yield f"entry points {group}"


def _typed(place, kind):
    return type_facts(place, inspect.type_info(kind))


def type_facts(place, kind):
    """By the path in the JSON, so that classes may be renamed."""
    match kind:
        case inspect.Metadata():
            yield from type_facts(place, kind.type)
        case inspect.UnionType():
            for each in kind.types:
                yield from type_facts(place, each)
        case inspect.LiteralType() | inspect.EnumType():
            values = kind.values if hasattr(kind, "values") else [e.value for e in kind.cls]
            yield from (f"{place} may be {value!r}" for value in values)
        case inspect.StructType() | inspect.NamedTupleType() | inspect.DataclassType():
            place += f"<{kind.tag_field}={kind.tag}>" if getattr(kind, "tag", None) else ""
            yield f"{place} requires: {_listed(f.encode_name for f in kind.fields if f.required)}"
            if isinstance(kind, inspect.NamedTupleType):  # It is stored as a list.
                yield from (f"{place}[{at}] is {f.name}" for at, f in enumerate(kind.fields))
            for field in kind.fields:
                yield from _field(f"{place}.{field.encode_name}", field)
        case inspect.DictType():
            yield from type_facts(f"{place}{{}}", kind.value_type)
        case inspect.CollectionType():
            yield from type_facts(f"{place}[]", kind.item_type)
        case inspect.TupleType():
            for at, each in enumerate(kind.item_types):
                yield from type_facts(f"{place}[{at}]", each)
        case _:
            bounds = msgspec.structs.asdict(kind).items()
            stated = (f" {n}={v}" for n, v in bounds if v is not None and n != "cls")
            yield f"{place}: {type(kind).__name__.removesuffix('Type').lower()}{''.join(stated)}"


def _field(place, field):
    yield from type_facts(place, field.type)
    default = field.default
    if default is not NODEFAULT and not isinstance(default, msgspec.Struct):
        yield f"{place} = {msgspec.json.encode(default, enc_hook=str).decode()}"


def _listed(names):
    return ", ".join(sorted(names)) or "nothing"


if __name__ == "__main__":
    before = recorded() if RECORD.exists() else set()
    added = surface() - before
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(before | added)))
    print(f"{RECORD.name}: {len(added)} added")
