"""What Nova, Placement and Keystone do with a lost guest, a child provider and a token's scope."""

import json
import uuid

import pytest

from trimtab.api import explain
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reader import read_cloud
from trimtab.errors import CloudError


def test_a_token_for_the_system_is_named_as_the_cause(lab, tmp_path, monkeypatch):
    cloud = json.loads(lab.clouds_yaml.read_text())["clouds"]["lab"]
    auth = {key: value for key, value in cloud["auth"].items() if not key.startswith("project")}
    path = tmp_path / "clouds.yaml"
    path.write_text(json.dumps({"clouds": {"system": {"auth": auth | {"system_scope": "all"}}}}))
    with pytest.raises(CloudError, match=r"HTTP 403.*an administrator's credentials"):
        read_cloud(connect("lab-demo"))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(path))
    with pytest.raises(CloudError, match=r"HTTP 403.*scoped to the system"):
        read_cloud(connect("system"))


def test_an_active_guest_with_no_power_state_is_held_back(lab):
    ident = lab.boot("lost", "compute-1")
    lab.sql(f"UPDATE nova.instances SET power_state = 0 WHERE uuid = '{ident}'")
    (refusal,) = explain(read_cloud(connect("lab")), "lost").immovable
    assert refusal.rule == "power_state" and "NOSTATE" in refusal.reason
    assert lab.live_migrate(ident, "compute-2")["status"] == "error"  # Nova agrees.


def test_the_traits_of_child_providers_count_as_in_placement(lab):
    children = {"compute-1": ["CUSTOM_FAST"], "compute-2": ["CUSTOM_FAST"], "compute-3": []}
    lab.placement.put("/traits/CUSTOM_FAST")
    for host, traits in children.items():
        lab.child_provider(host, {"VGPU": 2}, traits)
    specs = {"resources:VGPU": "1", "trait:CUSTOM_FAST": "required"}
    lab.boot("gpu", "compute-1", flavor=lab.flavor(str(uuid.uuid4()), extra_specs=specs))
    found = explain(read_cloud(connect("lab")), "gpu", allow_unverified=True)
    query = "resources=VCPU:1,VGPU:1&required=CUSTOM_FAST"
    offered = lab.placement.get(f"/allocation_candidates?{query}").json()["provider_summaries"]
    hosts = [host for host in lab.hosts if lab.provider(host).rpartition("/")[2] in offered]
    assert ["compute-1", *found.accepted] == hosts == ["compute-1", "compute-2"]
    assert [each.rule for each in found.rejected["compute-3"]] == ["required_trait"]
