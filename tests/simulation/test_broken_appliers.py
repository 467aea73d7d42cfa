"""Each safeguard is taken out in turn, and the simulation must name what goes wrong."""

import pytest

from tests.simulation.oracle import Violation
from tests.simulation.schedule import Schedule
from trimtab.applier import backlog, job
from trimtab.applier.checks import action_check, precheck
from trimtab.applier.checks.precheck import Precheck, Slots
from trimtab.applier.outcomes import Outcome, succeeded
from trimtab.applier.runner import Runner
from trimtab.applier.running import actions
from trimtab.applier.running.copy_watch import CopyWatch
from trimtab.applier.running.migration import RunningMigration
from trimtab.applier.running.migration_tracker import MigrationTracker
from trimtab.applier.verification.aim import Aim


def nothing(*_args):
    return None


def any_newer_record(running, record):
    return record.id > running.intent.last_record


def always_reset(running, _record, guest):
    running._ask("reset_state", lambda: running.cloud.reset_state(guest.id))


def by_actions(_job, outcomes):
    return succeeded(outcomes)


BREAKAGES = {
    "skips the filter chain": (precheck, "judge_arrival", nothing, "rule"),
    "moves partners at once": (Precheck, "_behind_partner", nothing, "partner moving"),
    "ignores the hosts' limits": (Slots, "lack", nothing, "limit"),
    "ignores other people's moves": (MigrationTracker, "moving", lambda self: self.ours, "limit"),
    "ignores failed parents": (backlog, "SUCCESSES", ("done", "already", "failed"), "parent"),
    "forgets its journal": (job, "unfinished", nothing, "requested twice"),
    "asks again after a lost reply": (actions, "LOST_AFTER", 0, "requested twice"),
    "takes a 202 for success": (RunningMigration, "_follow", lambda _: Outcome("done"), "report"),
    "takes any record for its own": (RunningMigration, "_fits_request", any_newer_record, "report"),
    "ignores the byte counts": (CopyWatch, "take", nothing, "cut a gaining"),
    "resets any ERROR": (RunningMigration, "_is_resetting", always_reset, "reset"),
    "never stops": (Runner, "halt", nothing, "started after"),
}
BREAKAGES_OF_AIMS = {
    "goes by its list of actions": (job.Job, "succeeded", by_actions, "false success"),
    "leaves full hosts disabled": (Aim, "to_enable_again", lambda *_: {}, "disabled in vain"),
    "enables any host": (action_check, "judge_service", nothing, "enabled a dead host"),
}


@pytest.mark.parametrize("name", BREAKAGES | BREAKAGES_OF_AIMS)
def test_the_simulation_catches_an_applier_that(name, monkeypatch):
    *patch, expected = (BREAKAGES | BREAKAGES_OF_AIMS)[name]
    monkeypatch.setattr(*patch)
    for seed in range(1000):
        try:
            Schedule(seed, has_aim=name in BREAKAGES_OF_AIMS).run()
        except Violation as violation:
            if str(violation).startswith(expected):
                return
    pytest.fail(f"no schedule showed {expected!r}")
