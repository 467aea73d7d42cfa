"""The series about the service itself."""

from collections.abc import Iterator

from prometheus_client.core import Metric
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from trimtab.config.settings import Settings
from trimtab.service.api.services import SILENT_AFTER
from trimtab.service.exporter.families import gauge, gauges
from trimtab.service.store.changes import automation
from trimtab.service.store.columns import now
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, document_time
from trimtab.service.store.down_hosts import too_many_down
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan, Audit, Member, OutboxMessage


def active_engines(session: Session) -> int:
    heard = Member.last_seen_up > now() - SILENT_AFTER
    return session.scalar(select(func.count(Member.host.distinct())).where(heard)) or 0


def service_series(store: Store, settings: Settings) -> Iterator[Metric]:
    with store.reading() as session:
        for table in (Audit, ActionPlan, Action):
            rows = session.execute(select(table.state, func.count()).group_by(table.state))
            counts = {row[0]: row[1] for row in rows}
            by_state = (([state.value], counts.get(state, 0)) for state in State)
            yield gauges(table.__tablename__, "Records, by state.", ["state"], by_state)
        yield gauge("engines", "Hosts with an active engine.", active_engines(session))
        paused = automation(session).paused or bool(too_many_down(session))
        yield gauge("automation_paused", "1 while it is paused.", paused)
        if saved := document_time(session, CLOUD, "snapshot"):
            age = (now() - saved).total_seconds()
            yield gauge("data_model_age_seconds", "Since the data model was saved.", age)
        delays = (([each], _delay(session, each)) for each in settings.notifications.receivers)
        meaning = "For how long the oldest unsent notification has waited."
        yield gauges("notification_delay_seconds", meaning, ["receiver"], delays)


def _delay(session: Session, receiver: str) -> float:
    own = select(OutboxMessage.created_at).where(OutboxMessage.receiver == receiver)
    oldest = session.scalar(own.order_by(OutboxMessage.id).limit(1))
    return (now() - oldest).total_seconds() if oldest else 0
