"""A mistaken request gets a 4xx that says why, and changes nothing."""

import json
import subprocess
import sys
from http.client import HTTPConnection
from random import Random

import pytest

from tests.support.clouds import Cloud
from trimtab.sandbox.state import read_state, write_state
from trimtab.sandbox.world import DEFAULT_IMAGE

NOVA = "/compute/v2.1"
TOKEN = {"x-auth-token": "sandbox-" + b"admin".hex()}
ODD = (None, True, -1, 2**70, 1.5, "", " ", "a", "x", "é\n", "9" * 5000, [], [None], {}, {"a": {}})
SERVER = {
    "name": "n",
    "flavorRef": "flavor-x",
    "imageRef": DEFAULT_IMAGE.id,
    "min_count": 1,
    "availability_zone": "nova",
    "host": "b",
    "metadata": {"k": "v"},
    "key_name": None,
    "block_device_mapping_v2": [
        {"boot_index": 0, "source_type": "image", "uuid": DEFAULT_IMAGE.id}
    ],
}
HINTS = {"group": "group-1", "query": '["=", 1, 1]', "same_host": "x", "force_hosts": "b"}
CHANGES = [
    ("POST", "/servers", {"server": SERVER, "os:scheduler_hints": HINTS}),
    ("POST", "/servers/x/action", {"os-migrateLive": {"host": "b", "block_migration": "auto"}}),
    ("POST", "/servers/x/action", {"migrate": {"host": "b"}}),
    ("POST", "/servers/x/action", {"resize": {"flavorRef": "f"}}),
    *(("POST", "/servers/x/action", {verb: None}) for verb in ("confirmResize", "revertResize")),
    ("POST", "/servers/x/metadata", {"metadata": {"k": "v"}}),
    ("POST", "/servers/x/migrations/1/action", {"force_complete": None}),
    ("POST", "/os-aggregates", {"aggregate": {"name": "n", "availability_zone": "z"}}),
    ("PUT", "/os-aggregates/1", {"aggregate": {"name": "m", "availability_zone": "z"}}),
    ("POST", "/os-aggregates/1/action", {"add_host": {"host": "b"}}),
    (
        "POST",
        "/os-aggregates/1/action",
        {"set_metadata": {"metadata": {"cpu_weight_multiplier": "2"}}},
    ),
    ("POST", "/flavors", {"flavor": {"id": "f", "name": "f", "ram": 1, "vcpus": 1, "disk": 1}}),
    ("POST", "/flavors/f/os-extra_specs", {"extra_specs": {"resources:VCPU": "1", "k": "v"}}),
    ("PUT", "/flavors/f/os-extra_specs/k", {"k": "v"}),
    (
        "POST",
        "/os-server-groups",
        {
            "server_group": {
                "name": "g",
                "policy": "anti-affinity",
                "rules": {"max_server_per_host": 2},
            }
        },
    ),
    ("POST", "/os-keypairs", {"keypair": {"name": "k", "public_key": "ssh-rsa AAAA"}}),
    ("PUT", "/os-services/1", {"status": "disabled"}),
    ("DELETE", "/servers/x/migrations/1", None),
]
READS = [
    *("/servers/detail", "/servers/x", "/servers/x/os-instance-actions/1", "/os-migrations"),
    *("/flavors/detail", "/os-hypervisors/detail", "/os-server-groups", "/os-services"),
    *("/os-aggregates/1", "/os-keypairs", "/os-availability-zone/detail"),
]
OTHERS = [
    (
        "POST",
        "/identity/v3/auth/tokens",
        {
            "auth": {
                "identity": {"password": {"user": {"password": "sandbox"}}},
                "scope": {"project": {"name": "p"}},
            }
        },
    ),
    (
        "POST",
        "/metric/v1/aggregates",
        {"search": {"in": {"id": ["x"]}}, "operations": ["metric", ["cpu", "mean"]]},
    ),
    ("GET", "/placement/resource_providers/1/usages", None),
    ("GET", "/image/v2/images", None),
]
FILTERS = ("limit", "marker", "offset", "changes-since", "host", "name", "status", "granularity")


