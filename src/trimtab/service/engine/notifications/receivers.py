"""Deliver one notification to the bus, or to the webhook."""

import logging
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Protocol

import requests

from trimtab.config.engine_settings import NotificationOptions
from trimtab.service.engine.data_model.notifications import bus_at

LOG = logging.getLogger(__name__)
_TIMEOUT = 10  # Seconds.
_BAD_MESSAGE = (400, 413, 422)  # Sending it again would hold up all the others.


class NotDelivered(Exception):
    """A receiver did not take a notification. The text holds no address, which may be a secret."""


class Receiver(Protocol):
    """A place to which notifications are sent."""

    def deliver(self, message: dict[str, Any]) -> None:
        """Raises NotDelivered."""


class Bus:
    """A message bus, on which each topic has a queue for each priority, as with Watcher."""

    def __init__(self, options: NotificationOptions) -> None:
        self._options = options

    def deliver(self, message: dict[str, Any]) -> None:
        from oslo_messaging import Target

        try:
            for topic in self._options.send_topics:
                queue = f"{topic}.{message['priority'].lower()}"
                target = Target(self._options.send_exchange, queue)
                # oslo's Notifier would only log a failure, and would make a new id for each try.
                self._transport._send_notification(target, {}, dict(message), 2.0, retry=0)
        except Exception as error:
            raise NotDelivered(type(error).__name__) from None

    @cached_property
    def _transport(self) -> Any:
        return bus_at(str(self._options.send_url), self._options)


class Webhook:
    """An HTTP address that takes each notification as the JSON body of a POST."""

    def __init__(self, options: NotificationOptions) -> None:
        self._options = options

    def deliver(self, message: dict[str, Any]) -> None:
        options, event = self._options, message["event_type"]
        if not any(fnmatchcase(event, pattern) for pattern in options.webhook_events):
            return
        token = options.webhook_token
        try:
            with requests.post(
                str(options.webhook_url),
                json=message,
                headers={"Authorization": f"Bearer {token}"} if token else {},
                verify=str(options.webhook_ca_file) if options.webhook_ca_file else True,
                timeout=_TIMEOUT,
                allow_redirects=False,
                stream=True,  # The reply's body is never read, however long or slow it is.
            ) as reply:
                status = reply.status_code
        except (OSError, ValueError) as error:
            raise NotDelivered(type(error).__name__) from None
        if status in _BAD_MESSAGE:
            LOG.warning("The webhook refused %s with status %d, so it is dropped", event, status)
        elif not 200 <= status < 300:
            raise NotDelivered(f"status {status}")


RECEIVERS: dict[str, type[Bus | Webhook]] = {"bus": Bus, "webhook": Webhook}
