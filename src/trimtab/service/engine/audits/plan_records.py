"""Turn the plan that an audit made into the records that the API shows."""

import logging
from datetime import datetime
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from trimtab.applier.verification.aim import aim_of
from trimtab.applier.verification.review import Review, review_of
from trimtab.filters.manager import FilterManager
from trimtab.model.actions import Migrate, PowerChange, ServiceState, Stop
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.tasks import Task, tasks_of
from trimtab.service.engine.audits.auto_start_limits import (
    why_automation_is_held,
    why_operator_is_needed,
)
from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.plans.measurement import doubt_documents
from trimtab.service.store.changes import end_unstarted_plan
from trimtab.service.store.documents import pack, put_document
from trimtab.service.store.history import audit_actor, record_start
from trimtab.service.store.outbox import announce
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan, Audit, new_uuid
from trimtab.text import counted

LOG = logging.getLogger(__name__)
ANY_HOST = "*"
_MOST_SHOWN = 3


class PlanDraft:
    """The records of a new plan, ready to be stored.

    The slow work is done here, so that `save` keeps its transaction short.
    """

    def __init__(
        self,
        context: EngineContext,
        audit: Audit,
        plan: Plan,
        snapshot: Snapshot,
        read_at: datetime,
    ) -> None:
        """Raises InputError if the applier would refuse the plan."""
        self._context, self._plan, self._read_at, self._uuid = context, plan, read_at, new_uuid()
        tasks = tasks_of(plan, context.settings.applier.weight)
        self._actions, self._hosts = self._rows(tasks, snapshot), _hosts(tasks, snapshot)
        self._why_held = why_operator_is_needed(audit, tasks, snapshot, context.settings.automation)
        self._review = Review() if tasks else _review_without_actions(plan, snapshot)
        self._definition = _definition(audit)
        self._packed_plan, self._packed_snapshot = pack(plan), pack(snapshot)
        self._doubts = doubt_documents(plan, snapshot)

    def save(self, session: Session, audit: Audit) -> None:
        self._withdraw_earlier(session, audit)
        state, message = State.RECOMMENDED if self._actions else State.SUCCEEDED, self._account()
        if self._review.faults:
            state = State.FAILED
        if _definition(audit) != self._definition:
            self._why_held = "its audit was changed while it ran"
        if self._actions and audit.auto_trigger:
            if held := why_automation_is_held(self._context, session) or self._why_held:
                message = f"It did not start by itself: {held}. {message}"
            else:
                state = State.PENDING
        row = ActionPlan(
            uuid=self._uuid,
            created_at=self._read_at,
            audit_uuid=audit.uuid,
            strategy=self._plan.strategy,
            state=state,
            status_message=message,
            efficacy=self._plan.efficacy,
            hosts=self._hosts,
            automatic=state == State.PENDING,
        )
        session.add(row)
        session.flush()
        if row.automatic:
            record_start(session, audit_actor(audit.uuid, audit.name), row)
        if self._actions:
            session.execute(insert(Action), self._actions)
            announce(session, Action, "create", Action.plan_uuid == self._uuid)
        put_document(session, self._uuid, "plan", self._packed_plan)
        put_document(session, self._uuid, "snapshot", self._packed_snapshot)
        for kind, document in self._doubts.items():
            put_document(session, self._uuid, kind, document)
        gist = message.partition("\n")[0]
        LOG.info("Audit %s made the plan %s, %s: %s", audit.uuid, self._uuid, state, gist)

    def _withdraw_earlier(self, session: Session, audit: Audit) -> None:
        waiting = ActionPlan.audit_uuid == audit.uuid, ActionPlan.state == State.RECOMMENDED
        message = f"Its audit has made a newer plan, {self._uuid}."
        for uuid in session.scalars(select(ActionPlan.uuid).where(*waiting)).all():
            end_unstarted_plan(session, uuid, [State.RECOMMENDED], State.CANCELLED, message)

    def _account(self) -> str:
        summary = self._plan.summary or "The strategy gives no summary."
        lines = [" ".join(self._review.faults), *self._review.remarks(), summary]
        return "\n".join([*filter(None, lines), *undone(self._plan)])

    def _rows(self, tasks: list[Task], snapshot: Snapshot) -> list[dict[str, Any]]:
        uuids = {task.id: new_uuid() for task in tasks}
        reasons = {move.id: move.reason for move in self._plan.moves if move.reason}
        guests = {guest.id: guest for guest in snapshot.instances}
        return [
            {
                "uuid": uuids[task.id],
                "plan_uuid": self._uuid,
                "key": task.id,
                "action_type": task.kind,
                "input_parameters": {
                    name: value
                    for name, value in asdict(task.inputs).items()
                    if value is not None and value is not False
                },
                "parents": [uuids[parent] for parent in task.parents],
                "description": f"{task.inputs} ({reasons[task.id]})"
                if task.id in reasons
                else str(task.inputs),
                "reason": task.reason,
                **_guest_columns(guests.get(task.inputs.resource_id or "")),
            }
            for task in tasks
        ]


def _guest_columns(guest: Instance | None) -> dict[str, str | None]:
    name, project = (guest.name, guest.project_id) if guest else (None, None)
    return {"instance_name": name and name[:255], "project_id": project and project[:255]}


def undone(plan: Plan) -> list[str]:
    """What the plan leaves wrong and why, and its warnings."""
    lines = []
    for each in plan.unresolved[:_MOST_SHOWN]:
        subject = each.instance or each.host
        lines.append(
            f"Unresolved: {subject}: {each.reason}" if subject else f"Unresolved: {each.reason}"
        )
        lines += (f"Suggestion: {advice.text}" for advice in each.suggestions[:1])
        if each.next_step:
            lines.append(f"Next step: {each.next_step}")
    if (more := len(plan.unresolved) - _MOST_SHOWN) > 0:
        lines.append(f"Also unresolved: {counted(more, 'other')}.")
    return [*lines, *(f"Warning: {warning}" for warning in plan.warnings)]


def _review_without_actions(plan: Plan, snapshot: Snapshot) -> Review:
    """Such a plan never runs, so it is judged by the cloud that its audit read."""
    aim = aim_of(plan, [])
    review = review_of(aim, FilterManager(Cluster(snapshot), plan.rules)) if aim.hosts else Review()
    review.add_leftovers(plan, aim)
    return review


def _definition(audit: Audit) -> tuple[object, ...]:
    return audit.goal, audit.strategy, audit.scope, audit.parameters, audit.auto_trigger


def _hosts(tasks: list[Task], snapshot: Snapshot) -> list[str]:
    hosts, stopped = set(), set()
    for task in tasks:
        match inputs := task.inputs:
            case Migrate():
                hosts |= {inputs.source_node, inputs.destination_node or ANY_HOST}
            case ServiceState() | PowerChange():
                hosts.add(inputs.host)
            case Stop():
                stopped.add(inputs.resource_id)
    return sorted(hosts.union(guest.host for guest in snapshot.instances if guest.id in stopped))
