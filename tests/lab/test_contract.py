"""The suite that the fake cloud passes, against a real Nova."""

import pytest

from tests.support.contract import CloudContract
from tests.support.lab import wait_for
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.connection import connect


class LabWorld:
    def __init__(self, lab):
        self._lab, self.hosts, self.cloud = lab, lab.hosts, RealCloud(connect("lab"))
        self.delete = lab.delete

    def boot(self, host, **fields):
        return self._lab.boot("guest", host, **fields)

    def anti_affinity_group(self):
        return self._lab.group("anti-affinity")

    def lock(self, guest):
        self._lab.act(guest, "lock")

    def wait(self, condition):
        return wait_for(condition, "the cloud to get there")


@pytest.fixture(scope="module")
def world(lab):
    return LabWorld(lab)


class TestRealCloud(CloudContract):
    def test_an_expired_token_is_renewed_and_the_request_is_made_once(self, lab, world):
        connection = connect("lab")
        cloud, guest = RealCloud(connection), world.boot(lab.hosts[4])
        connection.session.auth.auth_ref._auth_token = "expired"
        cloud.migrate(guest, lab.hosts[5], "live")
        world.wait(lambda: lab.host_of(guest) == lab.hosts[5])
        assert len(lab.migrations(guest)) == 1
