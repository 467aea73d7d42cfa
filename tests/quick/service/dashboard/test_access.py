"""Who gets in, and what stops a request that its user did not mean."""

import logging
import re
from datetime import timedelta

import pytest

from tests.support.dashboards import PASSWORD, Visitor
from trimtab.config.service_settings import ApiOptions, PolicyOptions
from trimtab.service.store.columns import now
from trimtab.service.store.tables import ActionPlan, Audit, Login, Switch

pytestmark = pytest.mark.usefixtures("service")


@pytest.fixture
def places(service):
    """Every page, and every form with fields that would work."""
    plan = service.planned()
    own = f"/plans/{plan.uuid}"
    pages = ["/", "/audits", f"/audits/{plan.audit_uuid}", "/plans", own, f"{own}/report"]
    pages += ["/hosts", "/hosts/a", "/guests/a1", "/aggregates/fast", "/zones/nova", "/search?q=a"]
    return [*pages, f"{own}/why-not?guest=a1"], {
        f"/actions/{service.actions(plan)[0].uuid}/skip": {},
        f"/actions/{service.actions(plan)[0].uuid}/restore": {},
        f"{own}/start": {},
        f"{own}/cancel": {},
        "/automation": {"paused": "true"},
        "/new-audit": {"strategy": "dummy"},
        "/drain?host=a": {},
        "/give-back?host=off": {},
        f"{own}/undo": {},
        "/move": {"guest": "a1", "host": "b"},
        "/keep": {"guest": "a1"},
        **{f"/audits/{plan.audit_uuid}/{verb}": {} for verb in ("pause", "stop", "run", "edit")},
    }


def is_untouched(service):
    (plan,) = service.store.find(ActionPlan)
    rest = len(service.store.find(Audit)), service.store.find(Switch)[0].paused
    return (service.states(plan), rest) == (("RECOMMENDED", ["PENDING"] * 2), (1, False))


def test_a_stranger_is_sent_to_log_in_and_then_back(app, service, places):
    (pages, forms), stranger = places, Visitor(app)
    stranger.get("/login")
    replies = [*map(stranger.get, pages), *(stranger.post(*each) for each in forms.items())]
    assert {each.location.partition("?")[0] for each in replies} == {"/dashboard/login"}
    assert is_untouched(service)
    assert stranger.get("/audits").location == "/dashboard/login?next=/audits"
    assert stranger.log_in("admin", next="/audits").location == "/dashboard/audits"
    assert [stranger.post(*each).status for each in forms.items()] == [303] * len(forms)


def test_a_reader_sees_every_page_but_no_button_and_is_refused(logged_in, service, places):
    (pages, forms), reader = places, logged_in("reader", scope="system")
    for page in map(reader.get, pages):
        assert (page.status, set(page.forms) - {"/dashboard/logout"}) == (200, set())
        assert "/start" not in page.html and "new-audit" not in page.html
        assert not [
            each for each in page.links if re.search("drain|give-back|undo|edit|stop", each)
        ]
    for path, form in forms.items():
        refusal = reader.post(path, form)
        assert refusal.status == 403 and "Policy doesn't allow" in refusal.text
    assert [reader.get(path).status for path in ("/new-audit", f"{pages[4]}/start")] == [403] * 2
    assert is_untouched(service)


@pytest.mark.parametrize(
    ("user", "fields", "status"),
    [
        ("member", {}, 403),
        ("reader", {"project": "demo"}, 403),
        ("reader", {"project_domain": "Customers"}, 403),
        ("admin", {"password": "wrong"}, 401),
    ],
)
def test_others_get_no_session(app, service, keystone, user, fields, status):
    visitor = Visitor(app)
    assert visitor.log_in(user, **fields).status == status
    assert (visitor.get("/").status, service.store.find(Login), keystone.tokens) == (303, [], {})


def test_roles_are_those_of_now_and_not_of_the_login(admin, keystone, places):
    (token,) = keystone.tokens.values()
    token["roles"] = [{"id": "member", "name": "member"}]
    assert {admin.get(path).status for path in places[0]} == {403}


def test_the_policy_file_of_the_api_holds(app_with, logged_in, places, tmp_path):
    (rules := tmp_path / "policy.yaml").write_text('"action:update": "role:reader"')
    reader = logged_in("reader", app_with(oslo_policy=PolicyOptions(policy_file=rules)))
    assert {form.rpartition("/")[2] for form in reader.get(places[0][4]).forms} == {
        "logout",
        "skip",
    }
    assert [reader.post(*each).status for each in places[1].items()] == [303] * 2 + [403] * 13


def test_a_session_holds_on_another_instance_and_ends_on_all(admin, app_with, keystone):
    elsewhere = Visitor(app_with())
    cookie = admin.client.get_cookie("trimtab", path="/dashboard")
    elsewhere.client.set_cookie("trimtab", cookie.value, path="/dashboard")
    assert elsewhere.get("/").status == 200
    keystone.is_away = True  # So the token outlives the logout.
    assert admin.post("/logout").status == 303
    keystone.is_away = False
    assert elsewhere.get("/").status == 303


@pytest.mark.parametrize("end", ["logout", "revocation", "expiry"])
def test_a_session_ends(admin, service, keystone, end):
    if end == "logout":
        admin.post("/logout")
        assert not keystone.tokens
    elif end == "revocation":
        keystone.tokens.clear()
    else:
        service.store.swap(Login, expires_at=min(now(), service.now()) - timedelta(seconds=1))
    assert admin.get("/").status == 303
    service.tick()
    assert not service.store.find(Login)


