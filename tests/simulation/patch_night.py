"""`maintain` under faults: a kill at a chosen step, or every fault that a seed draws."""

import math
import random
from collections import Counter
from contextlib import suppress

from tests.simulation.scenes import cloud_for
from tests.support.applying import REQUESTS, Crash
from tests.support.maintaining import Night, Script, Violation
from trimtab.cloud.fake.migrations import ScriptedOutcome
from trimtab.cloud.protocol import Refused
from trimtab.errors import CloudError
from trimtab.model.snapshot import Instance, ServerGroup

CHANGES = (*REQUESTS, "start", "set_locked")
MOST_CRASHES, MOST_RUNS = 10, 30


def require_put_back(night, ignored=()):
    """What holds after any run that has ended by itself with no fault."""
    was = {h.name: h.disabled_reason for h in night.before.hosts if h.status == "disabled"}
    night.require(night.disabled() == was, f"disabled: {night.disabled()}, and before: {was}")
    for old in night.before.instances:
        if old.id not in ignored and (guest := night.fake.guest(old.id)):
            is_same = (guest.state, guest.locked, guest.task_state) == (old.state, old.locked, None)
            night.require(is_same, f"{old.id} is left as {guest}")


class KilledOnce(Night):
    """A calm night in which trimtab is killed at one step, and run again after a pause."""

    def __init__(self, cloud, kill_at=None):
        super().__init__(cloud)
        self.steps, self._kill_at = [], kill_at

    def step(self, what):
        self.steps.append(what)
        if len(self.steps) - 1 == self._kill_at:
            raise Crash

    def run_twice(self, pause, has_power, **order):
        with suppress(Crash):
            self.run(**order)
            raise AssertionError("it was not killed")
        if self.report:  # It had reported everything.
            return self.report
        if not has_power:
            self.cut_power()
        self.clock.sleep(pause)
        return self.run(**order)


