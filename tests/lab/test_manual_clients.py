"""The `openstack` lines in the manual's sh blocks run, with the real clients.

`openstack optimize` goes to `trimtab serve --demo`, and Nova's commands go to a sandbox.
"""

import os
import subprocess
from itertools import count
from types import SimpleNamespace

import pytest
import requests
from msgspec.structs import replace

from tests.support.lab import BIN, wait_for
from tests.support.manual import PAGES, SERVICE_CONFIG, commands_of, page_name
from tests.support.sandbox import environment_for, sandbox_process
from tests.support.served import announced, running, upstream_bin, upstream_env
from trimtab.api import write_json
from trimtab.demo.generate import generate_cloud

# These would change the lab's Keystone under the other tests.
NOT_RUN = {"user", "role", "service", "endpoint"}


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
            url=f"{url}/v1",
            config=announced(process, log, r"configuration is (\S+)\."),
            service={"OS_AUTH_TYPE": "none", "OS_ENDPOINT": url},
            sandbox=variables,
            guest=cloud.instances[0].id,
            thresholds=count(23, -2),  # Each is lower, so that there is always a hot host.
        )


def new_plan(demo):
    """What a page's placeholders stand for. An earlier plan that runs would supersede it."""

    def listed(kind, **query):
        return requests.get(f"{demo.url}/{kind}", params=query).json()[kind]

    def is_idle():
        return not {plan["state"] for plan in listed("action_plans")} & {"PENDING", "ONGOING"}

    wait_for(is_idle, "the earlier plans to end")
    body = {"audit_type": "ONESHOT", "goal": "workload_balancing", "strategy": "workload_balance"}
    body["parameters"] = {"threshold": next(demo.thresholds), "max_migrations": 2}
    audit = requests.post(f"{demo.url}/audits", json=body).json()["uuid"]
    (plan,) = wait_for(lambda: listed("action_plans", audit_uuid=audit), "a plan")
    action = listed("actions", action_plan_uuid=plan["uuid"])[0]
    return {"PLAN": plan["uuid"], "ACTION": action["uuid"], SERVICE_CONFIG: demo.config}


def lines_of(page):
    clients = [["openstack", *w] for w in commands_of(page, "openstack") if w[0] not in NOT_RUN]
    return clients + [["trimtab", *words] for words in commands_of(page) if "PLAN" in words]


@pytest.mark.parametrize("page", list(filter(lines_of, PAGES)), ids=page_name)
def test_the_client_commands_of_a_page_run(page, demo):
    lines = lines_of(page)
    values = {"GUEST": demo.guest}
    if any("PLAN" in words for words in lines):
        values |= new_plan(demo)
    for words in lines:
        env = upstream_env(demo.service if "optimize" in words else demo.sandbox)
        env["PATH"] = os.pathsep.join([str(upstream_bin()), str(BIN), os.defpath])
        command = [values.get(word, word) for word in words]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
