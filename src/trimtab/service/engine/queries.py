"""What the engine knows, for the API and the command line. This reads only the database."""

import threading
from datetime import datetime
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct

from trimtab.errors import InputError
from trimtab.load.measures import MEASURED
from trimtab.model.plan import Plan
from trimtab.model.snapshot import CloudIdentity, Snapshot
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, document_time, get_document
from trimtab.service.store.tables import ActionPlan
from trimtab.strategies.catalogue import strategy_named
from trimtab.strategies.parameters import parse_parameters

_models: WeakKeyDictionary[Store, tuple[datetime, Snapshot]] = WeakKeyDictionary()
_decoding = threading.Lock()


class Condition(Struct, frozen=True):
    """How the cloud and its metrics answered when they were last asked."""

    cloud_fault: str | None = None
    source: str | None = None
    source_fault: str | None = None
    metrics: tuple[str, ...] = ()  # Those of which some guest has samples.


def last_condition(store: Store) -> Condition:
    with store.reading() as session:
        document = get_document(session, CLOUD, "condition")
    return msgspec.json.decode(document or b"{}", type=Condition)


def data_model(store: Store) -> Snapshot | None:
    """None until the cloud has been read. It holds no load."""
    with _decoding, store.reading() as session:
        if (written := document_time(session, CLOUD, "snapshot")) is None:
            return None
        if store not in _models or _models[store][0] != written:
            document = get_document(session, CLOUD, "snapshot") or b""
            _models[store] = written, msgspec.json.decode(document, type=Snapshot)
        return _models[store][1]


class _Identified(Struct):
    cloud: CloudIdentity | None = None


def served_cloud(store: Store) -> CloudIdentity | None:
    """None until the cloud has been read."""
    with store.reading() as session:
        document = get_document(session, CLOUD, "snapshot")
    return msgspec.json.decode(document or b"{}", type=_Identified).cloud


def kept_snapshot(store: Store, plan_uuid: str) -> Snapshot:
    """The cloud that a plan was made from. Raises InputError."""
    if not store.get(ActionPlan, plan_uuid):
        raise InputError(f"the service has no action plan {plan_uuid}")
    with store.reading() as session:
        if not (document := get_document(session, plan_uuid, "snapshot")):
            raise InputError(f"the snapshot of {plan_uuid} was purged; see [engine] keep_snapshots")
    return msgspec.json.decode(document, type=Snapshot)


def kept_plan(store: Store, plan_uuid: str) -> Plan:
    """Raises InputError."""
    with store.reading() as session:
        if not (document := get_document(session, plan_uuid, "plan")):
            raise InputError("the plan's document is missing from the database")
    return msgspec.json.decode(document, type=Plan)


def strategy_state(store: Store, name: str) -> list[dict[str, Any]]:
    """As Watcher's API gives it, for the strategy's default parameters."""
    with store.reading() as session:
        updated = document_time(session, CLOUD, "snapshot")
    known, needs = last_condition(store), _needs(name)
    source = f"{known.source}: {_available(not known.source_fault)}" if known.source else "none"
    metrics = [
        {metric: _available(kind.reading in known.metrics)}
        for metric, kind in MEASURED.items()
        if kind.reading in needs
    ]
    model = [{"compute_model": _available(updated is not None)}]
    age = f"Updated {updated:%Y-%m-%d %H:%M:%S} UTC." if updated else "Not read yet."
    rows = (
        ("Datasource", source, bool(needs), known.source_fault or ""),
        ("Metrics", metrics, bool(needs), "" if needs else "It needs no measured load."),
        ("CDM", model, True, " ".join(filter(None, (age, known.cloud_fault)))),
        ("Name", name, "", ""),
    )
    return [dict(zip(("type", "state", "mandatory", "comment"), row, strict=True)) for row in rows]


def _needs(name: str) -> tuple[str, ...]:
    kind = strategy_named(name)
    try:
        wanted = kind.metrics_wanted(parse_parameters(kind.parameters_type, {}, name))
    except InputError:  # It has a parameter with no default.
        return ()
    return wanted.needs if wanted else ()


def _available(is_so: bool) -> str:
    return "available" if is_so else "not available"
