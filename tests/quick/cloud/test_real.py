"""What the lab cannot show of `RealCloud`: a failing API, odd hypervisor names, root volumes."""

import json

import pytest
import requests
from keystoneauth1.exceptions import ConnectTimeout

from tests.quick.cloud.canned import refusing
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.acting.records import action_behind, failures_in, record_from
from trimtab.cloud.client.connection import connect
from trimtab.cloud.protocol import Refused
from trimtab.errors import CloudError


@pytest.fixture
def connection(canned):
    return connect("test", retry_waits=(0,))


@pytest.mark.parametrize("status", [400, 403, 409, 429, 500, 503, 504, None])
def test_a_request_is_sent_once_and_only_a_4xx_is_known_to_have_had_no_effect(connection, status):
    cloud, sent = RealCloud(connection), []

    def request(_url, _method, json, **_options):
        sent.append(json)
        if status is None:
            raise ConnectTimeout
        reply = requests.Response()
        reply.status_code, reply.headers["Retry-After"] = status, "7"
        reply._content = b'{"fault": {"message": "Instance a1 is locked"}}'
        return reply

    connection.session.request = request
    with pytest.raises(CloudError) as raised:
        cloud.migrate("a1", "b", "live")
    assert sent == [{"os-migrateLive": {"host": "b", "block_migration": "auto"}}]
    is_refused = isinstance(raised.value, Refused)
    assert is_refused == (status is not None and status < 500)
    if is_refused:
        assert (raised.value.may_pass, raised.value.retry_after) == (status > 403, 7)


@pytest.mark.parametrize(
    ("message", "may_pass"),
    [
        ("Cannot 'os-migrateLive' instance a1 while it is in task_state image_uploading", True),
        ("Service is unavailable at this time.", True),
        ("Feature not supported with instances that have shares.", False),
    ],
)
def test_a_conflict_may_pass_only_if_something_is_busy(connection, message, may_pass):
    cloud, reply = RealCloud(connection), requests.Response()
    reply.status_code = 409
    reply._content = json.dumps({"conflictingRequest": {"message": message}}).encode()
    connection.session.request = lambda *_, **__: reply
    with pytest.raises(Refused, match=message) as raised:
        cloud.migrate("a1", "b", "live")
    assert raised.value.may_pass == may_pass


def test_a_hypervisor_whose_name_is_unlike_its_hosts_is_found(canned, connection):
    canned.add_host("d", node="r4u17")
    (host,) = RealCloud(connection).part([], ["d"]).hosts
    assert (host.name, host.vcpus) == ("d", 16)


def test_a_neighbour_on_a_root_volume_takes_no_disk(canned, connection):
    canned.add_server("on-volume", "c", volumes=["v"])
    canned.hold("on-volume", "rp-c", VCPU=2, MEMORY_MB=2048)
    (neighbour,) = RealCloud(connection).part([], ["c"]).instances
    assert neighbour.volume_backed


@pytest.mark.parametrize("call", ["os-aggregates", "os-server-groups", "servers/detail", "traits"])
def test_a_part_is_whole_or_an_error_that_names_the_call(canned, connection, call):
    canned.servers["a1"]["server_groups"] = ["g0"]
    canned.before = refusing(call, 500)
    with pytest.raises(CloudError, match=call):
        RealCloud(connection).part(["a1"], ["a", "b"])


def test_a_listing_that_skipped_a_cell_does_not_empty_a_host(canned, connection):
    canned.before = refusing("servers/detail", 200, {"servers": []}, times=1)
    assert [guest.id for guest in RealCloud(connection).part([], ["a"]).instances] == ["a1", "a2"]


def test_only_novas_own_404_means_that_a_guest_is_gone(canned, connection):
    cloud = RealCloud(connection)
    assert cloud.guest("unknown") is None
    canned.before = refusing("servers/a1", 404, b"404 page not found")
    with pytest.raises(CloudError, match="servers/a1 failed with HTTP 404"):
        cloud.guest("a1")
    canned.before = refusing("auth/tokens", 404)
    connection.session.invalidate()
    with pytest.raises(CloudError, match="renewing the token at Keystone failed with HTTP 404"):
        cloud.guest("a1")


def test_the_reason_comes_from_the_action_that_made_the_record(canned):
    record = record_from(canned.add_migration("a1", "error", seconds=30) | {"id": 1})
    began = {"next": 29, "resize": 30, "ours": 31, "earlier": 90}
    actions = [
        {"request_id": name, "action": "resize" if name == "resize" else "live-migration"}
        | {"start_time": canned.stamp(seconds=ago)}
        for name, ago in began.items()
    ]
    assert action_behind(record, actions) == "ours"
    events = [
        {"event": "conductor_live_migrate_instance", "result": "Error", "details": "No host."},
        {"event": "compute_check", "result": "Error"},
        {"event": "compute_other", "result": "Success"},
    ]
    assert failures_in({"events": events}) == "compute_check failed; No host."


@pytest.mark.parametrize(
    ("headers", "may_pass"), [({}, True), ({"X-OpenStack-Request-Id": "r"}, False)]
)
def test_only_novas_own_404_on_a_request_is_final(connection, headers, may_pass):
    cloud, reply = RealCloud(connection), requests.Response()
    reply.status_code = 404
    reply.headers.update(headers)
    connection.session.request = lambda *_, **__: reply
    with pytest.raises(Refused) as raised:
        cloud.migrate("a1", "b", "live")
    assert raised.value.may_pass == may_pass
