"""Build the image with the lines of docs/installing.md, and run the demo and the service in it."""

import configparser
import json
import re
from contextlib import contextmanager

import psutil
import pytest
import requests

from tests.deploy.containers import CAS, INSTALLING
from tests.support.clouds import Cloud
from tests.support.lab import wait_for
from tests.support.manual import ROOT, shell_lines
from tests.support.served import announced, running
from trimtab.sandbox.server import Sandbox

API = {"host": "127.0.0.1", "port": 0, "auth_strategy": "noauth"}


def build(store, program, *build_args):
    (line,) = (each for each in shell_lines(INSTALLING, program) if each.words[1] == "build")
    added = [f"--build-arg={each}" for each in (f"PIP_CERT={CAS}", *build_args)]
    store.run(*line.words[:2], *added, *line.words[2:], cwd=ROOT)


def podman_runs():
    """The page's `podman run` lines: the demo, the upgrade of the tables, and the service."""
    return [line.words for line in shell_lines(INSTALLING, "podman") if line.words[1] == "run"]


@pytest.fixture(scope="module")
def image(store):
    build(store, "podman", "BASE=localhost/debian-python")
    with store.container("trimtab") as container:
        yield container


@pytest.fixture
def login():
    """To a sandbox, in which one of two hosts is hot."""
    cloud = Cloud("A", "B").guest("web", "A", 6).guest("db", "A", 6)
    with Sandbox(cloud.snapshot()) as sandbox:
        found = {name[3:].lower(): value for name, value in sandbox.environment.items()}
        yield found | {"interface": "public"}


@contextmanager
def serving(image, args, options, log):
    """Yields the address of the service. It must not be root, and must stop cleanly."""
    with running(image.entrypoint(args, *options), log, image.store.env) as process:
        url = announced(process, log, r"Serving on (\S+)\n")
        inside = psutil.Process(process.pid).children(recursive=True)
        server = next(each for each in inside if each.name() == "trimtab")
        try:
            assert server.uids().real == 10001
            yield url
        finally:
            server.terminate()
        assert process.wait(120) == 0, log.read_text()


def test_buildah_arrives_at_the_same_image(image, store):
    built = store.run("podman", "images", "--quiet", "trimtab")
    store.run("podman", "untag", "trimtab")
    build(store, "buildah")
    assert store.run("podman", "images", "--quiet", "trimtab") == built


def test_the_demo_makes_a_plan(image, store):
    assert json.loads(store.run(*podman_runs()[0], "--format", "json"))["moves"]


def test_the_manuals_lines_start_the_service(image, store, login, tmp_path):
    (folder := tmp_path / "etc").mkdir(0o755)
    database = {"connection": "sqlite:////var/lib/trimtab/trimtab.db"}
    config = configparser.ConfigParser(interpolation=None)
    config.read_dict({"api": API, "service_credentials": login, "database": database})
    with (folder / "trimtab.conf").open("w") as file:
        config.write(file)
    _, upgrade, service = (
        [word.replace("/etc/trimtab:/", f"{folder}:/") for word in words] for words in podman_runs()
    )
    store.run(*upgrade)
    container = store.run(*service)

    def announcement():
        return re.search(
            r"Serving on (\S+)", store.run("sh", "-c", f"podman logs {container} 2>&1")
        )

    try:
        url = wait_for(announcement, "the service to start", seconds=300)[1]
        assert requests.get(f"{url}/v1/audits", timeout=120).json()["audits"] == []
    finally:
        store.run("podman", "stop", container)
    assert store.run("podman", "wait", container) == "0"


def test_the_charts_job_and_service_run_and_relieve_a_host(image, login, render, tmp_path):
    secret = {
        "OS_SERVICE_CREDENTIALS__PASSWORD": login.pop("password"),
        "OS_DATABASE__CONNECTION": "sqlite:////var/lib/trimtab/trimtab.db",
    }
    config = {"api": API, "service_credentials": login, "keystone_authtoken": None}
    objects = render({"config": config})
    (folder := tmp_path / "etc").mkdir(0o755)
    (folder / "trimtab.conf").write_text(objects["ConfigMap"]["data"]["trimtab.conf"])
    options = [f"--env={name}={value}" for name, value in secret.items()]
    options.append(f"--volume={folder}:/etc/trimtab:ro")
    job, service = (
        objects[kind]["spec"]["template"]["spec"]["containers"][0] for kind in ("Job", "Deployment")
    )
    image.store.run(*image.entrypoint(job["args"], *options))
    with serving(image, service["args"], options, log := tmp_path / "log") as url:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert requests.get(url + service[probe]["httpGet"]["path"], timeout=120).ok
        assert balanced(url) == "SUCCEEDED", log.read_text()
        assert "trimtab_engines 1" in requests.get(f"{url}/metrics", timeout=120).text


def balanced(url):
    """The state in which the one move of an automatic plan ends."""
    audit = {"goal": "workload_balancing", "strategy": "workload_balance", "audit_type": "ONESHOT"}
    audit |= {"parameters": {"threshold": 60}, "auto_trigger": True}
    requests.post(f"{url}/v1/audits", json=audit, timeout=120).raise_for_status()

    def ended():
        (audit,) = requests.get(f"{url}/v1/audits/detail", timeout=120).json()["audits"]
        assert audit["state"] != "FAILED", audit
        actions = requests.get(f"{url}/v1/actions", timeout=120).json()["actions"]
        return [each["state"] for each in actions if each["state"] not in ("PENDING", "ONGOING")]

    (state,) = wait_for(ended, "the move to end", seconds=600)
    return state
