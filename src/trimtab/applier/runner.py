"""The loop that carries a plan out."""

from collections import Counter
from collections.abc import Callable, Iterator

from trimtab.applier.backlog import Backlog
from trimtab.applier.backoff import Backoff
from trimtab.applier.checks.action_check import ActionCheck
from trimtab.applier.checks.precheck import Slots
from trimtab.applier.context import Context
from trimtab.applier.journal import (
    JOURNAL_VERSION,
    WITHDRAWN,
    Deferred,
    Intent,
    Note,
    Opened,
    Result,
    Unfinished,
    move_facts,
)
from trimtab.applier.outcomes import Outcome, Status, Wait
from trimtab.applier.running.actions import (
    RunningAction,
    RunningKeepInPlace,
    RunningServiceChange,
    RunningSleep,
    RunningStop,
)
from trimtab.applier.running.evacuation import RunningEvacuation
from trimtab.applier.running.migration import RunningMigration
from trimtab.applier.running.power import running_power_change
from trimtab.errors import CloudError
from trimtab.model.actions import Migrate
from trimtab.planner.tasks import Task
from trimtab.text import counted

_RUNNING_TYPES: dict[str, Callable[..., RunningAction]] = {
    "migrate": RunningMigration,
    "evacuate": RunningEvacuation,
    "change_nova_service_state": RunningServiceChange,
    "change_node_power_state": running_power_change,
    "stop": RunningStop,
    "keep_in_place": RunningKeepInPlace,
    "sleep": RunningSleep,
}


