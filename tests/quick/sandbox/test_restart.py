"""A sandbox that goes on from its state file shows the cloud that it showed before."""

import json

import pytest
import requests

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab.sandbox.state import read_state
from trimtab.sandbox.world import DEFAULT_IMAGE

READS = (
    "/servers/detail?all_tenants",
    "/servers/detail?all_tenants&deleted",
    "/servers/detail?all_tenants&changes-since=2001-01-01",
    "/servers/x/os-instance-actions",
    "/servers/y/os-instance-actions",
    "/os-migrations",
    "/flavors/detail",
    "/os-aggregates",
    "/os-server-groups",
    "/os-keypairs",
)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.json"


@pytest.fixture
def nova(serve, state):
    cloud = Cloud("a", "b").host("off", status="disabled").guest("x", "a").guest("y", "a")
    return serve(cloud.guest("z", "b").group("soft-affinity", "x").snapshot(), state=state)


@pytest.fixture
def restart(serve, state):
    def restart(nova):
        nova.sandbox.stop()
        snapshot, extras = read_state(state)
        return serve(snapshot, state=state, extras=extras)

    return restart


def move(nova, server, host):
    assert nova.do(server, "os-migrateLive", {"host": host, "block_migration": "auto"}) == 202
    return nova.compute.get("/os-migrations").json()["migrations"][0]


def test_the_default_image_is_kept_though_no_guest_has_it(nova, restart, state):
    nova = restart(nova)
    assert DEFAULT_IMAGE in read_state(state)[0].images
    assert trimtab("place", state, "--flavor", "flavor-x", "--image", DEFAULT_IMAGE.id).status == 0
    assert nova.server(nova.boot("new", flavor="flavor-x"))["status"] == "ACTIVE"


def test_every_listing_is_the_same_after_two_restarts(nova, restart):
    nova.boot("new", flavor="flavor-x")
    nova.boot("too large", flavor=nova.flavor("huge", 9999))
    nova.aggregate("pool", ["b"], {"cpu": "e7"})
    move(nova, "x", "b")
    refused = move(nova, "x", "off")
    nova.do("y", "resize", {"flavorRef": nova.flavor("wide", 2, disk_gb=50)})
    nova.do("y", "confirmResize")
    nova.compute.delete("/servers/z")
    nova.compute.delete("/flavors/flavor-z")
    reads = *READS, f"/servers/x/os-instance-actions/req-{refused['uuid']}"
    before = {path: nova.compute.get(path).json() for path in reads}
    assert [each["status"] for each in before["/os-migrations"]["migrations"]] == [
        "confirmed",
        "error",
        "completed",
    ]
    nova = restart(restart(nova))
    assert {path: nova.compute.get(path).json() for path in reads} == before
    assert nova.do("y", "resize", {"flavorRef": "flavor-y"}) == 202  # Back to its first disk.


def test_a_migrations_id_is_not_used_again(nova, restart):
    first = move(nova, "x", "b")
    nova.compute.delete("/servers/x")
    second = move(restart(nova), "y", "b")
    assert second["id"] > first["id"] and second["uuid"] != first["uuid"]


def test_a_file_with_no_history_gives_the_moves_that_its_snapshot_shows(nova, serve, state):
    move(nova, "x", "b")
    nova.sandbox.stop()
    tree = json.loads(state.read_text())
    state.write_text(json.dumps(tree | {"sandbox": {"id": tree["sandbox"]["id"]}}))
    snapshot, extras = read_state(state)
    (record,) = serve(snapshot, extras=extras).compute.get("/os-migrations").json()["migrations"]
    assert (record["instance_uuid"], record["dest_compute"]) == ("x", "b")


@pytest.mark.parametrize("unknown", ["", "another cloud's", "sandbox-", "sandbox-xyz"])
def test_its_own_tokens_stay_valid_and_an_unknown_one_is_not_found(nova, restart, unknown):
    token = nova.session("admin").get_token()
    url = restart(nova).variables["OS_AUTH_URL"] + "/auth/tokens"
    for subject, status in ((token, 200), (unknown, 404)):
        headers = {"X-Auth-Token": token, "X-Subject-Token": subject}
        assert requests.get(url, headers=headers, timeout=30).status_code == status
