"""`trimtab serve` and `trimtab db`, up to the point where a server would start."""

import socket
import subprocess
import sys
from contextlib import nullcontext

import pytest

from tests.support.command import trimtab
from trimtab.config.conf_file import read_settings
from trimtab.config.service_settings import ApiOptions
from trimtab.errors import InputError
from trimtab.service import instance
from trimtab.service.api.app import create_app
from trimtab.service.api.server import listen
from trimtab.service.store.database import Store

LOGIN = """[keystone_authtoken]
auth_type = password
auth_url = https://keystone.invalid/v3
[oslo_policy]
policy_file = policy.yaml
"""


def test_upgrade_makes_the_database_and_says_what_is_in_the_way(tmp_path):
    config = tmp_path / "trimtab.conf"
    for connection, status, words in (
        (f"sqlite:///{tmp_path}/trimtab.db", 0, "The database is at revision"),
        (f"sqlite:///{tmp_path}/absent/trimtab.db", 3, "unable to open database file"),
        (f"sqlite:///{config}", 3, "file is not a database"),
        ("", 2, "the service needs [database] connection"),
    ):
        config.write_text(f"[database]\nconnection = {connection}\n")
        result = trimtab("db", "upgrade", "--config", config)
        assert result.status == status and words in result.out + result.err


def test_without_the_extra_the_rest_works_and_serve_says_how_to_install_it():
    hide = "import sys; sys.modules.update(flask=None, gunicorn=None, sqlalchemy=None)"
    command = [sys.executable, "-c", f"{hide}; from trimtab.cli.main import main; main()"]
    done = subprocess.run([*command, "serve", "--demo"], capture_output=True, text=True)
    assert done.returncode == 2 and "pip install 'trimtab[server]'" in done.stderr


def test_it_does_not_listen_where_it_must_not_or_cannot():
    with pytest.raises(InputError, match="loopback only"):
        listen(ApiOptions(host="192.0.2.1", auth_strategy="noauth"))
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        listen(ApiOptions(port=taken.getsockname()[1]))


@pytest.mark.parametrize(
    ("conf", "policy", "expected"),
    [
        ("", "", "needs auth_type, auth_url and a service user"),
        (LOGIN.replace("password", "pasword"), "", "pasword could not be found"),
        (LOGIN, '"audit:creat": "!"', "no rule 'audit:creat'. Did you mean 'audit:create'"),
        (LOGIN, '"audit:create": "rule:absent"', "one that is not defined"),
        (LOGIN, "- a list", "expected lines such as"),
        (LOGIN, "{", "not YAML or JSON"),
    ],
)
def test_a_mistake_in_who_may_call_stops_the_start(tmp_path, conf, policy, expected):
    (tmp_path / "policy.yaml").write_text(policy)
    (tmp_path / "trimtab.conf").write_text(conf)
    with pytest.raises(InputError, match=expected):
        create_app(read_settings(tmp_path / "trimtab.conf"), Store(f"sqlite:///{tmp_path}/db"))


def test_the_demo_ignores_the_variables_of_a_real_service(tmp_path, monkeypatch):
    monkeypatch.setenv("OS_DATABASE__CONNECTION", f"sqlite:///{tmp_path}/real.db")
    monkeypatch.setattr(instance, "demo_cloud", nullcontext)
    monkeypatch.setattr(instance, "serve", lambda *_: 0)
    instance.serve_demo(tmp_path / "trimtab.conf", 0, print)
    assert [path.name for path in tmp_path.glob("*.db")] == ["trimtab.db"]
