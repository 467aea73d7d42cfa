"""Each button on a host, a guest or a plan makes one plan, and changes nothing before its start."""

import pytest

from trimtab.service.store.tables import ActionPlan, Audit, Event


@pytest.fixture
def run(admin, service):
    """Send a page's form twice, review the one plan that it makes, and run that."""
    service.tick()

    def run(path, action, **fields):
        page, before = admin.get(path), (len(service.store.find(Audit)), service.requests())
        first, second = (admin.submit(page, action, **fields) for _ in range(2))
        service.tick()
        assert first.location == second.location
        assert (len(service.store.find(Audit)) - 1, service.requests()) == before
        admin.post(admin.get(first.location).location + "/start")
        for _ in range(2):
            service.tick(20)
        return service.store.find(ActionPlan)[-1]

    return run


def hosts_of(service):
    return [service.host_of(f"a{number}") for number in range(1, 5)]


@pytest.mark.parametrize("returns", [{}, {"return_guests": "on"}])
def test_a_host_is_drained_and_given_back(admin, service, run, returns):
    assert run("/drain?host=a", "drain", reason="A new fan").state == "SUCCEEDED"
    assert (
        "a" not in hosts_of(service)
        and "The reason in Nova: A new fan" in admin.get("/hosts/a").text
    )
    assert "move back the 4 guests" in admin.get("/give-back?host=a").text
    assert run("/give-back?host=a", "give-back", **returns).state == "SUCCEEDED"
    assert service.fake_cloud.service("a").status == "enabled"
    assert hosts_of(service).count("a") == (4 if returns else 0)


def test_a_hosts_page_tells_of_its_drain_only_while_that_runs(admin, service):
    plan = service.planned("host_maintenance", {"maintenance_node": "a", "backup_node": "b"})
    assert "Drain…" in admin.get("/hosts/a").text
    service.start(plan)
    source, destination = admin.get("/hosts/a"), admin.get("/hosts/b")
    assert "It is being drained" in source.text and f"/dashboard/plans/{plan.uuid}" in source.links
    assert "In service" not in source.text and "Drain…" not in source.text
    assert "A running plan involves it" in destination.text and "Drain…" in destination.text
    for _ in range(2):
        service.tick(20)
    after = admin.get("/hosts/a").text
    assert "being drained" not in after and "Give back…" in after


def test_an_aggregate_is_drained_and_the_plan_is_undone(admin, service, run):
    plan = run("/drain?aggregate=fast", "drain")
    assert hosts_of(service) == ["c"] * 4
    assert "enable 2 hosts and move 4 guests back" in admin.get(f"/plans/{plan.uuid}/undo").text
    assert run(f"/plans/{plan.uuid}/undo", "undo").state == "SUCCEEDED"
    statuses = [service.fake_cloud.service(name).status for name in ("a", "b", "off")]
    assert (hosts_of(service), statuses) == (["a"] * 4, ["enabled", "enabled", "disabled"])
    assert [each.requested_by for each in service.store.find(Event)] == ["admin"] * 4


def test_an_undo_leaves_a_guest_whose_move_was_skipped(admin, service, run):
    plan = service.planned()
    made, skipped = (each.input_parameters for each in service.actions(plan))
    admin.post(f"/actions/{service.actions(plan)[1].uuid}/skip")
    assert "Only a plan that has run" in admin.follow(admin.get(f"/plans/{plan.uuid}/undo")).text
    service.start(plan)
    service.tick()
    service.start(service.moving((skipped["resource_id"], "a", skipped["destination_node"])))
    service.tick()
    back = service.actions(run(f"/plans/{plan.uuid}/undo", "undo"))
    assert [each.input_parameters["resource_id"] for each in back] == [made["resource_id"]]


def test_a_host_that_was_disabled_again_meanwhile_is_not_given_back(admin, service, run):
    page = admin.get("/give-back?host=off")
    service.fake_cloud.set_service("off", False, "Its disk is failing")
    made = admin.submit(page, "give-back")
    service.tick()
    assert "someone else has disabled it" in admin.follow(made).text


