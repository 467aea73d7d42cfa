"""The cloud's state in /metrics. What is unknown has no series."""

from datetime import timedelta

import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest

from tests.support.stored_records import NOAUTH
from trimtab.errors import CloudError, MetricsError
from trimtab.model.power import SWITCHED_OFF
from trimtab.service.exporter.collector import StoredSeries
from trimtab.service.store.columns import now
from trimtab.service.store.tables import DocumentPart, Member

OF_THE_CLOUD = {"hosts_hot", "hosts_down", "hosts_exposed", "hosts_disabled", "guests_unmeasured"}


def scrape(service, settings=NOAUTH):
    service.store.swap(Member, last_seen_up=now())  # The engine's clock is not the real one.
    lines = generate_latest(StoredSeries(service.store, settings)).decode().splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if line.startswith("trimtab_"))
    return {name.removeprefix("trimtab_"): float(value) for name, value in pairs}


@pytest.fixture
def troubled(cloud, serve):
    cloud.host("secret-dead", state="down").guest("lost", "secret-dead", None)
    cloud.host("secret-big", gib=512).guest("huge", "secret-big", 14, gib=200, project_id="secret")
    cloud.host("off", status="disabled").guest("quiet", "a", None, project_id="secret")
    cloud.host("asleep", state="down", status="disabled", disabled_reason=SWITCHED_OFF)
    service = serve()
    service.audit(audit_type="CONTINUOUS", interval="300", parameters={"threshold": 60})
    service.tick()
    service.tick(300)
    return service


def test_the_hosts_and_guests_that_need_attention_are_counted(troubled):
    found = scrape(troubled)
    expected = {"hosts": 8, "hosts_down": 1, "hosts_disabled": 2, "hosts_freed": 1, "hosts_hot": 1}
    expected |= {"hosts_exposed": 1, "guests": 11, "guests_unmeasured": 1, "hosts_unresolved": 1}
    expected |= {"guests_on_down_hosts": 1, "cloud_up": 1, "audits_failing": 0}
    assert {name: found.get(name) for name in expected} == expected
    (succeeded,) = (at for name, at in found.items() if name.startswith("audit_last_success"))
    assert succeeded == pytest.approx(troubled.now().timestamp(), abs=5)


def test_names_appear_only_with_the_option(troubled):
    troubled.start(troubled.moving(("quiet", "a", "b")))
    troubled.tick()
    assert not [name for name in scrape(troubled) if "secret" in name or "name=" in name]
    found = scrape(troubled, replace(NOAUTH, api=replace(NOAUTH.api, metrics_with_names=True)))
    assert found['host_down{host="secret-dead"}'] == found['host_hot{host="secret-big"}'] == 1
    assert found['host_load_percent{host="secret-big",metric="instance_cpu_usage"}'] == 87.5
    assert found['migration_seconds_count{type="live"}'] == found['moves_total{result="done"}'] == 1
    buckets = [found[f'migration_seconds_bucket{{le="{n}.0",type="live"}}'] for n in (10, 30, 60)]
    assert buckets == [0, 1, 1]


def test_an_unreachable_cloud_has_no_figures_and_its_audits_fail(troubled):
    before = scrape(troubled)['audit_runs_total{result="succeeded"}']
    troubled.fail("snapshot", CloudError("Nova: no answer"), times=2)
    troubled.tick(300)
    found = scrape(troubled)
    assert not found.keys() & {*OF_THE_CLOUD, "hosts_unresolved", "guests_unresolved"}
    assert (found["cloud_up"], found["audits_failing"]) == (0, 1)
    runs = [found[f'audit_runs_total{{result="{each}"}}'] for each in ("succeeded", "failed")]
    assert runs == [before, 1]
    troubled.tick(300)
    found = scrape(troubled)
    assert found.keys() >= OF_THE_CLOUD and (found["cloud_up"], found["audits_failing"]) == (1, 0)


def test_with_no_load_the_hosts_states_are_still_known(troubled):
    troubled.fail("measure", MetricsError("Gnocchi: no answer"), times=9)
    troubled.tick(300)
    found = scrape(troubled)
    assert OF_THE_CLOUD - found.keys() == {"hosts_hot", "guests_unmeasured"}
    assert found["metrics_source_up"] == 0


def test_no_host_is_said_to_be_hot_only_if_each_has_a_figure(cloud, serve):
    cloud.guest("quiet", "b", None)
    service = serve()
    assert not scrape(service).keys() & {*OF_THE_CLOUD, "cloud_up"}  # Nothing is read yet.
    service.tick()
    assert OF_THE_CLOUD - scrape(service).keys() == {"hosts_hot"}


def test_an_old_sample_gives_no_figures(service):
    service.tick()
    assert scrape(service)["hosts_hot"] == 0
    service.store.swap(DocumentPart, created_at=now() - timedelta(hours=1))
    assert not scrape(service).keys() & OF_THE_CLOUD
