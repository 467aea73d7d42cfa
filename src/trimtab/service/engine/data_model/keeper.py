"""Keep the data model in the database current."""

import logging
from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from trimtab.errors import TrimtabError
from trimtab.load.measures import BY_READING
from trimtab.model.snapshot import Snapshot
from trimtab.service.engine.cloud_access import CloudAccess
from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.data_model.notifications import Changes, Inbox, Listener
from trimtab.service.engine.queries import Condition
from trimtab.service.store.documents import CLOUD, Kind, document_time, pack, put_document
from trimtab.service.store.down_hosts import record_down_hosts
from trimtab.strategies.base import MetricsWanted

LOG = logging.getLogger(__name__)
_RETRY = 10.0  # Seconds.
_PROBED_GUESTS = 50


class ModelKeeper:
    """Keeps the stored data model up to date. One thread at a time may `update`."""

    def __init__(self, context: EngineContext, on_host_change: Callable[[], None]) -> None:
        """`on_host_change` is told when a host has come, gone or changed its state."""
        self._context, self.inbox, self._on_host_change = context, Inbox(), on_host_change
        self._listeners: list[Listener] = []
        self._joined = 0
        self._access: CloudAccess | None = None
        self._model: Snapshot | None = None
        self._own_edition: datetime | None = None
        self._condition = Condition()
        self._read_at = self._wholly_read_at = self._rest_until = float("-inf")
        self._hosts_read_at = float("-inf")
        self._is_behind = self._hears = False

    def attend(self) -> None:
        options = self._context.settings.notifications
        if not self._listeners:
            self._listeners = [Listener(options, url, self.inbox) for url in options.buses]

    def resign(self) -> None:
        """Two listeners in one pool would each get half of the messages."""
        for listener in self._listeners:
            listener.close()
        self._listeners, self._joined, self._model, self._hears = [], 0, None, False

    def note_change(self) -> None:
        """A plan has run, which with no bus would not show before the next poll."""
        self._is_behind |= not self._hears

    def update(self) -> None:
        began = self._context.clock.seconds()
        if began < self._rest_until:
            return
        self._note_listeners()
        try:
            self._update(self.inbox.take(), began)
        except TrimtabError as error:
            if str(error) != self._condition.cloud_fault:
                LOG.warning("The data model cannot be updated: %s", error)
            self._access, self._is_behind, self._rest_until = None, True, began + _RETRY
            self._report(replace(self._condition, cloud_fault=str(error)))
        except BaseException:
            self._model, self._rest_until = None, began + _RETRY
            raise

    def _note_listeners(self) -> None:
        """Polling goes on until each bus has brought a message, since one may stay silent."""
        joined = sum(each.has_joined.is_set() for each in self._listeners)
        hears = bool(self._listeners) and all(each.has_heard.is_set() for each in self._listeners)
        if (joined, hears) != (self._joined, self._hears):
            self._is_behind = True  # No message tells of what changed before.
        self._joined, self._hears = joined, hears

    def _update(self, changes: Changes, began: float) -> None:
        if self._written_at() != self._own_edition:  # Another kept it while this one was frozen.
            self._model = None
        context, options, before = self._context, self._context.settings.engine, self._model
        is_whole = before is None or began - self._wholly_read_at >= options.full_read_interval
        is_polled = not self._hears and began - self._read_at >= options.poll_interval
        if before and self._hears and began - self._hosts_read_at >= options.poll_interval:
            self._is_behind |= self._has_host_changed(before)
            self._hosts_read_at = began
        if not (is_whole or is_polled or self._is_behind or changes):
            return
        access = self._access = self._access or context.open_access()
        if before is None or is_whole or is_polled or self._is_behind:
            self._is_behind = False
            model = access.read(None if is_whole else before, lambda _: context.drop_if_stopping())
            self._read_at = context.clock.seconds()
            record_down_hosts(context.store, model, context.settings.automation.max_down_percent)
        else:
            model = access.patched(before, changes)
        writing_from = context.clock.seconds()
        if model != before:
            self._put("snapshot", model)
            self._own_edition = self._written_at()
            if before and _host_states(before) != _host_states(model):
                self._on_host_change()
        self._model, now = model, context.clock.seconds()
        self._rest_until = now + 10 * (now - writing_from)  # A large cloud is written less often.
        if is_whole:
            self._wholly_read_at = now
        if is_whole or self._condition.source_fault or self._condition.cloud_fault:
            self._report(_probed(access, model))

    def _has_host_changed(self, model: Snapshot) -> bool:
        """Nova sends no message when a host dies or comes back, nor when Nova itself does."""
        self._access = self._access or self._context.open_access()
        up = self._access.hosts_up()
        return any((host.name in up) != (host.state == "up") for host in model.hosts)

    def _written_at(self) -> datetime | None:
        with self._context.store.reading() as session:
            return document_time(session, CLOUD, "snapshot")

    def _report(self, condition: Condition) -> None:
        self._put("condition", condition)
        self._condition = condition

    def _put(self, kind: Kind, document: object) -> None:
        packed = pack(document)
        with self._context.store.writing() as session:
            put_document(session, CLOUD, kind, packed)


def _host_states(model: Snapshot) -> set[tuple[str | None, ...]]:
    return {(host.name, host.state, host.status, host.disabled_reason) for host in model.hosts}


def _probed(access: CloudAccess, model: Snapshot) -> Condition:
    """Ask for the load of a few guests, from all over the cloud."""
    running = [guest for guest in model.instances if guest.state == "active"]
    some = replace(model, instances=running[:: 1 + len(running) // _PROBED_GUESTS], warnings=[])
    source = None
    try:
        source = access.metrics_source()
        guests = access.measured(some, MetricsWanted(()), lambda _: None).instances
    except TrimtabError as error:
        return Condition(source=source, source_fault=str(error))
    found = tuple(
        reading
        for reading, kind in BY_READING.items()
        if any(getattr(guest.usage, kind.field) is not None for guest in guests)
    )
    return Condition(source=source, metrics=found)
