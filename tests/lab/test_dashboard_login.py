"""The dashboard's login, against the real Keystone, on MariaDB."""

from contextlib import ExitStack, closing

import pytest
from sqlalchemy import create_engine, text

from tests.support.dashboards import Visitor
from tests.support.served import login_options, mariadb_database, mariadb_server
from trimtab.config.conf_file import read_settings
from trimtab.service.dashboard.access.logins import Cookie, token_of
from trimtab.service.dashboard.app import create_service
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade

PAUSE = "/automation", {"paused": "true"}


@pytest.fixture(scope="module")
def store(lab):
    with mariadb_database(lab) as url, closing(Store(url)) as store:
        upgrade(store)
        yield store


@pytest.fixture(scope="module")
def app(lab, store, tmp_path_factory):
    config = tmp_path_factory.mktemp("dashboard") / "trimtab.conf"
    config.write_text(f"[keystone_authtoken]\n{login_options(lab)}")
    return create_service(read_settings(config), store)


@pytest.fixture
def log_in(lab, app):
    """As a new user, who has a role on a project or on the system."""
    keystone, password = lab.keystone, lab.variables["OS_PASSWORD"]

    def id_of(kind, name):
        return keystone.get(f"/{kind}?name={name}").json()[kind][0]["id"]

    def log_in(role, project=None):
        user = {"name": f"dashboard-{role}", "password": password, "domain_id": "default"}
        user_id = keystone.post("/users", json={"user": user}).json()["user"]["id"]
        undo.callback(keystone.delete, f"/users/{user_id}")
        target = f"projects/{id_of('projects', project)}" if project else "system"
        keystone.put(f"/{target}/users/{user_id}/roles/{id_of('roles', role)}")
        visitor, scope = Visitor(app), {"project": project} if project else {"scope": "system"}
        return visitor, visitor.log_in(user["name"], password, **scope).status

    with ExitStack() as undo:
        yield log_in


def about_token(store, visitor):
    cookie = Cookie(visitor.client.get_cookie("trimtab", path="/dashboard").value)
    return {"X-Subject-Token": token_of(store, cookie)}


def test_an_admin_acts_until_the_token_is_revoked(lab, store, log_in):
    admin, status = log_in("admin", "admin")
    assert (status, admin.post(*PAUSE).location) == (303, "/dashboard/")
    assert "Automation is paused" in admin.get("/").text
    lab.keystone.delete("/auth/tokens", headers=about_token(store, admin))
    assert admin.get("/").location == "/dashboard/login"


@pytest.mark.parametrize("project", ["admin", None])
def test_a_reader_only_reads_and_logging_out_revokes_the_token(lab, store, log_in, project):
    reader, status = log_in("reader", project)
    page, about = reader.get("/"), about_token(store, reader)
    assert (status, page.status, page.forms) == (303, 200, ["/dashboard/logout"])
    assert reader.post(*PAUSE).status == 403
    reader.post("/logout")
    assert lab.keystone.get("/auth/tokens", headers=about, raise_exc=False).status_code == 404


def require_a_second_factor(lab, user_id):
    rules = {"multi_factor_auth_enabled": True, "multi_factor_auth_rules": [["password", "token"]]}
    lab.keystone.patch(f"/users/{user_id}", json={"user": {"options": rules}})


def expire_the_password(lab, user_id):
    """No API does this."""
    engine = create_engine(f"{mariadb_server(lab)}/keystone")
    owner = "SELECT id FROM local_user WHERE user_id = :user"
    expiry = text(f"UPDATE password SET expires_at_int = 1 WHERE local_user_id = ({owner})")
    with engine.begin() as connection:
        connection.execute(expiry, {"user": user_id})
    engine.dispose()


@pytest.mark.parametrize(
    ("hinder", "cause"),
    [(require_a_second_factor, "second factor"), (expire_the_password, "has expired")],
)
def test_only_the_right_password_learns_what_else_is_in_the_way(lab, app, hinder, cause):
    user = {"name": "hindered", "password": "right", "domain_id": "default"}
    user_id = lab.keystone.post("/users", json={"user": user}).json()["user"]["id"]
    hinder(lab, user_id)
    right, wrong = (Visitor(app).log_in("hindered", password) for password in ("right", "wrong"))
    lab.keystone.delete(f"/users/{user_id}")
    assert (right.status, cause in right.text) == (401, True)
    assert (wrong.status, cause in wrong.text) == (401, False)


def test_a_member_and_a_wrong_password_get_nothing(app, log_in):
    member, status = log_in("member", "demo")
    assert (status, member.get("/").location) == (403, "/dashboard/login")
    assert Visitor(app).log_in("dashboard-member", "wrong", project="demo").status == 401
