"""Track a host that is switched off or on.

The host's disabled reason in Nova says how far this has come, so any later plan knows it too.
"""

from trimtab.applier.checks.power_check import check_power, judge_power
from trimtab.applier.context import Context
from trimtab.applier.journal import Intent
from trimtab.applier.outcomes import Outcome
from trimtab.applier.running.actions import ACCEPTED, RunningAction
from trimtab.cloud.protocol import PowerState, Refused
from trimtab.errors import CloudError
from trimtab.model.actions import PowerChange
from trimtab.model.power import FREED, OFF_FAILED, SWITCHED_OFF, WAKE_FAILED, is_disabled_for
from trimtab.model.snapshot import Host
from trimtab.planner.tasks import Task

_POWER, _RESTORE, _FAILED = "power", "restore power", "failed"  # Steps in the journal.
_BMC_PATIENCE = 120.0  # Seconds for which a silent BMC is asked, before any request.
_SETTLE = 120.0  # Seconds in which Nova notices a host that was shutting down.
_POLLS_APART = 3  # A BMC is slow, so it is asked less often than Nova.


def running_power_change(
    context: Context, task: Task, intent: Intent, notes: dict[str, float] | None = None
) -> RunningAction:
    assert isinstance(task.inputs, PowerChange)
    kind = RunningWake if task.inputs.state == "on" else RunningSwitchOff
    return kind(context, task, intent, notes)


class RunningPowerChange(RunningAction):
    """A running action that changes a host's power. Each poll reads, and takes the next step."""

    def __init__(
        self, context: Context, task: Task, intent: Intent, notes: dict[str, float] | None = None
    ) -> None:
        super().__init__(context, task, intent, notes)
        assert isinstance(task.inputs, PowerChange)
        self._change, self._name = task.inputs, task.inputs.host
        self._failure = "an earlier run gave it up" if _FAILED in self.notes else None
        self._answered_at = self.began_at

    def launch(self) -> None:
        """The first poll begins it, so a resumed action takes the same path as a new one."""

    def _follow(self) -> Outcome | None:
        if not self._is_due("poll", _POLLS_APART * self.context.options.poll_interval):
            return None
        if not (host := self.cloud.service(self._name)):
            return Outcome("skipped", f"there is no host {self._name}")
        verdict = self._end_in_failure(host) if self._failure else self._advance(host)
        longest = max(self.context.power.off_timeout, self.context.power.wake_timeout)
        return verdict or self._overdue(self.began_at + longest)

    def _advance(self, host: Host) -> Outcome | None:
        raise NotImplementedError

    def _end_in_failure(self, host: Host) -> Outcome | None:
        raise NotImplementedError

    def _has_waited(self, seconds: float) -> bool:
        return self.context.now() > self.began_at + seconds

    def _power(self, timeout: float) -> PowerState | None:
        """None if the BMC does not say. A refusal or a long silence fails the action."""
        try:
            state = self.cloud.power(self._name)
        except CloudError as error:
            self._report(str(error))
            is_silent = self.context.now() > self._answered_at + _BMC_PATIENCE
            is_late = self._has_waited(timeout) or (is_silent and _POWER not in self.notes)
            if is_late or _is_final(error):
                self._fail(str(error))
            return None
        self._answered_at = self.context.now()
        return state

    def _switch(self, on: bool) -> None:
        saying = f"switching it {self._change.state}"
        error = self._ask(_POWER, lambda: self.cloud.set_power(self._name, on), saying)
        if error and _is_final(error):
            self._fail(str(error))

    def _is_marked(self, host: Host, reason: str) -> bool:
        """Whether Nova shows this disabled reason. If it does not, Nova is asked to set it."""
        if host.disabled_reason == reason:
            return True
        step, saying = f"mark {reason}", f"setting its disabled reason to {reason}"
        # The BMC took a while to answer, and an operator's change must not be overwritten.
        if self._may_ask(step) and self.cloud.service(self._name) == host:
            self._ask(step, lambda: self.cloud.set_service(self._name, False, reason), saying)
        return False

    def _fail(self, why: str) -> None:
        if not self._failure:
            self._failure = why
            self._note(_FAILED)


