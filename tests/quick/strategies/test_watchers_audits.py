"""Audits as Watcher 17 stores them can be made here, by command and through the API.

Every row passes Watcher's own schema for its strategy, and DEFAULTS is what Watcher fills in.
"""

import json

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.stored_records import Api
from trimtab.service.goals import strategies
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade

CPU, RAM = "instance_cpu_usage", "instance_ram_usage"
MEANS = {"instance": "mean", "compute_node": "mean", "node": ""}
DEFAULTS = {
    "actuator": {},
    "basic": {
        "migration_attempts": 0,
        "period": 7200,
        "granularity": 300,
        "aggregation_method": MEANS,
    },
    "dummy": {"para1": 3.2, "para2": "hello"},
    "host_maintenance": {"disable_live_migration": False, "disable_cold_migration": False},
    "node_resource_consolidation": {"host_choice": "auto"},
    "vm_workload_consolidation": {"period": 3600, "granularity": 300},
    "workload_balance": {"metrics": CPU, "threshold": 25.0, "period": 300, "granularity": 300},
    "workload_stabilization": {
        "metrics": [CPU],
        "thresholds": {CPU: 0.1, RAM: 0.1},
        "weights": {f"{CPU}_weight": 1.0, f"{RAM}_weight": 1.0},
        "instance_metrics": {CPU: "host_cpu_usage", RAM: "host_ram_usage"},
        "host_choice": "retry",
        "retry_count": 1,
        "periods": {"instance": 720, "compute_node": 600, "node": 0},
        "aggregation_method": MEANS,
        "granularity": 300,
    },
    "zone_migration": {
        "parallel_total": 6,
        "parallel_per_node": 2,
        "parallel_per_pool": 2,
        "with_attached_volume": False,
    },
}
ROUTE = {"compute_nodes": [{"src_node": "A", "dst_node": "B"}]}
MOVE = {"migration_type": "live", "source_node": "A", "destination_node": None}
ACTIONS = [
    {"action_type": "migrate", "resource_id": "g", "input_parameters": MOVE},
    {"action_type": "stop", "resource_id": "g", "input_parameters": {}},
    {"action_type": "sleep", "input_parameters": {"duration": 1}},
    {"action_type": "nop", "input_parameters": {"message": "hi"}},
    {
        "action_type": "change_nova_service_state",
        "resource_id": "0c9d6c0e-4c0b-4d0a-9a53-6f2f4a1d7e11",
        "input_parameters": {"resource_name": "A", "state": "disabled", "disabled_reason": "x"},
    },
]
ACCEPTED = [
    *((name, {}) for name in DEFAULTS if name not in ("actuator", "host_maintenance")),
    ("actuator", {"actions": ACTIONS}),
    ("actuator", {"actions": []}),
    ("basic", {"migration_attempts": 2.5, "period": 72000.0, "granularity": 60.5}),
    ("basic", {"migration_attempts": -1, "aggregation_method": MEANS | {"instance": "rate:mean"}}),
    ("dummy", {"para1": 10.2, "para2": ""}),
    ("host_maintenance", {"maintenance_node": "A"}),
    ("host_maintenance", {"maintenance_node": "A", "backup_node": ""}),
    ("host_maintenance", {"maintenance_node": "A", "disable_live_migration": True}),
    ("host_maintenance", {"maintenance_node": "A", "disable_cold_migration": True}),
    ("node_resource_consolidation", {"host_choice": "specify"}),
    ("node_resource_consolidation", {"host_choice": "manual"}),
    ("vm_workload_consolidation", {"period": 0.5, "granularity": 60}),
    ("workload_balance", {"metrics": RAM, "threshold": 100, "period": 90.5, "granularity": 30}),
    ("workload_stabilization", {"metrics": [CPU, RAM, CPU], "thresholds": {CPU: 0, RAM: 1}}),
    ("workload_stabilization", {"metrics": [CPU, RAM], "weights": {f"{RAM}_weight": 0}}),
    ("workload_stabilization", {"instance_metrics": {"cpu_util": "compute.node.cpu.percent"}}),
    ("workload_stabilization", {"host_choice": "fullsearch", "retry_count": 1.5}),
    ("workload_stabilization", {"periods": {"instance": 0, "node": 0}, "granularity": 0}),
    ("workload_stabilization", {"aggregation_method": MEANS | {"compute_node": "avg"}}),
    ("zone_migration", ROUTE),
    ("zone_migration", {"compute_nodes": [{"src_node": "A", "dst_node": ""}], "storage_pools": []}),
    ("zone_migration", ROUTE | {"parallel_total": 0, "parallel_per_node": 0}),
    ("zone_migration", ROUTE | {"parallel_per_pool": 0, "with_attached_volume": True}),
    ("zone_migration", ROUTE | {"priority": {"project": ["p"], "compute_node": ["A"]}}),
    ("zone_migration", ROUTE | {"priority": {"storage_pool": ["pool"], "storage": "size"}}),
    *(
        ("zone_migration", ROUTE | {"priority": {"compute": word}})
        for word in ("vcpu_num", "mem_size", "disk_size", "created_at")
    ),
]
LACKING = [
    ("zone_migration", {"storage_pools": [{"src_pool": "a", "dst_pool": "b"}]}, "Cinder volumes"),
    *(
        ("actuator", {"actions": [{"action_type": kind, "input_parameters": {}}]}, kind)
        for kind in ("resize", "shelve", "delete", "volume_migrate")
    ),
]
EAST = {"availability_zones": [{"name": "east"}]}
STORAGE = {"storage": [{"volume_types": [{"name": "fast"}]}]}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    store = Store(f"sqlite:///{tmp_path_factory.mktemp('api')}/trimtab.db")
    upgrade(store)
    yield Api(store)
    store.close()


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    made = Cloud(*"AB").guest("g", "A", 2).guest("h", "B", 1)
    return made.write(tmp_path_factory.mktemp("cloud") / "cloud.json")


