"""Let PENDING plans start once their hosts are free, and take over those of a dead engine."""

import logging
from collections.abc import Container, Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from trimtab.service.engine.audits.auto_start_limits import why_automation_is_held, why_skips_hold
from trimtab.service.engine.audits.plan_records import ANY_HOST
from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.membership.registry import EngineRegistry
from trimtab.service.store.changes import AUTOMATION, end_unstarted_plan
from trimtab.service.store.database import Condition, Store, swap
from trimtab.service.store.states import ACTIVE, State
from trimtab.service.store.tables import ActionPlan, Switch

LOG = logging.getLogger(__name__)
RUNNING = (State.ONGOING, State.CANCELLING)


def take_turn(session: Session) -> None:
    """Until the transaction ends, no other engine starts a plan or an action, and nobody pauses."""
    session.execute(select(Switch.id).where(Switch.name == AUTOMATION).with_for_update())


def claimed_plans(
    context: EngineContext, registry: EngineRegistry, running: Container[str]
) -> Iterator[str]:
    active = context.store.find(ActionPlan, ActionPlan.state.in_(ACTIVE))
    for plan in active:
        if plan.state not in RUNNING or plan.uuid in running or registry.is_anothers(plan.owner):
            continue
        same = ActionPlan.uuid == plan.uuid, ActionPlan.owner == plan.owner
        claim = {"owner": context.me, "hostname": context.host}
        if context.store.swap(ActionPlan, *same, ActionPlan.state.in_(RUNNING), **claim):
            LOG.info("Resuming the plan %s, last run on %s", plan.uuid, plan.hostname)
            yield plan.uuid
    if any(plan.state == State.PENDING for plan in active):
        with context.store.writing() as session:
            take_turn(session)
            admitted = list(_admit(context, session))
        yield from admitted


def _admit(context: EngineContext, session: Session) -> Iterator[str]:
    """A plan that waits keeps its turn, so small ones cannot starve a large one."""
    active = _with_hosts(session, ActionPlan.state.in_(ACTIVE))
    ahead = [plan for plan in active if plan.state in RUNNING]
    for plan in [plan for plan in active if plan.state == State.PENDING]:
        pending = ActionPlan.uuid == plan.uuid, ActionPlan.state == State.PENDING
        rival = next((other for other in ahead if _share_hosts(plan, other)), None)
        if plan.automatic and (
            held := why_automation_is_held(context, session)
            or why_skips_hold(context, session, plan.uuid)
        ):
            message = f"It did not start by itself: {held}. {plan.status_message}"
            values = {"state": State.RECOMMENDED, "automatic": False, "status_message": message}
            swap(session, ActionPlan, *pending, **values)
            continue
        # The applier checks the rules again, but not the load that a destination was chosen by.
        is_dictated = plan.strategy == "actuator" and not plan.automatic
        winner = rival if rival and plan.automatic else _overtaker(session, plan)
        if winner and not is_dictated:
            _supersede(session, plan, winner)
            continue
        ahead.append(plan)
        claim = {"state": State.ONGOING, "owner": context.me, "hostname": context.host}
        if rival:
            message = f"Waiting for the plan {rival.uuid}, which changes the same hosts."
            if message != plan.status_message:
                swap(session, ActionPlan, *pending, status_message=message)
        elif swap(session, ActionPlan, *pending, **claim, status_message=None):
            LOG.info("Starting the plan %s", plan.uuid)
            yield plan.uuid


def supersede_overtaken(store: Store) -> None:
    """End the recommended plans that could no longer start, so that nobody reviews them."""
    waiting = ActionPlan.state == State.RECOMMENDED, ActionPlan.strategy != "actuator"
    with store.reading() as session:
        pairs = [(plan, _overtaker(session, plan)) for plan in _with_hosts(session, *waiting)]
    for plan, winner in pairs:
        if winner:
            with store.writing() as session:
                _supersede(session, plan, winner)


def _supersede(session: Session, plan: ActionPlan, winner: ActionPlan) -> None:
    message = f"The plan {winner.uuid} changes the same hosts, so this one is out of date."
    end_unstarted_plan(session, plan.uuid, [plan.state], State.SUPERSEDED, message)


def _overtaker(session: Session, plan: ActionPlan) -> ActionPlan | None:
    """One that has run since the cloud was read for this one, on some of the same hosts."""
    ran = ActionPlan.hostname.is_not(None), ActionPlan.updated_at > plan.created_at
    return next((other for other in _with_hosts(session, *ran) if _share_hosts(plan, other)), None)


def _with_hosts(session: Session, *conditions: Condition) -> list[ActionPlan]:
    query = select(ActionPlan).options(undefer(ActionPlan.hosts)).where(*conditions)
    return list(session.scalars(query.order_by(ActionPlan.id)))


def _share_hosts(one: ActionPlan, other: ActionPlan) -> bool:
    if not (one.hosts and other.hosts):
        return False
    return ANY_HOST in (*one.hosts, *other.hosts) or not set(one.hosts).isdisjoint(other.hosts)
