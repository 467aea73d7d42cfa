"""Run the applier on a fake cloud, with a fake clock and a journal in memory."""

import msgspec
from msgspec.structs import replace

from trimtab.applier.job import Job
from trimtab.cloud.fake.clock import FakeClock
from trimtab.cloud.fake.cloud import FakeCloud
from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.config.settings import ApplierOptions, Settings
from trimtab.model.plan import Plan

REQUESTS = (
    "migrate",
    "evacuate",
    "confirm",
    "abort",
    "force_complete",
    "reset_state",
    "stop",
    "keep_in_place",
    "set_service",
    "set_power",
)


class Crash(BaseException):
    """As `kill -9`: nothing in the applier may catch it."""


class MemoryJournal(list):
    def entries(self):
        return list(self)


def as_in_the_lab(guest, _flavor):
    """A guest's metadata scripts its migrations, as it does for the lab's hypervisors."""
    seconds, failure = float(guest.metadata.get("lab:seconds", 10)), guest.metadata.get("lab:fail")
    return ScriptedOutcome(seconds, failure, has_counts=False)


def move(instance, source, destination, **fields):
    return {"instance": instance, "source": source, "destination": destination, **fields}


def action(action_type, id=None, parents=(), **inputs):
    return {"action_type": action_type, "id": id, "parents": parents, "input_parameters": inputs}


def plan_of(*entries, **fields):
    """Moves have no parents unless they say so."""
    moves = [{"parents": [], **each} for each in entries if "instance" in each]
    actions = [each for each in entries if "action_type" in each]
    return msgspec.convert({"moves": moves, "actions": actions, **fields}, Plan)


class Tapped:
    """A cloud whose every call goes through `tap(name, args, call)`."""

    def __init__(self, cloud, tap):
        self._cloud, self._tap = cloud, tap
        self.identity, self.user_id = cloud.identity, cloud.user_id

    def __getattr__(self, name):
        method = getattr(self._cloud, name)
        return lambda *args: self._tap(name, args, lambda: method(*args))


class Bench:
    """`calls` has (seconds, name, args) for all that the applier tried."""

    def __init__(self, cloud, script=as_in_the_lab, **cloud_options):
        self.clock, self.journal = FakeClock(), MemoryJournal()
        snapshot = cloud.snapshot() if hasattr(cloud, "snapshot") else cloud
        self.fake_cloud = FakeCloud(snapshot, self.clock, script, **cloud_options)
        self.cloud = Tapped(self.fake_cloud, self._tap)
        self.calls, self.events, self.faults = [], [], {}

    def job(self, plan, allow_old=False, settings=None, **options):
        settings = settings or Settings(applier=ApplierOptions(**options))
        parts = (self.cloud, self.clock, self.journal, settings, self.events.append)
        self.running = Job(plan, *parts, allow_old)
        return self.running

    def apply(self, plan, **options):
        """Each action's status. `outcomes` has the rest."""
        self.outcomes = self.job(plan, **options).run()
        return {ident: outcome.status for ident, outcome in self.outcomes.items()}

    def succeeds(self, plan, **options):
        """Whether the run is reported as a success. `review` has what it found at its end."""
        self.apply(plan, **options)
        self.review = self.running.review
        return self.running.succeeded(self.outcomes)

    def boot(self, name, host, like, **fields):
        """Add a guest with the flavor and the load of another."""
        self.fake_cloud.state.add(
            replace(self.fake_cloud.state.guests[like], id=name, name=name, host=host, **fields)
        )

    def disabled(self):
        return {
            name for name, host in self.fake_cloud.state.hosts.items() if host.status == "disabled"
        }

    def fail(self, name, error, times=1, effect=False):
        """The next calls raise `error`: after they have taken effect, if `effect`."""
        self.faults[name] = [(error, effect)] * times

    def at(self, seconds, event):
        self.fake_cloud.events.after(seconds - self.fake_cloud.events.elapsed, event)

    def requests(self, name=None):
        return [args for _, called, args in self.calls if called in ([name] if name else REQUESTS)]

    def times(self, name):
        return [seconds for seconds, called, _ in self.calls if called == name]

    def host_of(self, guest):
        return self.fake_cloud.guest(guest).host

    def statuses(self, guest):
        return [record.status for record in self.fake_cloud.migrations_of(guest)]

    def _tap(self, name, args, call):
        self.calls.append((self.clock.seconds(), name, args))
        if not self.faults.get(name):
            return call()
        error, effect = self.faults[name].pop()
        if effect:
            call()
        raise error
