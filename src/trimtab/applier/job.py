"""The applier's entry point: admit a plan, run it and judge the result."""

from trimtab.applier.checks.action_check import ActionCheck
from trimtab.applier.checks.load_check import LoadCheck, Measure
from trimtab.applier.checks.plan_rules import PlanRules
from trimtab.applier.checks.terms_check import TermsCheck
from trimtab.applier.context import Context
from trimtab.applier.dry_run import dry_run
from trimtab.applier.journal import Closed, Journal, unfinished
from trimtab.applier.outcomes import SUCCESSES, Listener, Outcome
from trimtab.applier.runner import Runner
from trimtab.applier.verification.aim import after_enabling, aim_of
from trimtab.applier.verification.final_check import FinalCheck
from trimtab.applier.verification.review import Review
from trimtab.cloud.client.watchdog import Watchdog
from trimtab.cloud.protocol import Clock, Cloud
from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.failover.local_disks import loss_warnings
from trimtab.model.plan import Plan
from trimtab.model.snapshot import CloudIdentity, in_utc
from trimtab.planner.tasks import tasks_of
from trimtab.text import duration

_WAIT_WHEN_INTERRUPTED = 20.0  # Seconds for a silent cloud, if no action is in flight.


class Job:
    """A plan that has been admitted to a cloud and is ready to run.

    `run` and `dry_run` return the actions' outcomes, and fill `review`.
    """

    def __init__(
        self,
        plan: Plan,
        cloud: Cloud,
        clock: Clock,
        journal: Journal,
        settings: Settings,
        listener: Listener = lambda _: None,
        allow_old: bool = False,
        measure: Measure = lambda snapshot, _: snapshot,
        watchdog: Watchdog | None = None,
    ) -> None:
        """Changes nothing. Raises InputError if the plan is refused, and CloudError."""
        self.plan, self._allow_old, options = plan, allow_old, settings.applier
        self.tasks = after_enabling(plan, tasks_of(plan, options.weight))
        self.aim, self.review = aim_of(plan, self.tasks), Review()
        self._watchdog = watchdog or Watchdog()
        self._watchdog.limit = options.max_wait
        self.warnings = loss_warnings(self.aim.evacuations)
        self.warnings += _same_cloud(plan.cloud, cloud.identity)
        self.earlier = unfinished(journal)
        self.aim.in_doubt = self.earlier.undone if self.earlier else set()
        named = [*self.earlier.intents, *self.earlier.outcomes] if self.earlier else []
        if unknown := set(named) - {task.id for task in self.tasks}:
            raise InputError(f"the journal is of another plan: this has no {min(unknown)!r}")
        self._context = Context(
            cloud, clock, journal, options, plan.rules.limits, listener, settings.power
        )
        if not (plan.created_at or plan.snapshot_taken_at):
            self.warnings.append("The plan does not say when it was made.")
        elif plan.created_at and in_utc(plan.created_at).timestamp() > self._context.now() + 3600:
            self.warnings.append("The plan is dated in the future, so its age is unknown.")
        if too_old := self._too_old():
            if not self.aim.has_loose_ends(self.earlier):
                raise InputError(too_old)
            self.warnings.append(f"Only what is in flight will be finished: {too_old}.")
        self._plan_rules = PlanRules(plan.rules, settings, cloud.outline())
        self.warnings += self._plan_rules.warnings
        if plan.rules.ignore_terms:
            self.warnings.append("The plan sets tenants' terms aside.")
        self._measure, self._unanswered_for = measure, 0.0
        self._loads = LoadCheck(self._context, plan, self.tasks, measure)
        checks = ActionCheck(self._context, self._plan_rules, self._loads, self.aim.waits_for)
        self._runner = Runner(self._context, self.tasks, checks, self.earlier)

    def try_metrics(self, name: str) -> None:
        """Read a file of metrics before anything starts. Raises InputError and CloudError."""
        self.warnings += self._loads.try_source(name)

    def dry_run(self) -> dict[str, Outcome]:
        """What each action would come to if the cloud stood still. Only reads."""
        loads = LoadCheck(self._context, self.plan, self.tasks, self._measure)
        terms = TermsCheck(self._context, self._plan_rules.terms)
        outcomes, self.review = dry_run(
            self._context.cloud, self.tasks, self.aim, self._plan_rules, loads, terms, self.earlier
        )
        self.review.faults += loads.half_done(self.tasks, outcomes)
        self.review.notes += loads.notes
        self.review.add_leftovers(self.plan, self.aim)
        return outcomes

    def run(self) -> dict[str, Outcome]:
        """Each action's outcome. Raises InputError if the journal cannot be started."""
        context, runner = self._context, self._runner
        self._watchdog.tell = lambda message: context.tell("waiting", None, message)
        if too_old := self._too_old():  # The operator may have been slow to answer.
            runner.halt(too_old)
        outcomes = runner.run() if self.tasks else {}
        self._unanswered_for = runner.unanswered_for
        check = FinalCheck(context, self.aim, self._plan_rules, self._loads, self._wait_limit)
        if runner.was_left:
            self.review = check.left(outcomes)
        else:
            self.review = check.run(self.tasks, outcomes)
        self.review.notes += self._loads.notes
        self.review.add_leftovers(self.plan, self.aim)
        if self.tasks and runner.is_finished and not check.was_left:
            context.write(Closed(context.now()))
        return outcomes

    def succeeded(self, outcomes: dict[str, Outcome]) -> bool:
        """Whether the plan reached its aim, and every action that was needed succeeded.

        A move that was not needed to empty its host, as of a deleted guest, is no failure.
        """
        spare = ("skipped", "not_started") if self.aim.to_empty else ()
        return not self.review.faults and all(
            outcomes[task.id].status in SUCCESSES
            or (task.kind in ("migrate", "evacuate", "stop") and outcomes[task.id].status in spare)
            for task in self.tasks
        )

    @property
    def cloud_fault(self) -> str | None:
        """Why the last poll of the cloud failed. None if it answered."""
        return self._runner.cloud_fault

    def interrupt(self) -> None:
        """Start nothing new. Safe in a signal handler, or from another thread."""
        self._runner.interrupt()
        if not self._runner.has_actions_in_flight:
            self._watchdog.limit = min(self._watchdog.limit, _WAIT_WHEN_INTERRUPTED)

    def _wait_limit(self) -> float:
        """Seconds for which the final check may wait for the cloud: the rest of `max_wait`."""
        left = self._context.options.max_wait - self._unanswered_for
        return min(left, _WAIT_WHEN_INTERRUPTED) if self._runner.interrupted else left

    def _too_old(self) -> str | None:
        """Why the plan is too old, or None. A resumed run counts its age from its last step."""
        made = [at for at in (self.plan.created_at, self.plan.snapshot_taken_at) if at]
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
            f"{what} {duration(age)} ago. The limit is {duration(most)}. "
            "Make a new plan, or insist with --allow-old"
        )


def _same_cloud(planned: CloudIdentity | None, actual: CloudIdentity) -> list[str]:
    """Check that the plan is for this cloud. Returns warnings, or raises InputError."""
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
    region = f" in region {cloud.region}" if cloud.region else ""
    return name + region + (f" with id {cloud.id[:8]}" if cloud.id else "")
