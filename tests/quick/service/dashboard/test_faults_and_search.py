"""No page gives an all-clear beside a fault, and search finds every guest and host."""

import re

from trimtab.service.store.tables import Audit, DocumentPart


def headline(page):
    return re.search(r"<h1>(.*?)</h1>", page.html, re.DOTALL)[1]


def tone(page):
    return re.search(r'class="badge (\w+)"', page.html)[1]


def first_names(page, table):
    body = re.search(rf'id="table-of-{table}".*?</table>', page.html, re.DOTALL)[0]
    return re.findall(r'<td class="name">(?:<a[^>]*>)?<bdi>(.*?)</bdi>', body)


def test_a_clean_run_is_green(admin, service):
    service.start(plan := service.planned())
    service.tick()
    assert tone(admin.get(f"/plans/{plan.uuid}")) == "good"


def test_a_down_host_and_a_full_one_are_in_the_headlines(cloud, serve, logged_in):
    cloud.host("dead", state="down").guest("lost", "dead").guest("big", "c", gib=63, used_gib=62)
    service, admin = serve(), logged_in("admin")
    plan = service.planned(parameters={"threshold": 60})
    assert plan.state == "SUCCEEDED"
    for path in ("/?threshold=60", f"/plans/{plan.uuid}", f"/plans/{plan.uuid}/report"):
        page = admin.get(path)
        assert "1 host is down with guests and 1 host is over 90% RAM" in headline(page)
        assert "dead (1 guest)" in page.text and "c (96.9%)" in page.text
    for path in ("/plans", f"/plans/{plan.uuid}", f"/audits/{plan.audit_uuid}"):
        assert "badge good" not in admin.get(path).html


def test_a_stored_drain_that_succeeded_with_a_guest_left_is_not_green(cloud, serve, logged_in):
    cloud.guest("fixed", "a", locked=True, id="id-1")
    service, admin = serve(), logged_in("admin")
    plan = service.planned("host_maintenance", {"maintenance_node": "a"})
    assert "It does not solve everything" in admin.get(f"/plans/{plan.uuid}/start").text
    service.set(plan, state="SUCCEEDED")
    page = admin.get(f"/plans/{plan.uuid}")
    assert tone(page) == tone(admin.get("/plans")) == "caution"
    assert "fixed id-1 a" in page.text and "What would unblock it" in page.text


def test_a_failed_plan_says_so_first_everywhere(admin, service):
    service.start(plan := service.planned())
    service.tick()
    service.set(plan, state="FAILED", status_message="a is not empty.\nb stays disabled.")
    for path in (f"/plans/{plan.uuid}", f"/plans/{plan.uuid}/report"):
        page = admin.get(path)
        assert (tone(page), headline(page)) == ("bad", "The plan failed.")
        assert "a is not empty. b stays disabled." in page.text
    assert "may differ from this prediction" in page.text
    assert "The last plan that ran failed." in headline(admin.get("/"))
    assert "a is not empty. b stays disabled." in admin.get("/plans").text


def test_a_consolidation_counts_and_lists_its_freed_hosts(admin, service):
    plan = service.planned("basic", {"keep_failover": False})
    page = admin.get(f"/plans/{plan.uuid}")
    assert headline(page) == "2 of 3 hosts can be freed with no move."
    assert "Hosts to be freed 2 of 3 in service: 0 emptied, 2 already empty" in page.text
    assert "b already empty disabled c already empty disabled" in page.text


def test_the_scope_is_at_the_top(admin, service):
    plan = service.planned(scope=[{"compute": [{"host_aggregates": [{"name": "fast"}]}]}])
    for path in (f"/plans/{plan.uuid}", f"/plans/{plan.uuid}/start", f"/audits/{plan.audit_uuid}"):
        assert "<b>Scope:</b> aggregate fast." in admin.get(path).html.partition("<section")[0]


def with_like_names(cloud):
    for name in ("web-10", "web-11", "web-1"):
        cloud.guest(name, "b", id=f"id-of-{name}")


def test_search_finds_guests_and_hosts_that_no_action_names(cloud, serve, logged_in):
    with_like_names(cloud)
    service, admin = serve(), logged_in("admin")
    path = f"/plans/{service.moving(('a1', 'a', 'c')).uuid}"
    for start in ("/search", path):
        assert first_names(admin.get(f"{start}?q=WEB-1"), "matches") == [
            "web-1",
            "web-10",
            "web-11",
        ]
    for text, name, own in (
        ("id-of-web-11", "web-11", "guests/id-of-web-11"),
        ("off", "off", "hosts/off"),
    ):
        assert first_names(admin.get(f"{path}?q={text}"), "matches") == [name]
        assert admin.get(admin.get(f"/?q={text}").location).location == f"/dashboard/{own}"
    assert "No move is planned for it." in admin.get(f"{path}?q=web-1").text
    service.store.swap(DocumentPart, DocumentPart.kind == "snapshot", kind="gone")
    assert "Only the actions were searched" in admin.get(f"{path}?q=web").text


def test_each_list_puts_an_exact_name_first(cloud, serve, logged_in):
    with_like_names(cloud)
    service, admin = serve(), logged_in("admin")
    both = service.moving(("id-of-web-10", "b", "c"), ("id-of-web-1", "b", "c"))
    newer = service.moving(("id-of-web-11", "b", "a"))
    for text, found in (("web-1", ["web-1", "web-10"]), ("id-of-web-10", ["web-10"])):
        assert first_names(admin.get(f"/plans/{both.uuid}?q={text}"), "actions") == found
    for text, found in (("web-1", [both, newer]), ("web-11", [newer]), ("%25", [])):
        listed = re.findall(r'id="plan-(.*?)"', admin.get(f"/plans?q={text}").html)
        assert listed == [plan.uuid for plan in found]
    for plan, name in ((both, "night"), (newer, "night-2")):
        service.store.swap(Audit, Audit.uuid == plan.audit_uuid, name=name)
    assert first_names(admin.get("/audits?q=night"), "audits") == ["night", "night-2"]
