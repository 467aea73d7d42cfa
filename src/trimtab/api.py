"""The public Python API. Whatever is not named here may change in any release."""

from trimtab.audit.pipeline import make_plan
from trimtab.config.settings import Settings
from trimtab.errors import CloudError, InputError, MetricsError, TrimtabError
from trimtab.failover.check import check_failover
from trimtab.filters.base import Filter
from trimtab.formats.files import read_plan, read_snapshot, write_json
from trimtab.metrics.readings import Readings, Samples
from trimtab.metrics.readings import Request as MetricsRequest
from trimtab.model.host_state import HostState
from trimtab.model.plan import Plan, Unresolved
from trimtab.model.request import Request
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.queries.check import check_cloud, check_plan
from trimtab.queries.explain import explain
from trimtab.strategies.base import Proposal, Strategy
from trimtab.strategies.parameters import Parameters

__all__ = [
    "CloudError",
    "Filter",
    "HostState",
    "InputError",
    "MetricsError",
    "MetricsRequest",
    "Parameters",
    "Plan",
    "Proposal",
    "Readings",
    "Request",
    "Samples",
    "Scope",
    "Settings",
    "Snapshot",
    "Strategy",
    "TrimtabError",
    "Unresolved",
    "check_cloud",
    "check_failover",
    "check_plan",
    "explain",
    "make_plan",
    "read_plan",
    "read_snapshot",
    "write_json",
]
