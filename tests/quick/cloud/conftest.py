import json
import os

import pytest

from tests.quick.cloud.canned import CannedCloud
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reader import read_cloud


@pytest.fixture
def clouds_yaml(tmp_path, monkeypatch):
    """Writes the cloud `test`. No other cloud is known, whatever the machine has."""
    for name in list(os.environ):
        if name.startswith("OS_") or name.lower().endswith(("_proxy", "_ca_bundle")):
            monkeypatch.delenv(name)
    path, secure = tmp_path / "clouds.yaml", tmp_path / "secure.yaml"
    for variable, file in (("OS_CLIENT_CONFIG_FILE", path), ("OS_CLIENT_SECURE_FILE", secure)):
        file.write_text("clouds: {}")
        monkeypatch.setenv(variable, str(file))

    def write(url, **settings):
        auth = {"auth_url": f"{url}/v3", "user_id": "u", "password": "s3cret", "project_id": "p"}
        path.write_text(json.dumps({"clouds": {"test": {"auth": auth, **settings}}}))
        return path

    return write


@pytest.fixture
def canned(clouds_yaml):
    """Hosts a, b and c, with guests a1, a2 and b1."""
    cloud = CannedCloud()
    for host in "abc":
        cloud.add_host(host)
    for name in ("a1", "a2", "b1"):
        cloud.add_server(name, name[0])
    clouds_yaml(cloud.url)
    yield cloud
    cloud.close()


@pytest.fixture
def read(canned):
    """Reads the canned cloud, whose `calls` and `listed` are then those of this read."""

    def read(**options):
        connection = connect("test", retry_waits=(0,))
        canned.calls.clear()
        canned.listed.clear()
        return read_cloud(connection, **options)

    return read
