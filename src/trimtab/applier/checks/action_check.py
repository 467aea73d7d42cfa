"""The checks just before an action of any kind starts."""

from collections.abc import Callable, Iterable

from trimtab.applier.checks.evacuation_check import EvacuationCheck
from trimtab.applier.checks.load_check import LoadCheck
from trimtab.applier.checks.plan_rules import (
    PlanRules,
    judge_keeping,
    judge_nop,
    judge_service,
    judge_stop,
)
from trimtab.applier.checks.power_check import check_power
from trimtab.applier.checks.precheck import Precheck
from trimtab.applier.checks.terms_check import TermsCheck
from trimtab.applier.context import Context
from trimtab.applier.journal import Intent
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.applier.verification.allocations import LeakCheck
from trimtab.model.actions import (
    Evacuate,
    KeepInPlace,
    Migrate,
    Nop,
    PowerChange,
    ServiceState,
    Sleep,
    Stop,
)
from trimtab.model.snapshot import Host
from trimtab.planner.tasks import Task
from trimtab.text import listed


class ActionCheck:
    """The check of each action against the cloud as it is when its turn comes."""

    def __init__(
        self, context: Context, plan_rules: PlanRules, loads: LoadCheck, waits_for: list[str]
    ) -> None:
        """No action starts unless the hosts in `waits_for` are up."""
        self._context, self._loads, self._waits_for = context, loads, waits_for
        self._terms, self._leaks = TermsCheck(context, plan_rules.terms), LeakCheck(context)
        self._precheck = Precheck(context, plan_rules, loads, self._terms)
        self._evacuations = EvacuationCheck(context, plan_rules, loads)
        self._refusal: Outcome | None = None
        self._power_fault: str | None = None

    @property
    def reason_to_stop(self) -> str | None:
        return self._leaks.found or self._power_fault

    def note_end(self, task: Task, outcome: Outcome) -> None:
        self._loads.note_end(task.id)
        self._leaks.note_end(task, outcome)
        if isinstance(task.inputs, Migrate):
            self._terms.note_end(task.inputs, outcome)
        is_off = isinstance(task.inputs, PowerChange) and task.inputs.state == "off"
        if is_off and outcome.status == "failed":  # The other hosts' BMCs may be mixed up too.
            self._power_fault = f"{task.id} failed"
        if outcome.status == "done":
            self._precheck.note_change()

    def check(self, task: Task) -> Intent | Outcome | Wait:
        """Return the intent to start the action, or why it ends or waits. Raises CloudError."""
        cloud, inputs = self._context.cloud, task.inputs
        if self._waits_for:  # Asked once, so that a wave starts whole or not at all.
            self._refusal = judge_previous_wave(self._waits_for, cloud.service)
            self._waits_for = []
        if self._refusal:
            return self._refusal
        verdict: Outcome | Wait | None = None
        match inputs:
            case Migrate():
                return self._leaks.before(inputs) or self._precheck.check(task, inputs)
            case Evacuate():
                return self._evacuations.check_evacuation(task, inputs)
            case ServiceState():
                verdict = judge_service(cloud.service(inputs.host), inputs)
            case PowerChange():
                verdict = check_power(cloud, inputs)
            case Stop():
                guest = cloud.guest(inputs.resource_id)
                verdict = judge_stop(guest) or self._terms.judge_stop(guest)
            case KeepInPlace():
                verdict = judge_keeping(cloud.guest(inputs.resource_id), inputs)
            case Nop():
                verdict = judge_nop(inputs)
            case Sleep():
                pass
        return verdict or Intent(self._context.now(), task.id)


def judge_previous_wave(hosts: Iterable[str], read: Callable[[str], Host | None]) -> Outcome | None:
    """None if all these hosts are up."""
    down = [name for name in hosts if not (host := read(name)) or host.state == "down"]
    return Outcome("skipped", f"the wave before is not back up: {listed(down)}") if down else None
