"""Have the applier carry out a plan that this engine owns."""

import logging
import re
from collections.abc import Callable
from typing import Any, cast

from msgspec.structs import replace
from sqlalchemy.exc import SQLAlchemyError

from trimtab.applier.job import Job
from trimtab.applier.journal import Result, unfinished
from trimtab.applier.outcomes import Event, Outcome
from trimtab.applier.verification.aim import Aim, aim_of
from trimtab.applier.verification.review import Review, unread
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.watchdog import Watchdog, within
from trimtab.cloud.fake.cloud import FakeCloud
from trimtab.cloud.protocol import Cloud
from trimtab.errors import CloudError, TrimtabError
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Snapshot
from trimtab.planner.tasks import tasks_of
from trimtab.service.engine.audits.plan_records import undone
from trimtab.service.engine.cloud_access import CloudAccess, no_cloud
from trimtab.service.engine.context import Dropped, EngineContext, internal_error, sentence
from trimtab.service.engine.plans.db_journal import CANCELLED, IDLE_KINDS, DbJournal
from trimtab.service.engine.plans.measurement import book_measurement
from trimtab.service.engine.queries import kept_plan
from trimtab.service.store.database import swap
from trimtab.service.store.states import State
from trimtab.service.store.tables import ActionPlan
from trimtab.strategies.base import MetricsWanted
from trimtab.text import counted, no_progress

LOG = logging.getLogger(__name__)
_REQUESTS = (
    "migrate",
    "confirm",
    "abort",
    "force_complete",
    "reset_state",
    "stop",
    "keep_in_place",
    "set_service",
    "set_power",
)
WAITING_FOR_THE_CLOUD = "Waiting for the cloud: "  # How its `status_message` then starts.
_RETRY_LOGIN = 5.0  # Seconds.
_ONLY_FOR_THE_COMMAND = ", or insist with --allow-old"


