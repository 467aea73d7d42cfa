"""GET /v1/history, and the record of who did what."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.stored_records import add_move, add_plan, replacing
from trimtab.service.store.tables import ActionPlan

NOON = datetime(2030, 1, 31, 12, tzinfo=UTC)


def told(api, query=""):
    events = api("GET", f"/v1/history/events{query}")["events"]
    return [(each["verb"], each["subject_type"], each["detail"]) for each in reversed(events)]


def test_filters_combine_and_pages_miss_and_repeat_nothing(api):
    rng, rows = random.Random(1), []
    for hour in range(40):
        source, destination = rng.sample("abc", 2)
        facts = {"source": source, "destination": destination, "project_id": rng.choice("pq")}
        at = NOON + timedelta(hours=hour)
        rows.insert(0, add_move(api.store, instance=rng.choice("xy"), started_at=at, **facts))
    middle = NOON + timedelta(hours=20)
    tests = {
        "instance=x": lambda row: row.instance == "x",
        "host=a": lambda row: "a" in (row.source, row.destination),
        "project=q": lambda row: row.project_id == "q",
        "since=2030-01-31T20:00:00+02:00": lambda row: row.started_at >= NOON + timedelta(hours=6),
        "until=2030-02-01T08:00Z": lambda row: row.started_at < middle,
    }
    for chosen in [[], *([each] for each in tests), list(tests)[:3], list(tests)[1:]]:
        seen, path = [], f"/v1/history?{'&'.join([*chosen, 'limit=7'])}"
        while path:
            page = api("GET", path)
            seen, path = seen + [each["uuid"] for each in page["history"]], page.get("next")
        assert seen == [row.uuid for row in rows if all(tests[each](row) for each in chosen)] != []


@pytest.mark.parametrize(
    ("query", "refusal"),
    [
        ("since=yesterday", "400 since must be a time such as"),
        ("until=0001-01-01T00:00%2B01:00", "400 until must be a time such as"),
        ("since=999999w", "400 since must be a time such as"),
        ("since=2030-01-31&until=2030-01-31", "400 until must come after since"),
        ("instance=", "400 instance is empty"),
        ("guest=x", "400 Unknown query parameter"),
        ("limit=0", "400 limit must be"),
        ("marker=x", "404 The marker"),
    ],
)
def test_a_wrong_query_is_refused(api, query, refusal):
    assert api.refusal("GET", f"/v1/history?{query}").startswith(refusal)


def test_each_change_of_an_audit_is_recorded_and_outlives_it(api):
    body = {"audit_type": "EVENT", "goal": "workload_balancing", "strategy": "workload_balance"}
    audit = api("POST", "/v1/audits", body | {"name": "alarm"})
    path = "/v1/audits/alarm"
    for _ in range(2):  # The second time changes nothing.
        api("POST", "/v1/webhooks/alarm")
        api("PATCH", path, replacing(parameters={"threshold": 60}, auto_trigger=True))
    for state in ("ONGOING", "SUSPENDED", "ONGOING", "CANCELLED"):
        api("PATCH", path, replacing(state=state))
    assert api.refusal("PATCH", path, replacing(state="ONGOING")).startswith("400")
    api("DELETE", path)
    events = told(api, f"?audit={audit['uuid']}")
    verbs = "created triggered changed started paused resumed cancelled deleted"
    assert [verb for verb, _, _ in events] == verbs.split()
    assert events[2][2] == "auto_trigger: false -> true; parameters.threshold: 25.0 -> 60.0"


def test_plans_actions_templates_and_the_switch_are_recorded(api):
    plan, running = add_plan(api.store), add_plan(api.store, "ONGOING")
    action = api("GET", f"/v1/actions?action_plan_uuid={plan}")["actions"][0]["uuid"]
    for _ in range(2):
        api("PATCH", f"/v1/actions/{action}", replacing(state="SKIPPED", status_message="busy"))
        api("POST", f"/v1/action_plans/{plan}/start")
        api("PUT", "/v1/automation", {"paused": True, "reason": "upgrade"})
    assert api.store.get(ActionPlan, plan).started_by == "a local user"
    api("PATCH", f"/v1/action_plans/{plan}", replacing(state="CANCELLED"))
    api("PATCH", f"/v1/action_plans/{running}", replacing(state="CANCELLING"))
    api("DELETE", f"/v1/action_plans/{plan}")
    api("PUT", "/v1/automation", {"paused": False})
    api("POST", "/v1/audit_templates", {"name": "t", "goal": "dummy"})
    api("PATCH", "/v1/audit_templates/t", replacing(name="u"))
    api("DELETE", "/v1/audit_templates/u")
    assert told(api) == [
        ("skipped", "action", "busy"),
        ("started", "action_plan", None),
        ("paused", "automation", "upgrade"),
        ("cancelled", "action_plan", "before it started"),
        ("cancelled", "action_plan", "while it ran"),
        ("deleted", "action_plan", None),
        ("resumed", "automation", None),
        ("created", "audit_template", None),
        ("changed", "audit_template", 'name: "t" -> "u"'),
        ("deleted", "audit_template", None),
    ]
    assert len(told(api, f"?plan={plan}&user=a local user")) == 4
    assert not told(api, "?user=nobody")
