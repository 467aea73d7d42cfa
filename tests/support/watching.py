"""Make audits through a `Served` API, and watch what comes of them."""

import time

from tests.support.lab import wait_for

ENDED = ("SUCCEEDED", "FAILED", "CANCELLED", "SUPERSEDED")


def fetch(served, path):
    reply = served.call("GET", f"/v1/{path}")
    assert reply.ok, reply.text
    return reply.json()


def until(served, path, condition):
    """The reply, once the condition holds for it. Errors are waited out."""
    seen = [None]

    def holds():
        time.sleep(0.3)  # The lab needs the cores.
        seen[0] = reply = served.call("GET", f"/v1/{path}")
        return reply.ok and condition(reply.json())

    try:
        wait_for(holds, path)
    except TimeoutError as error:
        raise TimeoutError(f"{error}: {seen[0].text}\n{served.log.read_text()}") from None
    return seen[0].json()


def ended(served, kind, uuid):
    return until(served, f"{kind}/{uuid}", lambda record: record["state"] in ENDED)


def new_audit(served, goal, strategy, audit_type="ONESHOT", **fields):
    body = {"goal": goal, "strategy": strategy, "audit_type": audit_type, **fields}
    reply = served.call("POST", "/v1/audits", body)
    assert reply.ok, reply.text
    return reply.json()["uuid"]


def plans_of(served, audit):
    return fetch(served, f"action_plans/detail?audit_uuid={audit}")["action_plans"]


def only_plan(served, audit):
    record = ended(served, "audits", audit)
    assert record["state"] == "SUCCEEDED", record["status_message"]
    (plan,) = plans_of(served, audit)
    return plan
