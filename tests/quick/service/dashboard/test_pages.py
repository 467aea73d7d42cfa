"""What the pages say, and what their forms do."""

import re
from urllib.parse import quote

import pytest

from tests.support.stored_records import add_plan
from trimtab.errors import CloudError, MetricsError
from trimtab.load.host_loads import HostLoads, Reading
from trimtab.load.measures import METRICS
from trimtab.service.engine.data_model.load_sample import LoadSample
from trimtab.service.store.documents import CLOUD, pack, put_document
from trimtab.service.store.tables import Action, Audit, DocumentPart


def test_the_heat_map_by_zone_and_aggregate_never_shows_unknown_as_zero(cloud, serve, logged_in):
    cloud.guest("quiet", "b", cores=None).guest("half", "a", cores=None)
    service, admin = serve(), logged_in("admin")
    assert "has not been read yet" in admin.get("/").text
    service.tick()

    def marks(query):
        tags = admin.get(f"/?{query}").tags
        return [(a["title"], a["class"]) for tag, a in tags if tag == "a" and "title" in a]

    assert marks("threshold=25")[:3] == [
        ("a: ≥ 50.0%", "hot"),
        ("b: unknown", "unknown"),
        ("c: 0.0%", "s0"),
    ]
    assert "fast 2 hosts" in admin.get("/?by=aggregate").text
    assert ("b: 3.1%", "s0") in marks("by=aggregate&metric=allocated_ram&threshold=50")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/?threshold=nan", 400),
        ("/?metric=%00", 400),
        ("/?by=rack", 400),
        ("/audits?page=0", 400),
        ("/audits?page=99999", 200),
        ("/audits/none", 404),
        ("/plans/%ff%00", 404),
        ("/plans?state=%27", 200),
        ("/static/..", 404),
        ("/nowhere", 404),
        ("/hosts/a", 503),
        ("/new-audit?strategy=none", 404),
        ("/logout", 405),
    ],
)
def test_a_bad_address_gets_a_page(admin, path, status):
    page = admin.get(path)
    assert (page.status, page.headers["Content-Type"]) == (status, "text/html; charset=utf-8")


def test_an_audit_says_why_it_failed_or_found_nothing(admin, service):
    def run(parameters):
        made = admin.post("/new-audit", {"strategy": "workload_balance", "parameters": parameters})
        assert "waiting for its turn" in admin.get(made.location).text
        service.tick()
        return admin.get(made.location).text

    service.fail("snapshot", CloudError("Nova is away"))
    assert "Why it failed Nova is away" in run("")
    assert "No host is over 60% CPU." in run(" threshold = 60\r\n\r\nperiod=600")
    assert "Nova is away" in admin.get("/audits").text


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"parameters": "period=1\ntreshold=3"}, "Did you mean 'threshold'?"),
        ({"parameters": "30"}, "Line 1: expected NAME=VALUE"),
        ({"parameters": "period=1\nperiod=2"}, "'period' is given twice"),
        ({"name": "n" * 64}, "name: expected text with a length of at most 63"),
        ({"strategy": "none"}, "could not be found"),
    ],
)
def test_a_refused_audit_keeps_what_was_typed(admin, service, fields, cause):
    page = admin.post("/new-audit", {"strategy": "workload_balance"} | fields)
    assert (page.status, service.store.find(Audit)) == (400, []) and cause in page.text
    assert (
        f">{fields.get('parameters', '')}</textarea>" in page.html
        and fields.get("name", "") in page.html
    )


