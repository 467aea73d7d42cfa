"""Seeded schedules in which hosts are switched off and woken, judged by the cloud's true state."""

from msgspec.structs import replace

from tests.simulation.oracle import Oracle
from tests.simulation.scenes import cloud_for
from tests.simulation.schedule import Schedule
from tests.support.applying import Crash
from tests.support.power import IS_FREED, IS_OFF, switching
from trimtab.api import make_plan
from trimtab.cloud.fake.cloud import FakeCloud
from trimtab.config.settings import ApplierOptions

FREED, OFF = ("f0", "f1", "f2"), ("z0", "z1")
MARK = "trimtab_switched_off"


class PowerSchedule(Schedule):
    """The wire fails as in any schedule. Unless it is calm, so do hosts, and operators meddle."""

    def __init__(self, seed, kind=None):
        super().__init__(4 * seed)  # A calm one, which has no meddler of its own.
        rng, self.is_calm = self.rng, seed % 3 == 0
        snapshot = _with_reserve(cloud_for(rng))
        self.kind = kind or rng.choice(
            ["balance", *["save", "wake"] * 4, *["by hand"] * 2 * (not self.is_calm)]
        )
        self.plan = _plan(rng, self.kind, snapshot)
        self.options = ApplierOptions(max_plan_age=10**6)
        self._outage = (0, 0)  # A BMC that is silent for minutes counts as failed.
        self.fake_cloud = FakeCloud(snapshot, self.clock, self._draw_outcome)
        self.oracle = Oracle(self.fake_cloud, self.plan, self.options)
        self.seen, self.bmcs = self.oracle.seen, self.fake_cloud.bmcs
        self.bmcs.shutdown, self.bmcs.boot = rng.uniform(1, 100), rng.uniform(10, 500)
        self._accepted = set()
        if not self.is_calm:
            self.bmcs.unbootable = {host for host in OFF if rng.random() < 0.3}
            for host in rng.sample(FREED, 2):
                self.fake_cloud.events.after(rng.uniform(0, 40), lambda h=host: self._meddle(h))

    def run(self):
        seen = super().run()
        hosts, require = self.fake_cloud.state.hosts, self.oracle.require
        for ident, task in self.oracle.tasks.items():
            if task.kind == "change_node_power_state":
                host, status = hosts[task.inputs.host], self.oracle.reported[ident]
                seen[f"{task.inputs.state} {status}"] += 1
                if status == "failed" and task.inputs.state == "on":
                    require(host.disabled_reason != MARK, "may be chosen again", ident)
        seen[self.kind] += bool(self.plan.actions)
        return seen

    def _meddle(self, host):
        cloud, deed = self.fake_cloud, self.rng.choice(["boot", "boot", "enable", "take over"])
        if host in self.bmcs.off:
            return
        self.oracle.meddled(host)
        self.seen[deed] += 1
        if deed == "boot":  # As an administrator can, on a disabled host too.
            like = next(iter(cloud.state.guests.values()))
            cloud.state.add(replace(like, id=f"late-{host}", host=host, scheduler_hints={}))
        else:
            cloud.set_service(host, deed == "enable", "new disks")

    def _hear(self, event):
        super()._hear(event)
        task = self.oracle.tasks.get(event.action)
        if event.status == "done" and task.kind == "change_node_power_state":
            host, on = self.fake_cloud.state.hosts[task.inputs.host], task.inputs.state == "on"
            is_true = (host.name not in self.bmcs.off) == (host.state == "up") == on
            self.oracle.require(is_true, "false done", task.id)

    def _watched(self, name, args, call):
        if name != "set_power":
            return super()._watched(name, args, call)
        (host, on), oracle, state = args, self.oracle, self.fake_cloud.state
        oracle.require(args not in self._accepted, "switched twice", host)
        if on:
            oracle.require(host in OFF, "woke another's host", host)
        elif not oracle._was_just_touched(host):
            self.seen["judged off"] += 1
            oracle.require(not state.ids_on[host], "switched off a guest", host)
            is_ours = host in FREED and state.hosts[host].disabled_reason == MARK
            oracle.require(is_ours, "switched off another's host", host)
        return call

    def _request(self, name, args, call):
        reply = super()._request(name, args, call)
        if name == "set_power":
            self._accepted.add(args)
        return reply

    def _maybe_crash(self, weight=1):
        try:
            super()._maybe_crash(weight)
        except Crash:
            self._accepted.clear()  # The reply may not have reached the journal.
            raise


def _with_reserve(snapshot):
    like = snapshot.hosts[0]
    added = [replace(like, name=name, **IS_FREED) for name in FREED]
    added += [replace(like, name=name, **IS_OFF) for name in OFF]
    added.append(replace(like, name="theirs", status="disabled", disabled_reason="new disks"))
    return replace(snapshot, hosts=[*snapshot.hosts, *added])


def _plan(rng, kind, snapshot):
    if kind == "by hand":
        hosts = [host.name for host in snapshot.hosts]
        return switching(rng.choice(["off", "off", "on"]), *rng.sample(hosts, 6))
    if kind == "balance":
        parameters = {"metrics": "allocated_ram", "threshold": 50}
        return make_plan(snapshot, parameters=parameters, suggest=False)
    spares = 1 if kind == "save" else 9
    return make_plan(snapshot, "saving_energy", {"min_free_hosts_num": spares})