class TroubledNight(Night):
    """Crashes, lost requests, failing hooks and moves, and tenants who go on working."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.seen, self.touched = Counter(), set()
        self.crashes, self.wire, self.bad_luck = (rng.choice([0, p]) for p in (0.01, 0.2, 0.2))
        super().__init__(self._with_a_pair(cloud_for(rng)), self._draw_outcome)
        self.script = self._draw_script
        self.order = {
            "size": rng.choice([1, 2, 3]),
            "stops_guests": rng.random() < 0.6,
            "check": rng.choice([None, "check"]),
            "parameters": {"keep_failover": False, "ignore_hints": True},
        }
        for _ in range(rng.choice([0, 10, 40])):
            self.after(rng.uniform(0, 2500), self._meddle)

    def until_it_ends(self):
        """The operator runs the same command until it has nothing more to do."""
        for _ in range(MOST_RUNS):
            try:
                report = self.run(**self.order)
            except Crash:
                self.seen["crash"] += 1
                self.seen["crash during a hook"] += bool(self._running)
                self.seen["crash with guests stopped"] += self._has_stopped_guests()
                if self.rng.random() < 0.3:
                    self.cut_power()
                self.clock.sleep(self.rng.choice([1, 1, 30, 400]))
                if not (report := self.report):
                    continue
            self._judge(report)
            if not report.stopped_because:
                self.seen["succeeded" if report.succeeded else "skipped a host"] += 1
                require_put_back(self, self.touched)
                return self.seen
            self.seen["stopped"] += 1
            if "must run again" in report.stopped_because:
                return self.seen
        raise Violation(f"it never ends: {self.report and self.report.stopped_because}")

    def _judge(self, report):
        self.require(max(self.succeeded.values(), default=0) <= 1, "a hook has succeeded twice")
        self.require(all(map(self.succeeded.get, report.patched)), "a host is falsely patched")
        self.require(not self.at_risk.intersection(report.patched), "a patched host is not back")
        self.require(self.disabled().keys() <= set(report.left_disabled), "a host is forgotten")
        is_whole = len(report.patched) == len(self.state.hosts)
        self.require(is_whole or not report.succeeded, "it falsely succeeded")

    def _has_stopped_guests(self):
        guests = (self.state.guests.get(each) for each in self.stopped_by_trimtab)
        return any(guest and guest.state == "stopped" for guest in guests)

    def step(self, what):
        weight = 5 if what.split()[0] in (*CHANGES, "started", "save", "saved") else 0.3
        # Guests are stopped late in a night, so some crashes are kept for then.
        most = MOST_CRASHES if self._has_stopped_guests() else MOST_CRASHES - 3
        if self.seen["crash"] < most and self.rng.random() < weight * self.crashes:
            raise Crash

    def deliver(self, name, args, call):
        if self.rng.random() >= (self.wire if name in CHANGES else self.wire / 10):
            reply = call()
            if name == "set_service" and not args[1] and self.rng.random() < 0.2:
                self._boot(args[0])  # Nova's scheduler had chosen the host just before.
            if name == "stop":
                self.after(self.rng.uniform(30, 120), lambda: _quietly(self._start_one))
            return reply
        faults = ["busy", "lost request", "late request", "lost reply"]
        self.seen[fault := self.rng.choice(faults) if name in CHANGES else "lost read"] += 1
        if fault == "busy":
            raise Refused("not now", self.rng.choice([401, 409, 429]))
        if fault == "lost reply":
            _quietly(call)
        elif fault == "late request":
            self.after(self.rng.uniform(1, 40), lambda: _quietly(call))
        raise CloudError("no reply")

    def _with_a_pair(self, snapshot):
        """Two guests of one host, which an affinity group keeps there."""
        grouped = {member for group in snapshot.server_groups for member in group.members}
        free = [g for g in snapshot.instances if g.id not in grouped and g.state != "paused"]
        pair = tuple(guest.id for guest in free if guest.host == free[0].host)[:2]
        snapshot.server_groups.append(ServerGroup("pair", "affinity", members=pair))
        return snapshot

    def _draw_outcome(self, guest, _flavor):
        seconds = self.rng.uniform(4, 40)
        if self.rng.random() >= self.bad_luck:
            return ScriptedOutcome(seconds)
        failure = self.rng.choice(["precheck"] * 3 + ["rollback"] * 5 + ["error", None])
        self.seen["failed move"] += 1
        if failure == "error":
            self.touched.add(guest.id)
        is_endless = not failure and guest.state != "stopped"
        return ScriptedOutcome(math.inf if is_endless else seconds, failure)

    def _draw_script(self, _host):
        rng = self.rng
        succeeds = rng.random() >= self.bad_luck / 2
        self.seen["hook" if succeeds else "failed hook"] += 1
        return Script(rng.uniform(1, 90), succeeds, rng.uniform(0, 80), rng.uniform(5, 200))

    def _meddle(self):
        rng, hosts = self.rng, [h.name for h in self.state.hosts.values() if h.in_service]
        guest = rng.choice(list(self.state.guests.values()))
        deed = rng.choice(["boot", "boot", "start", "start", "move", "delete"])
        with suppress(Refused):
            if deed == "boot" and hosts:
                self._boot(rng.choice(hosts))
            elif deed == "start":
                self._start_one()
            elif deed == "move" and hosts and guest.state == "active":
                self.fake.migrate(guest.id, rng.choice(hosts), "live", "other")
                self.touched.add(guest.id)
            elif deed == "delete" and guest.id not in self.fake.migrations.open:
                self.fake.delete(guest.id)

    def _start_one(self):
        """An owner starts a guest, above all one that trimtab has stopped, if Nova lets it."""
        stopped = [guest for guest in self.state.guests.values() if guest.state == "stopped"]
        for guest in sorted(stopped, key=lambda each: each.id not in self.stopped_by_trimtab)[:1]:
            if guest.locked:
                self.seen["start refused"] += 1
            elif self.state.hosts[guest.host].state == "up":
                self.fake.start(guest.id)
                self.touched.add(guest.id)

    def _boot(self, host):
        """Placement has the guest within seconds, and Nova lists it on its host much later."""
        self.seen["boot"] += 1
        flavor = min(self.state.flavors.values(), key=lambda each: each.ram_mb)
        guest = Instance(f"new{self.seen['boot']}", host, flavor.name)
        self.after(claimed := self.rng.uniform(0, 5), lambda: self.state.claim(guest, host))
        self.after(claimed + self.rng.uniform(0, 60), lambda: self.state.add(guest))


def _quietly(request):
    with suppress(Refused):
        request()


def run_nights(seeds):
    """A count of what happened in them. `TroubledNight(seed).until_it_ends()` replays one."""
    seen = Counter()
    for seed in seeds:
        try:
            seen += TroubledNight(seed).until_it_ends()
        except Violation as violation:
            raise AssertionError(f"seed {seed}: {violation}") from violation
    return seen