@pytest.fixture
def nova(serve):
    cloud = Cloud("a", "b", filters=["JsonFilter", "SameHostFilter"]).aggregate("p", "a")
    return serve(cloud.guest("x", "a").group("soft-affinity", "x").snapshot())


def damaged(rng, value):
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(ODD)
    if isinstance(value, list):
        return [damaged(rng, value[0]), *value[1:]]
    key = rng.choice(list(value))
    rest = {name: each for name, each in value.items() if name != key}
    return rest if rng.random() < 0.15 else {**rest, key: damaged(rng, value[key])}


def test_no_damaged_request_breaks_the_sandbox(nova, tmp_path):
    rng, statuses = Random(1), set()
    calls = [(verb, NOVA + path, body) for verb, path, body in CHANGES]
    calls += [*(("GET", NOVA + path, None) for path in READS), *OTHERS]
    for _ in range(6000):
        method, path, body = rng.choice(calls)
        if rng.random() < 0.1:
            path = path.replace("/1", f"/{rng.choice(ODD)}")
        if rng.random() < 0.4:
            path += f"?{rng.choice(FILTERS)}={rng.choice(ODD)}"
        data = json.dumps(damaged(rng, body) if rng.random() < 0.8 else body).encode()
        version = rng.choice(("2.1", "2.30", "2.104", "latest"))
        headers = {**TOKEN, "openstack-api-version": f"compute {version}"}
        reply = nova.sandbox.respond(method, path, headers, data[: rng.choice([9999] * 20 + [5])])
        assert reply.status < 500, (method, path[:200], data[:500], reply.body)
        statuses.add(reply.status)
        nova.clock.sleep(0.05)
    assert statuses >= {200, 201, 202, 400, 401, 404, 409}
    write_state(tmp_path / "state.json", nova.sandbox.world)
    assert len(read_state(tmp_path / "state.json")[0].instances) > 1


@pytest.mark.parametrize(
    ("method", "path", "headers", "status", "message"),
    [
        ("GET", f"{NOVA}/servers", {}, 401, "requires authentication"),
        ("GET", f"{NOVA}/servers", {"x-auth-token": "another cloud's"}, 401, "authentication"),
        ("GET", f"{NOVA}/os-quota-sets/a", TOKEN, 404, "is not in the sandbox"),
        ("POST", "/image/v2/images", TOKEN, 400, "POST /image/v2/images is not in the sandbox"),
        ("GET", NOVA, {"OpenStack-API-Version": "compute 2.200"}, 406, "maximum is 2.104"),
        ("GET", NOVA, {"OpenStack-API-Version": "compute new"}, 400, "invalid format"),
        ("GET", "/", {"Host": "cloud.example"}, 403, "only on loopback"),
        ("POST", f"{NOVA}/servers", {"Content-Length": "2000000"}, 413, "too large"),
        ("POST", f"{NOVA}/servers", {"Content-Length": "some"}, 411, "state its length"),
        ("OPTIONS", "/", {}, 405, "Unsupported method"),
    ],
)
def test_refusals_over_http(nova, method, path, headers, status, message):
    address = nova.sandbox.url.removeprefix("http://")
    assert address.startswith("127.0.0.1:")
    connection = HTTPConnection(address, timeout=30)
    connection.request(method, path, headers=headers)
    reply = connection.getresponse()
    (fault,) = json.load(reply).values()
    connection.close()
    assert reply.status == fault["code"] == status and message in fault["message"]


def test_a_path_may_have_spare_slashes_and_a_name_may_hold_one(nova):
    assert nova.call("GET", "/servers//x/").json()["server"]["id"] == "x"
    assert "Instance a/b could not be found" in nova.call("GET", "/servers/a%2Fb").text


def test_planning_does_not_load_the_web_server(tmp_path):
    hide = "import sys; sys.modules.update(werkzeug=None, waitress=None)"
    command = [sys.executable, "-c", f"{hide}; from trimtab.cli.main import main; main()"]
    cloud = Cloud("a", "b").guest("x", "a").write(tmp_path / "cloud.json")
    done = subprocess.run([*command, "plan", cloud], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
