"""The service's applier keeps to tenants' terms, also between two plans."""

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.terms import OFFICE_HOURS, bank
from trimtab.applier.journal import Intent
from trimtab.service.store.tables import JournalEntry


@pytest.fixture
def cloud():
    return Cloud(*"ABCD").guest("x", "A", project_id="p").guest("y", "B", project_id="p")


def with_terms(service, terms):
    service.settings = replace(service.settings, terms=(terms,))
    service.engine = service.new_engine("one")


def test_a_plan_that_was_stored_before_the_terms_meets_them(service):
    plan = service.moving(("x", "A", "C"))
    with_terms(service, bank(**OFFICE_HOURS))
    service.start(plan)
    service.tick()
    [action] = service.actions(plan)
    assert action.state == "SKIPPED" and "18:00 CET" in action.status_message
    assert not service.requests("migrate")


def test_a_plan_waits_for_another_plans_move_that_nova_does_not_list_yet(service):
    other, plan = service.moving(("x", "A", "C")), service.moving(("y", "B", "D"))
    with_terms(service, bank(max_at_once=1))
    [claimed] = service.actions(other)
    service.set(claimed, state="ONGOING")
    intent = Intent(0, claimed.key, tenant="p")
    service.store.add(JournalEntry(plan_uuid=other.uuid, position=0, entry=intent))
    began = service.clock.seconds()
    service.after(100, lambda: service.set(claimed, state="SUCCEEDED"))
    service.start(plan)
    service.tick()
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"])
    assert service.times("migrate")[0] >= began + 100
