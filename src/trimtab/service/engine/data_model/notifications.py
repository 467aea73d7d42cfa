"""Hear from Nova what has changed.

A message only says what to read again. Messages come late, twice or out of order, and they lack
hints and image properties, so nothing else in them is believed.
"""

import logging
import threading
from dataclasses import dataclass, field
from typing import Any

from trimtab.config.engine_settings import NotificationOptions
from trimtab.config.options import Secret

LOG = logging.getLogger(__name__)
_ROUTINE = ("instance.exists",)  # Sent for every guest, changed or not.


@dataclass
class Changes:
    """The parts of the cloud that Nova's notifications say have changed."""

    guests: set[str] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)
    aggregates: bool = False
    groups: bool = False

    def __bool__(self) -> bool:
        return bool(self.guests or self.hosts or self.aggregates or self.groups)


def _versioned_data(payload: Any) -> dict[str, Any] | None:
    data = payload.get("nova_object.data") if isinstance(payload, dict) else None
    return data if isinstance(data, dict) else None


def bus_at(url: str, options: NotificationOptions) -> Any:
    """An oslo.messaging transport. It connects when it is first used."""
    import oslo_messaging
    from oslo_config import cfg

    conf, files = cfg.ConfigOpts(), [str(options.driver_conf)] if options.driver_conf else []
    conf([], default_config_files=files, default_config_dirs=[])
    return oslo_messaging.get_notification_transport(conf, url=url)


class Inbox:
    """Gathers the changes from all buses until they are taken."""

    def __init__(self) -> None:
        self._changes, self._lock = Changes(), threading.Lock()

    def take(self) -> Changes:
        with self._lock:
            taken, self._changes = self._changes, Changes()
        return taken

    def info(self, _context: Any, _publisher: str, event: str, payload: Any, _meta: Any) -> None:
        if (data := _versioned_data(payload)) is None or event in _ROUTINE:
            return
        kind = event.partition(".")[0]
        guest, host = data.get("instance_uuid") or data.get("uuid"), data.get("host")
        with self._lock:
            if kind in ("instance", "compute_task") and isinstance(guest, str):
                self._changes.guests.add(guest)
            if host and (kind == "instance" or data.get("binary") == "nova-compute"):
                self._changes.hosts.add(str(host))  # Its room may be freed after the guest is gone.
            self._changes.aggregates |= kind == "aggregate"
            self._changes.groups |= kind == "server_group"

    error = info


class Listener:
    """A listener on one bus, and its oslo.messaging endpoint.

    Connects, and reconnects, in the background: a bus that is down holds nothing up.
    """

    def __init__(self, options: NotificationOptions, url: Secret, inbox: Inbox) -> None:
        self._options, self._url, self._inbox = options, url, inbox
        self.has_heard = threading.Event()  # By default Nova sends no versioned notification.
        self._closed, self.has_joined = threading.Event(), threading.Event()
        threading.Thread(target=self._listen, name="notifications", daemon=True).start()

    def info(self, context: Any, publisher: str, event: str, payload: Any, meta: Any) -> None:
        self._inbox.info(context, publisher, event, payload, meta)
        if _versioned_data(payload) is not None:
            self.has_heard.set()

    error = info

    def close(self) -> None:
        self._closed.set()

    def _listen(self) -> None:
        while not self._closed.is_set():
            try:
                self._listen_until_closed()
            except Exception as error:  # Its text may quote the address, with the password.
                LOG.error("Cannot listen to [notifications] transport_url: %s", type(error))
                self._closed.wait(30)

    def _listen_until_closed(self) -> None:
        import oslo_messaging

        options, bus = self._options, bus_at(str(self._url), self._options)
        targets = [oslo_messaging.Target(options.exchange, topic) for topic in options.topics]
        pool = None if options.sole_consumer else options.pool
        server = oslo_messaging.get_notification_listener(bus, targets, [self], pool=pool)
        server.start(override_pool_size=1)
        LOG.info("Listening to Nova's notifications, in the pool %s", pool or "of the topic")
        self.has_joined.set()
        self._closed.wait()
        server.stop()
        server.wait()
        bus.cleanup()
