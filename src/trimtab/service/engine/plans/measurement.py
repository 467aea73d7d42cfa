"""Once a plan has run, measure the load that it predicted."""

import logging
from collections import Counter
from datetime import timedelta
from functools import cache

import msgspec
from msgspec import Struct
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from trimtab.errors import InputError, MetricsError, TrimtabError
from trimtab.load.host_loads import HostLoads, Reading, cloud_load, metric_label
from trimtab.metrics.readings import Metric
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Snapshot
from trimtab.service.engine.context import EngineContext, internal_error
from trimtab.service.engine.queries import data_model, kept_plan, kept_snapshot
from trimtab.service.store.database import Store
from trimtab.service.store.documents import get_document
from trimtab.service.store.tables import Measurement
from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.catalogue import strategy_named
from trimtab.strategies.parameters import parse_parameters

LOG = logging.getLogger(__name__)
Doubts = dict[str, tuple[Reading, Reading]]  # Before and after, by host.
_NEEDS: dict[str, Metric] = {"instance_cpu_usage": "cpu", "instance_ram_usage": "ram"}
_RETRY = timedelta(minutes=2)
_TOO_LATE = timedelta(hours=1)  # By then the load says little about the plan.


class Measured(Struct, frozen=True):
    """One of `Measurement.hosts`."""

    host: str
    percent: float | None  # None is unknown.
    unmeasured: int  # Guests. With any, the true load may be higher.
    unplanned: int | None  # Guests that are here against the plan, or missing.

    @property
    def reading(self) -> Reading:
        return Reading(self.percent, unmeasured=self.unmeasured)


def book_measurement(place: EngineContext, session: Session, uuid: str, plan: Plan) -> None:
    """In the transaction that ends the plan. It is due when no sample is from before the end."""
    if plan.loads and metric_label(plan.metric):
        wanted = _wanted(plan)
        wait = max(wanted.period, wanted.granularity) if wanted else 0
        due = place.now() + timedelta(seconds=wait)
        session.add(Measurement(plan_uuid=uuid, due_at=due, next_try_at=due))


class PostPlanMeasurement:
    """One round. The plans that are due together share a reading of the cloud."""

    def __init__(self, place: EngineContext) -> None:
        self._place, self._snapshot = place, cache(self._read)

    def run(self) -> None:
        due = Measurement.next_try_at <= self._place.now()
        for row in self._place.store.find(Measurement, due):
            self._try(row)

    def _try(self, row: Measurement) -> None:
        store, now, this = self._place.store, self._place.now(), Measurement.id == row.id
        untried = this, Measurement.next_try_at == row.next_try_at
        if now > row.due_at + _TOO_LATE:
            fault = row.fault or "no engine could do it within an hour of when it was due"
            store.swap(Measurement, *untried, next_try_at=None, fault=fault)
        elif store.swap(Measurement, *untried, next_try_at=now + _RETRY):  # In case this one dies.
            waiting, found = (this, Measurement.next_try_at.is_not(None)), self._attempt(row)
            if isinstance(found, str):
                store.swap(Measurement, *waiting, fault=found)
            else:
                done = {"next_try_at": None, "fault": None, "measured_at": now}
                store.swap(Measurement, *waiting, **done, hosts=found)

    def _attempt(self, row: Measurement) -> list[Measured] | str:
        try:
            return self._measure(row.plan_uuid)
        except TrimtabError as error:
            LOG.warning("The load after the plan %s is not measured: %s", row.plan_uuid, error)
            return str(error)
        except SQLAlchemyError:
            raise
        except Exception as error:
            LOG.exception("Measuring after the plan %s failed", row.plan_uuid)
            return internal_error(error)

    def _measure(self, uuid: str) -> list[Measured]:
        plan = kept_plan(self._place.store, uuid)
        snapshot = self._snapshot(_wanted(plan))
        loads = {host.name: host.before for host in cloud_load(snapshot, metric=plan.metric).hosts}
        try:
            unplanned = _unplanned(plan, kept_snapshot(self._place.store, uuid), snapshot)
        except InputError:  # It was purged.
            unplanned = {}
        found = []
        for name in (load.host for load in plan.loads):
            reading = loads.get(name, Reading(None))
            found.append(Measured(name, reading.percent, reading.unmeasured, unplanned.get(name)))
        if all(each.percent is None for each in found):
            raise MetricsError("no guest on the plan's hosts has a sample")
        return found

    def _read(self, wanted: MetricsWanted | None) -> Snapshot:
        place = self._place
        site, progress = place.open_site(), lambda _: place.drop_if_stopping()
        snapshot = site.read(data_model(place.store), progress)
        return site.measured(snapshot, wanted, progress) if wanted else snapshot


def doubts_of(plan: Plan, snapshot: Snapshot) -> Doubts:
    """A plan's `loads` count only what is known, and do not say where that is not all."""
    if not (plan.loads and plan.metric in _NEEDS):
        return {}
    named = {load.host for load in plan.loads}
    return {
        host.name: (host.before, host.after)
        for host in cloud_load(snapshot, plan).hosts
        if host.name in named and (host.before.is_doubtful or host.after.is_doubtful)
    }


def predicted_hosts(store: Store, uuid: str, plan: Plan) -> list[HostLoads]:
    with store.reading() as session:
        doubts = msgspec.json.decode(get_document(session, uuid, "doubts") or b"{}", type=Doubts)
    return [
        HostLoads(e.host, "", (), *doubts.get(e.host, (Reading(e.before), Reading(e.after))))
        for e in plan.loads
    ]


def measured_hosts(row: Measurement) -> dict[str, Measured]:
    return {each.host: each for each in msgspec.convert(row.hosts, list[Measured])}


def _wanted(plan: Plan) -> MetricsWanted | None:
    """The window that the plan's own figures came from."""
    if (need := _NEEDS.get(plan.metric or "")) is None:
        return None
    try:
        kind = strategy_named(name := plan.strategy or "")
        own = kind.metrics_wanted(parse_parameters(kind.parameters_type, plan.parameters, name))
    except InputError:  # Its plug-in has been removed or changed since.
        own = None
    needs = MetricsWanted((need,))
    return needs._replace(period=own.period, granularity=own.granularity) if own else needs


def _unplanned(plan: Plan, before: Snapshot, after: Snapshot) -> dict[str, int]:
    planned = {guest.id: guest.host for guest in before.instances}
    planned.update((move.instance, move.destination) for move in plan.moves)
    actual = {(guest.id, guest.host) for guest in after.instances}
    counts = Counter(host for _, host in actual.symmetric_difference(planned.items()))
    return {load.host: counts[load.host] for load in plan.loads}
