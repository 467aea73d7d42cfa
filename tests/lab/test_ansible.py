"""The playbooks of docs/production.md install into a prefix, with the lab's Keystone and MariaDB.

No systemd runs here, so the test starts the unit's command itself.
"""

import getpass
import grp
import hashlib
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
from tests.support.manual import ROOT, blocks, shell_lines
from tests.support.sandbox import environment_for
from tests.support.served import announced, mariadb_server, running
from tests.support.tool_cache import from_pypi

PAGE = "docs/production.md"
PASSWORD = "p@ss/w0rd #$%:"


@pytest.fixture
def variables(lab, tmp_path):
    """The inventory's variables. Afterwards, what the role has made in the lab is removed."""
    name, socket = f"trimtab{uuid.uuid4().hex[:8]}", str(lab.directory / "data/mysql/mysql.sock")
    yield {
        "ansible_connection": "local",
        "ansible_python_interpreter": str(from_pypi("ansible", "12") / "python"),
        "trimtab_prefix": str(tmp_path / "prefix"),
        "trimtab_python": sys.executable,
        "trimtab_pip_args": "--no-compile",
        "trimtab_user": getpass.getuser(),
        "trimtab_group": grp.getgrgid(os.getgid()).gr_name,
        "trimtab_manage_user": False,
        "trimtab_manage_service": False,
        "trimtab_port": 0,
        "trimtab_interface": "public",
        "trimtab_username": name,
        "trimtab_database_port": make_url(mariadb_server(lab)).port,
        "trimtab_database_name": name,
        "trimtab_database_user": name,
        "trimtab_database_admin_socket": socket,
        "trimtab_config": {"DEFAULT": {"log_dir": str(tmp_path)}, "api": {"workers": 1}},
    }
    for kind, query in (("users", f"name={name}"), ("services", "type=infra-optim&name=trimtab")):
        for each in lab.keystone.get(f"/{kind}?{query}").json()[kind]:
            lab.keystone.delete(f"/{kind}/{each['id']}")
    with pymysql.connect(unix_socket=socket, user=getpass.getuser()) as server:
        server.query(f"DROP DATABASE IF EXISTS {name}")
        server.query(f"DROP USER IF EXISTS {name}")


@pytest.fixture
def checkout(lab, variables, tmp_path):
    """A folder with the wheel, the roles, an inventory and the passwords, as the page has them."""
    (folder := tmp_path / "checkout").mkdir()
    (folder / "deploy").symlink_to(ROOT / "deploy")
    run_in(ROOT, BIN / "uv", "build", "--wheel", "--python", sys.executable, "-o", folder / "dist")
    fetch_core_dependencies(next(folder.glob("dist/*.whl")), variables["trimtab_prefix"])
    admin = lab.variables["OS_PASSWORD"]
    openstack_ansible = {
        "internal_lb_vip_address": "127.0.0.1",
        "keystone_auth_admin_password": admin,
        "galera_root_password": PASSWORD,
    }
    groups = ("control", "shared-infra_hosts", "nova_scheduler")
    inventory = {group: {"hosts": {"localhost": None}} for group in groups}
    files = {
        "multinode": inventory | {"all": {"vars": variables | openstack_ansible}},
        "passwords.yml": {"keystone_admin_password": admin, "database_password": PASSWORD},
        "secrets.yml": {"trimtab_password": PASSWORD, "trimtab_database_password": PASSWORD},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    ansible(folder, "ansible-vault encrypt secrets.yml")
    return folder


def fetch_core_dependencies(wheel, prefix):
    """uv is quicker. The role still makes the environment, and installs trimtab and its extras."""
    release = Path(
        prefix, "opt/trimtab/releases", hashlib.sha256(wheel.read_bytes()).hexdigest()[:12]
    )
    uv = [BIN / "uv", "pip", "install", "--python", sys.executable, "--prefix", release]
    run_in(ROOT, *uv, "--requirements", "pyproject.toml")


def ansible(folder, line):
    """What a shell line prints. It has no terminal, so it reads the vault's password from stdin."""
    env = environment_for({}) | {
        "PATH": f"{from_pypi('ansible', '12')}{os.pathsep}{os.environ['PATH']}",
        "ANSIBLE_HOME": str(folder / ".ansible"),
        "ANSIBLE_PIPELINING": "true",
        "ANSIBLE_VERBOSITY": "1",
        "ANSIBLE_DIFF_ALWAYS": "true",
        "LC_ALL": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    with (log := folder / "ansible.log").open("w") as output:
        streams = {"input": b"vault\nvault\n", "stdout": output, "stderr": output}
        done = subprocess.run(
            ["sh", "-c", line], cwd=folder, env=env, start_new_session=True, **streams
        )
    assert done.returncode == 0, log.read_text()[-5000:]
    return log.read_text()


def changes(lab, folder, playbook):
    """Run a playbook of the page on the lab, and count the tasks that changed something."""
    for pattern, here in {
        r"\d+\.\d+\.\d+\.\d+": "127.0.0.1",
        ":5000/v3": lab.variables["OS_AUTH_URL"].removeprefix("http://127.0.0.1"),
        "/etc/kolla/passwords.yml": "passwords.yml",
        r"/etc/\S+/nova.conf": str(lab.nova_conf),
        r"(?<=trimtab_database_admin_user: )\w+": getpass.getuser(),
    }.items():
        playbook = re.sub(pattern, here, playbook)
    (folder / "trimtab.yml").write_text(playbook)
    (line,) = shell_lines(PAGE, "ansible-playbook")
    printed = ansible(folder, line.text)
    assert "w0rd" not in printed
    return int(re.search(r"localhost +: ok=\d+ +changed=(\d+)", printed)[1])


def test_the_role_installs_a_working_service_and_then_changes_nothing(
    lab, variables, checkout, tmp_path
):
    kolla, openstack_ansible = (each for each in blocks(PAGE, "yaml") if "roles:" in each)
    assert changes(lab, checkout, kolla) > 0
    assert changes(lab, checkout, openstack_ansible) == 0, (checkout / "ansible.log").read_text()

    prefix = variables["trimtab_prefix"]
    assert Path(prefix, "etc/trimtab/trimtab.conf").stat().st_mode & 0o777 == 0o640
    unit = Path(prefix, "etc/systemd/system/trimtab.service").read_text()
    usual = unit.replace(prefix, "").replace(f"User={getpass.getuser()}", "User=trimtab")
    assert usual == (ROOT / "etc/trimtab.service").read_text()
    endpoint = lab.session("admin").get_endpoint(service_type="infra-optim", interface="internal")
    assert endpoint == "http://127.0.0.1:9322"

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
