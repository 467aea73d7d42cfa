"""The kubectl and helm lines of docs/production.md, with its files, against a real API server."""

import base64
import json
import re

import pytest

from tests.deploy.kubernetes import kubernetes
from tests.support.lab import wait_for
from tests.support.manual import ROOT, blocks, shell_lines
from tests.support.served import running
from trimtab.config.conf_file import read_settings

PAGE = "docs/production.md"

# It stands for the Prometheus Operator's definition, and accepts any fields.
ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
SERVICE_MONITORS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": ANYTHING}],
    },
}


@pytest.fixture
def cluster(tmp_path_factory):
    """It admits only pods that meet the strictest Pod Security Standard."""
    with kubernetes(tmp_path_factory.mktemp("kubernetes")) as made:
        made.kubectl("label", "namespace/default", "pod-security.kubernetes.io/enforce=restricted")
        made.kubectl("create", "--filename=-", given=json.dumps(SERVICE_MONITORS))
        wait_for(lambda: "servicemonitors" in made.kubectl("api-resources"), "the definition")
        yield made


@pytest.fixture
def shell(cluster, tmp_path):
    """Runs a line in a folder with the page's files. Meanwhile, new pods are reported as ready."""
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    for name, language, mark in (("secrets.env", "text", "OS_"), ("values.yaml", "yaml", "image:")):
        (text,) = (each for each in blocks(PAGE, language) if each.startswith(mark))
        (tmp_path / name).write_text(text)

    def run(text):
        with running(["sh", "-c", text], log := tmp_path / "log", cluster.env, tmp_path) as process:

            def ended():
                cluster.report_pods_as_started()
                return process.poll() is not None

            wait_for(ended, text, seconds=600)
        assert process.returncode == 0, log.read_text()

    return run


def serving_pods(cluster):
    selector = cluster.get("service/trimtab")["spec"]["selector"]
    labels = ",".join(f"{name}={value}" for name, value in selector.items())
    return {pod["metadata"]["name"]: pod for pod in cluster.get("pods", "-l", labels)["items"]}


def settings_in(cluster, pod, folder, monkeypatch):
    """What trimtab would read from the pod's Secret and ConfigMap."""
    (source,) = pod["spec"]["containers"][0]["envFrom"]
    for name, value in cluster.get("secret", source["secretRef"]["name"])["data"].items():
        monkeypatch.setenv(name, base64.b64decode(value).decode())
    (name,) = (each["configMap"]["name"] for each in pod["spec"]["volumes"] if "configMap" in each)
    (folder / "trimtab.conf").write_text(cluster.get("configmap", name)["data"]["trimtab.conf"])
    return read_settings(folder / "trimtab.conf")


def test_the_chart_installs_restarts_and_upgrades(cluster, shell, tmp_path, monkeypatch):
    secret, install, scale, upgrade = (line.text for line in shell_lines(PAGE, "kubectl", "helm"))
    shell(secret)
    shell(install)
    first = serving_pods(cluster)
    assert len(first) == 2
    cluster.get("servicemonitor/trimtab", "poddisruptionbudget/trimtab")
    settings = settings_in(cluster, next(iter(first.values())), tmp_path, monkeypatch)
    assert settings.coordination.backend_url == "etcd3+http://etcd:2379"
    assert settings.database.connection == "mysql+pymysql://trimtab:secret@mariadb/trimtab"

    (restart,) = re.findall(r"`(kubectl rollout [^`]+)`", (ROOT / PAGE).read_text())
    shell(restart)
    shell("kubectl rollout status deployment/trimtab")
    assert len(serving_pods(cluster).keys() - first.keys()) == 2

    shell(scale)
    wait_for(lambda: not serving_pods(cluster), "the pods to go")
    values = tmp_path / "values.yaml"
    values.write_text(values.read_text().replace("image:\n", "image:\n  tag: next\n"))
    shell(upgrade)
    (job,) = cluster.get("jobs")["items"]
    pods = [job["spec"]["template"], *serving_pods(cluster).values()]
    images = [pod["spec"]["containers"][0]["image"] for pod in pods]
    assert images == ["registry.example.org/trimtab:next"] * 3
