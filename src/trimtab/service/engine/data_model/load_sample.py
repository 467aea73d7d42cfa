"""Keep every host's present load in the database, for the dashboard."""

import logging
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from trimtab.errors import InputError, TrimtabError
from trimtab.failover.check import check_failover
from trimtab.load.cloud_load import cloud_load
from trimtab.load.host_loads import HostLoads
from trimtab.load.measures import METRICS
from trimtab.model.snapshot import HostUsage, Snapshot, Usage
from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.queries import data_model
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, document_time, get_document, pack, put_document
from trimtab.service.store.host_loads import record_host_loads
from trimtab.service.store.tables import Audit
from trimtab.strategies.base import MetricsWanted

LOG = logging.getLogger(__name__)
_RECENT_AUDITS = 50
_RETRY = 60.0  # Seconds.
_USUAL = MetricsWanted(())


class LoadSample(Struct, frozen=True):
    """Every host's load at one moment."""

    taken_at: datetime
    loads: dict[str, list[HostLoads]]  # By metric.
    warnings: list[str]
    disabled: dict[str, str] = {}  # Each disabled host, with its reason.
    # For each host whose guests could not all restart elsewhere, how many. None is unknown.
    exposed: dict[str, int] | None = None
    fault: str | None = None  # Why measuring fails. The readings are then those of `taken_at`.


class MeasuredUsage(Struct, frozen=True):
    """The readings of the guests and hosts, when they were last measured."""

    taken_at: datetime | None = None
    guests: dict[str, Usage] = {}  # By id.
    hosts: dict[str, HostUsage] = {}

    def laid_over(self, model: Snapshot) -> Snapshot:
        unknown = Usage()
        guests = [replace(it, usage=self.guests.get(it.id, unknown)) for it in model.instances]
        hosts = [replace(host, usage=self.hosts.get(host.name)) for host in model.hosts]
        return replace(model, instances=guests, hosts=hosts)


class LoadSampler:
    """Measures every host's load regularly. One thread at a time may `update`."""

    def __init__(self, context: EngineContext) -> None:
        self._context, self._due = context, float("-inf")
        self._edition: datetime | None = None  # Of the data model that was sampled.
        self._has_changed = False

    def note_change(self) -> None:
        """A plan has run or a host has changed, so the next data model is sampled at once."""
        self._has_changed = True

    def update(self) -> None:
        context, began = self._context, self._context.clock.seconds()
        if began < self._due and not self._has_changed:
            return
        with context.store.reading() as session:
            edition = document_time(session, CLOUD, "snapshot")
        is_due = began >= self._due or edition != self._edition
        if not (is_due and (model := data_model(context.store))):
            return
        self._due = began + context.settings.engine.poll_interval
        self._edition, self._has_changed = edition, False
        try:
            measured, taken_at, fault = self._measured(model), context.now(), None
        except TrimtabError as error:
            LOG.debug("The hosts' load cannot be measured: %s", error)
            last, fault = last_usage(context.store), str(error)
            measured, taken_at = last.laid_over(model), last.taken_at or context.now()
            self._due = min(self._due, began + _RETRY)
        sample = replace(load_sample_of(measured, taken_at), fault=fault)
        packed, usage = pack(sample), None if fault else pack(_usage_of(measured, taken_at))
        with context.store.writing() as session:
            put_document(session, CLOUD, "survey", packed)
            if usage:
                put_document(session, CLOUD, "usage", usage)
                record_host_loads(session, sample.loads, taken_at)

    def _measured(self, model: Snapshot) -> Snapshot:
        context, step = self._context, _granularity(self._context.store)
        wanted = MetricsWanted((), max(step, _USUAL.period), step)
        return context.open_access().measured(model, wanted, lambda _: context.drop_if_stopping())


def load_sample_of(snapshot: Snapshot, taken_at: datetime) -> LoadSample:
    load = cloud_load(snapshot, thresholds=dict.fromkeys(METRICS))
    loads = {name: list(each.hosts) for name, each in zip(METRICS, load.by_metric, strict=True)}
    disabled = {h.name: h.disabled_reason or "" for h in snapshot.hosts if h.status == "disabled"}
    warnings = snapshot.warnings
    try:
        exposed = {each.host: len(each.stranded) for each in check_failover(snapshot)}
    except InputError as error:
        exposed, warnings = None, [*warnings, f"Failover was not checked: {error}"]
    return LoadSample(taken_at, loads, warnings, disabled, exposed)


def _usage_of(snapshot: Snapshot, taken_at: datetime) -> MeasuredUsage:
    guests = {guest.id: guest.usage for guest in snapshot.instances}
    return MeasuredUsage(taken_at, guests, {h.name: h.usage for h in snapshot.hosts if h.usage})


def last_usage(store: Store) -> MeasuredUsage:
    with store.reading() as session:
        return msgspec.json.decode(
            get_document(session, CLOUD, "usage") or b"{}", type=MeasuredUsage
        )


def last_load_sample(store: Store) -> LoadSample | None:
    with store.reading() as session:
        document = get_document(session, CLOUD, "survey")
    try:
        return msgspec.json.decode(document, type=LoadSample) if document else None
    except msgspec.ValidationError:  # Another release wrote it, and the engine will replace it.
        return None


def _granularity(store: Store) -> int:
    """Gnocchi answers only at one that it keeps, and audits that succeed show which that is."""
    working = Audit.status_message.is_(None), Audit.hostname.is_not(None), Audit.owner.is_(None)
    query = select(Audit.parameters).where(*working).order_by(Audit.id.desc())
    with store.reading() as session:
        stated = [each.get("granularity") for each in session.scalars(query.limit(_RECENT_AUDITS))]
    return next((each for each in stated if isinstance(each, int)), _USUAL.granularity)
