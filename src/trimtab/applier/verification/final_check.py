"""After the last action: read the cloud, enable what was disabled in vain, and judge the run."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from trimtab.applier.checks.load_check import LoadCheck
from trimtab.applier.checks.plan_rules import PlanRules, judge_service
from trimtab.applier.context import Context
from trimtab.applier.journal import UNDONE, Note
from trimtab.applier.outcomes import Outcome
from trimtab.applier.running.actions import PAUSE
from trimtab.applier.running.migration_tracker import part_with_migrations
from trimtab.applier.verification.aim import Aim
from trimtab.applier.verification.allocations import AllocationCheck
from trimtab.applier.verification.review import Review, review_of, unread
from trimtab.cloud.protocol import Refused
from trimtab.errors import CloudError
from trimtab.filters.manager import FilterManager
from trimtab.model.actions import ServiceState
from trimtab.planner.effects import enabled
from trimtab.planner.tasks import Task

Result = TypeVar("Result")


class FinalCheck:
    """The check at the end of a run that the cloud is as the plan meant it to be."""

    def __init__(
        self,
        context: Context,
        aim: Aim,
        plan_rules: PlanRules,
        loads: LoadCheck,
        wait_limit: Callable[[], float],
    ) -> None:
        """`wait_limit` gives the seconds for which it may wait for the cloud, in all."""
        self._context, self._aim, self._plan_rules, self._loads = context, aim, plan_rules, loads
        self._wait_limit, self._waited = wait_limit, 0.0
        self._enabled_again: list[str] = []
        self.was_left = False

    def run(self, tasks: list[Task], outcomes: dict[str, Outcome]) -> Review:
        """Read the cloud and judge the run. KeyboardInterrupt ends it at once."""
        try:
            return self._review(tasks, outcomes)
        except KeyboardInterrupt:
            return self.left(outcomes)

    def left(self, outcomes: dict[str, Outcome]) -> Review:
        """The review of a run that must end at once, without reading the cloud."""
        self.was_left = True
        review = self._unread(outcomes, "the run was left before the cloud was read")
        review.faults = review.faults or ["The run was left before its result was checked."]
        return review

    def _review(self, tasks: list[Task], outcomes: dict[str, Outcome]) -> Review:
        allocations = AllocationCheck(self._context)
        for task in tasks:
            allocations.note_end(task, outcomes[task.id])
        try:
            faults = self._retrying(allocations.faults)
        except CloudError as error:
            faults = [f"It is not known where Placement holds the moved guests: {error}."]
        notes = [] if faults else self._loads.still_hot(tasks, outcomes)
        review = self._review_aim(outcomes)  # Last, so that the verdict is as fresh as can be.
        review.faults += [*self._loads.half_done(tasks, outcomes), *faults]
        review.notes += notes
        return review

    def _review_aim(self, outcomes: dict[str, Outcome]) -> Review:
        if not (self._aim.hosts or self._aim.guests):
            return Review()
        try:
            manager = self._retrying(self._read)
        except CloudError as error:
            return self._unread(outcomes, str(error))
        notes = self._enable_again(manager, outcomes)
        review = review_of(self._aim, manager)
        review.enabled_again = self._enabled_again
        review.notes += notes
        return review

    def _read(self) -> FilterManager:
        aim = self._aim
        return self._plan_rules.manager(
            part_with_migrations(self._context.cloud, aim.guests, aim.hosts)
        )

    def _enable_again(self, manager: FilterManager, outcomes: dict[str, Outcome]) -> list[str]:
        """Notes on the hosts that could not be enabled. The cluster shows those that were."""
        context, cluster, notes = self._context, manager.cluster, []
        for ident, change in self._aim.to_enable_again(cluster, outcomes).items():
            context.write(Note(context.now(), ident, UNDONE))  # A resumed run disables it again.
            try:
                outcome = self._retrying(partial(self._enable, change))
            except CloudError as error:
                outcome = Outcome("failed", str(error))
            if outcome.status in ("done", "already"):
                host = cluster.host_named[change.host]
                cluster.amend(host, enabled(host.record))
                self._enabled_again.append(change.host)
            else:
                notes.append(f"{change.host} could not be enabled again: {outcome.reason}.")
        return notes

    def _enable(self, change: ServiceState) -> Outcome:
        cloud = self._context.cloud
        if verdict := judge_service(cloud.service(change.host), change):
            return verdict
        cloud.set_service(change.host, True)
        return Outcome("done")

    def _unread(self, outcomes: dict[str, Outcome], why: str) -> Review:
        review = unread(self._aim, outcomes, why)
        review.enabled_again = hosts = self._enabled_again
        review.disabled_hosts = [each for each in review.disabled_hosts if each.host not in hosts]
        return review

    def _retrying(self, call: Callable[[], Result]) -> Result:
        """Make the call, and retry it until the wait limit. Raises CloudError."""
        context, pause = self._context, self._context.options.poll_interval
        has_told = False
        while True:
            began_at = context.now()
            try:
                return call()
            except CloudError as error:
                self._waited += context.now() - began_at + pause
                is_final = isinstance(error, Refused) and not error.may_pass
                if is_final or self._waited > self._wait_limit():
                    raise
                if not has_told:
                    context.tell("waiting", None, str(error))
                    has_told = True
            context.clock.sleep(pause)
            pause = max(pause, min(2 * pause, PAUSE))