def test_while_keystone_is_away_nothing_is_shown_and_the_session_lasts(admin, keystone):
    keystone.is_away = True
    assert (admin.get("/").status, admin.post("/automation", {"paused": "true"}).status) == (
        503,
        503,
    )
    keystone.is_away = False
    assert "Pause automation" in admin.get("/").text


def test_no_secret_reaches_a_log_a_page_or_the_database(app, service, keystone, caplog):
    caplog.set_level(logging.DEBUG)
    visitor = Visitor(app)
    visitor.get("/login")
    before = visitor.client.get_cookie("trimtab", path="/dashboard").value
    pages = [visitor.log_in("member"), visitor.log_in("admin"), visitor.get("/")]
    cookie = visitor.client.get_cookie("trimtab", path="/dashboard").value
    (row,) = service.store.find(Login)
    seen = f"{caplog.text} {[page.html for page in pages]} {row.digest} {row.sealed_token}"
    assert cookie != before and "user admin" in caplog.text
    for secret in (PASSWORD, cookie, *keystone.tokens):
        assert secret not in seen


def test_every_post_needs_its_own_csrf_value_and_origin(admin, logged_in, service, places):
    login = {"user": "admin", "password": PASSWORD, "domain": "Default", "project": "admin"}
    another = logged_in("admin").csrf
    for path, form in (places[1] | {"/login": login, "/logout": {}}).items():
        replies = [admin.post(path, form | {"csrf": csrf}) for csrf in ("", "é", another)]
        for origin in ("http://localhost:81", "null"):
            replies.append(admin.post(path, form, headers={"Origin": origin}))
        replies.append(admin.post(path, form, headers={"Sec-Fetch-Site": "same-site"}))
        assert {(each.status, each.headers.get("Set-Cookie")) for each in replies} == {(403, None)}
    assert is_untouched(service) and admin.get("/").status == 200


@pytest.mark.parametrize(
    "wanted",
    [
        "//a.invalid",
        "https://a.invalid",
        "/\\a.invalid",
        "/../..",
        "/plans\n",
        "/%2f",
        "/hosts/%2e%2e/x",
        "/login",
    ],
)
def test_a_login_leads_only_to_a_page_of_ours(app, wanted):
    assert Visitor(app).log_in("admin", next=wanted).location == "/dashboard/"


@pytest.mark.parametrize(
    "wanted", ["/plans?q=web+1&state=FAILED", "/hosts/N-1.example.org?by=ram", "/?by=aggregate"]
)
def test_a_login_keeps_the_query_of_a_shared_link(app, wanted):
    visitor = Visitor(app)
    form = visitor.follow(visitor.get(wanted))
    done = visitor.submit(form, "login", user="admin", password=PASSWORD)
    assert done.location == f"/dashboard{wanted}"


def test_an_application_credential_logs_in_with_its_own_roles(app, keystone):
    def log_in(ident, secret):
        form = (visitor := Visitor(app)).get("/login?method=credential&next=/plans")
        return visitor.submit(form, "login", credential=ident, secret=secret)

    assert log_in("admin", PASSWORD).location == "/dashboard/plans"
    assert log_in("member", PASSWORD).status == 403
    refused = log_in("admin", "not-the-secret")
    assert refused.status == 401 and "refused this application credential" in refused.text
    assert "not-the-secret" not in refused.html and len(keystone.tokens) == 1


def test_a_tab_from_before_the_last_login_can_log_out_and_do_nothing_else(admin, keystone, service):
    old, own = {"csrf": admin.csrf}, {"Sec-Fetch-Site": "same-origin"}
    admin.log_in("admin")
    back = {"Referer": "http://localhost/dashboard/plans?q=x"}
    stale = admin.post("/automation", old | {"paused": "true"}, headers=own | back)
    assert stale.status == 403 and "This page was out of date" in stale.text
    assert "/dashboard/plans?q=x" in stale.links and not service.store.find(Switch)[0].paused
    assert admin.post("/logout", old, headers=own).location == "/dashboard/login"
    assert (keystone.tokens, service.store.find(Login)) == ({}, [])


def test_cookies_and_headers(app, app_with):
    plain = Visitor(app).get("/login")
    assert plain.headers["Set-Cookie"].endswith("; HttpOnly; Path=/dashboard; SameSite=Lax")
    proxied = Visitor(app_with(api=ApiOptions(public_endpoint="https://a.invalid/optim")))
    for page in (Visitor(app, "https://localhost").get("/login"), last := proxied.get("/login")):
        assert page.headers["Set-Cookie"].startswith("__Host-trimtab=")
        assert page.headers["Set-Cookie"].endswith("; Secure; HttpOnly; Path=/; SameSite=Lax")
    assert last.forms == ["/optim/dashboard/login"]
    for page in (plain, Visitor(app).get("/"), Visitor(app).post("/login")):
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and page.headers["Cache-Control"] == "no-store"


def test_without_keystone_only_this_machines_own_pages_are_served(app_with, service, places):
    local = Visitor(app_with(api=ApiOptions(auth_strategy="noauth")))
    assert local.get("/").status == 200
    for options in (
        {"base_url": "http://rebound.invalid"},
        {"environ_base": {"REMOTE_ADDR": "192.0.2.1"}},
        {"headers": {"X-Forwarded-For": "192.0.2.1"}},
    ):
        assert {local.get(path, **options).status for path in places[0]} == {403}
    for path, form in places[1].items():
        assert local.post(path, form, headers={"Origin": "http://a.invalid"}).status == 403
        assert local.post(path, form | {"csrf": ""}).status == 403
    assert is_untouched(service)
    own = {"Origin": "http://localhost"}
    assert local.post("/automation", {"paused": "true"}, headers=own).status == 303
