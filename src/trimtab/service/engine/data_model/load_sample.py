"""Keep every host's present load in the database, for the dashboard's heat map."""

import logging
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from trimtab.errors import TrimtabError
from trimtab.load.cloud_load import cloud_load
from trimtab.load.host_loads import HostLoads
from trimtab.load.measures import METRICS
from trimtab.model.snapshot import Snapshot, Usage
from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.queries import data_model
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, document_time, get_document, pack, put_document
from trimtab.service.store.tables import Audit
from trimtab.strategies.base import MetricsWanted

LOG = logging.getLogger(__name__)
_RECENT_AUDITS = 50
_USUAL = MetricsWanted(())


class LoadSample(Struct, frozen=True):
    """Every host's load at one moment."""

    taken_at: datetime
    loads: dict[str, list[HostLoads]]  # By metric.
    warnings: list[str]


class LoadSampler:
    """Measures every host's load regularly. One thread at a time may `update`."""

    def __init__(self, context: EngineContext) -> None:
        self._context, self._due = context, float("-inf")
        self._edition: datetime | None = None  # Of the data model that was sampled.
        self._has_changed = False

    def note_change(self) -> None:
        """A plan has run, so the next data model should not wait for its turn."""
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
        packed = pack(load_sample_of(self._measured(model), context.now()))
        with context.store.writing() as session:
            put_document(session, CLOUD, "survey", packed)

    def _measured(self, model: Snapshot) -> Snapshot:
        context = self._context
        try:
            step = _granularity(context.store)
            wanted = MetricsWanted((), max(step, _USUAL.period), step)
            return context.open_access().measured(
                model, wanted, lambda _: context.drop_if_stopping()
            )
        except TrimtabError as error:
            LOG.debug("The hosts' load cannot be measured: %s", error)
            guests = [replace(guest, usage=Usage()) for guest in model.instances]
            return replace(model, instances=guests, warnings=[f"Metrics: {error}"])


def load_sample_of(snapshot: Snapshot, taken_at: datetime) -> LoadSample:
    load = cloud_load(snapshot, thresholds=dict.fromkeys(METRICS))
    loads = {name: list(each.hosts) for name, each in zip(METRICS, load.by_metric, strict=True)}
    return LoadSample(taken_at, loads, snapshot.warnings)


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
