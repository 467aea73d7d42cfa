"""The pages of hosts and guests, and the overview's list of what needs attention."""

import random
import re

import pytest

from trimtab.applier.outcomes import CopyProgress
from trimtab.demo.generate import generate_cloud
from trimtab.errors import CloudError
from trimtab.queries.explain import explain
from trimtab.service.store.documents import pack, put_document


def section(page, name):
    html = re.search(rf'<section class="card[^"]*" id="{name}".*?</section>', page.html, re.DOTALL)[
        0
    ]
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def test_a_host_has_its_load_its_guests_its_aggregates_and_its_moves(cloud, serve, logged_in):
    cloud.guest("big", "a", cores=3).guest("quiet", "a", cores=None)
    service, admin = serve(), logged_in("admin")
    service.start(plan := service.moving(("a1", "a", "b")))
    for later in (0, 301, 301):
        service.tick(later)
    page = admin.get("/hosts/a")
    assert "CPU ≥ 56.2%" in page.text and 'aria-label="CPU over time"' in page.html
    guests = re.findall(r"(\w+) active .*?B (\S+)", section(page, "guests"))
    assert (guests[0], guests[-1]) == (("big", "18.8%"), ("quiet", "unknown"))
    assert "a1 a → b Moved" in section(page, "moves")
    for path in ("aggregates/fast", "guests/big", "guests/a1", "hosts/b", f"plans/{plan.uuid}"):
        assert f"/dashboard/{path}" in page.links
    assert "a → b Moved" in section(admin.get("/guests/a1"), "moves")
    assert {admin.get(f"/{kind}/none").status for kind in ("hosts", "guests", "zones")} == {404}


def test_a_guest_has_its_rules_and_says_why_not_with_no_plan(cloud, serve, logged_in):
    cloud.guest("web", "a", 1).guest("db", "b", 1).group("anti-affinity", "web", "db")
    cloud.guest("fixed", "a", 1, locked=True)
    serve().tick()
    admin = logged_in("admin")
    page = admin.get("/guests/web")
    assert "anti-affinity db" in section(page, "rules")
    assert re.findall(r'aria-label="Move here: web to (\w+)"', page.html) == ["c"]
    assert "ServerGroupAntiAffinityFilter 1" in section(page, "stages")
    assert "It may not move to off" in admin.get("/guests/web?host=off").text
    assert admin.get("/guests/web?host=of").status == 400
    fixed = admin.get("/guests/fixed")
    assert "It cannot move now it is locked" in fixed.text and "Move here" not in fixed.text


class Generated:
    def snapshot(self):
        return generate_cloud(hosts=24, seed=3)


@pytest.mark.parametrize("cloud", [Generated()])
def test_the_verdicts_of_all_pages_are_those_of_explain(cloud, admin, service, monkeypatch):
    monkeypatch.setattr("trimtab.service.dashboard.cloud.destinations.HOSTS_AT_A_TIME", 12)
    service.tick()
    snapshot = service.fake_cloud.snapshot()
    for guest in random.Random(1).sample(snapshot.instances, 6):
        pages = [admin.get(f"/guests/{guest.id}?page={number}") for number in (1, 2)]
        offered = [h for p in pages for h in re.findall(r'name="host" value="(.+?)" aria', p.html)]
        expected = explain(snapshot, guest.id)
        assert sorted(offered) == sorted(expected.accepted)
        counts = {stage.rule: stage.refuses for stage in expected.stages}
        pattern = r'"first">(\w+Filter)</td><td[^>]*>(\d+)'
        assert all(counts[rule] == int(count) for rule, count in re.findall(pattern, pages[0].html))


def test_a_name_in_a_sentence_is_a_link_unless_it_is_an_ordinary_word(cloud, serve, logged_in):
    cloud.host("node-1").guest("web-1", "node-1", id="id-1").guest("load", "b")
    service, admin = serve(), logged_in("admin")
    plan = service.planned()
    service.set(plan, status_message=f"The load of web-1 left node-1. See the plan {plan.uuid}.")
    links = admin.get("/plans").links
    assert {"/dashboard/guests/id-1", "/dashboard/hosts/node-1"} <= set(links)
    assert (
        links.count(f"/dashboard/plans/{plan.uuid}") == 2 and "/dashboard/guests/load" not in links
    )


def test_the_overview_leads_with_what_needs_attention(cloud, serve, logged_in):
    cloud.host("dead", state="down").guest("lost", "dead").host("large", 16, 512)
    cloud.guest("huge", "large", gib=256).host(
        "spare", status="disabled", disabled_reason="watcher_disabled"
    )
    service, admin = serve(), logged_in("admin")
    service.audit("host_maintenance", {"maintenance_node": "none"}, "CONTINUOUS", interval="600")
    service.audit(parameters={"threshold": 40}, audit_type="EVENT")
    plan = service.planned(parameters={"threshold": 13})
    text = section(admin.get("/"), "attention")
    for said in (
        "1 host down dead (1 guest)",
        "1 audit failing",
        "1 host hot a (50.0%)",
        "1 host without failover large (1 guest could not restart)",
        "1 host left disabled off ( no reason )",
        f"1 plan to review Plan {plan.uuid[:8]}",
    ):
        assert said in text
    assert "Hot is over 40% CPU" in admin.get("/").text
    assert "/dashboard/hosts/a" not in admin.get("/hosts?state=down").links


def test_only_a_cloud_that_is_known_to_be_well_gets_an_all_clear(cloud, serve, logged_in):
    service, admin = serve(), logged_in("admin")
    service.fake_cloud.set_service("off", True)
    service.began = service.began.now(service.began.tzinfo)
    service.tick()
    assert "Nothing needs attention" in admin.get("/").text
    for call in ("snapshot", "measure"):
        service.fail(call, CloudError("Nova is away"), times=9)
    service.tick(301)
    text = admin.get("/").text
    assert "The cloud cannot be read" in text and "Busiest host 50.0%" in text
    assert "Nothing needs attention" not in text and "When last measured" in text


def test_an_empty_host_is_not_the_busiest_when_no_load_is_known(admin, service):
    service.fail("measure", CloudError("Nova is away"), times=9)
    service.tick()
    assert "Busiest host unknown" in admin.get("/?metric=instance_cpu_usage").text


def test_a_running_migration_shows_its_progress_and_a_silent_cloud(admin, service):
    plan = service.moving(("a1", "a", "b"))
    (action,) = service.actions(plan)
    service.set(plan, state="ONGOING", status_message="Waiting for the cloud: Nova is away")
    service.set(action, state="ONGOING", status_message="copying: 42%")
    with service.store.writing() as session:
        put_document(session, plan.uuid, "progress", pack({action.uuid: CopyProgress(42, 1, 1, 9)}))
    for page in (admin.get("/"), own := admin.get(f"/plans/{plan.uuid}")):
        assert 'value="42" aria-label="Memory copied"' in page.html and "Nova is away" in page.text
    assert "The cloud does not answer" in own.text
