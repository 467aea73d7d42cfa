"""Keep the cloud's capacity in the database, with the figures of each day for its trend."""

from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from sqlalchemy import delete, or_, select

from trimtab.capacity.counting import cloud_capacity, day_figures
from trimtab.capacity.figures import CloudCapacity
from trimtab.capacity.history import Allocation, Day
from trimtab.capacity.trend import day_of
from trimtab.errors import InputError
from trimtab.model.snapshot import Snapshot, in_utc
from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.queries import data_model
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, document_time, get_document, pack, put_document
from trimtab.service.store.tables import CapacityDay

_KEPT = timedelta(days=400)
_REST = 100  # Times as long as a count took, so that a large cloud is counted less often.


class CapacityCount(Struct, frozen=True):
    """The engine's last count of the capacity, or why it could not count."""

    capacity: CloudCapacity | None = None
    fault: str | None = None


class CapacityKeeper:
    """Counts the capacity when the data model has changed. One thread at a time may `update`."""

    def __init__(self, context: EngineContext) -> None:
        self._context, self._due = context, float("-inf")
        self._edition: datetime | None = None  # Of the data model that was counted.

    def update(self) -> None:
        context, began = self._context, self._context.clock.seconds()
        if began < self._due:
            return
        with context.store.reading() as session:
            edition = document_time(session, CLOUD, "snapshot")
        if edition == self._edition or not (model := data_model(context.store)):
            return
        interval = context.settings.engine.poll_interval
        self._due = began + interval  # Also if the count fails.
        packed = pack(self._count(model))
        with context.store.writing() as session:
            put_document(session, CLOUD, "capacity", packed)
        self._edition = edition
        self._due = began + max(interval, _REST * (context.clock.seconds() - began))

    def _count(self, model: Snapshot) -> CapacityCount:
        context = self._context
        try:
            if day := day_figures(model):
                keep_day(context.store, day)
            days = kept_days(context.store)
            return CapacityCount(
                cloud_capacity(model, history=days, progress=lambda _: context.drop_if_stopping())
            )
        except InputError as error:  # Such as a filter that trimtab does not have.
            return CapacityCount(fault=str(error))


def keep_day(store: Store, figures: Day) -> None:
    """They replace earlier figures of the same day."""
    day = day_of(figures.taken_at)
    row = CapacityDay(day=day, taken_at=in_utc(figures.taken_at), allocations=figures.groups)
    with store.writing() as session:
        outdated = or_(CapacityDay.day == day, CapacityDay.day <= day - _KEPT)
        session.execute(delete(CapacityDay).where(outdated))
        session.add(row)


def kept_days(store: Store) -> list[Day]:
    """Oldest first."""
    with store.reading() as session:
        rows = list(session.scalars(select(CapacityDay).order_by(CapacityDay.day)))
    return [Day(row.taken_at, msgspec.convert(row.allocations, list[Allocation])) for row in rows]


def last_count(store: Store) -> CapacityCount:
    """With neither a capacity nor a fault, the engine has not counted yet."""
    with store.reading() as session:
        document = get_document(session, CLOUD, "capacity")
    try:
        return msgspec.json.decode(document or b"{}", type=CapacityCount)
    except msgspec.ValidationError:  # Another release wrote it, and the engine will replace it.
        return CapacityCount()
