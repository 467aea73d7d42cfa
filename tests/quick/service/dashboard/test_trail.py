"""What a person does in the dashboard is recorded under their name."""

from trimtab.service.store.tables import Event, MoveRecord


def test_a_plan_and_its_moves_name_the_user_who_logged_in(service, admin):
    plan = service.planned()
    admin.post(f"/plans/{plan.uuid}/start")
    service.tick()
    (event,) = service.store.find(Event)
    assert (event.requested_by, event.verb, event.plan_uuid) == ("admin", "started", plan.uuid)
    requesters = [(m.requested_by, m.requested_by_id) for m in service.store.find(MoveRecord)]
    assert requesters == [("admin", event.requested_by_id)] * 2 and event.requested_by_id
