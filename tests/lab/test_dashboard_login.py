"""The dashboard's login, against the real Keystone, on MariaDB."""

from contextlib import ExitStack, closing

import pytest

from tests.support.dashboards import Visitor
from tests.support.served import login_options, mariadb_database
from trimtab.config.conf_file import read_settings
from trimtab.service.dashboard.app import create_service
from trimtab.service.dashboard.logins import Cookie, token_of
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


def test_a_member_and_a_wrong_password_get_nothing(app, log_in):
    member, status = log_in("member", "demo")
    assert (status, member.get("/").location) == (403, "/dashboard/login")
    assert Visitor(app).log_in("dashboard-member", "wrong", project="demo").status == 401