def audit(strategy, parameters):
    goal, stored = strategies()[strategy].goal, DEFAULTS[strategy] | parameters
    return {"audit_type": "ONESHOT", "goal": goal, "strategy": strategy, "parameters": stored}


def plan(cloud, strategy, parameters):
    stored = DEFAULTS[strategy] | parameters
    flags = [f"-p{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in stored.items()]
    return trimtab("plan", cloud, "-s", strategy, *flags, "--format", "json")


@pytest.mark.parametrize(("strategy", "parameters"), ACCEPTED)
def test_the_audit_can_be_created_and_planned(api, cloud, strategy, parameters):
    created = api("POST", "/v1/audits", audit(strategy, parameters))
    result = plan(cloud, strategy, parameters)
    assert result.status == 0, result.err
    assert result.json()["parameters"] == created["parameters"]


@pytest.mark.parametrize(("strategy", "parameters", "feature"), LACKING)
def test_a_missing_feature_is_named(api, cloud, strategy, parameters, feature):
    refusal = api.refusal("POST", "/v1/audits", audit(strategy, parameters))
    for message in (refusal, plan(cloud, strategy, parameters).err):
        assert feature in message
        assert "not supported" in message


@pytest.mark.parametrize("parameters", [{"metrics": []}, {"weights": {f"{CPU}_weight": 0}}])
def test_an_audit_with_nothing_to_go_by_is_stored_and_says_so_when_it_runs(api, cloud, parameters):
    api("POST", "/v1/audits", audit("workload_stabilization", parameters))
    assert "needs a weight above 0" in plan(cloud, "workload_stabilization", parameters).err


def test_a_missing_strategy_is_refused_with_the_feature_that_it_needs(cloud):
    result = trimtab("plan", cloud, "-s", "outlet_temperature")
    assert (result.status, "outlet temperature" in result.err) == (2, True)


def test_an_event_audit_may_carry_an_interval_and_times(api):
    extra = {"audit_type": "EVENT", "interval": "60", "end_time": "2020-01-01T00:00:00"}
    created = api("POST", "/v1/audits", audit("dummy", {}) | extra)
    assert (created["interval"], created["end_time"]) == (None, None)


@pytest.mark.parametrize(
    "scope", [[{"compute": [EAST]}, STORAGE], [{"compute": [{"host_aggregates": []}, EAST]}]]
)
def test_watchers_scopes_are_accepted_and_an_audit_keeps_its_templates(api, scope):
    body = {"name": f"template-{len(scope)}", "goal": "dummy", "scope": scope}
    template = api("POST", "/v1/audit_templates", body)["uuid"]
    body = {"audit_type": "ONESHOT", "audit_template_uuid": template, "scope": scope}
    assert api("POST", "/v1/audits", body)["scope"] == scope


def test_a_scope_of_storage_alone_names_the_missing_feature(api):
    body = {"name": "storage", "goal": "dummy", "scope": [STORAGE]}
    assert "Cinder volumes" in api.refusal("POST", "/v1/audit_templates", body)
