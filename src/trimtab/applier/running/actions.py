"""Track one running action from its request to its outcome. `poll` never waits for it."""

from collections.abc import Callable

from trimtab.applier.context import Context
from trimtab.applier.journal import Intent, Note
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.cloud.protocol import Refused
from trimtab.errors import CloudError
from trimtab.model.actions import KeepInPlace, ServiceState, Sleep, Stop
from trimtab.planner.tasks import Task

LOST_AFTER = 60.0  # A request that has left no trace this many seconds later never arrived.
LONGEST_REQUEST = 120.0
PAUSE = 10.0  # Between two tries, or two polls that cost a request of their own.
ACCEPTED = "accepted"
DELETED = Outcome("skipped", "the guest was deleted meanwhile")


class RunningAction:
    """An action that has been started and has no outcome yet.

    Its methods return a `Wait` if the request had no effect, and may be made again.
    """

    def __init__(
        self, context: Context, task: Task, intent: Intent, notes: dict[str, float] | None = None
    ) -> None:
        """With `notes`, it carries on from an earlier run."""
        self.context, self.cloud, self.task, self.intent = context, context.cloud, task, intent
        self.notes, self.is_resumed = dict(notes or {}), notes is not None
        self.began_at = self.seen_at = context.now()
        self.state = "requested"
        self.quiet_until = 0.0  # The cloud has asked for no more requests before then.
        self._silent_since = min(self.began_at, intent.at + LONGEST_REQUEST)
        self._silence = "the earlier run ended before Nova answered"
        self._next_try: dict[str, float] = {}

    def launch(self) -> Outcome | Wait | None:
        """Send the request. The intent must be in the journal already."""
        try:
            self._request()
        except Refused as refusal:
            if refusal.status == 429:
                self.quiet_until = self.context.now() + (refusal.retry_after or PAUSE)
            if refusal.may_pass:
                return Wait(str(refusal), refusal.retry_after or None)
            return Outcome("skipped" if refusal.status == 404 else "failed", str(refusal))
        except CloudError as error:
            self._silence = str(error)
            self._report(f"no answer, so watching for its effect: {error}")
        else:
            self._note(ACCEPTED)
        self._silent_since = self.context.now()
        return None

    @property
    def may_have_failed(self) -> bool:
        """Whether its guest may be about to show ERROR."""
        return False

    def poll(self) -> Outcome | Wait | None:
        """Check on the action. None means that it is still running. Raises CloudError."""
        try:
            verdict = self._follow()
        except CloudError:
            self._next_try.clear()
            raise
        self.seen_at = self.context.now()
        return verdict

    def _follow(self) -> Outcome | Wait | None:
        raise NotImplementedError

    def unfinished(self, why: str) -> Outcome:
        return Outcome("in_flight", f"{why}. Last seen: {self.state}", self.intent.destination)

    def _request(self) -> None:
        raise NotImplementedError

    def _without_trace(self) -> Outcome | Wait | None:
        """Judge a request that has had no visible effect, just after the cloud was read."""
        if self.context.now() < self._silent_since + LOST_AFTER:
            return None
        if ACCEPTED in self.notes:
            return Outcome("failed", "Nova accepted the request, but nothing came of it")
        return Wait(self._silence)

    def _overdue(self, due: float, why: str = "Nova has not finished it in time") -> Outcome | None:
        waited = self.context.now() - max(due, self.began_at)
        is_late = waited > self.context.options.max_wait
        return self.unfinished(why) if is_late else None

    def _is_due(self, what: str, pause: float = PAUSE) -> bool:
        if (now := self.context.now()) < self._next_try.get(what, now):
            return False
        self._next_try[what] = now + pause
        return True

    def _may_ask(self, step: str) -> bool:
        """A further request is repeated only when the last one has clearly had no effect."""
        asked, refused = self.notes.get(step), self.notes.get(f"{step} refused", float("-inf"))
        is_in_doubt = asked is not None and refused < asked > self.context.now() - LOST_AFTER
        return f"{step} {ACCEPTED}" not in self.notes and not is_in_doubt

    def _ask(self, step: str, request: Callable[[], None], saying: str = "") -> CloudError | None:
        """Make a further request if it is due. Returns its error, if it had one."""
        if not self._may_ask(step) or not self._is_due(step):
            return None
        self._note(step)
        saying = saying or f"asking Nova to {step.replace('_', '-')} it"
        self.context.tell("progress", self.task.id, saying)
        try:
            request()
        except CloudError as error:
            self.context.tell("progress", self.task.id, str(error))
            if isinstance(error, Refused):
                self._note(f"{step} refused")
            return error
        self._note(f"{step} {ACCEPTED}")
        return None

    def _note(self, step: str) -> None:
        self.notes[step] = now = self.context.now()
        self.context.write(Note(now, self.task.id, step))

    def _report(self, state: str) -> None:
        if state != self.state:
            self.state = state
            self.context.tell("progress", self.task.id, state)


class RunningStop(RunningAction):
    """A running action that stops a guest."""

    def _request(self) -> None:
        assert isinstance(self.task.inputs, Stop)
        self.cloud.stop(self.task.inputs.resource_id)

    def _follow(self) -> Outcome | Wait | None:
        assert isinstance(self.task.inputs, Stop)
        if not self._is_due("poll", self.context.options.poll_interval):
            return None
        if not (guest := self.cloud.guest(self.task.inputs.resource_id)):
            return DELETED
        if guest.state == "error":
            return Outcome("failed", "the guest is in ERROR", guest_in_error=True)
        if guest.state == "stopped":
            return Outcome("done")
        if guest.task_state:
            self._report(guest.task_state)
            return self._overdue(self.intent.at)
        return self._without_trace()


class RunningKeepInPlace(RunningAction):
    """A running action that marks a guest to stay where it is, or removes the mark."""

    def _request(self) -> None:
        assert isinstance(self.task.inputs, KeepInPlace)
        self.cloud.keep_in_place(self.task.inputs.resource_id, self.task.inputs.state == "on")

    def _follow(self) -> Outcome | Wait | None:
        assert isinstance(self.task.inputs, KeepInPlace)
        if not self._is_due("poll", self.context.options.poll_interval):
            return None
        if not (guest := self.cloud.guest(self.task.inputs.resource_id)):
            return DELETED
        return Outcome("done") if self.task.inputs.holds_for(guest) else self._without_trace()


class RunningServiceChange(RunningAction):
    """A running action that enables or disables a host's compute service."""

    def _request(self) -> None:
        change = self.task.inputs
        assert isinstance(change, ServiceState)
        self.cloud.set_service(change.host, change.state == "enabled", change.disabled_reason)

    def _follow(self) -> Outcome | Wait | None:
        change = self.task.inputs
        assert isinstance(change, ServiceState)
        if not self._is_due("poll", self.context.options.poll_interval):
            return None
        host = self.cloud.service(change.host)
        return Outcome("done") if host and change.holds_for(host) else self._without_trace()


class RunningSleep(RunningAction):
    """A running action that only waits for its duration."""

    def _request(self) -> None:
        self.state = "sleeping"

    def _follow(self) -> Outcome | None:
        assert isinstance(self.task.inputs, Sleep)
        is_over = self.context.now() >= self.intent.at + self.task.inputs.duration
        return Outcome("done") if is_over else None
