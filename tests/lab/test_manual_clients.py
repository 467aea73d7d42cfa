"""The manual's lines that need the real clients or the lab run.

`openstack optimize` goes to `trimtab serve --demo`, and Nova's commands go to a sandbox. A line
that names a cloud or a region finds that service through the lab's catalogue.
"""

import json
import os
import pty
import subprocess
import sys
from contextlib import ExitStack
from itertools import count
from subprocess import PIPE
from types import SimpleNamespace

import pytest
import requests
import yaml
from msgspec.structs import replace

from tests.support.lab import BIN, wait_for
from tests.support.manual import CLIENTS, KEYSTONE, ROOT, SERVICE_CONFIG, lines_for, shell_lines
from tests.support.sandbox import environment_for, sandbox_process
from tests.support.served import announced, in_catalogue, running, upstream_bin, upstream_env
from trimtab.api import write_json
from trimtab.demo.generate import generate_cloud

PAGES = lines_for(CLIENTS)


@pytest.fixture(scope="module")
def run(lab, warm_bin, tmp_path_factory):
    """Runs a command line with these OS_* variables. The cloud `prod` is the lab."""
    folder = tmp_path_factory.mktemp("shell")
    prod = yaml.safe_load(lab.clouds_yaml.read_text())["clouds"]["lab"]
    prod["regions"] = [prod.pop("region_name"), "trial"]
    (folder / "prod.yaml").write_text(json.dumps({"clouds": {"prod": prod}}))

    def run(text, variables):
        env = upstream_env(variables | {"OS_CLIENT_CONFIG_FILE": f"{folder}/prod.yaml"})
        env["PATH"] = os.pathsep.join([warm_bin, str(BIN), os.defpath])
        done = subprocess.run(text, shell=True, env=env, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{text}\n{done.stdout}{done.stderr}"

    return run


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    log = tmp_path_factory.mktemp("demo") / "log"
    cloud, snapshot = generate_cloud(hosts=24), log.with_name("cloud.json")
    write_json(snapshot, replace(cloud, instances=cloud.instances[:10]))  # A listing is slow.
    command = [BIN / "trimtab", "serve", "--demo", "--port", "0"]
    with (
        running(command, log, environment_for({})) as process,
        sandbox_process(snapshot) as variables,
    ):
        url = announced(process, log, r"Serving on (\S+)")
        yield SimpleNamespace(
            url=url,
            config=announced(process, log, r"configuration is (\S+)\."),
            service={"OS_AUTH_TYPE": "none", "OS_ENDPOINT": url},
            sandbox=variables,
            guest=cloud.instances[0].id,
            thresholds=count(23, -2),  # Each is lower, so that there is always a hot host.
        )


def new_plan(demo):
    """What a page's placeholders stand for. An earlier plan that runs would supersede it."""

    def listed(kind, **query):
        return requests.get(f"{demo.url}/v1/{kind}", params=query).json()[kind]

    def is_idle():
        return not {plan["state"] for plan in listed("action_plans")} & {"PENDING", "ONGOING"}

    wait_for(is_idle, "the earlier plans to end")
    body = {"audit_type": "ONESHOT", "goal": "workload_balancing", "strategy": "workload_balance"}
    body["parameters"] = {"threshold": next(demo.thresholds), "max_migrations": 2}
    audit = requests.post(f"{demo.url}/v1/audits", json=body).json()["uuid"]
    (plan,) = wait_for(lambda: listed("action_plans", audit_uuid=audit), "a plan")
    action = listed("actions", action_plan_uuid=plan["uuid"])[0]
    return {"PLAN": plan["uuid"], "ACTION": action["uuid"], SERVICE_CONFIG: demo.config}


@pytest.mark.parametrize("page", PAGES)
def test_the_client_commands_of_a_page_run(page, lab, demo, run):
    values = {"GUEST": demo.guest}
    if any("PLAN" in line.words for line in PAGES[page]):
        values |= new_plan(demo)
    for line in PAGES[page]:
        text = line.text
        for placeholder, value in values.items():
            text = text.replace(placeholder, value)
        if "--os-cloud" in line.words:
            with in_catalogue(lab, "RegionOne", demo.url):
                run(text, {})
        elif text.startswith("OS_REGION_NAME=trial "):
            with in_catalogue(lab, "trial", demo.url):
                run(text, lab.variables)
                run(text, {"OS_CLOUD": "prod"})
        else:
            run(text, demo.service if "optimize" in line.words else demo.sandbox)


def type_the_password(line, lab):
    """The client asks twice, and only at a terminal."""
    keyboard, terminal = pty.openpty()
    command = [upstream_bin() / "openstack", *line.words[1:]]
    options = {"stdin": terminal, "stdout": PIPE, "stderr": PIPE, "start_new_session": True}
    with ExitStack() as stack:
        env = upstream_env(lab.variables)
        client = stack.enter_context(subprocess.Popen(command, env=env, **options))
        stack.callback(os.close, keyboard)
        os.close(terminal)
        for _ in range(2):
            printed = b""
            while not printed.endswith(b"Password:"):
                more = client.stderr.read(1)
                assert more, printed
                printed += more
            os.write(keyboard, f"{lab.variables['OS_PASSWORD']}\n".encode())
        assert not client.wait(), client.stderr.read()


@pytest.fixture
def _no_trace_in_keystone(lab):
    """A user's roles go with the user, and a service's endpoints with the service."""
    yield
    for kind in ("users", "services"):
        for record in lab.keystone.get(f"/{kind}?name=trimtab").json()[kind]:
            lab.keystone.delete(f"/{kind}/{record['id']}")


@pytest.mark.usefixtures("_no_trace_in_keystone")
def test_the_service_gets_its_user_and_endpoint(lab, run):
    (lines,) = lines_for(KEYSTONE).values()
    for line in lines:
        if "--password-prompt" in line.words:
            type_the_password(line, lab)
        else:
            run(line.text, lab.variables)
    session = lab.session("trimtab", project="service")
    access = session.auth.get_access(session)
    assert "admin" in access.role_names
    assert access.service_catalog.url_for("infra-optim") == lines[-1].words[-1]


def test_the_time_of_a_reading_is_measured(lab):
    (line,) = shell_lines("docs/reading-a-cloud.md", "python")
    here = {".venv/bin/python": sys.executable, "/tmp/lab": lab.directory, "15000": lab.port}
    command = [here.get(word, word) for word in line.words]
    command += ["--keep", "--guests-a-host=2", "--api-workers=1", "--rounds=1"]
    printed = subprocess.check_output(command, cwd=ROOT, env=lab.env, text=True)
    rows = [row.split()[:3] for row in printed.splitlines()]
    assert rows == [[name, "12", "guests,"] for name in ("serial", "parallel", "refresh")]