def test_a_guest_is_moved_kept_in_place_and_let_go(admin, service, run):
    plan = run("/guests/a1", "move", host="c")
    assert service.host_of("a1") == "c" and "Move a1 from a to c." in admin.get(
        f"/plans/{plan.uuid}"
    ).html.replace("</a>", "").replace('<a href="/dashboard/guests/a1">', "")
    run("/guests/a1", "keep", state="on")
    assert "its metadata says optimize=false" in admin.get("/guests/a1").text
    run("/guests/a1", "keep", state="off")
    assert "Move here" in admin.get("/guests/a1").text


@pytest.mark.parametrize(
    ("path", "form", "cause"),
    [
        ("/drain?host=a", {"reason": "AUTO: x"}, "Nova may enable"),
        ("/drain?host=a&zone=nova", {}, "Name one host"),
        ("/drain?aggregate=none", {}, "could not be found"),
        ("/move", {"guest": "a1", "host": "a"}, "is on a already"),
        ("/move", {"guest": "a1", "host": "z"}, "there is no host"),
        ("/keep", {"guest": "gone"}, "may have been deleted"),
        ("/keep", {"guest": "a1", "state": "x"}, "state"),
    ],
)
def test_a_bad_request_makes_no_audit(admin, service, path, form, cause):
    service.tick()
    page = admin.post(path, form)
    assert page.status in (400, 404) and cause in page.text and not service.store.find(Audit)


def test_the_question_before_a_drain_names_the_guests_that_will_stay(cloud, serve, logged_in):
    cloud.guest("fixed", "a", locked=True, id="id-1")
    plan = serve().planned("host_maintenance", {"maintenance_node": "a"})
    page = logged_in("admin").get(f"/plans/{plan.uuid}/start")
    assert "1 guest will stay in place" in page.text and "it is locked" in page.text
    assert "/dashboard/guests/id-1" in page.links


def test_a_skip_that_drops_other_actions_is_asked_about_and_can_be_taken_back(admin, service):
    plan = service.planned("host_maintenance", {"maintenance_node": "a"})
    own, skip = f"/plans/{plan.uuid}", f"/actions/{service.actions(plan)[0].uuid}"
    question = admin.follow(admin.post(f"{skip}/skip"))
    assert "Skip “disable a”? 4 other actions need it" in question.text
    assert service.states(plan)[1] == ["PENDING"] * 5
    admin.submit(question, "skip", confirmed="true")
    assert admin.get(f"{own}/start").forms == ["/dashboard/logout"]
    admin.post(f"{skip}/restore")
    assert service.fresh(plan).status_message == plan.status_message
    assert "It will move 4 guests" in admin.get(f"{own}/start").text


def test_a_plan_that_did_nothing_says_so_and_names_what_its_actions_needed(admin, service):
    plan = service.moving(("a1", "a", "b"), ("a2", "a", "b"))
    first = service.actions(plan)[0]
    admin.post(f"/actions/{first.uuid}/skip", {"confirmed": "true"})
    service.start(plan)
    service.tick()
    page = admin.get(f"/plans/{plan.uuid}")
    assert "Nothing was done" in page.text and "badge good" not in page.html
    assert "It needs “move a1 to b”" in page.text and first.uuid not in page.text
    assert "changed nothing" in admin.follow(admin.post(f"/actions/{first.uuid}/restore")).text


def test_an_overtaken_plan_is_neither_recommended_nor_optimal(admin, service):
    plan = service.planned()
    assert "optimal" in admin.get(f"/plans/{plan.uuid}").text
    service.start(winner := service.planned())
    service.tick()
    page = admin.get(f"/plans/{plan.uuid}")
    assert "Superseded" in page.text and "optimal" not in page.text
    assert (
        f"/dashboard/plans/{winner.uuid}" in page.links and "to review" not in admin.get("/").text
    )


def test_a_warning_does_not_hide_that_a_plan_is_done(admin, service, run):
    plan = run("/drain?host=a", "drain")
    with service.store.writing() as session:
        session.merge(plan).status_message = "Warning: The cloud lists no Neutron."
    text = admin.get("/plans").text
    assert "Every action is done." in text and "lists no Neutron" in text