def test_a_plan_is_reviewed_started_and_measured(admin, service):
    path = f"/plans/{(plan := service.planned()).uuid}"
    kept, skipped = service.actions(plan)
    assert "Not measured yet" in admin.get(path).text
    admin.post(f"/actions/{skipped.uuid}/skip")
    question = admin.get(f"{path}/start").text
    assert "move 1 guest from 1 host to 1 host" in question and "Skipped: 1 action" in question
    words = re.findall(
        r"\w+", question.partition("What will move")[2]
    )  # A name such as a2 can be part of a random id.
    assert kept.input_parameters["resource_name"] in words
    assert skipped.input_parameters["resource_name"] not in words
    assert f"{skipped.input_parameters['resource_name']} stays on a" in question
    assert service.fresh(plan).state == "RECOMMENDED"

    admin.post(f"{path}/start")
    seen = []
    service.after(5, lambda: seen.append(admin.get(path).text))
    service.tick()
    assert "0 of 2 done 1 running, 1 skipped" in seen[0]
    assert "Not measured yet: the metrics need until" in admin.get(path).text
    service.fail("measure", MetricsError("Gnocchi is away"), times=2)
    service.tick(301)
    assert "Not measured yet: Gnocchi is away. The next try" in admin.get(path).text
    service.tick(121)
    assert "a 50.0% 25.0% 37.5% +12.5 1 guest not as planned" in admin.get(path).text
    for verb, said in (("start", "no longer waiting to be started"), ("cancel", "already ended")):
        late = admin.follow(admin.post(f"{path}/{verb}"))
        assert said in late.text and "Succeeded" in late.text and "transition" not in late.text
    assert "already started or ended" in admin.follow(admin.post(f"/actions/{kept.uuid}/skip")).text


def test_the_question_leaves_out_what_needs_a_skipped_action_and_names_interruptions(
    admin, service
):
    def action(kind, guest, **inputs):
        return {"action_type": kind, "resource_id": guest, "input_parameters": inputs}

    trip = {"source_node": "a", "destination_node": "b"}
    actions = [action("stop", "a1"), action("migrate", "a2", **trip, migration_type="cold")]
    actions += [action("migrate", guest, **trip) for guest in ("a3", "a4")]
    plan = service.planned("actuator", {"actions": actions})
    admin.post(f"/actions/{service.actions(plan)[2].uuid}/skip", {"confirmed": "true"})
    question = admin.get(f"/plans/{plan.uuid}/start").text
    assert "stops or cold-migrates 2 guests" in question and "stop a1" in question
    assert "for need of a skipped one: 1 action" in question and "a4 stays on a" in question
    admin.post(f"/plans/{plan.uuid}/start")
    service.tick()
    assert service.states(plan)[1] == ["SUCCEEDED", "SUCCEEDED", "SKIPPED", "CANCELLED"]


def test_neither_a_prediction_nor_a_measurement_takes_unknown_for_zero(cloud, serve, logged_in):
    cloud.host("d").guest("quiet", "b", cores=None).guest("mute", "c", cores=None)
    cloud.guest("dumb", "d", cores=None)
    service, admin = serve(), logged_in("admin")
    service.start(plan := service.planned())
    service.tick()
    service.tick(301)
    text = admin.get(f"/plans/{plan.uuid}").text
    assert text.count(" unknown ≥ 12.5% ≥ 12.5% unknown 1 guest unmeasured") == 2


@pytest.mark.parametrize("has_started", [False, True])
def test_cancelling(admin, service, has_started):
    path = f"/plans/{(plan := service.planned()).uuid}"
    if has_started:
        service.start(plan)
        service.after(5, lambda: admin.post(f"{path}/cancel"))
        service.tick()
    else:
        admin.post(f"{path}/cancel")
        assert "Not measured: the plan did not run." in admin.get(path).text
    first = "SUCCEEDED" if has_started else "CANCELLED"
    assert service.states(plan) == ("CANCELLED", [first, "CANCELLED"])


def test_the_pause_switch_holds_back_a_plan_which_says_so(admin, service):
    admin.post("/automation", {"paused": "true", "reason": "Nova upgrade"})
    plan = service.planned(auto_trigger=True)
    assert "Automation is paused: Nova upgrade" in admin.get(f"/plans/{plan.uuid}").text
    assert admin.post("/automation").status == 400
    admin.post("/automation", {"paused": "false"})
    for path in ("/", "/plans", f"/plans/{plan.uuid}", f"/audits/{plan.audit_uuid}"):
        text = admin.get(path).text
        assert "It did not start by itself: automation was paused (Nova upgrade)." in text
        assert "is paused" not in text


def test_every_page_says_why_automation_has_paused_itself(admin, service):
    for host in ("a", "c"):
        service.fake_cloud.set_up(host, False)
    service.planned()
    assert "Automation has paused itself: 2 of 4 hosts are down (a, c)" in admin.get("/").text
    for host in ("a", "c"):
        service.fake_cloud.set_up(host, True)
    service.planned()
    assert "paused itself" not in admin.get("/").text


