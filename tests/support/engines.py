"""The service's engine on a fake cloud and SQLite, with a fake clock and no threads."""

import shutil
from datetime import timedelta

from msgspec.structs import replace

from tests.support.applying import Bench, Crash
from trimtab.config.settings import Settings
from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.loop import Engine
from trimtab.service.store.database import Store
from trimtab.service.store.outbox import Outbox
from trimtab.service.store.tables import Action, ActionPlan, Audit, Switch, new_uuid
from trimtab.strategies.catalogue import strategy_named


class Service(Bench):
    """The test writes to the database what the API would. It is its engines' site too.

    Work runs to its end inside `tick`, so whatever happens meanwhile is arranged with `after`.
    """

    def __init__(self, cloud, empty_database, path, **sections):
        super().__init__(cloud)
        self.settings, self.began, self.group = Settings(**sections), self.fake_cloud.now(), None
        receivers = self.settings.notifications.receivers
        outbox = Outbox(receivers, "one") if receivers else None
        self.store = Store(f"sqlite:///{shutil.copy(empty_database, path)}", outbox)
        self.reads = []  # For each reading, whether it was of the whole cloud.
        self.engine = self.new_engine("one")

    def new_engine(self, host, spawn=lambda work: work()):
        site = _Site(self)
        place = EngineContext(self.store, self.settings, site.open, self.clock, self.now, host)
        engine = Engine(place, lambda: self.group, spawn)
        engine.place = place
        return engine

    def now(self):
        return self.began + timedelta(seconds=self.clock.seconds())

    def tick(self, later=0):
        self.clock.sleep(later)
        self.engine.tick()

    def after(self, seconds, event):
        self.at(self.clock.seconds() + seconds, event)

    def crash_after(self, seconds):
        """The next tick ends as if its process were killed."""

        def crash():
            raise Crash

        self.after(seconds, crash)
        try:
            self.tick()
        except Crash:
            return
        raise AssertionError("the work ended before the crash")

    def audit(self, strategy="workload_balance", parameters=None, audit_type="ONESHOT", **fields):
        row = Audit(
            name=new_uuid(),
            goal=strategy_named(strategy).goal,
            strategy=strategy,
            parameters=parameters or {},
            audit_type=audit_type,
            created_at=self.now(),
            **fields,
        )
        return self.store.add(row)

    def planned(self, *args, **fields):
        """The plan of a new audit."""
        audit = self.audit(*args, **fields)
        self.tick()
        assert self.plans(audit), self.fresh(audit).status_message
        return self.plans(audit)[0]

    def moving(self, *moves):
        """A plan of (guest, source, destination)."""
        actions = [
            {
                "action_type": "migrate",
                "resource_id": guest,
                "input_parameters": {"source_node": source, "destination_node": destination},
            }
            for guest, source, destination in moves
        ]
        return self.planned("actuator", {"actions": actions})

    def plans(self, audit):
        return self.store.find(ActionPlan, ActionPlan.audit_uuid == audit.uuid)

    def actions(self, plan):
        return self.store.find(Action, Action.plan_uuid == plan.uuid)

    def states(self, plan):
        return self.fresh(plan).state, [action.state for action in self.actions(plan)]

    def fresh(self, row):
        return self.store.get(type(row), row.uuid)

    def set(self, row, **values):
        assert self.store.swap(type(row), type(row).uuid == row.uuid, **values)

    def start(self, *plans):
        for plan in plans:
            self.set(plan, state="PENDING")

    def pause(self, paused=True, reason=None):
        assert self.store.swap(Switch, paused=paused, reason=reason)


class _Site:
    def __init__(self, service):
        self._service = service

    def open(self):
        return self

    def cloud(self):
        return self._service.cloud

    def read(self, previous, progress):
        self._service.reads.append(previous is None)
        progress("reading")
        return self._service.cloud.snapshot()

    def hosts_up(self):
        return {host.name for host in self._service.cloud.snapshot().hosts if host.state == "up"}

    def patched(self, model, changes):
        return replace(self._service.cloud.snapshot(), taken_at=model.taken_at)

    def measured(self, snapshot, wanted, progress):
        return self._service._tap("measure", (), lambda: snapshot)

    def metrics_source(self):
        return "the fake cloud"
