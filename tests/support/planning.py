"""Plan for a hand-written cloud with any strategy."""

from trimtab.api import check_plan, make_plan
from trimtab.audit.pipeline import Auditor
from trimtab.search.budget import Budget

CONSOLIDATIONS = ("basic", "vm_workload_consolidation", "node_resource_consolidation")
NEEDS_TRAIT = {"specs": {"trait:CUSTOM_NEW": "required"}}
HAS_TRAIT = {"traits": ["CUSTOM_NEW"]}

# With these parameters, each strategy wants guests off the host A. For a balance or a
# stabilization A must be busy, and for a repair its guests must break a rule.
OFF_A = {
    "workload_balance": {"threshold": 60},
    "workload_stabilization": {"thresholds": {"instance_cpu_usage": 0.2}},
    "host_maintenance": {"maintenance_node": "A"},
    "zone_migration": {"compute_nodes": [{"src_node": "A"}]},
    "policy_repair": {},
    **{name: {"keep_failover": False} for name in CONSOLIDATIONS},
}


def checked_plan(cloud, strategy, **parameters):
    """A plan that `check` accepts. `parameters` are added to those in `OFF_A`."""
    snapshot = cloud.snapshot() if hasattr(cloud, "snapshot") else cloud
    plan = make_plan(snapshot, strategy, OFF_A.get(strategy, {}) | parameters, suggest=False)
    assert check_plan(snapshot, plan) == []
    return plan


def first_plan(snapshot, strategy, **parameters):
    """The search's first solution, for tests that need many plans but not good ones."""
    auditor = Auditor(snapshot, strategy, parameters, None, ())
    return auditor.audit(Budget(first_solution=True, advises=False))[0]


def moves(plan):
    return [(move.instance, move.destination) for move in plan.moves]
