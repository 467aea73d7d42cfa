"""The engine keeps the capacity and its days, and the API and the dashboard show them."""

from datetime import timedelta

from msgspec.structs import replace

from tests.support.stored_records import Api
from trimtab.capacity.history import Allocation, Day
from trimtab.service.engine.data_model import capacity
from trimtab.service.engine.data_model.capacity import keep_day, kept_days

DAY = 86_400


def test_before_the_first_count_nothing_is_shown_as_zero(service, admin):
    assert Api(service.store).refusal("GET", "/v1/capacity").startswith("503 ")
    assert "has not been counted yet" in admin.get("/capacity").text


def test_one_row_is_kept_for_each_day(service):
    for later in (0, 600, 600, DAY, 600):
        service.tick(later)
    first, second = kept_days(service.store)
    assert second.taken_at - first.taken_at == timedelta(seconds=DAY + 600)
    assert first.groups[0].used["MEMORY_MB"] == 4 * 2048
    service.tick(399 * DAY)
    assert kept_days(service.store)[0] == second


def test_the_days_give_a_trend_in_the_api_and_on_the_page(service, admin):
    for days, gib in ((8, 0), (4, 4)):
        whole = Allocation("cloud", "", {"MEMORY_MB": gib * 1024, "VCPU": 8}, {})
        keep_day(service.store, Day(service.now() - timedelta(days), [whole]))
    service.tick()
    found = Api(service.store)("GET", "/v1/capacity")
    whole, runs_out = found["groups"][0], f"{service.now() + timedelta(3 * 64 - 8):%F}"
    assert (whole["flavors"][0]["fit"], whole["trend"]["runs_out"]) == (92, runs_out)
    assert len(found["history"]) == 3
    page = admin.get("/capacity")
    assert f"RAM will run out about {runs_out}" in page.text
    assert "flavor-a1 92 vCPUs 60" in page.text
    assert 'href="/dashboard/capacity"' in admin.get("/").html


def test_old_counts_are_marked(cloud, serve, logged_in):
    cloud.data["taken_at"] = "2020-01-01T00:00:00Z"
    serve().tick()
    assert "These counts are old" in logged_in("admin").get("/capacity").text


def test_a_filter_that_trimtab_lacks_is_named(service, admin, monkeypatch):
    model = service.cloud.snapshot()
    unknown = replace(model.scheduler, enabled_filters=("SiteFilter",))
    monkeypatch.setattr(capacity, "data_model", lambda _: replace(model, scheduler=unknown))
    service.tick()
    assert "SiteFilter" in Api(service.store).refusal("GET", "/v1/capacity")
    assert "SiteFilter" in admin.get("/capacity").text
