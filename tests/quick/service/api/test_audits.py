import json
import re
from datetime import UTC, datetime
from urllib.parse import quote

import pytest

from tests.support.stored_records import replacing
from trimtab.service.goals import strategies
from trimtab.service.store.tables import Audit
from trimtab.strategies.missing import MISSING_GOALS, MISSING_STRATEGIES
from trimtab.strategies.parameters import parse_parameters

DUMMY = {"audit_type": "ONESHOT", "goal": "dummy"}
REPEATING = DUMMY | {"audit_type": "CONTINUOUS", "interval": "60"}
SCOPE = [{"compute": [{"availability_zones": [{"name": "east"}]}]}]
TEMPLATE = {"name": "t", "goal": "dummy", "strategy": "dummy", "scope": SCOPE}
REQUIRED = {
    "host_maintenance": {"maintenance_node": "a"},
    "actuator": {"actions": [{"action_type": "nop", "input_parameters": {"message": "hi"}}]},
    "zone_migration": {"compute_nodes": [{"src_node": "a"}]},
    "defragment": {"flavor": "large", "count": 1},
}


@pytest.mark.parametrize("name", strategies())
def test_each_strategy_is_offered_with_its_schema_and_defaults(api, name):
    kind, given = strategies()[name].parameters_type, REQUIRED.get(name, {})
    shown = api("GET", f"/v1/strategies/{name}")
    body = DUMMY | {"goal": shown["goal_uuid"], "strategy": shown["uuid"], "parameters": given}
    filled = api("POST", "/v1/audits", body)["parameters"]
    assert set(shown["parameters_spec"]["properties"]) == set(filled) >= {"cooldown"}
    assert "$ref" not in json.dumps(shown)
    assert parse_parameters(kind, filled, name) == parse_parameters(kind, given, name)


def test_watchers_others_are_refused_with_what_is_missing(api):
    for kind, missing in (("strategy", MISSING_STRATEGIES), ("goal", MISSING_GOALS)):
        for name, reason in missing.items():
            expected = f"400 trimtab does not offer Watcher's {kind} {name}: {reason}."
            assert api.refusal("POST", "/v1/audits", DUMMY | {kind: name}) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (DUMMY | {"goal": "dumy"}, "404 Goal 'dumy' could not be found. Did you mean 'dummy'?"),
        ({"audit_type": "ONESHOT"}, "400 Give either a goal or"),
        (DUMMY | {"audit_template_uuid": "t"}, "400 Give either a goal or"),
        ({"audit_type": "EVENT", "audit_template_uuid": "t"}, "400 Audit template 't' could not"),
        (
            DUMMY | {"audit_type": "DAILY"},
            "400 The body is not valid: audit_type: 'DAILY' is not allowed. Give one of ONE",
        ),
        (
            DUMMY | {"state": "ONGOING"},
            "400 The body is not valid: unknown field `state`. Give",
        ),
        (DUMMY | {"strategy": "basic"}, "400 The strategy basic serves the goal server_consol"),
        (DUMMY | {"parameters": {"para1": 2}}, "400 Parameters belong to a strategy"),
        (DUMMY | {"strategy": "dummy", "parameters": {"para1": 99}}, "400 parameter para1=99"),
        (DUMMY | {"strategy": "dummy", "parameters": {"para1": '"\\ud800"'}}, "400 parameter"),
        (DUMMY | {"goal": "cluster_maintaining"}, "400 host_maintenance needs the parameter"),
        (DUMMY | {"interval": "60"}, "400 Only a CONTINUOUS audit takes interval"),
        (DUMMY | {"audit_type": "CONTINUOUS"}, "400 A CONTINUOUS audit needs an interval"),
        (REPEATING | {"interval": "61 * * * *"}, "400 interval '61 * * * *': expected seconds, or"),
        (REPEATING | {"interval": 0}, "400 interval '0': expected from 1 to"),
        (REPEATING | {"end_time": "noon"}, "400 end_time must be a time such as"),
        (REPEATING | {"end_time": "0001-01-01T00:00+09:00"}, "400 end_time must be a time"),
        (REPEATING | {"start_time": "2031-01-01", "end_time": "2030-01-01"}, "400 end_time must c"),
        (DUMMY | {"scope": [{"compute": [{"zones": []}]}]}, "400 The scope is not valid: unknown"),
        (DUMMY | {"scope": ["east"]}, "400 The scope is not valid: the scope: expected"),
        (
            DUMMY | {"name": "a" * 64},
            "400 The body is not valid: name: expected text with a length of at most 63",
        ),
        (
            DUMMY | {"name": "\x1b[2J"},
            "400 The body is not valid: name: expected text without control",
        ),
        (DUMMY | {"name": "detail"}, "400 'detail' cannot be a name"),
    ],
)
def test_a_bad_audit_is_refused_with_its_cause(api, body, expected):
    assert api.refusal("POST", "/v1/audits", body).startswith(expected)
    assert not api.store.find(Audit)


