"""Empty the outbox of one receiver."""

import logging

from sqlalchemy import delete, select

from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.notifications.messages import notifications_of
from trimtab.service.engine.notifications.receivers import RECEIVERS, NotDelivered, Receiver
from trimtab.service.store.tables import OutboxMessage

LOG = logging.getLogger(__name__)
_AT_A_TIME = 200
_LONGEST_REST = 60.0  # Seconds.


class Sender:
    """Sends one receiver's notifications in order, at least once. One thread at a time may `send`.

    It holds no lock or transaction while it waits for the receiver.
    """

    def __init__(self, context: EngineContext, name: str) -> None:
        self._context, self.name = context, name
        self._receiver: Receiver = RECEIVERS[name](context.settings.notifications)
        self._rest, self._rest_until = 0.0, float("-inf")

    def send(self) -> None:
        if self._context.clock.seconds() < self._rest_until:
            return
        own = select(OutboxMessage).where(OutboxMessage.receiver == self.name)
        with self._context.store.reading() as session:
            rows = session.scalars(own.order_by(OutboxMessage.id).limit(_AT_A_TIME)).all()
        sent: list[int] = []
        try:
            for row in rows:
                self._context.drop_if_stopping()
                for notification in notifications_of(row.message, row.created_at):
                    self._receiver.deliver(notification)
                sent.append(row.id)
                self._note_success()
        except NotDelivered as error:
            self._note_failure(str(error))
        finally:
            if sent:
                with self._context.store.writing() as session:
                    session.execute(delete(OutboxMessage).where(OutboxMessage.id.in_(sent)))

    def _note_success(self) -> None:
        if self._rest:
            LOG.info("The %s takes notifications again", self.name)
        self._rest = 0.0

    def _note_failure(self, cause: str) -> None:
        if not self._rest:
            LOG.warning("Notifications wait, since the %s does not take them: %s", self.name, cause)
        self._rest = min(2 * self._rest or 1.0, _LONGEST_REST)
        self._rest_until = self._context.clock.seconds() + self._rest
