"""Watcher's own test suites, unmodified, and Schemathesis.

They spend much of their time waiting, so all three run at once, each against a service of its own.
"""

import re
from contextlib import ExitStack

import pytest

from tests.support.lab import BIN, wait_for
from tests.support.served import (
    Served,
    announced,
    mariadb_database,
    running,
    upstream_bin,
    upstream_env,
    warm_client,
)
from tests.support.stored_records import Api, add_plan
from trimtab.capacity.counting import cloud_capacity
from trimtab.demo.generate import generate_cloud
from trimtab.service.engine.data_model.capacity import CapacityCount
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, pack, put_document
from trimtab.service.store.schema import upgrade

TEMPEST_CONF = """
[auth]
admin_username = admin
admin_password = {OS_PASSWORD}
admin_project_name = admin
admin_domain_name = Default
[identity]
uri_v3 = {OS_AUTH_URL}
region = RegionOne
[oslo_concurrency]
lock_path = {folder}
[optimize]
min_microversion = 1.0
max_microversion = latest
resource_check_interval = 0.2
"""
# Left to itself it would hardly ever name a goal or a record that exists.
SCHEMATHESIS_CONF = """
[dictionaries.records]
values = {records}
[dictionaries.goals]
values = ["dummy", "workload_balancing", "unclassified"]
[parameters]
"path.identity" = {{ dictionary = "records", probability = 0.8 }}
"body.goal" = {{ dictionary = "goals", probability = 0.8 }}
"""


def discover(package):
    site = next(upstream_bin().parent.glob("lib/python*/site-packages"))
    return [
        upstream_bin() / "python",
        "-m",
        "unittest",
        "discover",
        "-s",
        site / package,
        "-t",
        site,
    ]


def start_tempest(stack, folder, lab):
    database = stack.enter_context(mariadb_database(lab))
    served = stack.enter_context(Served(folder, lab, database=database))
    wait_for(lambda: served.call("GET", "/v1/data_model").ok, "the cloud to be read")
    (folder / "tempest.conf").write_text(TEMPEST_CONF.format(**lab.variables, folder=folder))
    env = upstream_env() | {"TEMPEST_CONFIG_DIR": str(folder)}
    return discover("watcher_tempest_plugin/tests/api"), env


def start_client_tests(stack, folder, lab):
    served = stack.enter_context(Served(folder, lab, region="client-tests"))
    domains = {"OS_PROJECT_DOMAIN_ID": "default", "OS_USER_DOMAIN_ID": "default"}
    env = served.client_env | domains
    warm = stack.enter_context(warm_client())
    wait_for(lambda: served.call("GET", "/v1/services").json()["services"], "the engine")
    env["PATH"] = f"{warm}:{env['PATH']}"
    return discover("watcherclient/tests/client_functional"), env


def start_schemathesis(stack, folder, lab):
    """Against the WSGI entry point. With no engine, what it creates is never run."""
    database = stack.enter_context(mariadb_database(lab))
    store = Store(database)
    upgrade(store)
    api, plan = Api(store), add_plan(store)
    api("POST", "/v1/audit_templates", {"name": "template", "goal": "dummy"})
    api("POST", "/v1/audits", {"name": "audit", "goal": "dummy", "audit_type": "EVENT"})
    records = ["dummy", "template", "audit", plan, api("GET", "/v1/actions")["actions"][0]["uuid"]]
    cloud = generate_cloud(hosts=6)
    with store.writing() as session:  # What an engine would have stored.
        put_document(session, CLOUD, "snapshot", pack(cloud))
        put_document(session, CLOUD, "capacity", pack(CapacityCount(cloud_capacity(cloud))))
    store.close()
    settings = folder / "schemathesis.toml"
    settings.write_text(SCHEMATHESIS_CONF.format(records=records))
    config, log = folder / "trimtab.conf", folder / "trimtab.log"
    config.write_text(f"[api]\nauth_strategy = noauth\n[database]\nconnection = {database}\n")
    env = upstream_env() | {"TRIMTAB_CONFIG": str(config), "HOME": str(folder)}
    command = [BIN / "gunicorn", "--bind=127.0.0.1:0", "--timeout=0", "trimtab.service.wsgi"]
    url = announced(stack.enter_context(running(command, log, env)), log, r"Listening at: (\S+) ")
    command = [upstream_bin() / "schemathesis", "--config-file", settings, "run"]
    command += [f"{url}/v1/openapi.json", "--wait-for-schema=120", "--request-timeout=120"]
    command += ["--checks=not_a_server_error", "--phases=fuzzing", "--max-examples=25"]
    return [*command, "--generation-deterministic", "--suppress-health-check=all"], env


@pytest.fixture(scope="module")
def outcome_of(lab, tmp_path_factory):
    """Waits for a suite, and gives its exit status, its output and its service's log."""
    started = {}

    def outcome(start):
        process, folder = started[start]
        status = process.wait(1500)
        return status, (folder / "output").read_text(), (folder / "trimtab.log").read_text()

    with ExitStack() as stack:
        for start in (start_client_tests, start_tempest, start_schemathesis):
            folder = tmp_path_factory.mktemp(start.__name__)
            command, env = start(stack, folder, lab)
            process = stack.enter_context(running(command, folder / "output", env, cwd=folder))
            started[start] = process, folder
        yield outcome


@pytest.mark.parametrize(
    ("suite", "ending"),
    [
        # Of tempest's 61, upstream itself skips one.
        (start_tempest, r"Ran 61 tests in \S+\s+OK \(skipped=1\)\n"),
        (start_client_tests, r"Ran 50 tests in \S+\s+OK\n"),
        (start_schemathesis, r"\d{3,} generated, \d{3,} passed"),
    ],
    ids=["tempest", "client", "schemathesis"],
)
def test_the_suite_passes_and_the_service_logs_no_fault(lab, outcome_of, suite, ending):
    status, output, log = outcome_of(suite)
    assert status == 0 and re.search(ending, output), output
    assert "Traceback" not in log
    assert lab.variables["OS_PASSWORD"] not in log