def test_an_audit_overlays_its_template_and_outlives_it(api):
    defaults = {"default_parameters": {"para1": 5, "para2": "kept"}}
    api("POST", "/v1/audit_templates", TEMPLATE | defaults)
    body = {"audit_type": "ONESHOT", "audit_template_uuid": "T", "parameters": {"para1": 7}}
    assert "has a scope" in api.refusal("POST", "/v1/audits", body | {"scope": []})
    reply = api.send("POST", "/v1/audits", body)
    api("DELETE", "/v1/audit_templates/t")
    audit = api("GET", reply.headers["Location"])
    assert (reply.status_code, audit) == (201, reply.json)
    assert (audit["parameters"]["para1"], audit["parameters"]["para2"]) == (7, "kept")
    assert (audit["scope"], audit["state"], audit["name"][:6]) == (SCOPE, "PENDING", "dummy-")


def test_a_templates_parameters_may_be_partial_but_stay_with_their_strategy(api):
    drain = {"goal": "cluster_maintaining", "strategy": "host_maintenance"}
    body = TEMPLATE | drain | {"default_parameters": {"backup_node": "b"}}
    assert api.refusal("POST", "/v1/audit_templates", body, version="1.6").startswith("406")
    api("POST", "/v1/audit_templates", body)
    path, change = "/v1/audit_templates/t", replacing(goal="dummy", strategy="dummy")
    assert api.refusal("PATCH", path, change).startswith("409 default_parameters are for host_m")
    assert "no parameter 'x'" in api.refusal("PATCH", path, replacing(default_parameters={"x": 1}))
    changed = api("PATCH", path, [*change, {"op": "remove", "path": "/default_parameters"}])
    assert (changed["strategy_name"], changed["default_parameters"]) == ("dummy", {})


@pytest.mark.parametrize(
    ("patch", "expected"),
    [
        (replacing(state="SUCCEEDED"), "400 State transition not allowed: (PENDING -> SUCCEEDED)"),
        (replacing(name="new", interval="junk"), "400 interval 'junk'"),
        (replacing(scope=[{"exclude": 3}]), "400 The scope is not valid"),
        (
            replacing(auto_trigger="yes"),
            "400 /auto_trigger is not valid: expected true or false, but found text",
        ),
        (replacing(uuid="x"), "400 The path '/uuid' cannot be changed."),
        ([{"op": "remove", "path": "/interval"}], "400 A CONTINUOUS audit needs an interval"),
        ([{"op": "remove", "path": "/goal"}], "400 /goal cannot be removed."),
        ([{"op": "add", "path": "/name"}], "400 To add /name, give a value."),
        (
            [{"op": "move", "path": "/name"}],
            "400 The body is not valid: item 1, op: 'move' is not allowed",
        ),
        ({"state": "CANCELLED"}, "400 The body is not valid: expected a list, but found an object"),
    ],
)
def test_a_bad_patch_changes_nothing(api, patch, expected):
    before = api("POST", "/v1/audits", REPEATING | {"name": "a"})
    assert api.refusal("PATCH", "/v1/audits/a", patch).startswith(expected)
    assert api("GET", "/v1/audits/a") == before


def test_a_new_timetable_makes_the_engine_work_out_the_next_run(api):
    api("POST", "/v1/audits", REPEATING | {"name": "a"})
    api.store.swap(Audit, state="ONGOING", next_run_time=datetime(2031, 1, 1, tzinfo=UTC))
    assert api("GET", "/v1/audits/a")["next_run_time"] == "2031-01-01T00:00:00"
    audit = api("PATCH", "/v1/audits/a", replacing(interval=5, end_time="2032-01-01T02:00+02:00"))
    shown = audit["interval"], audit["end_time"], audit["next_run_time"]
    assert shown == ("5", "2032-01-01T00:00:00", None)


