"""A plan that has been admitted to a cloud. This is the applier's way in."""

from trimtab.applier.context import Context
from trimtab.applier.journal import Journal, unfinished
from trimtab.applier.outcomes import Listener, Outcome
from trimtab.applier.rehearsal import rehearse
from trimtab.applier.rulebook import Rulebook
from trimtab.applier.runner import Runner
from trimtab.cloud.protocol import Clock, Cloud
from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.model.plan import Plan
from trimtab.model.snapshot import CloudIdentity, in_utc
from trimtab.planner.tasks import tasks_of


class Job:
    def __init__(
        self,
        plan: Plan,
        cloud: Cloud,
        clock: Clock,
        journal: Journal,
        settings: Settings,
        listener: Listener = lambda _: None,
        allow_old: bool = False,
    ) -> None:
        """Changes nothing. Raises InputError if the plan is refused, and CloudError."""
        self._plan, self._allow_old, options = plan, allow_old, settings.applier
        self.tasks = tasks_of(plan, options.weight)
        self.warnings = _same_cloud(plan.cloud, cloud.identity)
        self.earlier = unfinished(journal)
        named = [*self.earlier.intents, *self.earlier.outcomes] if self.earlier else []
        if strangers := set(named) - {task.id for task in self.tasks}:
            raise InputError(f"the journal is of another plan: this has no {min(strangers)!r}")
        self._context = Context(cloud, clock, journal, options, plan.rules.limits, listener)
        if not (plan.created_at or plan.snapshot_taken_at):
            self.warnings.append("The plan does not say when it was made.")
        elif plan.created_at and in_utc(plan.created_at).timestamp() > self._context.now() + 3600:
            self.warnings.append("The plan is dated in the future, so its age is unknown.")
        if too_old := self._too_old():
            if not (self.earlier and self.earlier.intents):
                raise InputError(too_old)
            self.warnings.append(f"Only what is in flight will be finished: {too_old}.")
        self._rulebook = Rulebook(plan.rules, settings, cloud.outline())
        self.warnings += self._rulebook.warnings
        self._runner = Runner(self._context, self.tasks, self._rulebook, self.earlier)

    def rehearse(self) -> dict[str, Outcome]:
        """What each action would come to if the cloud stood still. Only reads."""
        return rehearse(self._context.cloud, self.tasks, self._rulebook, self.earlier)

    def run(self) -> dict[str, Outcome]:
        """Each action's outcome. Raises InputError if the journal cannot be started."""
        if too_old := self._too_old():  # The operator may have been slow to answer.
            self._runner.halt(too_old)
        return self._runner.run()

    def interrupt(self) -> None:
        """Start nothing new. Safe in a signal handler, or from another thread."""
        self._runner.interrupt()

    def _too_old(self) -> str | None:
        """A long run makes its own plan old, so one that resumes counts from its last step."""
        made = [at for at in (self._plan.created_at, self._plan.snapshot_taken_at) if at]
        if self._allow_old or not made or not self.tasks:
            return None
        since = min(in_utc(at).timestamp() for at in made)
        most, what = self._context.options.max_plan_age, "the cloud was read for this plan"
        if self.earlier:
            # A run that came too late, and only finished what was in flight, renews nothing.
            lapses = [start for start, end in self.earlier.breaks if end - start > most]
            since = max(since, min(lapses, default=self.earlier.last_active))
            what = "the plan was broken off" if lapses else "the plan's last run was"
        if (age := self._context.now() - since) <= most:
            return None
        return (
            f"{what} {_span(age)} ago, and the limit is {_span(most)}; "
            "make a new plan, or insist with --allow-old"
        )


def _same_cloud(planned: CloudIdentity | None, actual: CloudIdentity) -> list[str]:
    """Warnings. Raises InputError."""
    if not planned or planned == CloudIdentity():
        return ["The plan does not say which cloud it is for."]
    # A name is only an entry of someone's clouds.yaml, so a different one proves nothing.
    if (planned.id != actual.id) if planned.id else planned.region not in (None, actual.region):
        raise InputError(f"the plan is for another cloud: {_named(planned)}, not {_named(actual)}")
    if planned.id:
        return []
    return [f"The plan is for {_named(planned)}, and has no id to prove that this is that cloud."]


def _named(cloud: CloudIdentity) -> str:
    name = repr(cloud.name) if cloud.name not in (None, "envvars") else "one"
    return (
        name
        + f" in region {cloud.region}" * bool(cloud.region)
        + (f" with id {cloud.id[:8]}" if cloud.id else "")
    )


def _span(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
