"""The options of oslo.log and oslo.middleware."""

import json
import logging
import re
import subprocess
import sys
from contextvars import copy_context

import pytest
from oslo_log import _options as log_options
from oslo_middleware import opts as middleware_options
from werkzeug.test import Client

from trimtab.config.conf_file import read_settings
from trimtab.config.oslo_options import OSLO_OPTIONS
from trimtab.errors import InputError
from trimtab.service.dashboard.app import create_service
from trimtab.service.logs import begin_request, start_logging
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade

LOG = logging.getLogger("trimtab.test")
NOAUTH = "[api]\nauth_strategy = noauth\n"
KEYSTONE = """[keystone_authtoken]
auth_type = password
auth_url = https://keystone.invalid/v3
"""


@pytest.fixture
def settings(tmp_path):
    def read(text):
        (tmp_path / "trimtab.conf").write_text(text)
        return read_settings(tmp_path / "trimtab.conf")

    return read


@pytest.fixture
def log_with(settings, monkeypatch):
    root, own = logging.getLogger(), logging.getLogger("trimtab")
    levels = root.level, own.level
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(root, "handlers", [])
    yield lambda options: start_logging(settings(f"[DEFAULT]\n{options}\n"))
    root.setLevel(levels[0])
    own.setLevel(levels[1])


@pytest.fixture
def client(settings, tmp_path):
    store = Store(f"sqlite:///{tmp_path}/db")
    upgrade(store)

    def of(text):
        app = create_service(settings(text), store)
        return Client(lambda environ, start: app({**environ, "REMOTE_ADDR": "127.0.0.1"}, start))

    yield of
    store.close()


def test_the_names_are_those_of_the_libraries():
    theirs = {
        (group or "DEFAULT", option.dest)
        for group, options in (*log_options.list_opts(), *middleware_options.list_opts())
        for option in options
    }
    ours = {(section, name) for section, names in OSLO_OPTIONS.items() for name in names}
    assert ours <= theirs
    missing = {name for section, name in theirs - ours if section in ("DEFAULT", "cors")}
    assert missing == {"debug", "publish_errors"}


def test_the_command_line_reads_them_without_the_libraries(settings, tmp_path):
    settings("[DEFAULT]\nlog_dir = /var/log/trimtab\n[cors]\nmax_age = 1\n")
    code = (
        "import sys; from trimtab.config.conf_file import read_settings;"
        "read_settings(sys.argv[1]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert not {"oslo_log", "oslo_middleware", "oslo_config.cfg"} & set(loaded)


def test_by_default_only_trimtabs_details_go_to_standard_error(log_with, capsys):
    log_with("debug = true")
    identity = copy_context().run(begin_request)
    LOG.info("own")
    LOG.debug("detail")
    logging.getLogger("keystoneauth").info("a library's")
    out, err = capsys.readouterr()
    first, second = err.splitlines()
    assert re.fullmatch(rf"\S+ \S+,\d{{3}} \d+ INFO trimtab.test \[{identity}\] own", first)
    assert "detail" in second and not out


@pytest.mark.parametrize("use_json", [False, True])
def test_log_dir_gets_the_log_but_no_error_that_was_left_out(log_with, tmp_path, capsys, use_json):
    log_with(f"log_dir = {tmp_path}\nuse_json = {use_json}")
    try:
        raise OSError("rabbit://user:hunter2@bus")
    except OSError:
        LOG.error("Cannot listen")
    text = (tmp_path / "trimtab.log").read_text()
    assert (json.loads(text)["message"] if use_json else text.strip()).endswith("Cannot listen")
    assert "hunter2" not in text and capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "line",
    [
        "use_json = perhaps",
        "log_dir = /no/such/folder",
        "log_dir = $state_path/log",
        "log_config_append = /no/such/file",
        "default_log_levels = trimtab.test=LOUD",
    ],
)
def test_a_wrong_value_names_its_line(log_with, line):
    with pytest.raises(InputError, match=rf"line 2: \[DEFAULT\] {line.split()[0]}"):
        log_with(line)


def test_links_follow_a_proxy_only_if_that_is_asked_for(client):
    headers = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "front.example:9322"}
    option = "[oslo_middleware]\nenable_proxy_headers_parsing = true\n"
    assert "https://front.example:9322/" in client(KEYSTONE + option).get("/", headers=headers).text
    assert "front.example" not in client(KEYSTONE).get("/", headers=headers).text
    with pytest.raises(InputError, match="needs Keystone"):
        client(NOAUTH + option)


def test_cors_opens_the_api_to_one_origin_and_never_the_dashboard(client):
    service = client(f"{KEYSTONE}[cors]\nallowed_origin = https://ui.example\n")

    def allowed(path, origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "GET"}
        headers["Access-Control-Request-Headers"] = "X-Auth-Token"
        return service.options(path, headers=headers).headers.get("Access-Control-Allow-Origin")

    assert allowed("/v1/audits", "https://ui.example") == "https://ui.example"
    assert allowed("/v1/audits", "https://other.example") is None
    assert allowed("/dashboard/", "https://ui.example") is None


def test_a_body_may_be_limited(client):
    body = {"goal": "dummy", "name": "t", "description": "x" * 200}
    limited = client(f"{NOAUTH}[oslo_middleware]\nmax_request_body_size = 100\n")
    assert limited.post("/v1/audit_templates", json=body).status_code == 413
    assert client(NOAUTH).post("/v1/audit_templates", json=body).status_code == 201


def test_a_file_takes_an_instance_out_of_its_load_balancer(client, tmp_path):
    options = f"[healthcheck]\ndisable_by_file_path = {tmp_path}/off\nbackends = disable_by_file"
    service = client(NOAUTH + options)
    assert service.get("/healthcheck").json == {"status": "OK"}
    (tmp_path / "off").touch()
    assert [service.get(path).status_code for path in ("/healthcheck", "/")] == [503, 200]
    with pytest.raises(InputError, match="backends"):
        client(f"{NOAUTH}{options}x")