class Runner:
    """The loop that starts a plan's actions and polls them. It runs once, in one thread."""

    def __init__(
        self, context: Context, tasks: list[Task], checks: ActionCheck, earlier: Unfinished | None
    ) -> None:
        self._context, self._options, self._earlier = context, context.options, earlier
        self._backlog, self._backoff = Backlog(tasks, context.limits), Backoff(context)
        self._checks = checks
        self._running: dict[str, RunningAction] = {}
        self._first_tried: dict[str, float] = {}
        self._failures_in_a_row = 0
        self._halted: str | None = None
        self.interrupted: str | None = None
        self.was_left = False  # At once, on KeyboardInterrupt.
        self._lost_in_checks = 0.0  # Seconds spent in failed checks, since one was answered.
        self._poll_error: str | None = None  # Why the last poll failed.
        self._check_error: str | None = None
        self._quiet_until = self._began_at = 0.0

    def interrupt(self, reason: str = "the run was interrupted") -> None:
        """Start nothing new, and leave the rest to a later run. Safe in a signal handler."""
        self.interrupted = reason

    @property
    def has_actions_in_flight(self) -> bool:
        return bool(self._running)

    @property
    def is_finished(self) -> bool:
        """Whether a later run would have nothing to resume."""
        outcomes = self._backlog.outcomes
        is_whole = len(outcomes) == len(self._backlog.tasks) or not self.interrupted
        is_in_doubt = any(outcome.status == "in_flight" for outcome in outcomes.values())
        return is_whole and not is_in_doubt and not self._running

    @property
    def unanswered_for(self) -> float:
        """For how many seconds the cloud has not been answering."""
        context = self._context
        since = max(context.tracker.refreshed_at, self._began_at)
        return max(context.now() - since if self._poll_error else 0.0, self._lost_in_checks)

    @property
    def cloud_fault(self) -> str | None:
        """Why the last poll of the cloud failed. None if it answered."""
        return self._poll_error

    def halt(self, reason: str) -> None:
        if not self._halted:
            self._halted = reason
            in_flight = counted(len(self._running), "action")
            self._context.tell("stopping", None, f"{reason}. Waiting for {in_flight} in flight")

    def run(self) -> dict[str, Outcome]:
        """Every action's outcome, by id. KeyboardInterrupt ends it at once."""
        context, backlog = self._context, self._backlog
        context.journal.append(Opened(context.now(), JOURNAL_VERSION))
        try:
            self._began_at = context.now()
            self._resume()
            self._backoff.note_progress()
            while self._running or (backlog.free and not self._is_stopping()):
                if not self._step() and (self._running or backlog.free):
                    context.clock.sleep(self._options.poll_interval)
        except KeyboardInterrupt:
            self.interrupted, self.was_left = self.interrupted or "the run was interrupted", True
        left = Outcome("not_started", self._halted or self.interrupted)
        rest = {ident: each.unfinished("the run was left") for ident, each in self._running.items()}
        outcomes = {
            each: backlog.outcomes.get(each, rest.get(each, left)) for each in backlog.tasks
        }
        for ident, outcome in outcomes.items():
            if ident not in backlog.outcomes:
                context.tell("result", ident, outcome.reason, outcome.status)
        return outcomes

    def _resume(self) -> None:
        if earlier := self._earlier:
            for ident, intent in earlier.intents.items():
                self._track(self._backlog.tasks[ident], intent, earlier.notes[ident])
                self._context.tell("started", ident, "carrying on from the earlier run")
            for ident, outcome in earlier.outcomes.items():
                self._end(ident, outcome)

    def _step(self) -> bool:
        """Poll the cloud, and start the next action that is safe. False if there was none."""
        self._poll()
        if self.unanswered_for >= self._options.max_wait:
            self.halt(f"the cloud does not answer: {self._poll_error or self._check_error}")
        if not self._running and not self._is_stopping() and self._backoff.has_timed_out:
            self._give_up()
        if not self._poll_error and self._may_start() and (task := next(self._startable(), None)):
            self._start(task)
            return True
        return False

    def _is_stopping(self) -> bool:
        if reason := self.interrupted or self._context.journal_fault or self._checks.reason_to_stop:
            self.halt(reason)
        return self._halted is not None

    def _may_start(self) -> bool:
        if self._is_stopping() or self._context.now() < self._quiet_until:
            return False
        return not any(action.may_have_failed for action in self._running.values())

    # Actions in flight

    def _poll(self) -> None:
        context, poll_error = self._context, None
        try:
            if context.now() - context.tracker.refreshed_at >= self._options.poll_interval / 2:
                context.tracker.refresh()
        except CloudError as error:
            poll_error = str(error)
        if poll_error and not self._poll_error:
            context.tell("waiting", None, poll_error)
        self._poll_error = poll_error
        for action in list(self._running.values()):
            self._record_verdict(action, self._follow(action))

    def _follow(self, action: RunningAction) -> Outcome | Wait | None:
        if isinstance(action, RunningSleep) and self._halted:
            return action.poll() or Outcome("not_started", self._halted)
        poll_error = self._poll_error
        if not poll_error:
            try:
                return action.poll()
            except CloudError as error:
                poll_error = str(error)
        is_lost = self._context.now() - action.seen_at > self._options.max_wait
        return action.unfinished(poll_error) if is_lost else None

    def _track(
        self, task: Task, intent: Intent, notes: dict[str, float] | None = None
    ) -> RunningAction:
        self._running[task.id] = action = _RUNNING_TYPES[task.kind](
            self._context, task, intent, notes
        )
        if isinstance(action, RunningMigration | RunningEvacuation):
            self._context.tracker.ours[action.guest_id] = action.as_migration()
        return action

    def _record_verdict(self, action: RunningAction, verdict: Outcome | Wait | None) -> None:
        if verdict is None:
            return
        context, ident = self._context, action.task.id
        if isinstance(verdict, Wait):
            tried_for = context.now() - self._first_tried.setdefault(ident, context.now())
            if tried_for > self._options.max_wait:
                verdict = Outcome("failed", f"tried for {tried_for:,.0f} s: {verdict.reason}")
        if isinstance(verdict, Wait):
            context.write(Note(context.now(), ident, WITHDRAWN))
            self._backoff.delay(ident, verdict)
            self._quiet_until = max(self._quiet_until, action.quiet_until)
        elif verdict.status not in ("in_flight", "not_started"):
            context.write(Result(context.now(), ident, verdict))
        del self._running[ident]
        if isinstance(action, RunningMigration | RunningEvacuation):
            del context.tracker.ours[action.guest_id]
        if isinstance(verdict, Outcome):
            self._end(ident, verdict)

    def _end(self, ident: str, outcome: Outcome) -> None:
        for each in self._backlog.end(ident, outcome):
            ended = self._backlog.outcomes[each]
            self._checks.note_end(self._backlog.tasks[each], ended)
            self._context.tell("result", each, ended.reason, ended.status)
        self._backoff.note_progress()
        if outcome.status == "done":
            self._failures_in_a_row = 0
        elif outcome.status in ("failed", "in_flight"):
            self._failures_in_a_row += 1
        if outcome.guest_in_error:
            self.halt(f"{ident} left its guest in ERROR")
        elif self._failures_in_a_row >= self._options.max_failures:
            self.halt(f"{counted(self._failures_in_a_row, 'action')} failed in a row")

    # Actions that are free to start

    def _heaviest_free(self) -> list[Task]:
        """The free tasks of the heaviest kind. Lighter kinds wait until these have ended."""
        free, weight = self._backlog.free.values(), self._options.weight
        heaviest = max(map(weight, {task.kind for task in free}), default=0)
        return [t for t in free if weight(t.kind) == heaviest and t.id not in self._running]

    def _startable(self) -> Iterator[Task]:
        """The tasks that may be checked now, most urgent first. This asks the cloud nothing."""
        slots, moving = Slots(self._context), self._context.tracker.moving()
        running = Counter(action.task.kind for action in self._running.values())
        running["migrate"] = self._options.most_at_once("migrate") if slots.cloud_is_full else 0
        kinds = {task.kind for task in self._backlog.free.values()}
        if kinds := {kind for kind in kinds if running[kind] < self._options.most_at_once(kind)}:
            for task in sorted(self._heaviest_free(), key=self._precedence, reverse=True):
                is_free = task.kind in kinds and not _lack(slots, task)
                if is_free and not self._backoff.current_wait(task.id, moving):
                    yield task

    def _precedence(self, task: Task) -> tuple[float, ...]:
        """A task's sort key. Each check takes time, so long-delayed tasks go last."""
        return -self._backoff.due_at(task.id), *self._backlog.urgency(task)

    def _start(self, task: Task) -> None:
        context, began_at = self._context, self._context.now()
        try:
            verdict = self._checks.check(task)
            self._lost_in_checks = 0.0
        except CloudError as error:
            verdict, self._check_error = Wait(str(error)), str(error)
            self._lost_in_checks += context.now() - began_at
        if isinstance(verdict, Wait):
            self._backoff.delay(task.id, verdict)
        elif isinstance(verdict, Outcome):
            if verdict.status != "skipped":  # A later run checks those again.
                context.write(Result(context.now(), task.id, verdict, move_facts(task)))
            self._end(task.id, verdict)
        elif self._may_start() and self._claim(verdict):  # The check took a while.
            action = self._track(task, verdict)
            to = f" ({verdict.destination})" if _picks(task) else ""
            context.tell("started", task.id, f"{task.inputs}{to}")
            self._record_verdict(action, action.launch())

    def _claim(self, intent: Intent) -> bool:
        try:
            return self._context.write(intent)
        except Deferred as reason:
            self._backoff.delay(intent.action, Wait(str(reason)))
            return False

    def _give_up(self) -> None:
        slots, waited = Slots(self._context), f"after waiting {self._options.max_wait:,.0f} s"
        for task in self._heaviest_free():
            lack = _lack(slots, task)
            if cause := lack.reason if lack else self._backoff.reason(task.id):
                status: Status = "failed" if task.id in self._first_tried else "skipped"
                self._end(task.id, Outcome(status, f"{waited}: {cause}"))


def _lack(slots: Slots, task: Task) -> Wait | None:
    move = task.inputs
    return (
        slots.lack(move.source_node, move.destination_node) if isinstance(move, Migrate) else None
    )


def _picks(task: Task) -> bool:
    return isinstance(task.inputs, Migrate) and not task.inputs.destination_node
