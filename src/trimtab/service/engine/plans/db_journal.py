"""The database as the applier's journal. Only the plan's owner can write to it.

When the database fails, its error ends the run as a crash would, and the journal resumes it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from trimtab.applier.journal import (
    UNDONE,
    WITHDRAWN,
    Closed,
    Deferred,
    Entry,
    Intent,
    Note,
    Opened,
    Result,
)
from trimtab.applier.outcomes import CopyProgress, Outcome, Status
from trimtab.service.engine.audits.auto_start_limits import why_automation_is_held
from trimtab.service.engine.context import Dropped, EngineContext
from trimtab.service.engine.plans.move_recorder import MoveRecorder
from trimtab.service.engine.plans.starting import RUNNING, take_turn
from trimtab.service.store.database import swap
from trimtab.service.store.documents import pack, put_document
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan, JournalEntry
from trimtab.text import counted

CANCELLED = "it was cancelled"
IDLE_KINDS = ("nop", "sleep")
_LIMITED_KINDS = ("migrate", "stop")  # Their limits hold for the cloud, and not for each plan.
_STATES: dict[Status, State] = {
    "done": State.SUCCEEDED,
    "already": State.SUCCEEDED,
    "skipped": State.SKIPPED,
    "failed": State.FAILED,
    "in_flight": State.FAILED,
    "not_started": State.CANCELLED,
}


class DbJournal:
    """A plan's journal, kept in the service's database."""

    def __init__(self, context: EngineContext, uuid: str, on_stop: Callable[[str], None]) -> None:
        """`on_stop` is told why, when the plan is found to have to start nothing more."""
        self._context, self._uuid, self._on_stop = context, uuid, on_stop
        self._mine = (
            ActionPlan.uuid == uuid,
            ActionPlan.owner == context.me,
            ActionPlan.state.in_(RUNNING),
        )
        rows = context.store.find(JournalEntry, JournalEntry.plan_uuid == uuid)
        self._entries: list[Entry] = [msgspec.convert(row.entry, Entry) for row in rows]
        self.actions = {
            row.key: row for row in context.store.find(Action, Action.plan_uuid == uuid)
        }
        self._moves = MoveRecorder(context)
        self.ended = {entry.action for entry in self._entries if isinstance(entry, Result)}
        # None stands for whatever an earlier owner of the plan has left.
        self._progress: dict[str, CopyProgress] | None = None if self._entries else {}

    def entries(self) -> list[Entry]:
        """An operator's skips come first, as if an earlier run had decided them."""
        skips = [
            Result(0, key, Outcome("skipped", row.status_message))
            for key, row in self.actions.items()
            if row.state == State.SKIPPED and key not in self.ended
            if row.action_type not in IDLE_KINDS
        ]
        return [*skips, *self._entries]

    def append(self, entry: Entry) -> None:
        # A plan runs once, so its journal never starts anew. A resumption counts for its age.
        if isinstance(entry, Closed) or (isinstance(entry, Opened) and not self._entries):
            return
        if isinstance(entry, Note) and entry.step == UNDONE:  # An action's end is final here.
            return
        with self.fenced(in_turn=isinstance(entry, Intent)) as (session, plan):
            if isinstance(entry, Intent):
                self._take_tenants_turn(session, entry.tenant)
                self._claim(session, plan, entry.action)
                self._moves.begin(session, self.actions[entry.action], entry.destination)
            elif isinstance(entry, Result):
                self.settle(session, entry.action, entry.outcome)
            elif isinstance(entry, Note) and entry.step == WITHDRAWN:
                self._change(session, entry.action, [State.ONGOING], state=State.PENDING)
                self._moves.withdraw(session, self.actions[entry.action])
            position = len(self._entries)
            session.add(JournalEntry(plan_uuid=self._uuid, position=position, entry=entry))
        self._entries.append(entry)
        if isinstance(entry, Result):
            self.ended.add(entry.action)

    def poll(self) -> None:
        """Raises Dropped if the plan is no longer this engine's."""
        with self._context.store.reading() as session:
            plan = _owned(session.scalar(select(ActionPlan).where(*self._mine)))
            self._may_go_on(session, plan)

    def remark(
        self, key: str | None, message: str | None, progress: CopyProgress | None = None
    ) -> None:
        """What an action, or else the plan, is doing or waiting for."""
        with self.fenced() as (session, _):
            if key:
                self._change(session, key, [State.PENDING, State.ONGOING], status_message=message)
                self._keep_progress(session, key, progress)
            else:
                swap(session, ActionPlan, *self._mine, status_message=message)

    def _keep_progress(self, session: Session, key: str, progress: CopyProgress | None) -> None:
        """The plan's `progress` document has that of each copy under way, by its action's uuid."""
        before, uuid = self._progress, self.actions[key].uuid
        others = {each: old for each, old in (before or {}).items() if each != uuid}
        self._progress = others | ({uuid: progress} if progress else {})
        if self._progress != before:
            put_document(session, self._uuid, "progress", pack(self._progress))

    def settle(self, session: Session, key: str, outcome: Outcome) -> None:
        values = {"state": _STATES[outcome.status], "status_message": outcome.reason}
        if self._change(session, key, [State.PENDING, State.ONGOING], **values):
            self._moves.end(session, self.actions[key], outcome)
        if self._progress:
            self._keep_progress(session, key, None)

    @contextmanager
    def fenced(self, in_turn: bool = False) -> Iterator[tuple[Session, ActionPlan]]:
        """A transaction during which nobody can take the plan over."""
        with self._context.store.writing() as session:
            if in_turn:
                take_turn(session)
            query = select(ActionPlan).where(*self._mine).with_for_update()
            yield session, _owned(session.scalar(query))

    def _claim(self, session: Session, plan: ActionPlan, key: str) -> None:
        self._context.drop_if_stopping()
        if not self._may_go_on(session, plan):
            raise Deferred("the plan is stopping")
        if (kind := self.actions[key].action_type) in _LIMITED_KINDS:
            alike = Action.state == State.ONGOING, Action.action_type == kind
            count = session.scalar(select(func.count(Action.id)).where(*alike)) or 0
            if count >= self._context.settings.applier.most_at_once(kind):
                raise Deferred(f"the plans have {counted(count, f'{kind} action')} under way")
        claim = {"state": State.ONGOING, "owner": self._context.me, "status_message": None}
        if not self._change(session, key, [State.PENDING], **claim):
            raise Dropped(f"{key} is no longer waiting")

    def _take_tenants_turn(self, session: Session, tenant: str | None) -> None:
        """Nova lists a move only after its request, so two plans could both take the last one."""
        if tenant is None:
            return
        moving = Action.state == State.ONGOING, Action.action_type == "migrate"
        others = session.execute(
            select(Action.plan_uuid, Action.key).where(*moving, Action.plan_uuid != self._uuid)
        )
        keys = {(plan, key) for plan, key in others}
        theirs = select(JournalEntry).where(JournalEntry.plan_uuid.in_({plan for plan, _ in keys}))
        for row in session.scalars(theirs):
            if row.entry.get("tenant") == tenant and (row.plan_uuid, row.entry["action"]) in keys:
                raise Deferred("another plan is moving a guest of its project, which has terms")

    def _may_go_on(self, session: Session, plan: ActionPlan) -> bool:
        reason = CANCELLED if plan.state == State.CANCELLING else None
        if plan.automatic and not reason:
            reason = why_automation_is_held(self._context, session)
        if reason:
            self._on_stop(reason)
        return reason is None

    def _change(self, session: Session, key: str, was: list[State], **values: object) -> int:
        chosen = Action.uuid == self.actions[key].uuid, Action.state.in_(was)
        return swap(session, Action, *chosen, **values)


def _owned(plan: ActionPlan | None) -> ActionPlan:
    if plan is None:
        raise Dropped("another instance has taken it over")
    return plan
