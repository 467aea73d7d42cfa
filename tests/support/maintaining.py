"""Run `maintain` on a fake cloud whose hosts reboot, with its state and its hooks in memory."""

from collections import Counter
from datetime import timedelta
from typing import NamedTuple

import msgspec

from tests.support.applying import MemoryJournal, Tapped, as_in_the_lab
from trimtab.cloud.fake.clock import FakeClock
from trimtab.cloud.fake.cloud import FakeCloud
from trimtab.config.settings import ApplierOptions, Settings
from trimtab.maintenance.batches import BatchRules
from trimtab.rolling.context import Context, Order
from trimtab.rolling.hooks import Ending
from trimtab.rolling.resuming import take_over
from trimtab.rolling.run import MaintenanceRun
from trimtab.rolling.state import State

SERVICE_DOWN_TIME, REPORT_INTERVAL = 60, 10  # Nova's defaults.
LONGEST = 500_000  # Seconds. A run that lasts longer hangs.


class Violation(AssertionError):
    pass


class Script(NamedTuple):
    """What one hook does. Times are seconds."""

    takes: float = 20
    succeeds: bool = True
    reboots_after: float = 15  # From its end, as `ssh HOST reboot` does.
    reboot_takes: float = 100


class Night:
    """The cloud, the hosts behind it and the operator's machine. It raises Violation.

    `step` is called before and after everything that trimtab does to any of them.
    """

    def __init__(self, cloud, migrations=as_in_the_lab):
        snapshot = cloud.snapshot() if hasattr(cloud, "snapshot") else cloud
        self.before, self.clock = snapshot, FakeClock()
        self.fake = FakeCloud(snapshot, self.clock, migrations)
        self.state, self.after = self.fake.state, self.fake.events.after
        self.cloud, self.journal = Tapped(self.fake, self._call), _Journal(self)
        self.script, self.check_fails = lambda _host: Script(), set()
        self.hooked, self.succeeded, self.requests = [], Counter(), []
        self.terms = ()
        self.at_risk = set()  # From the start of a host's hook until it is really back.
        self.stopped_by_trimtab = set()
        self._off_since, self._attempts, self._running = {}, {}, {}
        self._stored, self.running = msgspec.json.encode(State()), None

    def run(self, hosts=None, *, hook="patch", check=None, earlier=None, size=1, **rules):
        """What the command does, but for its question."""
        hosts = list(hosts or self.state.hosts)
        order = Order(hosts, hook, BatchRules(size, **rules), check)
        settings = Settings(applier=ApplierOptions(poll_interval=10), terms=self.terms)
        context = Context(order, self.cloud, self.clock, settings, self, self, lambda *_: None)
        self.notices = take_over(context.state, order, self.fake.snapshot(), earlier)
        self.report, self.running = None, MaintenanceRun(context, self._read)
        self.report = self.running.run()
        if self.report.succeeded:
            self.running.forget()
        return self.report

    def _read(self):
        return msgspec.structs.replace(self.cloud.snapshot(), terms=self.terms)

    def step(self, _what):
        pass

    def deliver(self, _name, _args, call):
        return call()

    def disabled(self):
        return {n: h.disabled_reason for n, h in self.state.hosts.items() if h.status == "disabled"}

    def require(self, is_so, message):
        if not is_so:
            raise Violation(f"at {self.clock.seconds():.0f} s: {message}")

    def inspect(self):
        guests, require = self.state.guests, self.require
        require(self.clock.seconds() < LONGEST, "it hangs")
        for host in self.at_risk:
            running = [i for i in self.state.ids_on[host] if guests[i].state != "stopped"]
            running += [i for i in self.state.ids_on[host] if guests[i].task_state == "powering-on"]
            moving = self.fake.migrations.open.items()
            running += [i for i, each in moving if each.record.destination == host]
            require(not running, f"the hook of {host} meets {running}")
            require(self.state.hosts[host].status == "disabled", f"{host} is enabled too early")
        off = [i for i in self.stopped_by_trimtab if i in guests and guests[i].state == "stopped"]
        groups = [g.id for g in map(self.state.group_of, off) if g and "anti" in g.policy]
        require(len(groups) == len(set(groups)), f"members of one group are off: {off}")

    # The store

    def load(self):
        return msgspec.json.decode(self._stored, type=State)

    def save(self, state):
        self.step("save")
        self._stored = msgspec.json.encode(state)
        self.step("saved")

    def clear_journal(self):
        self.journal.clear()
        self.step("cleared")

    # The hooks

    def start(self, attempt, command, host):
        self.step("start")
        self.fake.now()
        if command == "check":
            self.require(host not in self.at_risk, f"{host} is checked before it is back")
            self._attempts[attempt] = Ending("failed" if host in self.check_fails else "succeeded")
        else:
            self.require(host not in self.at_risk, f"{host} gets a hook during its last one")
            script = self.script(host)
            self.hooked.append(host)
            self.at_risk.add(host)
            self.inspect()
            self._running[attempt] = host
            self.after(script.takes, lambda: self._end(attempt, script))
        self.step("started")

    def poll(self, attempt):
        self.step("poll")
        self.fake.now()
        return None if attempt in self._running else self._attempts.get(attempt, Ending("lost"))

    def log(self, attempt):
        return f"{attempt}.log"

    def cut_power(self):
        """Of the operator's machine: the hooks end with no result."""
        self.fake.now()
        self.at_risk -= set(self._running.values())
        self._running.clear()

    def _end(self, attempt, script):
        self.inspect()
        if not (host := self._running.pop(attempt, None)):
            return
        self._attempts[attempt] = Ending("succeeded" if script.succeeds else "failed", "failed")
        if not script.succeeds:
            self.at_risk.remove(host)
            return
        self.succeeded[host] += 1
        self.after(script.reboots_after, lambda: self._reboot(host, script.reboot_takes))

    def _reboot(self, host, seconds):
        self.inspect()
        self._off_since[host] = self.fake.events.now()
        if seconds > SERVICE_DOWN_TIME:
            self.after(SERVICE_DOWN_TIME, lambda: self.fake.set_up(host, False))
        self.after(seconds, lambda: self.power_on(host))

    def power_on(self, host):
        self.inspect()
        if self._off_since.pop(host, None):
            self.at_risk.remove(host)
            self.fake.set_up(host, True)

    # The cloud

    def _call(self, name, args, call):
        self.step(name)
        self.fake.now()
        self.inspect()
        if name in ("migrate", "stop", "start", "set_service", "set_locked"):
            self.requests.append((name, *args))
        if name == "stop":
            self.stopped_by_trimtab.add(args[0])
        is_beat = name == "heartbeat"
        reply = self.deliver(name, args, (lambda: self._heartbeat(*args)) if is_beat else call)
        self.inspect()
        self.step(f"{name} answered")
        return reply

    def _heartbeat(self, host):
        if not (now := self.fake.heartbeat(host)):
            return None
        now = self._off_since.get(host, now)
        return now - timedelta(seconds=now.second % REPORT_INTERVAL, microseconds=now.microsecond)


class _Journal(MemoryJournal):
    def __init__(self, night):
        self._night = night

    def append(self, entry):
        self._night.step("append")
        super().append(entry)
        self._night.step("appended")
