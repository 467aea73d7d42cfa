"""Once a plan has run, measure the load that it predicted."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

import msgspec
from msgspec import Struct
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from trimtab.errors import InputError, MetricsError, TrimtabError
from trimtab.load.cloud_load import cloud_load, plan_load
from trimtab.load.host_loads import CloudLoad, HostLoads, Reading
from trimtab.load.measures import MEASURED
from trimtab.load.thresholds import thresholds_of
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Snapshot
from trimtab.service.engine.context import EngineContext, internal_error
from trimtab.service.engine.queries import data_model, kept_plan, kept_snapshot
from trimtab.service.store.database import Store
from trimtab.service.store.documents import Kind, get_document, pack
from trimtab.service.store.tables import Measurement
from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.catalogue import strategy_named
from trimtab.strategies.parameters import parse_parameters

LOG = logging.getLogger(__name__)
Doubts = dict[str, tuple[Reading, Reading]]  # Before and after, by host.
_DOUBTS: Kind = "doubts"  # A document of the first metric's `Doubts`.
_OTHER_DOUBTS: Kind = "other_doubts"  # A document of each further metric's.
_RETRY = timedelta(minutes=2)
_TOO_LATE = timedelta(hours=1)  # By then the load says little about the plan.


class MeasuredHost(Struct, frozen=True, omit_defaults=True):
    """A host's load after a plan, as `Measurement.hosts` stores it."""

    host: str
    percent: float | None  # In the plan's first metric. None is unknown.
    unmeasured: int  # Guests. With any, the true load may be higher.
    unplanned: int | None  # Guests that are here against the plan, or missing.
    others: dict[str, tuple[float | None, int]] = {}  # `percent` and `unmeasured`, by metric.

    def reading(self, further_metric: str | None = None) -> Reading:
        """In the first metric, unless another is named."""
        percent, unmeasured = self.percent, self.unmeasured
        if further_metric:
            percent, unmeasured = self.others.get(further_metric, (None, 0))
        return Reading(percent, unmeasured=unmeasured)


def book_measurement(context: EngineContext, session: Session, uuid: str, plan: Plan) -> None:
    """In the transaction that ends the plan. It is due when no sample is from before the end."""
    if plan.loads and thresholds_of(plan):
        wanted = _wanted(plan)
        wait = max(wanted.period, wanted.granularity) if wanted else 0
        due = context.now() + timedelta(seconds=wait)
        session.add(Measurement(plan_uuid=uuid, due_at=due, next_try_at=due))


class PostPlanMeasurement:
    """Measures the load after the plans that are due. They share one reading of the cloud."""

    def __init__(self, context: EngineContext) -> None:
        self._context, self._snapshot = context, cache(self._read)

    def run(self) -> None:
        due = Measurement.next_try_at <= self._context.now()
        for row in self._context.store.find(Measurement, due):
            self._try(row)

    def _try(self, row: Measurement) -> None:
        store, now, this = self._context.store, self._context.now(), Measurement.id == row.id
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

    def _attempt(self, row: Measurement) -> list[MeasuredHost] | str:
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

    def _measure(self, uuid: str) -> list[MeasuredHost]:
        plan = kept_plan(self._context.store, uuid)
        snapshot = self._snapshot(_wanted(plan))
        load = cloud_load(snapshot, thresholds=thresholds_of(plan))
        try:
            unplanned = _unplanned(plan, kept_snapshot(self._context.store, uuid), snapshot)
        except InputError:  # It was purged.
            unplanned = {}
        found = []
        for name in (each.host for each in plan.loads):
            host = load.named.get(name)
            first, *rest = load.readings(host, "before") if host else [Reading(None)]
            others = {
                each.metric or "": (reading.percent, reading.unmeasured)
                for each, reading in zip(load.others, rest, strict=False)
            }
            found.append(
                MeasuredHost(name, first.percent, first.unmeasured, unplanned.get(name), others)
            )
        for metric in (None, *(each.metric for each in load.others)):
            if all(each.reading(metric).percent is None for each in found):
                raise MetricsError("no guest on the plan's hosts has a sample")
        return found

    def _read(self, wanted: MetricsWanted | None) -> Snapshot:
        context = self._context
        access, progress = context.open_access(), lambda _: context.drop_if_stopping()
        snapshot = access.read(data_model(context.store), progress)
        return access.measured(snapshot, wanted, progress) if wanted else snapshot


def doubt_documents(plan: Plan, snapshot: Snapshot) -> dict[Kind, bytes]:
    """What to store with a plan. Its loads count only what is known, and do not say so."""
    if not (plan.loads and _wanted(plan)):
        return {}
    named, load = {each.host for each in plan.loads}, cloud_load(snapshot, plan)

    def doubts(hosts: Sequence[HostLoads]) -> Doubts:
        return {
            host.name: (host.before, host.after)
            for host in hosts
            if host.name in named and (host.before.is_doubtful or host.after.is_doubtful)
        }

    others = {each.metric: found for each in load.others if (found := doubts(each.hosts))}
    documents = {_DOUBTS: doubts(load.hosts), _OTHER_DOUBTS: others}
    return {kind: pack(document) for kind, document in documents.items() if document}


def predicted_load(store: Store, uuid: str, plan: Plan) -> CloudLoad:
    """The plan's own figures, with those marked that leave out unmeasured guests."""
    with store.reading() as session:
        first, others = (get_document(session, uuid, k) or b"{}" for k in (_DOUBTS, _OTHER_DOUBTS))
    doubts = msgspec.json.decode(others, type=dict[str, Doubts])
    doubts[plan.metric or ""] = msgspec.json.decode(first, type=Doubts)

    def marked(load: CloudLoad) -> list[HostLoads]:
        own = doubts.get(load.metric or "", {})
        return [
            HostLoads(e.name, "", (), *own.get(e.name, (e.before, e.after))) for e in load.hosts
        ]

    return plan_load(plan).with_hosts(marked)


def measured_hosts(row: Measurement) -> dict[str, MeasuredHost]:
    return {each.host: each for each in msgspec.convert(row.hosts, list[MeasuredHost])}


def _wanted(plan: Plan) -> MetricsWanted | None:
    """The window that the plan's own figures came from."""
    readings = tuple(MEASURED[name].reading for name in thresholds_of(plan) if name in MEASURED)
    if not readings:
        return None
    try:
        kind = strategy_named(name := plan.strategy or "")
        own = kind.metrics_wanted(parse_parameters(kind.parameters_type, plan.parameters, name))
    except InputError:  # Its plug-in has been removed or changed since.
        own = None
    needs = MetricsWanted(readings)
    return needs._replace(period=own.period, granularity=own.granularity) if own else needs


def _unplanned(plan: Plan, before: Snapshot, after: Snapshot) -> dict[str, int]:
    planned = {guest.id: guest.host for guest in before.instances}
    planned.update((move.instance, move.destination) for move in plan.moves)
    actual = {(guest.id, guest.host) for guest in after.instances}
    counts = Counter(host for _, host in actual.symmetric_difference(planned.items()))
    return {load.host: counts[load.host] for load in plan.loads}
