"""A prediction is never shown without saying that part of its plan is not carried out."""

OPENING = "The prediction is for the whole plan, but "


def pages(admin, plan):
    return [admin.get(f"/plans/{plan.uuid}{rest}").text for rest in ("", "/report")]


def test_a_plan_that_runs_whole_is_solved(admin, service):
    service.start(plan := service.planned())
    service.tick()
    page, report = pages(admin, plan)
    assert "Solved" in report and "for the whole plan" not in page + report


def test_a_skip_is_told_before_the_run_and_after_it(admin, service):
    plan = service.planned()
    admin.post(f"/actions/{service.actions(plan)[1].uuid}/skip")
    page, report = pages(admin, plan)
    for text in (page, report, admin.get("/plans").text, service.fresh(plan).status_message):
        assert f"{OPENING}1 of its 2 moves will not be made." in text
    assert "Predicted for the whole plan" in page and "It is waiting" not in page
    service.start(plan)
    service.tick()
    page, report = pages(admin, plan)
    assert all(f"{OPENING}1 of its 2 moves was not made." in text for text in (page, report))
    assert "Incomplete" in report and "Solved" not in report


def test_what_needs_a_skipped_action_counts_and_the_status_says_it_once(admin, service):
    plan = service.moving(*((guest, "a", "b") for guest in ("a1", "a2", "a3")))
    for action in service.actions(plan)[2], service.actions(plan)[0]:
        admin.post(f"/actions/{action.uuid}/skip", {"confirmed": "true"})
    told = f"{OPENING}3 of its 3 moves will not be made. {plan.status_message}"
    assert service.fresh(plan).status_message == told


def test_a_cancelled_drain(admin, service):
    plan = service.planned("host_maintenance", {"maintenance_node": "a"})
    admin.post(f"/plans/{plan.uuid}/cancel")
    said = f"{OPENING}4 of its 4 moves were not made and 1 other action did not succeed."
    assert all(said in text for text in pages(admin, plan))


def test_a_failed_move(admin, service):
    service.start(plan := service.planned())
    service.tick()
    service.set(service.actions(plan)[1], state="FAILED")
    assert all(f"{OPENING}1 of its 2 moves was not made." in text for text in pages(admin, plan))
