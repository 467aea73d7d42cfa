"""Who may call each route, with tokens from the real Keystone."""

from contextlib import ExitStack

import pytest
from keystoneauth1.identity import v3
from keystoneauth1.session import Session

from tests.support.served import login_options
from tests.support.stored_records import Api
from trimtab.config.conf_file import read_settings
from trimtab.service.api.app import ROUTES
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade

PUBLIC = {"GET /", "GET /healthcheck", "GET /metrics"}
GUARDED = {f"{route.method} {route.path}" for route in ROUTES} - PUBLIC
READS = {route for route in GUARDED if route.startswith("GET ")}
WEBHOOK = "POST /v1/webhooks/{identity}"


@pytest.fixture(scope="module")
def token_of(lab):
    """Of a new user, who has a role on a project or on the system."""
    keystone, password = lab.keystone, lab.variables["OS_PASSWORD"]

    def id_of(kind, name):
        return keystone.get(f"/{kind}?name={name}").json()[kind][0]["id"]

    def token(role, project=None):
        user = {"name": f"{role}-of-{project}", "password": password, "domain_id": "default"}
        user_id = keystone.post("/users", json={"user": user}).json()["user"]["id"]
        undo.callback(keystone.delete, f"/users/{user_id}")
        scope = {"project_id": id_of("projects", project)} if project else {"system_scope": "all"}
        target = f"projects/{scope['project_id']}" if project else "system"
        keystone.put(f"/{target}/users/{user_id}/roles/{id_of('roles', role)}")
        auth = v3.Password(lab.variables["OS_AUTH_URL"], password, user_id=user_id, **scope)
        return Session(auth).get_token()

    with ExitStack() as undo:
        yield token


@pytest.fixture
def api_with(lab, tmp_path):
    store = Store(f"sqlite:///{tmp_path}/trimtab.db")
    upgrade(store)

    def api(options=""):
        config = tmp_path / "trimtab.conf"
        config.write_text(f"[keystone_authtoken]\n{login_options(lab)}{options}")
        return Api(store, read_settings(config))

    yield api
    store.close()


def routes_not_refused(api, refusal, headers):
    """Each spelling of a path must get the same answer."""
    passed = set()
    for route in GUARDED | PUBLIC:
        method, path = route.replace("{identity}", "dummy").split()
        spellings = {path, path.rstrip("/") + "/", path.removeprefix("/v1") or path}
        (status,) = {api.send(method, each, headers=headers).status_code for each in spellings}
        assert status == refusal or status not in (401, 403, 500), route
        passed |= {route} if status != refusal else set()
    return passed


def test_with_no_token_every_route_is_401_whatever_the_headers_claim(api_with):
    claims = {"X-Identity-Status": "Confirmed", "X-Roles": "admin"}
    assert routes_not_refused(api_with(), 401, claims) == PUBLIC


def test_a_token_that_keystone_does_not_know_is_401(api_with):
    assert routes_not_refused(api_with(), 401, {"X-Auth-Token": "unknown"}) == PUBLIC


@pytest.mark.parametrize(
    ("role", "project", "allowed"),
    [
        ("member", "demo", set()),
        ("reader", "admin", READS),
        ("reader", None, READS),
        ("service", "demo", {WEBHOOK}),
        ("admin", "admin", GUARDED),
    ],
)
def test_every_other_route_is_403(api_with, token_of, role, project, allowed):
    claims = {"X-Roles": "admin", "OpenStack-System-Scope": "all", "X-Project-Name": "admin"}
    headers = {"X-Auth-Token": token_of(role, project), **claims}
    assert routes_not_refused(api_with(), 403, headers) == PUBLIC | allowed


def test_webhooks_alone_can_be_made_public(api_with):
    api = api_with("[api]\nenable_webhooks_auth = false\n")
    assert routes_not_refused(api, 401, {}) == PUBLIC | {WEBHOOK}


def test_a_policy_file_and_another_admin_project_change_the_rules(api_with, token_of, tmp_path):
    (tmp_path / "policy.yaml").write_text('"audit:create": "role:member"\n')
    api = api_with("[oslo_policy]\npolicy_file = policy.yaml\nadmin_project_id = another\n")
    headers = {"X-Auth-Token": token_of("member", "admin")}
    assert routes_not_refused(api, 403, headers) == PUBLIC | {"POST /v1/audits"}
