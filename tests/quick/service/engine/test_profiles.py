"""The service reads the weeks of history once, and keeps the profiles across a restart."""

from tests.support import engines
from tests.support.histories import Store
from trimtab.metrics.usage import with_usage
from trimtab.service.engine.queries import kept_snapshot
from trimtab.service.store.profiles import kept_profiles


def test_only_the_first_audit_reads_weeks(service, monkeypatch):
    source = Store(service.cloud.snapshot(), hours=200)

    def measured(_site, snapshot, wanted, _progress):
        if not wanted.needs:
            return snapshot
        return with_usage(snapshot, source, profiles=wanted.profiles, needs=wanted.needs)

    def hours_read():
        source.requests.clear()
        plan = service.planned(parameters={"anticipate": True})
        assert "With its present guests" in service.actions(plan)[0].description
        assert not any(each.profiles for each in kept_snapshot(service.store, plan.uuid).instances)
        return [request.span / 3600 for request in source.requests]

    monkeypatch.setattr(engines._Site, "measured", measured)
    assert hours_read() == [1, 504]
    service.engine = service.new_engine("one")
    service.tick(60)
    assert hours_read() == [1]
    source.wait(2 * 3600)
    assert hours_read() == [1, 2]
    assert {len(each.hours) for (each,) in kept_profiles(service.store).values()} == {202}
