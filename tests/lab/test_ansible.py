"""The Ansible role installs into a prefix, against the lab's Keystone and MariaDB.

No systemd runs here, so the test starts the unit's command itself.
"""

import getpass
import grp
import json
import os
import re
import shlex
import subprocess
import sys
import uuid
from pathlib import Path

import pymysql
import pytest
import requests
from sqlalchemy import make_url

from tests.support.debian import run_in
from tests.support.lab import BIN, wait_for
from tests.support.manual import ROOT
from tests.support.sandbox import environment_for
from tests.support.served import announced, mariadb_server, running
from tests.support.tool_cache import from_pypi

PASSWORD = "p@ss/w0rd #$%:"


@pytest.fixture
def variables(lab, tmp_path):
    """Afterwards, what the role has made in the lab is removed."""
    run_in(ROOT, BIN / "uv", "build", "--wheel", "--python", sys.executable, "-o", tmp_path)
    name, socket = f"trimtab{uuid.uuid4().hex[:8]}", str(lab.directory / "data/mysql/mysql.sock")
    yield {
        "ansible_python_interpreter": str(from_pypi("ansible", "12") / "python"),
        "trimtab_wheel": str(next(tmp_path.glob("*.whl"))),
        "trimtab_prefix": str(tmp_path / "prefix"),
        "trimtab_python": sys.executable,
        "trimtab_pip_args": "--no-compile",
        "trimtab_user": getpass.getuser(),
        "trimtab_group": grp.getgrgid(os.getgid()).gr_name,
        "trimtab_manage_user": False,
        "trimtab_manage_service": False,
        "trimtab_port": 0,
        "trimtab_auth_url": lab.variables["OS_AUTH_URL"],
        "trimtab_interface": "public",
        "trimtab_username": name,
        "trimtab_password": PASSWORD,
        "trimtab_keystone_admin_password": lab.variables["OS_PASSWORD"],
        "trimtab_endpoints": {"public": "http://127.0.0.1:9322"},
        "trimtab_database_host": "127.0.0.1",
        "trimtab_database_port": make_url(mariadb_server(lab)).port,
        "trimtab_database_name": name,
        "trimtab_database_user": name,
        "trimtab_database_password": PASSWORD,
        "trimtab_database_admin_user": getpass.getuser(),
        "trimtab_database_admin_socket": socket,
        "trimtab_nova_conf": str(lab.nova_conf),
        "trimtab_config": {"DEFAULT": {"log_dir": str(tmp_path)}, "api": {"workers": 1}},
    }
    for kind, query in (("users", f"name={name}"), ("services", "type=infra-optim&name=trimtab")):
        for each in lab.keystone.get(f"/{kind}?{query}").json()[kind]:
            lab.keystone.delete(f"/{kind}/{each['id']}")
    with pymysql.connect(unix_socket=socket, user=getpass.getuser()) as server:
        server.query(f"DROP DATABASE IF EXISTS {name}")
        server.query(f"DROP USER IF EXISTS {name}")


def changes(folder, variables):
    """Run the role, and count the tasks that changed something."""
    play = {"hosts": "all", "gather_facts": False, "vars": variables, "roles": ["trimtab"]}
    (folder / "play.yml").write_text(json.dumps([play]))
    env = environment_for({}) | {
        "ANSIBLE_ROLES_PATH": str(ROOT / "deploy/ansible/roles"),
        "ANSIBLE_HOME": str(folder / "ansible"),
        "ANSIBLE_PIPELINING": "true",
        "LC_ALL": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    command = [from_pypi("ansible", "12") / "ansible-playbook", "-v", "--diff", "-i", "localhost,"]
    command += ["-c", "local", folder / "play.yml"]
    with (log := folder / "ansible.log").open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        status = subprocess.call(command, env=env, **streams)
    printed = log.read_text()
    assert status == 0, printed[-5000:]
    assert "w0rd" not in printed
    return int(re.search(r"localhost +: ok=\d+ +changed=(\d+)", printed)[1])


def test_the_role_installs_a_working_service_and_then_changes_nothing(lab, variables, tmp_path):
    assert changes(tmp_path, variables) > 0
    assert changes(tmp_path, variables) == 0, (tmp_path / "ansible.log").read_text()

    prefix = variables["trimtab_prefix"]
    assert Path(prefix, "etc/trimtab/trimtab.conf").stat().st_mode & 0o777 == 0o640
    unit = Path(prefix, "etc/systemd/system/trimtab.service").read_text()
    usual = unit.replace(prefix, "").replace(f"User={getpass.getuser()}", "User=trimtab")
    assert usual == (ROOT / "etc/trimtab.service").read_text()
    assert lab.session("admin").get_endpoint(service_type="infra-optim") == "http://127.0.0.1:9322"

    command = shlex.split(re.search(r"ExecStart=(.*)", unit)[1])
    env = environment_for({}) | {"XDG_STATE_HOME": str(tmp_path), "PYTHONDONTWRITEBYTECODE": ""}
    with running(command, tmp_path / "out", env) as process:
        url = announced(process, tmp_path / "out", r"Serving on (\S+)\n")
        assert requests.get(f"{url}/v1/goals", timeout=120).status_code == 401
        assert lab.session("admin").get(f"{url}/v1/goals").json()["goals"]

        def has_read_the_cloud():
            metrics = requests.get(f"{url}/metrics", timeout=120).text
            return "\ntrimtab_data_model_age_seconds " in metrics

        wait_for(has_read_the_cloud, "the engine to read the cloud as the new user")
    assert "The engine has stopped" in (tmp_path / "trimtab.log").read_text()
