import pytest

from tests.support.stored_records import add_plan, replacing
from trimtab.service.store.tables import Action, ActionPlan

STATES = ("RECOMMENDED", "PENDING", "ONGOING", "CANCELLING", "CANCELLED", "SUCCEEDED", "SUPERSEDED")
ALLOWED = {
    ("RECOMMENDED", "PENDING"),
    ("RECOMMENDED", "CANCELLED"),
    ("PENDING", "CANCELLED"),
    ("ONGOING", "CANCELLING"),
}


@pytest.mark.parametrize("old", STATES)
def test_a_plan_changes_state_only_as_in_watcher(api, old):
    for new in set(STATES) - {old}:
        uuid = add_plan(api.store, old)
        reply = api.send("PATCH", f"/v1/action_plans/{uuid}", replacing(state=new))
        expected = (200, new) if (old, new) in ALLOWED else (400, old)
        assert (reply.status_code, api.store.get(ActionPlan, uuid).state) == expected
        actions = {action.state for action in api.store.find(Action, Action.plan_uuid == uuid)}
        assert actions == {"CANCELLED" if expected == (200, "CANCELLED") else "PENDING"}


@pytest.mark.parametrize("state", STATES)
def test_a_plan_is_deleted_with_its_actions_unless_it_is_running(api, state):
    reply = api.send("DELETE", f"/v1/action_plans/{add_plan(api.store, state)}")
    expected = (400, 2) if state in ("PENDING", "ONGOING", "CANCELLING") else (204, 0)
    assert (reply.status_code, len(api.store.find(Action))) == expected


def test_a_plan_that_an_operator_starts_is_no_longer_automatic(api):
    uuid = add_plan(api.store, automatic=True)
    assert api("POST", f"/v1/action_plans/{uuid}/start", {})["state"] == "PENDING"
    assert not api.store.get(ActionPlan, uuid).automatic


def test_an_action_can_be_skipped_until_its_plan_starts(api):
    add_plan(api.store)
    first, second = (f"/v1/actions/{action.uuid}" for action in api.store.find(Action))
    skip = replacing(state="SKIPPED", status_message="busy")
    assert "Minimum required version is 1.5" in api.refusal("PATCH", first, skip, version="1.4")
    assert api.refusal("PATCH", first, replacing(state="SUCCEEDED")).startswith("409 State trans")
    assert api("PATCH", first, skip)["status_message"] == "Action skipped by user. Reason: busy"
    api.store.swap(ActionPlan, state="ONGOING")
    assert api.refusal("PATCH", second, skip).startswith("409 The plan is ONGOING")
    assert [action.state for action in api.store.find(Action)] == ["SKIPPED", "PENDING"]


def test_efficacy_is_split_into_watchers_two_lists(api):
    efficacy = {"instances_count": 8, "live_migrations_count": 25.0}
    plan = api("GET", f"/v1/action_plans/{add_plan(api.store, efficacy=efficacy)}")
    lists = plan["efficacy_indicators"], plan["global_efficacy"]
    shown = [[(each["name"], each["value"], each["unit"]) for each in part] for part in lists]
    assert shown == [[("instances_count", 8.0, None)], [("live_migrations_count", 25.0, "%")]]


def test_the_next_page_keeps_the_filter(api):
    wanted = add_plan(api.store, actions=3)
    add_plan(api.store)
    first = api("GET", f"/v1/actions?action_plan_uuid={wanted}&limit=2")
    last = api("GET", first["next"])
    assert [each["action_plan_uuid"] for each in first["actions"] + last["actions"]] == [wanted] * 3
    assert "next" not in last