def test_only_a_waiting_event_audit_is_triggered_and_only_an_idle_one_deleted(api):
    api("POST", "/v1/audits", DUMMY | {"name": "once"})
    api("POST", "/v1/audits", DUMMY | {"name": "event", "audit_type": "EVENT"})
    assert api.send("POST", "/v1/webhooks/event", {"alarm": 1}, version=None).status_code == 202
    assert "this is ONESHOT" in api.refusal("POST", "/v1/webhooks/once", {})
    assert [bool(audit.triggered_at) for audit in api.store.find(Audit)] == [False, True]
    refusal = api.refusal("DELETE", "/v1/audits/event")
    assert refusal == "400 Couldn't delete when state is 'PENDING'."
    api("PATCH", "/v1/audits/event", replacing(state="CANCELLED"))
    assert "is CANCELLED" in api.refusal("POST", "/v1/webhooks/event", {})
    api("DELETE", "/v1/audits/event")
    assert api.refusal("GET", "/v1/audits/event") == "404 Audit 'event' could not be found."


ODD_VALUES = (None, True, -1, 10**30, 1e308, "", "\0", "٣", "dummy", [], [[]], [{}], {"": {}})


@pytest.mark.parametrize("resource", ["audits", "audit_templates"])
def test_no_value_of_any_field_is_a_fault_of_the_server(api, resource):
    body = REPEATING if resource == "audits" else TEMPLATE
    record = api("POST", f"/v1/{resource}", body | {"name": "a", "strategy": "dummy"})
    path = record["links"][0]["href"]
    fields = re.findall(r" /(\w+)", api.refusal("PATCH", path, replacing(x=1)).partition(":")[2])
    assert "scope" in fields
    for field in fields:
        for value in ODD_VALUES:
            status = api.send("PATCH", path, replacing(**{field: value})).status_code
            assert status in (200, 400), (field, value)
    assert api("GET", path)["uuid"] == record["uuid"]


@pytest.mark.parametrize("name", ["east/rack 1", "/a", "a/", "a//b", "a/detail", "50%?#", "a\nb"])
def test_any_name_leads_to_its_record(api, name):
    for kind, extra in (("audits", {"audit_type": "EVENT"}), ("audit_templates", {})):
        for each in ("a", name):
            made = api("POST", f"/v1/{kind}", {"name": each, "goal": "dummy", **extra})
        path = f"/v1/{kind}/{quote(name)}"
        assert api("GET", path)["uuid"] == made["uuid"]
        assert api("PATCH", path, replacing(goal="dummy"))["uuid"] == made["uuid"]
        assert len(api("GET", f"/v1/{kind}/")[kind]) == len(api("GET", f"/v1/{kind}/detail/")[kind])
    assert api.send("POST", f"/v1/webhooks/{quote(name)}").status_code == 202
    assert [each.name for each in api.store.find(Audit) if each.triggered_at] == [name]
    assert api.send("DELETE", path).status_code == 204
    assert [each["name"] for each in api("GET", "/v1/audit_templates")["audit_templates"]] == ["a"]


def test_a_missing_field_is_named(api):
    expected = "400 The body is not valid: missing required field `paused`"
    assert api.refusal("PUT", "/v1/automation", {}) == expected


BALANCING = {"goal": "workload_balancing", "strategy": "workload_balance"}
BOTH = {"instance_ram_usage": 85, "instance_cpu_usage": 60}


def test_the_schema_of_thresholds_names_the_metrics_and_an_audit_takes_no_other(api):
    schema = api("GET", "/v1/strategies/workload_balance")["parameters_spec"]["properties"]
    assert schema["thresholds"]["propertyNames"]["anyOf"] == schema["metrics"]["anyOf"]
    assert "allocated_ram" in schema["metrics"]["anyOf"][0]["enum"]
    for wrong in ({"cpu": 60}, {"instance_ram_usage": 0.85}):
        body = DUMMY | BALANCING | {"parameters": {"thresholds": wrong}}
        assert api.refusal("POST", "/v1/audits", body).startswith("400 parameter thresholds")


def test_thresholds_replace_the_threshold_of_a_template_or_of_the_stored_audit(api):
    template = BALANCING | {"name": "t", "default_parameters": {"threshold": 30}}
    api("POST", "/v1/audit_templates", template)
    body = {"audit_type": "EVENT", "audit_template_uuid": "t", "parameters": {"thresholds": BOTH}}
    audit = api("POST", "/v1/audits", body)
    assert audit["parameters"]["threshold"] == 85
    edited = audit["parameters"] | {"thresholds": BOTH | {"instance_ram_usage": 70}}
    found = api("PATCH", f"/v1/audits/{audit['uuid']}", replacing(parameters=edited))["parameters"]
    assert (found["threshold"], found["thresholds"]) == (70, edited["thresholds"])
