"""The engine's regular measurement of the whole cloud."""

from trimtab.errors import CloudError
from trimtab.load.measures import CPU
from trimtab.service.engine.data_model.load_sample import last_load_sample
from trimtab.service.store.host_loads import host_loads


def percents(service):
    return {host.name: host.before.percent for host in last_load_sample(service.store).loads[CPU]}


def history(service):
    with service.store.reading() as session:
        return [row.cpu_percent for row in host_loads(session, "a")]


def test_a_failed_measurement_keeps_the_last_figures_and_their_time(service):
    service.tick()
    first = last_load_sample(service.store)
    service.fail("measure", CloudError("Nova is away"), times=2)
    for _ in range(2):
        service.tick(301)
        kept = last_load_sample(service.store)
        assert (kept.fault, kept.taken_at) == ("Nova is away", first.taken_at)
        assert percents(service) == {"a": 50, "b": 0, "c": 50, "d": 0}
    assert history(service) == [50]
    service.tick(61)
    assert (last_load_sample(service.store).fault, history(service)) == (None, [50, 50])


def test_with_no_measurement_ever_the_load_is_unknown(service):
    service.fail("measure", CloudError("Nova is away"), times=2)
    service.tick()
    assert percents(service)["a"] is None


def test_the_history_keeps_one_day(service):
    for later in (0, 301, 86_400 - 100):
        service.tick(later)
    assert history(service) == [50, 50]


def test_a_changed_host_is_sampled_before_its_turn(service):
    service.tick()
    service.fake_cloud.set_service("b", False, "a new fan")
    service.engine.keeper.note_change()
    service.tick(5)
    assert last_load_sample(service.store).disabled == {"b": "a new fan"}


def test_hosts_whose_guests_could_not_restart_are_counted(cloud, serve):
    cloud.host("large", 16, 512).guest("huge", "large", gib=256)
    (service := serve()).tick()
    assert last_load_sample(service.store).exposed == {"large": 1}
