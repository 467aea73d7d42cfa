"""Carry out the plan of a batch with the applier, and follow up one that an earlier run left."""

from trimtab.applier.job import Job
from trimtab.applier.journal import unfinished
from trimtab.applier.outcomes import Event, Outcome
from trimtab.cloud.client.watchdog import Watchdog
from trimtab.model.actions import Migrate
from trimtab.model.plan import Plan
from trimtab.rolling.context import Context
from trimtab.rolling.waiting import MaintenanceError


class Drainer:
    """Runs one plan at a time. Its methods raise MaintenanceError if a person is needed."""

    def __init__(self, context: Context, watchdog: Watchdog | None) -> None:
        self._context, self._watchdog = context, watchdog
        self._job: Job | None = None
        self._actions: dict[str, str] = {}  # In words, by id.
        self.moves = 0  # That this run has seen succeed.
        self.failures: dict[str, str] = {}  # For a host, its last move that did not succeed.

    def interrupt(self) -> None:
        if self._job:
            self._job.interrupt()

    def drain(self, plan: Plan) -> None:
        context = self._context
        context.store.clear_journal()
        context.state.plan = plan
        context.save()
        self._run(plan, starts_moves=True)

    def follow_up(self) -> None:
        """Finish what is in flight, and start nothing: the rest is planned again."""
        context = self._context
        earlier = unfinished(context.store.journal) if context.state.plan else None
        if context.state.plan and earlier and earlier.intents:
            self._run(context.state.plan, starts_moves=False)
        context.state.plan = None

    def _run(self, plan: Plan, *, starts_moves: bool) -> None:
        context = self._context

        def hear(event: Event) -> None:
            is_news = event.event != "stopping" or starts_moves
            if is_news and event.event != "progress" and event.status != "not_started":
                self._tell(event)

        def admit() -> Job:
            parts = (context.cloud, context.clock, context.store.journal, context.settings)
            watchdog = self._watchdog if starts_moves else None
            return Job(plan, *parts, hear, allow_old=True, watchdog=watchdog)

        self._job = job = context.wait.run(context.wait.read(admit))
        self._actions = {task.id: str(task.inputs) for task in job.tasks}
        if context.stopping or not starts_moves:
            job.interrupt()
        try:
            outcomes = job.run()
        finally:
            self._job = None
            if self._watchdog:  # An interrupted job shortens it.
                self._watchdog.limit = context.settings.applier.max_wait
        self._judge(job, outcomes)

    def _judge(self, job: Job, outcomes: dict[str, Outcome]) -> None:
        context, earlier = self._context, job.earlier.outcomes if job.earlier else {}
        for task in job.tasks:
            if isinstance(task.inputs, Migrate) and task.id not in earlier:
                outcome = outcomes[task.id]
                self.moves += outcome.status == "done"
                if outcome.status in ("failed", "skipped"):
                    self.failures[task.inputs.source_node] = f"{task.inputs}: {outcome.reason}"
        for ident, outcome in outcomes.items():
            if outcome.status == "in_flight":
                raise MaintenanceError(f"{self._actions[ident]} is in flight: {outcome.reason}")
        context.state.plan = None
        context.save()
        for ident, outcome in outcomes.items():
            if outcome.guest_in_error:
                raise MaintenanceError(f"{self._actions[ident]} left its guest in ERROR")

    def _tell(self, event: Event) -> None:
        action = self._actions.get(event.action or "")
        state = event.status or event.event
        detail = f": {event.message}" if event.message and event.event != "started" else ""
        self._context.tell(None, f"{action}: {state}{detail}" if action else f"{state}{detail}")
