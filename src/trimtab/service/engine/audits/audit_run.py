"""One run of an audit that this engine has claimed."""

import logging
from contextlib import suppress
from typing import Any

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from trimtab.audit.pipeline import make_plan
from trimtab.errors import TrimtabError
from trimtab.formats.scope_file import parse_scope
from trimtab.load.profiles import with_known_profiles
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.service.engine.audits.auto_start_limits import (
    auto_trigger_parameters,
    cap_warnings,
    without_skipped_guests,
)
from trimtab.service.engine.audits.maintained_hosts import without_maintained_hosts
from trimtab.service.engine.audits.plan_records import PlanDraft
from trimtab.service.engine.audits.schedule import run_after
from trimtab.service.engine.cloud_access import CloudAccess, no_cloud
from trimtab.service.engine.context import Dropped, EngineContext, internal_error
from trimtab.service.engine.queries import data_model
from trimtab.service.goals import strategy_for
from trimtab.service.store.database import swap
from trimtab.service.store.down_hosts import record_down_hosts
from trimtab.service.store.outbox import announce
from trimtab.service.store.profiles import keep_profiles, kept_profiles
from trimtab.service.store.states import AuditType, State
from trimtab.service.store.tables import Audit
from trimtab.service.store.totals import count_audit_run
from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.catalogue import strategy_named
from trimtab.strategies.dummy import Dummy
from trimtab.strategies.evacuate.undo import Undo
from trimtab.strategies.parameters import parse_parameters

LOG = logging.getLogger(__name__)
_LOOK_EVERY = 1.0  # Seconds between looks at whether the audit is still wanted.


class AuditRun:
    """One run of an audit, from reading the cloud to storing its plan."""

    def __init__(self, context: EngineContext, uuid: str) -> None:
        self._context, self._uuid = context, uuid
        self._began, self._looked_at = context.now(), context.clock.seconds()
        self._mine = Audit.uuid == uuid, Audit.owner == context.me, Audit.state == State.ONGOING

    def run(self) -> None:
        """If this is cut short, the audit stays due, and is run again from the start."""
        try:
            for audit in self._context.store.find(Audit, *self._mine):
                if self._context.store.outbox:
                    with self._context.store.writing() as session:
                        announce(session, Audit, "strategy.start", *self._mine)
                self._finish(self._attempt(audit))
        except Dropped as reason:
            LOG.info("Audit %s is left: %s", self._uuid, reason)
        self._context.store.swap(Audit, *self._mine[:2], owner=None)

    def _attempt(self, audit: Audit) -> PlanDraft | str:
        try:
            return self._draft(audit)
        except TrimtabError as error:
            LOG.warning("Audit %s failed: %s", audit.uuid, error)
            return str(error)
        except SQLAlchemyError:
            raise
        except Exception as error:
            LOG.exception("Audit %s failed", audit.uuid)
            return internal_error(error)

    def _draft(self, audit: Audit) -> PlanDraft:
        context, settings = self._context, self._context.settings
        name = strategy_for(audit.goal, audit.strategy)
        is_undo = name == Undo.name  # Only the dashboard makes such an audit.
        kind, scope = Undo if is_undo else strategy_named(name), parse_scope(audit.scope)
        given = parse_parameters(kind.parameters_type, audit.parameters, name)
        if kind is Dummy:  # It tries out the service alone.
            snapshot, scope = no_cloud(context.now()), Scope()
        else:
            access = context.open_access()
            snapshot = access.read(data_model(context.store), self._progress)
            record_down_hosts(context.store, snapshot, settings.automation.max_down_percent)
            if wanted := kind.metrics_wanted(given):
                snapshot = self._measured(access, snapshot, wanted)
        scope, warnings = without_skipped_guests(context, audit, scope, snapshot)
        scope, more = without_maintained_hosts(audit, kind, scope, snapshot)
        warnings += more
        plan = make_plan(
            snapshot,
            Undo if is_undo else name,
            audit.parameters | auto_trigger_parameters(audit, kind, given, settings.automation),
            scope=scope,
            added_filters=settings.filters_for(name),
            progress=self._progress,
        )
        plan = replace(plan, warnings=[*warnings, *plan.warnings, *cap_warnings(plan, given)])
        # Profiles would make the snapshot that is kept with each plan several times larger.
        return PlanDraft(context, audit, plan, with_known_profiles(snapshot, {}), self._began)

    def _measured(self, access: CloudAccess, snapshot: Snapshot, wanted: MetricsWanted) -> Snapshot:
        if not wanted.profiles:
            return access.measured(snapshot, wanted, self._progress)
        kept = kept_profiles(self._context.store)
        snapshot = access.measured(with_known_profiles(snapshot, kept), wanted, self._progress)
        keep_profiles(self._context.store, snapshot, kept)
        return snapshot

    def _progress(self, _message: str) -> None:
        context = self._context
        context.drop_if_stopping()
        if context.clock.seconds() - self._looked_at >= _LOOK_EVERY:
            self._looked_at = context.clock.seconds()
            with suppress(SQLAlchemyError):  # The database may be back before the end.
                if not context.store.find(Audit, *self._mine):
                    raise Dropped("it was cancelled, suspended or taken over")

    def _finish(self, result: PlanDraft | str) -> None:
        """The plan and the end of the run are written together, so no run gives two plans."""
        with self._context.store.writing() as session:
            if not (audit := session.scalar(select(Audit).where(*self._mine).with_for_update())):
                raise Dropped("it was cancelled, suspended or taken over")
            if isinstance(result, PlanDraft):
                for step in ("strategy.end", "planner.start"):
                    announce(session, Audit, step, *self._mine)
                result.save(session, audit)
                announce(session, Audit, "planner.end", *self._mine)
            else:
                announce(session, Audit, "strategy.error", *self._mine, fault=result)
            self._close(session, audit, result if isinstance(result, str) else None)

    def _close(self, session: Session, audit: Audit, failure: str | None) -> None:
        now = self._context.now()
        values: dict[str, Any] = {"state": State.FAILED if failure else State.SUCCEEDED}
        if audit.audit_type == AuditType.CONTINUOUS:
            due = run_after(audit.interval or "", self._began)
            values = {"next_run_time": due if due > now else run_after(audit.interval or "", now)}
            failure = failure and f"The run at {self._began:%Y-%m-%d %H:%M} UTC failed: {failure}"
        values["failed_runs"] = audit.failed_runs + 1 if failure else 0
        values["succeeded_at"] = audit.succeeded_at if failure else now
        swap(session, Audit, *self._mine, **values, status_message=failure, owner=None, crashes=0)
        count_audit_run(session, "failed" if failure else "succeeded")
