"""The engine's loop: look in the database for work, and give each piece a thread."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from itertools import islice

from sqlalchemy.exc import SQLAlchemyError

from trimtab.service.engine.audits.audit_run import AuditRun
from trimtab.service.engine.audits.claiming import claimed_audits
from trimtab.service.engine.context import Dropped, EngineContext
from trimtab.service.engine.data_model.capacity import CapacityKeeper
from trimtab.service.engine.data_model.keeper import ModelKeeper
from trimtab.service.engine.data_model.load_sample import LoadSampler
from trimtab.service.engine.housekeeping import keep_house
from trimtab.service.engine.membership.registry import EngineRegistry, Members
from trimtab.service.engine.notifications.sender import Sender
from trimtab.service.engine.plans.measurement import PostPlanMeasurement
from trimtab.service.engine.plans.plan_run import PlanRun
from trimtab.service.engine.plans.starting import claimed_plans, supersede_overtaken
from trimtab.service.store.tables import ActionPlan, Audit

LOG = logging.getLogger(__name__)
Work = Callable[[], None]
TICK = 0.5  # Seconds, as are the next three.
_HOUSEKEEPING_EVERY = 60.0
_AFTER_A_FAULT = 2.0
_LAST_STEPS = 15.0


def in_a_thread(work: Work) -> None:
    threading.Thread(target=work, daemon=True).start()


class Engine:
    """The loop that finds due audits and plans in the database, and runs them."""

    def __init__(
        self, context: EngineContext, members: Members, spawn: Callable[[Work], None] = in_a_thread
    ) -> None:
        self._context, self._spawn = context, spawn
        self._registry, self._sampler = EngineRegistry(context, members), LoadSampler(context)
        self.keeper = ModelKeeper(context, self._sampler.note_change)
        self._capacity = CapacityKeeper(context)
        self._senders = [Sender(context, each) for each in context.settings.notifications.receivers]
        self._audits: set[str] = set()  # Those with a thread here.
        self._plans: set[str] = set()
        self._chores: set[str] = set()
        self._housekeeping_at = float("-inf")
        self._is_database_away = False

    def run(self) -> None:
        """Until the engine is stopping."""
        while not self._context.stopping.is_set():
            if self._guarded("Looking for work", self.tick):
                self._note_database(None)
            self._context.stopping.wait(TICK)
        self._guarded("Handing over", self._hand_over)

    def tick(self) -> None:
        context, registry = self._context, self._registry
        registry.heartbeat()
        # Copies, since a thread that ends meanwhile has made the rows that were read stale.
        for uuid in claimed_plans(context, registry, set(self._plans)):
            self._begin(self._plans, uuid, partial(self._run_plan, uuid))
        room = context.settings.engine.parallel_audits - len(self._audits)
        for uuid in islice(claimed_audits(context, registry, set(self._audits)), room):
            self._begin(self._audits, uuid, partial(self._run_audit, uuid))
        if registry.is_leader:
            self._do_chores()
        elif "the data model" not in self._chores:
            self.keeper.resign()

    def _run_audit(self, uuid: str) -> None:
        AuditRun(self._context, uuid).run()
        supersede_overtaken(self._context.store)  # A plan may have run while this one was made.

    def _run_plan(self, uuid: str) -> None:
        supersede_overtaken(self._context.store)
        PlanRun(self._context, uuid).run()
        self.keeper.note_change()
        self._sampler.note_change()
        supersede_overtaken(self._context.store)

    def _do_chores(self) -> None:
        self.keeper.attend()
        self._begin(self._chores, "the data model", self.keeper.update)
        self._begin(self._chores, "the hosts' load", self._sampler.update)
        self._begin(self._chores, "the capacity", self._capacity.update)
        self._begin(self._chores, "the load after plans", PostPlanMeasurement(self._context).run)
        for sender in self._senders:
            self._begin(self._chores, f"notifications to the {sender.name}", sender.send)
        if (now := self._context.clock.seconds()) >= self._housekeeping_at:
            self._housekeeping_at = now + _HOUSEKEEPING_EVERY
            self._begin(self._chores, "housekeeping", partial(keep_house, self._context))

    def _begin(self, running: set[str], name: str, work: Work) -> None:
        def run() -> None:
            try:
                if not self._guarded(f"The work on {name}", work):
                    self._context.clock.sleep(_AFTER_A_FAULT)
            finally:
                running.discard(name)

        if name not in running:
            running.add(name)
            self._spawn(run)

    def _guarded(self, what: str, work: Work) -> bool:
        """Work that fails is still in the database, and is picked up again."""
        try:
            work()
        except Dropped:
            pass
        except SQLAlchemyError as error:
            self._note_database(f"{what} must wait: {getattr(error, 'orig', error)}")
            return False
        except Exception:
            LOG.exception("%s failed", what)
            return False
        return True

    def _note_database(self, fault: str | None) -> None:
        if fault and not self._is_database_away:
            LOG.warning("The database cannot be used. %s", fault)
        elif self._is_database_away and not fault:
            LOG.info("The database answers again")
        self._is_database_away = fault is not None

    def _hand_over(self) -> None:
        """Migrations go on in Nova, and the next engine follows them from the journal."""
        self.keeper.resign()
        deadline = time.monotonic() + _LAST_STEPS
        while self._plans and time.monotonic() < deadline:
            time.sleep(0.05)
        store, me = self._context.store, self._context.me
        store.swap(ActionPlan, ActionPlan.owner == me, owner=None)
        store.swap(Audit, Audit.owner == me, owner=None)
