"""What all routes share, and the routes that only report."""

import io
from datetime import timedelta

import pytest

from tests.support.stored_records import Api, add_plan
from trimtab.demo.generate import generate_cloud
from trimtab.service.api.app import ROUTES
from trimtab.service.api.bodies import DEEPEST_BODY, LARGEST_BODY
from trimtab.service.store.changes import automation
from trimtab.service.store.columns import now
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, pack, put_document
from trimtab.service.store.tables import Member

AUDIT = {"name": "a", "audit_type": "EVENT", "goal": "dummy"}


def test_each_version_adds_its_fields(api):
    api("POST", "/v1/audits", AUDIT)
    fields = [set(api("GET", "/audits/a/", version=f"1.{n}")) for n in range(8)]
    added = {n: fields[n] - fields[n - 1] for n in range(1, 8) if fields[n] != fields[n - 1]}
    assert added == {1: {"start_time", "end_time"}, 2: {"force"}, 5: {"status_message"}}


@pytest.mark.parametrize(
    ("asked", "status", "echo"),
    [
        (None, 200, "infra-optim 1.0"),
        ("latest", 200, "infra-optim 1.7"),
        ("1.3, compute 2.90", 200, "infra-optim 1.3"),
        ("1.8", 406, None),
        ("two", 406, None),
    ],
)
def test_the_version_is_negotiated(api, asked, status, echo):
    reply = api.send("GET", "/v1/goals", version=asked)
    assert (reply.status_code, reply.headers.get("OpenStack-API-Version")) == (status, echo)
    assert reply.headers["OpenStack-API-Maximum-Version"] == "1.7"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"", "400 The request needs a body"),
        (b'{"name": ', "400 The body cannot be read: the JSON is truncated"),
        (b'{"name": "\xff"}', "400 The body cannot be read"),
        (b'{"name": "\\ud800"}', "400 The body cannot be read"),
        (b"[NaN]", "400 The body cannot be read"),
        (
            b"[" * DEEPEST_BODY + b"]" * DEEPEST_BODY,
            "400 The body is not valid: expected an object",
        ),
        (b"[" * 33 + b"]" * 33, "400 A body may be nested at most 32 deep."),
        (b"[" * 500_000, "400 A body may be nested at most 32 deep."),
        (b" " * (LARGEST_BODY + 1), "413 A body may have at most 1,048,576 bytes."),
    ],
    ids=range(9),
)
def test_a_body_that_cannot_be_read_is_refused(api, body, expected):
    assert api.refusal("POST", "/v1/audits", body).startswith(expected)


def test_an_endless_body_of_no_stated_length_is_not_read_to_its_end(api):
    stream = io.BytesIO(bytes(3 * LARGEST_BODY))
    chunked = {"wsgi.input": stream, "wsgi.input_terminated": True, "CONTENT_LENGTH": ""}
    assert api.refusal("POST", "/v1/audits", environ_overrides=chunked).startswith("413")
    assert stream.tell() == LARGEST_BODY + 1


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/v1/audits?limit=0", "400 limit must be"),
        ("/v1/goals?limit=-1", "400 limit must be"),
        ("/v1/audits?sort_key=owner", "400 sort_key must be one of"),
        ("/v1/audits?sort_dir=up", "400 sort_dir must be"),
        ("/v1/audits?marker=x", "404 The marker 'x'"),
        ("/v1/strategies?marker=x", "404 The marker 'x'"),
        ("/v1/audits?gaol=dummy", "400 Unknown query parameter 'gaol'"),
        ("/v1/actions?audit_uuid=a&action_plan_uuid=b", "400 Filter by"),
        ("/v1/data_model?data_model_type=storage", "404 The data model 'storage'"),
        ("/v1/data_model", "503 The cloud has not been read yet"),
        ("/v1/nothing", "404 Not Found"),
        ("/v1/webhooks/a", "405 Method Not Allowed"),
    ],
)
def test_a_bad_query_is_refused(api, path, expected):
    assert api.refusal("GET", path).startswith(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"environ_base": {"REMOTE_ADDR": "192.0.2.1"}},
        {"headers": {"Host": "example.org"}},
        {"headers": {"Origin": "https://example.org"}},
        {"headers": {"X-Forwarded-For": "192.0.2.1"}},
    ],
)
def test_without_keystone_only_local_programs_are_served(api, options):
    assert api.refusal("POST", "/v1/audits", AUDIT, **options).startswith("403")


def test_the_data_model_has_a_row_for_each_guest_in_an_audits_scope(api):
    cloud = generate_cloud()
    with api.store.writing() as session:
        put_document(session, CLOUD, "snapshot", pack(cloud))
    guest = cloud.instances[0]
    rules = [{"compute_nodes": [{"name": h.name} for h in cloud.hosts if h.name != guest.host]}]
    rules.append({"instances": [{"uuid": guest.id}]})
    audit = api("POST", "/v1/audits", AUDIT | {"scope": [{"exclude": rules}]})
    rows = api("GET", f"/v1/data_model?audit_uuid={audit['uuid']}")["context"]
    expected = {each.id: each is guest for each in cloud.instances if each.host == guest.host}
    assert {row["server_uuid"]: row["server_watcher_exclude"] for row in rows} == expected
    everything = api("GET", "/v1/data_model", version="1.5")["context"]
    assert {row["node_hostname"] for row in everything} == {host.name for host in cloud.hosts}
    assert set(rows[0]) - set(everything[0]) == {"server_pinned_az", "server_flavor_extra_specs"}
    assert api.refusal("GET", "/v1/data_model", version="1.2").startswith("406")


def test_a_host_is_two_services_which_fail_when_it_is_silent(api):
    for host, seconds in (("gone", 600), ("restarted", 600), ("restarted", 0)):
        api.store.add(Member(host=host, last_seen_up=now() - timedelta(seconds=seconds)))
    listed = [(each["host"], each["status"]) for each in api("GET", "/v1/services")["services"]]
    assert listed == [("gone", "FAILED")] * 2 + [("restarted", "ACTIVE")] * 2
    assert api("GET", "/v1/services/watcher-applier") == api("GET", "/v1/services/4")


def test_the_pause_switch_is_stored_and_measured(api):
    add_plan(api.store, actions=3)
    api("PUT", "/v1/automation", {"paused": True, "reason": "upgrade"})
    with api.store.reading() as session:
        assert automation(session).paused
    assert api("GET", "/v1/automation")["reason"] == "upgrade"
    metrics = api.send("GET", "/metrics").text
    assert "trimtab_automation_paused 1.0" in metrics
    assert 'trimtab_actions{state="PENDING"} 3.0' in metrics
    assert 'trimtab_requests_total{route="PUT /v1/automation",status="200"}' in metrics


def test_a_database_that_is_away_is_a_503(tmp_path, caplog):
    api = Api(Store(f"sqlite:///{tmp_path}/missing/trimtab.db"))
    assert api.refusal("GET", "/healthcheck") == "503 The database cannot be used now. Try again."
    reply = api.send("GET", "/metrics")
    assert "trimtab_database_up 0.0" in reply.text
    assert reply.headers["X-OpenStack-Request-Id"].startswith("req-")
    assert "unable to open database file" in caplog.text


def test_the_openapi_document_has_every_route(api):
    paths = api("GET", "/v1/openapi.json")["paths"]
    described = {
        (m.upper(), path) for path in paths for m in paths[path] if paths[path][m]["summary"]
    }
    assert described == {(route.method, route.path) for route in ROUTES}
