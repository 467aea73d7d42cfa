"""The chart renders, Kubernetes' schemas accept it, and trimtab reads its configuration."""

import subprocess
import tomllib

import pytest
import yaml

from tests.support.manual import ROOT
from tests.support.tool_cache import from_pypi
from trimtab.config.conf_file import read_settings

SEVERAL = {
    "replicas": 3,
    "config": {"coordination": {"backend_url": "etcd3+http://etcd:2379"}},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "imagePullSecrets": [{"name": "registry"}],
    "extraVolumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
}


def validated(objects, folder, version):
    """Kubernetes has no schema for a ServiceMonitor, which is the Prometheus Operator's."""
    own = (each for each in objects if each["kind"] != "ServiceMonitor")
    (path := folder / "objects.yaml").write_text(yaml.safe_dump_all(own))
    program = from_pypi("kubernetes-validate", "1.37") / "kubernetes-validate"
    command = [program, "--strict", "-k", version, path]
    return subprocess.run(command, capture_output=True, text=True)


def settings_of(objects, folder):
    (folder / "trimtab.conf").write_text(objects["ConfigMap"]["data"]["trimtab.conf"])
    return read_settings(folder)


def test_helm_finds_no_fault(helm):
    done = helm("lint", "--strict")
    assert done.returncode == 0, done.stdout


def test_the_schemas_accept_the_default_values_and_several_replicas(render, tmp_path):
    default, several = render(), render(SEVERAL, release="r" * 53)
    assert set(default) == {"ConfigMap", "Deployment", "Job", "Service"}
    assert set(several) - set(default) == {"PodDisruptionBudget", "ServiceMonitor"}
    assert max(len(each["metadata"]["name"]) for each in several.values()) <= 63
    done = validated([*default.values(), *several.values()], tmp_path, "1.36")
    assert (done.returncode, done.stdout.count(" passed ")) == (0, 9), done.stdout + done.stderr
    default["Service"]["spec"]["prots"] = []
    assert validated([default["Service"]], tmp_path, "1.36").returncode


def test_no_pod_is_root_and_each_has_the_secret_and_this_release(render):
    objects = render()
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    for kind in ("Deployment", "Job"):
        pod = objects[kind]["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["envFrom"] == [{"secretRef": {"name": "trimtab"}}]
        assert container["image"].endswith(f":{version}")


def test_requests_and_scrapes_reach_the_service_and_not_the_job(render):
    objects = render(SEVERAL)
    service, monitor = objects["Service"], objects["ServiceMonitor"]["spec"]
    selected = [
        service["spec"]["selector"].items()
        <= objects[kind]["spec"]["template"]["metadata"]["labels"].items()
        for kind in ("Deployment", "Job")
    ]
    assert selected == [True, False]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert service["metadata"]["labels"][monitor["jobLabel"]] == "trimtab"


def test_each_kind_of_value_arrives_and_restarts_the_pods(render, tmp_path):
    config = {
        "DEFAULT": {"debug": True, "filters": {"basic": ["ComputeFilter"]}},
        "engine": {"keep_records": 25920000},
        "automation": {"windows": ["Mon 01:00-02:00", "Tue 01:00-02:00"]},
        "prometheus": {"url": "http://prometheus:9090", "cpu_query": "sum(\nx)"},
    }
    before, after = render(), render({"config": config})
    found = settings_of(after, tmp_path)
    assert (found.debug, found.filters) == (True, {"basic": ("ComputeFilter",)})
    assert (found.engine.keep_records, len(found.automation.windows)) == (25920000, 2)
    assert found.prometheus.cpu_query == "sum(\nx)"
    assert before["Deployment"] != after["Deployment"]
    assert before["Job"]["metadata"]["name"] != after["Job"]["metadata"]["name"]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"replicas": 2}, "Several replicas need etcd"),
        ({"config": {"database": {"connection": "x"}}}, "as OS_DATABASE__CONNECTION"),
        ({"config": {"keystone_authtoken": {"password": "x"}}}, "is a secret"),
    ],
)
def test_unsafe_values_are_refused(helm, values, said):
    done = helm("template", values=values)
    assert done.returncode and said in done.stderr
