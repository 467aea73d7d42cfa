"""The index that a snapshot brings from its file, and the guest table that is made from it."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from msgspec.structs import replace

from trimtab.api import read_snapshot, write_json
from trimtab.demo.generate import generate_cloud
from trimtab.load.guest_table import GuestTable
from trimtab.model.cluster import Cluster


@pytest.fixture
def snapshot(tmp_path):
    write_json(tmp_path / "cloud.json", generate_cloud(12, 1))
    return read_snapshot(tmp_path / "cloud.json")


def test_clusters_share_the_index_and_not_their_changes(snapshot):
    one, other, guest = Cluster(snapshot), Cluster(snapshot), snapshot.instances[0]
    assert one.guest_index is other.guest_index
    one.restate(replace(guest, state="error"))
    assert other.instances[guest.id] is Cluster(snapshot).instances[guest.id] is guest


def test_a_list_of_guests_that_a_caller_edits_is_indexed_again(snapshot):
    guest = snapshot.instances[0]
    elsewhere = next(host.name for host in snapshot.hosts if host.name != guest.host)
    snapshot.instances[0] = replace(guest, host=elsewhere)
    hosts = Cluster(snapshot).host_named
    assert guest.id in hosts[elsewhere].guests
    assert guest.id not in hosts[guest.host].guests


def test_a_snapshot_from_a_file_can_be_copied(snapshot):
    assert deepcopy(snapshot) == pickle.loads(pickle.dumps(snapshot)) == generate_cloud(12, 1)


def test_the_tables_rows_describe_the_guests(snapshot):
    cluster, guests = Cluster(snapshot), snapshot.instances
    table = GuestTable(cluster)
    assert dict(table.row_of) == {guest.id: row for row, guest in enumerate(guests)}
    assert "nobody" not in table.row_of
    assert [cluster.hosts[at].name for at in table.host] == [guest.host for guest in guests]
    assert [table.demands[at] for at in table.demand] == list(map(cluster.demand, guests))
    assert table.stopped.tolist() == [guest.state == "stopped" for guest in guests]
    for field in ("cpu_percent", "ram_mb_peak"):
        expected = np.array([getattr(guest.usage, field) for guest in guests], dtype=float)
        np.testing.assert_array_equal(table.usage(field), expected)
