"""The thresholds over which the service calls a host hot."""

from typing import NamedTuple

from sqlalchemy import and_, or_

from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.formats.scope_file import parse_scope
from trimtab.load.measures import CPU, RAM
from trimtab.load.thresholds import given_thresholds
from trimtab.model.custom_metrics import is_custom
from trimtab.service.goals import strategy_for
from trimtab.service.store.database import Store
from trimtab.service.store.states import AuditType, State
from trimtab.service.store.tables import Audit
from trimtab.strategies.balance.parameters import DEFAULT_THRESHOLD
from trimtab.strategies.balance.workload_balance import WorkloadBalance
from trimtab.text import listed

USUAL_CPU_PERCENT = 80.0
REPEATS = or_(
    and_(
        Audit.audit_type == AuditType.CONTINUOUS,
        Audit.state.in_((State.PENDING, State.ONGOING, State.SUSPENDED)),
    ),
    and_(Audit.audit_type == AuditType.EVENT, Audit.state != State.CANCELLED),
)
"""The audits that will run again, or that would if they were not paused."""


class HotThresholds(NamedTuple):
    """A host is hot if it is over any of these."""

    percents: dict[str, float]  # By metric.
    source: str  # Where they come from, as words to follow "by".


def hot_thresholds(store: Store, settings: Settings) -> HotThresholds:
    """The setting, or else those of the repeating audits that balance, or else the default."""
    stated = {CPU: settings.automation.hot_cpu_percent, RAM: settings.automation.hot_ram_percent}
    if percents := {metric: float(percent) for metric, percent in stated.items() if percent}:
        return HotThresholds(percents, "[automation] in trimtab.conf")
    audits = [
        audit
        for audit in store.find(Audit, REPEATS, Audit.goal == WorkloadBalance.goal)
        if strategy_for(audit.goal, audit.strategy) == WorkloadBalance.name
    ]
    audits = [audit for audit in audits if audit.auto_trigger] or audits
    # One pool's low threshold must not make the hosts of the other pools hot.
    whole = [audit for audit in audits if _has_every_host(audit)]
    choose = min if whole else max
    for audit in whole or audits:
        usual = {"metrics": CPU, "threshold": DEFAULT_THRESHOLD}
        given = audit.parameters if audit.parameters.get("thresholds") else usual | audit.parameters
        for metric, percent in given_thresholds(given).items():
            if not is_custom(metric):  # The load sample does not hold those.
                percents[metric] = choose(percent, percents.get(metric, percent))
    if not percents:
        return HotThresholds({CPU: USUAL_CPU_PERCENT}, "default, since no repeating audit balances")
    names = [audit.name for audit in whole or audits]
    return HotThresholds(percents, f"the audit{'s' * (len(names) > 1)} {listed(names, 3)}")


def _has_every_host(audit: Audit) -> bool:
    try:
        scope = parse_scope(audit.scope)
    except InputError:
        return False
    return not (scope.aggregates or scope.zones or scope.exclude_aggregates)