class PlanRun:
    """One run of a plan by the applier.

    It is also the applier's clock: between two steps is when it looks for news.
    """

    def __init__(self, context: EngineContext, uuid: str) -> None:
        self._context, self._uuid = context, uuid
        self._job: Job | None = None
        self._called_off: str | None = None  # By an operator, the pause switch or a window.
        self._halted: str | None = None  # By the applier.
        self._planned = Plan(moves=[])  # Until it is read.
        self._aim, self._review = Aim(), Review()
        self._access: CloudAccess | None = None
        self._watchdog: Watchdog | None = None
        self._is_waiting = False  # Its status says that it waits for the cloud.
        self._journal = DbJournal(context, uuid, self._call_off)

    def run(self) -> None:
        """If this is cut short, the plan stays ONGOING, and any engine can resume it."""
        try:
            self._finish(self._attempt())
        except Dropped as reason:
            LOG.info("The plan %s is left: %s", self._uuid, reason)
            mine = ActionPlan.uuid == self._uuid, ActionPlan.owner == self._context.me
            self._context.store.swap(ActionPlan, *mine, owner=None)

    def seconds(self) -> float:
        return self._context.clock.seconds()

    def sleep(self, seconds: float) -> None:
        if self._job and not self._job.cloud_fault:
            self._note_progress()
        while seconds > 0:
            self._context.drop_if_stopping()
            self._context.clock.sleep(min(seconds, 1.0))
            seconds -= 1.0
        self._journal.poll()

    def _attempt(self) -> dict[str, Outcome]:
        try:
            self._journal.poll()
            if job := self._admitted():
                self._job = job
                if self._called_off:
                    job.interrupt()
                outcomes = job.run()
                self._review = job.review
                return outcomes
        except TrimtabError as error:
            self._halted = str(error)
        except SQLAlchemyError:
            raise
        except Exception as error:
            LOG.exception("The plan %s failed", self._uuid)
            self._halted = internal_error(error)
        earlier = unfinished(self._journal)
        unknown = Outcome("in_flight", "its request may have been sent; ask Nova how it ended")
        outcomes = dict.fromkeys(self._journal.actions, Outcome("not_started"))
        if earlier:
            outcomes |= dict.fromkeys(earlier.intents, unknown) | earlier.outcomes
            why = self._why_stopped()
            self._review = unread(self._aim, outcomes, why)
        return outcomes

    def _admitted(self) -> Job | None:
        """Waits for a cloud that is away. None if the plan is called off and needs no more."""
        context, journal, plan = self._context, self._journal, self._plan()
        give_up_at = self.seconds() + context.settings.applier.max_wait
        self._aim = aim_of(plan, tasks_of(plan, context.settings.applier.weight))
        while self._aim.has_loose_ends(unfinished(journal)) or not self._called_off:
            try:
                cloud = self._cloud(plan, max(give_up_at - self.seconds(), _RETRY_LOGIN))
                job = Job(
                    plan,
                    cloud,
                    self,
                    journal,
                    context.settings,
                    self._hear,
                    measure=self._measure,
                    watchdog=self._watchdog,
                )
            except CloudError as error:
                if self.seconds() > give_up_at:
                    raise CloudError(f"the cloud does not answer: {error}") from None
                self._note_waiting(str(error))
                self.sleep(_RETRY_LOGIN)
            else:
                self._note_progress()
                return job
        return None

    def _cloud(self, plan: Plan, seconds: float) -> Cloud:
        kinds = {row.action_type for row in self._journal.actions.values()}
        if plan.cloud is None and kinds.issubset(IDLE_KINDS):  # It needs only the time.
            return FakeCloud(no_cloud(self._context.now()), self._context.clock)
        return cast(
            Cloud, _Fenced(within(seconds, "the cloud", self._log_in), self._check_ownership)
        )

    def _log_in(self) -> Cloud:
        self._access = self._context.open_access()
        cloud = self._access.cloud()
        if isinstance(cloud, RealCloud):
            self._watchdog = cloud.connection.watchdog
            self._watchdog.tell = self._note_waiting
        return cloud

    def _measure(self, snapshot: Snapshot, wanted: MetricsWanted) -> Snapshot:
        return self._access.measured(snapshot, wanted, no_progress) if self._access else snapshot

    def _plan(self) -> Plan:
        plan = self._planned = kept_plan(self._context.store, self._uuid)
        # Nothing needs a skipped pause to have happened, but it still keeps others in order.
        idle = {
            key
            for key, row in self._journal.actions.items()
            if row.state == State.SKIPPED and row.action_type in IDLE_KINDS
        }
        actions = [
            replace(each, action_type="nop", input_parameters={}) if each.id in idle else each
            for each in plan.actions
        ]
        return replace(plan, actions=actions)

    def _check_ownership(self) -> None:
        with self._journal.fenced():
            pass

    def _call_off(self, reason: str) -> None:
        self._called_off = self._called_off or reason
        if self._job:
            self._job.interrupt()

    def _note_waiting(self, why: str) -> None:
        self._journal.remark(None, f"{WAITING_FOR_THE_CLOUD}{why}")
        self._is_waiting = True

    def _note_progress(self) -> None:
        if self._is_waiting:
            self._is_waiting = False
            self._journal.remark(None, None)

    def _hear(self, event: Event) -> None:
        words = (event.action, event.event, event.status, event.message)
        LOG.info("The plan %s: %s", self._uuid, " ".join(filter(None, words)))
        if event.event != "waiting" and not (self._job and self._job.cloud_fault):
            self._note_progress()
        if event.event == "stopping":
            self._halted = (event.message or "").rpartition(". Waiting for")[0]
        elif event.action and event.event in ("progress", "waiting"):
            self._journal.remark(event.action, event.message, event.progress)
        elif event.event == "waiting":
            self._note_waiting(event.message or "")
        elif event.action and event.status == "skipped" and event.action not in self._journal.ended:
            # The command would look at it again when it resumes, but SKIPPED is final.
            outcome = Outcome("skipped", event.message)
            self._journal.append(Result(event.at.timestamp(), event.action, outcome))

    def _finish(self, outcomes: dict[str, Outcome]) -> None:
        with self._journal.fenced() as (session, plan):
            if plan.state == State.CANCELLING:
                self._called_off = CANCELLED
            for key, outcome in outcomes.items():
                if key not in self._journal.ended:
                    self._journal.settle(session, key, self._explained(outcome))
            state, verdict = self._verdict(outcomes)
            verdict = " ".join(filter(None, [*self._review.faults, verdict]))
            lines = [verdict, *self._review.remarks(), *undone(self._planned)]
            message = "\n".join(filter(None, lines)) or None
            ending = {"state": state, "status_message": message, "updated_at": self._context.now()}
            swap(session, ActionPlan, ActionPlan.uuid == self._uuid, **ending, owner=None)
            if any(outcome.status == "done" for outcome in outcomes.values()):
                book_measurement(self._context, session, self._uuid, self._planned)
        LOG.info("The plan %s is %s. %s", self._uuid, state, verdict)

    def _explained(self, outcome: Outcome) -> Outcome:
        if outcome.status != "not_started":
            return outcome
        needs = re.fullmatch(r"it needs (.+), which did not succeed", outcome.reason or "")
        if needs and (parent := self._journal.actions.get(needs[1])):
            return replace(outcome, reason=f"It needs {parent.uuid}, which did not succeed.")
        return replace(outcome, reason=f"The plan stopped first: {self._why_stopped()}")

    def _why_stopped(self) -> str:
        return (self._called_off or self._halted or "").replace(_ONLY_FOR_THE_COMMAND, "")

    def _verdict(self, outcomes: dict[str, Outcome]) -> tuple[State, str | None]:
        statuses = [outcome.status for outcome in outcomes.values()]
        failures = [each for each in outcomes.values() if each.status in ("failed", "in_flight")]
        is_cut_short = "not_started" in statuses and bool(self._why_stopped())
        said = [sentence(f"it stopped early: {self._why_stopped()}")] * is_cut_short
        if failures:
            count = counted(len(failures), "action")
            said.append(sentence(f"{count} failed. The first: {failures[0].reason}"))
        if self._called_off == CANCELLED or (self._called_off and is_cut_short and not failures):
            return State.CANCELLED, " ".join(said) or "It was cancelled as its last action ran."
        if failures or is_cut_short:
            return State.FAILED, " ".join(said)
        was_skipped = any(row.state == State.SKIPPED for row in self._journal.actions.values())
        skips = was_skipped or "skipped" in statuses
        said = ["One or more actions were skipped."] * skips
        if left_out := statuses.count("not_started"):
            said.append(f"So {left_out:,} of the others did not run.")
        return State.FAILED if self._review.faults else State.SUCCEEDED, " ".join(said) or None


class _Fenced:
    """A cloud that sends no request for an engine which has lost the plan, as in a freeze."""

    def __init__(self, cloud: Cloud, check: Callable[[], None]) -> None:
        self._cloud, self._check = cloud, check

    def __getattr__(self, name: str) -> Any:
        if name in _REQUESTS:
            self._check()
        return getattr(self._cloud, name)