def test_the_snapshots_warnings_stand_beside_the_verdicts(cloud, serve, logged_in):
    cloud.guest("odd", "b", cores=0, unreadable=("metadata",))
    plan = serve().planned()
    text = logged_in("admin").get(f"/plans/{plan.uuid}/why-not?guest=a1").text
    assert "Warnings about these verdicts Hints or metadata that cannot be read keep 1" in text


def test_why_not_answers_from_the_plans_own_snapshot(admin, service):
    service.start(plan := service.planned())
    service.tick()
    path, guest = f"/plans/{plan.uuid}/why-not", service.requests()[0][0]
    text = admin.get(f"{path}?guest={guest}&host=off").text
    assert (
        f"{guest} could not move to off when the plan was made" in text and "ComputeFilter" in text
    )
    assert f"{guest} was on a . It could move live to 2 of 3 other hosts" in text
    assert "Nova would have accepted c" in admin.get(f"{path}?guest=a1&host=c").text
    assert "Did you mean 'off'?" in admin.get(f"{path}?guest=a1&host=of").text
    service.store.swap(DocumentPart, DocumentPart.kind == "snapshot", kind="gone")
    assert "was purged" in admin.get(f"{path}?guest=a1").text


def test_long_lists_are_paged_and_searched(admin, service):
    plan = service.planned()
    service.store.swap(
        Action, Action.plan_uuid == add_plan(service.store, actions=120), key=Action.uuid
    )
    service.store.swap(Action, plan_uuid=plan.uuid)
    assert "101 to 122 of 122" in admin.get(f"/plans/{plan.uuid}?page=3").text
    service.set(service.actions(plan)[-1], state="FAILED", status_message="The last went wrong")
    assert "The last went wrong" in admin.get(f"/plans/{plan.uuid}").text
    for query, found in (("MIGRATE+pending", 2), ("%25%25", 0)):
        assert admin.get(f"/plans/{plan.uuid}?q={query}").html.count('<tr id="action-') == found


def test_5000_hosts_in_many_aggregates_fit_in_5_mb(admin, service):
    reading = Reading(12.5, guests=20)
    hosts = [
        HostLoads(f"compute-{n}.region-one.example.org", "nova", names, reading, reading)
        for n in range(5000)
        for names in [(f"own-{n}", *(f"shared-{k}" for k in range(12)))]
    ]
    with service.store.writing() as session:
        survey = LoadSample(service.now(), dict.fromkeys(METRICS, hosts), [])
        put_document(session, CLOUD, "survey", pack(survey))
    page = admin.get("/?by=aggregate&metric=allocated_ram")
    assert "Too many to draw" in page.html and len(page.html.encode()) < 5_000_000


def test_names_stay_text(cloud, serve, logged_in):
    name = "<script>\"'><b id=x>"
    cloud.host(f"h{name}").aggregate(name, "a").guest(name, f"h{name}", cores=1)
    service, admin = serve(), logged_in("admin")
    plan = service.moving((name, f"h{name}", "b"))
    service.store.swap(Audit, name=name)
    admin.post("/automation", {"paused": "true", "reason": name})
    own = f"/plans/{plan.uuid}"
    pages = [admin.get(p) for p in ("/?by=aggregate", "/audits", f"/audits/{plan.audit_uuid}")]
    pages += (admin.get(path) for path in (own, f"{own}/start"))
    pages.append(admin.get(f"{own}/why-not", query_string={"guest": name, "host": f"h{name}"}))
    own_pages = (
        f"/hosts/h{name}",
        f"/guests/{name}",
        f"/aggregates/{name}",
        "/hosts",
        "/new-audit",
    )
    pages += (admin.get(quote(path)) for path in own_pages)
    pages.append(admin.get("/search", query_string={"q": name}))
    pages.append(admin.get("/drain", query_string={"aggregate": name}))
    assert {page.status for page in pages} == {200}
    pages.append(admin.post("/new-audit", {"name": name, "parameters": f"</textarea>{name}"}))
    pages.append(admin.log_in(name, "wrong"))
    for page in pages:
        assert "&lt;script&gt;" in page.html and "<script>" not in page.html
        assert not [a for _, a in page.tags if a.get("id") == "x" or "style" in a]
