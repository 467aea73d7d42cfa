"""Two real cells, of which the second loses its database."""

import pytest

from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.connection import connect
from trimtab.cloud.protocol import Refused
from trimtab.cloud.reading.cells import UNKNOWN_GROUP
from trimtab.cloud.reading.reader import read_cloud
from trimtab.errors import CloudError


def test_a_listed_cell_that_is_down_is_left_out(lab, trimtab, drain):
    across, within = lab.group("soft-anti-affinity"), lab.group("anti-affinity")
    ids = {
        "mover": lab.boot("mover", "compute-1", group=within, wait=False),
        "tied": lab.boot("tied", "compute-2", group=across, wait=False),
        "far": lab.boot("far", "compute-4", group=across, wait=False),
    }
    lab.wait(*ids.values())
    _, plan = drain("compute-4")
    assert not plan["moves"] and "in another cell" in plan["unresolved"][0]["reason"]
    with pytest.raises(Refused, match=r"HTTP 400: .*could not be found.*another cell"):
        RealCloud(connect("lab")).migrate(ids["far"], "compute-3", "live")

    with lab.without_database("mariadb-cell2"):
        with pytest.raises(CloudError, match=r"cell of compute-4 is down; .*\[cells\]"):
            read_cloud(connect("lab"))
        for newest in [(2, 104), (2, 96)]:  # The older one hides the hint that names a group.
            connection = connect("lab", newest_compute=newest, retry_waits=())
            read = read_cloud(connection, leave_out_down_cells=True)
            assert [host.name for host in read.hosts] == ["compute-1", "compute-2", "compute-3"]
            assert [group.id for group in read.server_groups] == [within]
            needs = {guest.name: guest.unverified for guest in read.instances}
            assert needs == {"mover": (), "tied": (UNKNOWN_GROUP,)}
        path, plan = drain("compute-1")
        assert any("cell of 1 host: compute-4" in each for each in plan["warnings"])
        trimtab("apply", path, "--yes")
        assert lab.host_of(ids["mover"]) == plan["moves"][0]["destination"]

    refreshed = read_cloud(connect("lab", newest_compute=newest), previous=read)
    assert refreshed.unread_hosts == () and len(refreshed.server_groups) == 2
    assert {g.name: g.unverified for g in refreshed.instances} == dict.fromkeys(ids, ())
