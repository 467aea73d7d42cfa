"""One seeded schedule: the real applier on a fake cloud, with every fault that the seed draws."""

import math
import random
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

from tests.simulation.aims import wish_for
from tests.simulation.meddler import Meddler
from tests.simulation.oracle import Oracle, Violation
from tests.simulation.scenes import cloud_for, plan_for
from tests.support.applying import REQUESTS, Crash, MemoryJournal, Tapped
from trimtab.applier.job import Job
from trimtab.applier.journal import Closed
from trimtab.cloud.fake.clock import FakeClock
from trimtab.cloud.fake.cloud import FakeCloud
from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.cloud.protocol import Refused
from trimtab.config.settings import ApplierOptions, Settings
from trimtab.errors import CloudError

STALE_FOR = 3.0  # Seconds for which a read may be answered with the last reply.
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
MOST_CRASHES = 12
LONGEST = 50_000.0  # Seconds. A run that lasts longer hangs.


class Schedule:
    """In a calm one only the applier and the wire fail, so the whole plan must get done.

    With `has_aim`, a strategy makes the plan. Without, it is a random walk.
    """

    terms = ()

    def __init__(self, seed, has_aim=False):
        self.rng = rng = random.Random(seed)
        self.is_calm = seed % 4 == 0
        snapshot = cloud_for(rng)
        if has_aim:
            snapshot, self.wish = wish_for(rng, snapshot)
            self.plan = self.wish.plan
            self.is_calm &= all(host.state == "up" for host in snapshot.hosts)
        else:
            self.wish = None
            self.plan = plan_for(rng, snapshot, is_legal=self.is_calm or rng.random() < 0.4)
        self.options = ApplierOptions(
            parallelization={"migrate": rng.choice([1, 2, 3, 10])},
            max_wait=900 if self.is_calm else 200,
            max_plan_age=LONGEST,
            deadline=90,
            deadline_per_gib=5,
            on_deadline=rng.choice(["abort", "force_complete"]),
            stall_timeout=rng.choice([20, 20, 300]),
            stall_passes=2,
            reset_state_after_abort=rng.random() < 0.7,
            scheduler_lag=rng.choice([130, 130, 0]),
        )
        self.crashes, self.wire, self.stale = (rng.choice([0, p]) for p in (0.02, 0.3, 0.3))
        self.bad_luck = 0 if self.is_calm else rng.choice([0, 0.1, 0.4])
        self.clock, self.journal = FakeClock(), _Journal(self._maybe_crash)
        self.fake_cloud = FakeCloud(snapshot, self.clock, self._draw_outcome)
        self.oracle = Oracle(self.fake_cloud, self.plan, self.options)
        self.seen, self._replies, self._outage = self.oracle.seen, {}, (0, 0)
        if not self.is_calm:
            meddler = Meddler(rng, self.fake_cloud, self.oracle, self.plan)
            meddler.begin(rng.choice([0, 5, 20]), 400)
            if self.wish:
                meddler.spoil(self.wish.empty)
            if rng.random() < 0.15:
                self.fake_cloud.events.after(rng.uniform(0, 100), self._interrupt)
        if rng.random() < 0.3:
            self._outage = (begins := rng.uniform(1, 200), begins + rng.uniform(5, 400))
        self.job = None

    def run(self):
        """Raises Violation. Returns a count of what happened."""
        outcomes = None
        while outcomes is None:
            try:
                outcomes = self._attempt()
            except Crash:
                self.seen["crash"] += 1
                if self.journal[-1:] and isinstance(self.journal[-1], Closed):
                    outcomes = {}  # It had reported everything.
                self.clock.sleep(self.rng.choice([1, 1, 30, 400]))
        require, reported = self.oracle.require, self.oracle.reported
        require(reported.keys() == self.oracle.tasks.keys(), "report", "an action has no result")
        for ident, outcome in outcomes.items():
            require(outcome.status == reported[ident], "report", f"{ident} has two results")
            is_fine = outcome.status in ("done", "already") or not self.is_calm
            require(is_fine, "unfinished", f"{ident}: {outcome}")
        return self.seen

    def _attempt(self):
        """The operator runs the same command until one run ends by itself."""
        cloud, settings = (
            Tapped(self.fake_cloud, self._call),
            Settings(applier=self.options, terms=self.terms),
        )
        self.job, self.oracle.interrupted = None, False
        try:
            self.job = Job(self.plan, cloud, self.clock, self.journal, settings, self._hear)
        except CloudError:
            self.clock.sleep(20)
            return None
        self.oracle.tasks = {task.id: task for task in self.job.tasks}
        outcomes = self.job.run()
        if self.wish:
            self.oracle.verdict(self.wish, self.job, outcomes, self.is_calm)
        is_cut_short = self.oracle.interrupted and not isinstance(self.journal[-1], Closed)
        return None if is_cut_short else outcomes

    def _interrupt(self):
        if self.job:
            self.job.interrupt()
            self.fake_cloud.events.after(0.5, lambda job=self.job: self._note_interrupt(job))

    def _note_interrupt(self, job):
        self.oracle.interrupted = job is self.job
        self.seen["interrupt"] += 1

    def _hear(self, event):
        self.fake_cloud.now()
        if event.event == "result":
            self.oracle.result(event.action, event.status)
            self.oracle.advice(event.action, event.message or "")
        elif event.progress:
            self.oracle.progress(event.action, event.progress)

    def _draw_outcome(self, _guest, _flavor):
        rng = self.rng
        outcome = ScriptedOutcome(
            rng.uniform(4, 60),
            has_counts=rng.random() < 0.7,
            error_after_rollback=rng.random() < 0.6,
            post_copy=rng.random() < 0.5,
            forced_seconds=rng.choice([1, 40]),
            disk_mb=rng.choice([0, 1024]),
        )
        if rng.random() >= self.bad_luck:
            is_slow = outcome.has_counts and rng.random() < 0.03  # It gains, past its deadline.
            return outcome._replace(seconds=400) if is_slow else outcome
        failure = rng.choice(["precheck", "rollback", "timeout", "error", *[None] * 4])
        return outcome._replace(seconds=outcome.seconds if failure else math.inf, failure=failure)

    def _maybe_crash(self, weight=1):
        if self.seen["crash"] < MOST_CRASHES and self.rng.random() < weight * self.crashes:
            raise Crash

    def _call(self, name, args, call):
        # Requests are few among the polls, and a crash next to one matters most.
        weight = 5 if name in REQUESTS else 0.2
        self._maybe_crash(weight)
        self.clock.sleep(0.05)
        self.fake_cloud.now()
        self.oracle.require(self.clock.seconds() < LONGEST, "hangs")
        self.oracle.after_step()
        reply = (self._request if name in REQUESTS else self._read)(name, args, call)
        self._maybe_crash(weight)
        return reply

    def _read(self, name, args, call):
        if self._is_out() or self.rng.random() < self.wire / 10:
            raise CloudError("HTTP 503")
        if name == "migrations_changed":  # Whatever the question, it is put to an older table.
            records = self._perhaps_stale(
                name, lambda: self.fake_cloud.migrations_changed(LONG_AGO)
            )
            return [record for record in records if record.updated_at >= args[0]]
        return call() if name == "now" else self._perhaps_stale(f"{name}{args}", call)

    def _perhaps_stale(self, key, call):
        now = self.clock.seconds()
        at, reply = self._replies.get(key, (-math.inf, None))
        if now - at <= STALE_FOR and self.rng.random() < self.stale:
            self.seen["stale read"] += 1
            return reply
        self._replies[key] = (now, reply := call())
        return reply

    def _request(self, name, args, call):
        deliver = self._watched(name, args, call)
        faults = ["busy", "lost request", "late request", "lost reply", "lost reply"]
        fault = self.rng.choice(faults) if self.rng.random() < self.wire else None
        fault = "lost request" if self._is_out() else fault
        if not fault:
            return deliver()
        self.seen[fault] += 1
        if fault == "busy":
            raise Refused("not now", self.rng.choice([401, 409, 429]), self.rng.choice([0, 7]))
        if fault == "lost reply":
            _quietly(deliver)
        elif fault == "late request":
            self.fake_cloud.events.after(self.rng.uniform(1, 40), lambda: _quietly(deliver))
        raise CloudError("no reply")

    def _watched(self, name, args, call):
        if name == "confirm":
            self.oracle.confirm(*args)
        elif name in ("abort", "force_complete"):
            self.oracle.cut_short(name, *args)
        elif name == "reset_state":
            self.oracle.reset_state(*args)
        elif name == "set_service":
            self.oracle.set_service(*args)
        if name != "migrate":
            return call
        ident = self.oracle.migrate(self.journal, *args)

        def deliver():
            self.oracle.first_request(ident)
            call()
            self.oracle.migrations[ident].append(self.fake_cloud.migrations.open[args[0]])

        return deliver

    def _is_out(self):
        return self._outage[0] < self.clock.seconds() < self._outage[1]


class _Journal(MemoryJournal):
    def __init__(self, maybe_crash):
        self._maybe_crash = maybe_crash

    def append(self, entry):
        self._maybe_crash()
        super().append(entry)
        self._maybe_crash()


def _quietly(request):
    with suppress(Refused):
        request()


def run_schedules(seeds, has_aim=False):
    """A count of what happened in them. `Schedule(seed, has_aim).run()` replays one."""
    seen = Counter()
    for seed in seeds:
        try:
            seen += Schedule(seed, has_aim).run()
        except Violation as violation:
            raise AssertionError(f"seed {seed}: {violation}") from violation
    return seen