class RunningSwitchOff(RunningPowerChange):
    """A running action that switches an empty host off. It is done once Nova misses the host."""

    def _advance(self, host: Host) -> Outcome | None:
        timeout, was_asked = self.context.power.off_timeout, _POWER in self.notes
        if verdict := judge_power(host, self._change):
            if not was_asked:
                return verdict
            return Outcome("failed", f"someone changed it while it was going off: {verdict.reason}")
        if not (power := self._power(timeout)):
            return None
        if power == "off" and host.state == "down":
            return Outcome("done") if was_asked else Outcome("already", f"{self._name} is off")
        if self._has_waited(timeout):
            self._fail(self._why_late(power, timeout))
        elif power == "off" and host.disabled_reason == FREED:
            self._fail(self._another_machine("is off"))
        elif power == "off":
            self._report("it is off, and Nova has not noticed yet")
        elif power == "on" and host.state == "down" and not was_asked:
            return Outcome("skipped", f"{self._name} is down in Nova, though its power is on")
        elif power == "on" and host.state == "up" and self._is_marked(host, SWITCHED_OFF):
            self._switch_if_empty()
        return None

    def _switch_if_empty(self) -> None:
        """The last check. Nova has shown the host as disabled, so no guest can come after it."""
        if not self._may_ask(_POWER):
            return
        if verdict := check_power(self.cloud, self._change):
            self._fail(verdict.reason or "")
        else:
            self._switch(on=False)

    def _why_late(self, power: PowerState, timeout: float) -> str:
        if power == "off":
            return self._another_machine(f"went off, and {timeout:,.0f} s have passed")
        return f"{self._name} is not off after {timeout:,.0f} s"

    def _another_machine(self, did: str) -> str:
        return f"the BMC's machine {did}, but {self._name} is up in Nova. Is it another machine?"

    def _end_in_failure(self, host: Host) -> Outcome | None:
        is_ours = is_disabled_for(host, SWITCHED_OFF) and host.state == "up"
        if _POWER not in self.notes:  # Nothing was switched, so the host is as it was.
            if is_ours and not self._is_marked(host, FREED):
                return None
            return Outcome("skipped", self._failure)
        if is_ours:
            self._restore_power()
        if is_disabled_for(host, SWITCHED_OFF) and not self._is_marked(host, OFF_FAILED):
            return None
        restored = " It was switched on again." if f"{_RESTORE} {ACCEPTED}" in self.notes else ""
        return Outcome("failed", f"{self._failure}{restored}")

    def _restore_power(self) -> None:
        """The host runs on, so a machine that is off is another, which may have had guests."""
        if self._may_ask(_RESTORE) and self._power(0) == "off":
            self._ask(_RESTORE, lambda: self.cloud.set_power(self._name, True), "switching it on")


class RunningWake(RunningPowerChange):
    """A running action that switches a host on. It is done once nova-compute is up."""

    def _advance(self, host: Host) -> Outcome | None:
        timeout, was_asked = self.context.power.wake_timeout, _POWER in self.notes
        if verdict := judge_power(host, self._change):
            return Outcome("done") if was_asked and verdict.status == "already" else verdict
        if not (power := self._power(timeout)):
            return None
        # Nova shows a host as up for a while after it stops, so only a return is proof.
        if power == "on" and host.state == "up":
            if was_asked or self._has_waited(_SETTLE):
                self._is_marked(host, FREED)
        elif self._has_waited(timeout):
            found = f"Its power is {power}. Nova shows it as {host.state}"
            self._fail(f"{self._name} is not back after {timeout:,.0f} s. {found}")
        elif power == "off" and host.state == "down":
            self._switch(on=True)
        else:
            self._report(f"its power is {power}; waiting for nova-compute")
        return None

    def _end_in_failure(self, host: Host) -> Outcome | None:
        if is_disabled_for(host, SWITCHED_OFF) and not self._is_marked(host, WAKE_FAILED):
            return None
        return Outcome("failed", self._failure)


def _is_final(error: CloudError) -> bool:
    return isinstance(error, Refused) and not error.may_pass
