"""A cell that is down, in the cases that the lab's two cells cannot show."""

from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.quick.cloud.canned import Refusal
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.connection import connect
from trimtab.config.overlay import configured
from trimtab.config.settings import Settings
from trimtab.errors import CloudError, InputError
from trimtab.model.host_selector import select_hosts

CELLS = Settings(cells={name: (name,) for name in "abc"})


def take_down(canned, host):
    """Each host is a cell. As in Nova, a page of hypervisors fails if it gets to that one."""
    canned.services[host] = {"host": host, "status": "UNKNOWN"}
    ids = [None, *(node["id"] for node in canned.nodes)]

    def before(call):
        query = dict(parse_qsl(urlsplit(call).query))
        end = ids.index(query.get("marker")) + int(query.get("limit", 1000))
        if "/os-hypervisors" in call and end >= ids.index(f"rp-{host}"):
            raise Refusal(500)

    canned.before = before


def test_the_cells_after_it_are_left_out_too_and_the_lists_still_match(canned, read):
    take_down(canned, "b")
    snapshot = configured(read(leave_out_down_cells=True), CELLS, fresh=False)
    assert [(host.name, host.cell) for host in snapshot.hosts] == [("a", "a")]
    assert [guest.id for guest in snapshot.instances] == ["a1", "a2"]
    assert snapshot.unread_hosts == ("b", "c")
    down, hidden = snapshot.warnings
    assert "cell of 1 host: b" in down and "no hypervisor for 1 host: c" in hidden


@pytest.mark.parametrize("selector", ["c", "*", "aggregate:rack", "zone:nova"])
def test_no_drain_passes_over_a_host_that_is_left_out(canned, read, selector):
    canned.aggregates.append({"id": 1, "name": "rack", "hosts": ["a", "c"], "metadata": {}})
    take_down(canned, "c")
    snapshot = read(leave_out_down_cells=True)
    assert select_hosts(snapshot, ["[ab]"]) == ["a", "b"]
    with pytest.raises(InputError, match="c could not be read, because a cell"):
        select_hosts(snapshot, [selector])


def test_with_the_first_cell_down_nothing_can_be_read(canned, read):
    take_down(canned, "a")
    with pytest.raises(CloudError, match="the cell of a is down, and Nova shows no hypervisor"):
        read(leave_out_down_cells=True)


def test_a_cell_that_fails_during_the_read_fails_it(canned, read):
    def before(call):
        if "/servers/detail" in call:
            canned.services["c"] = {"host": "c", "status": "UNKNOWN"}

    canned.before = before
    with pytest.raises(CloudError, match="the cell of c is down"):
        read(leave_out_down_cells=True)


def test_the_applier_takes_nothing_in_that_cell_for_gone_or_ended(canned):
    canned.add_migration("b1", "running", seconds=1).update(id=1, source_compute="b")
    cloud = RealCloud(connect("test", retry_waits=()), settings=CELLS)
    flying = cloud.migrations_in_flight()
    take_down(canned, "b")
    canned.migrations.clear()
    assert len(flying) == 1 and cloud.migrations_in_flight() == flying
    assert [host.name for host in cloud.part([], ["a"]).hosts] == ["a"]
    for host in "bc":
        with pytest.raises(CloudError, match=f"is down, so {host} cannot be read"):
            cloud.part([], [host])
