"""Records as an engine would leave them, and the API in this process with no engine."""

import json

from sqlalchemy import insert
from werkzeug.test import Client

from trimtab.config.service_settings import ApiOptions
from trimtab.config.settings import Settings
from trimtab.service.api.app import create_app
from trimtab.service.store.columns import now
from trimtab.service.store.tables import Action, ActionPlan, MoveRecord, new_uuid

NOAUTH = Settings(api=ApiOptions(auth_strategy="noauth"))


def add_plan(store, state="RECOMMENDED", actions=2, audit_uuid=None, **fields):
    """Returns its uuid."""
    fields = {"strategy": "dummy", "audit_uuid": audit_uuid or new_uuid(), **fields}
    plan = store.add(ActionPlan(state=state, **fields))
    rows = [
        {"plan_uuid": plan.uuid, "key": f"action-{n}", "action_type": "nop"} for n in range(actions)
    ]
    with store.writing() as session:
        session.execute(insert(Action), rows)
    return plan.uuid


def add_move(store, **fields):
    """A record in the history, of a move that has just been done."""
    usual = {"instance": "g", "source": "a", "destination": "b", "migration_type": "live"}
    usual |= {"started_at": now(), "ended_at": now(), "result": "done", "strategy": "actuator"}
    usual |= {name: new_uuid() for name in ("uuid", "plan_uuid", "audit_uuid")}
    return store.add(MoveRecord(**usual | {"requested_by_type": "user"} | fields))


class Api:
    def __init__(self, store, settings=NOAUTH):
        self.store, self.client = store, Client(create_app(settings, store))

    def send(self, method, path, body=None, version="latest", headers=(), **options):
        asked = {"OpenStack-API-Version": f"infra-optim {version}"} if version else {}
        options = {"environ_base": {"REMOTE_ADDR": "127.0.0.1"}, **options}
        if body is not None:
            options["data"] = body if isinstance(body, bytes) else json.dumps(body)
        return self.client.open(path, method=method, headers=asked | dict(headers), **options)

    def __call__(self, method, path, body=None, **options):
        """The JSON of a reply that must be a success."""
        reply = self.send(method, path, body, **options)
        assert reply.status_code < 300, reply.text
        return reply.json

    def refusal(self, method, path, body=None, **options):
        """Such as `404 Goal 'x' could not be found.`"""
        reply = self.send(method, path, body, **options)
        assert reply.status_code >= 400, reply.text
        return f"{reply.status_code} {json.loads(reply.json['error_message'])['faultstring']}"


def replacing(**values):
    return [{"op": "replace", "path": f"/{name}", "value": each} for name, each in values.items()]
