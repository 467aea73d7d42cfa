import re

import pytest

from trimtab.config.conf_file import read_settings
from trimtab.config.sample import sample
from trimtab.config.settings import Settings
from trimtab.errors import InputError

WATCHER_CONF = """\
[DEFAULT]
host = controller-1
transport_url = rabbit://watcher:pw@bus:5672/
log_dir = /var/log/watcher
[api]
host = 10.0.0.5
port = 1
port = 9323
max_limit = 1000
[database]
connection = mysql+pymysql://watcher:pw@db/watcher
[keystone_authtoken]
auth_type = password
password = "a#b$$c"
[watcher_clients_auth]
auth_url = https://keystone.example.org/v3
cafile = /etc/ca.pem
[nova_client]
region_name = east
[oslo_policy]
policy_file = absent.yaml
[watcher_datasources]
datasources = grafana, prometheus, gnocchi
[prometheus_client]
host = prometheus.example.org
instance_uuid_label = guest
[watcher_planners.weight]
parallelization = migrate:4,resize:2
"""


def read(tmp_path, own="", watchers=WATCHER_CONF):
    (tmp_path / "watcher.conf").write_text(watchers)
    (tmp_path / "trimtab.conf").write_text(f"[DEFAULT]\nwatcher_conf = watcher.conf\n{own}")
    return read_settings(tmp_path / "trimtab.conf")


def test_what_applies_is_read_and_watchers_database_is_not(tmp_path):
    settings = read(tmp_path)
    assert (settings.api.host, settings.api.port) == ("10.0.0.5", 9323)
    assert settings.keystone_authtoken == {"auth_type": "password", "password": "a#b$c"}
    assert settings.service_credentials == {
        "auth_url": "https://keystone.example.org/v3",
        "cacert": "/etc/ca.pem",
        "region_name": "east",
    }
    assert settings.notifications.transport_url == "rabbit://watcher:pw@bus:5672/"
    assert (settings.metrics.source, settings.prometheus.instance_label) == ("prometheus", "guest")
    assert settings.prometheus.url == "http://prometheus.example.org:9090"
    assert settings.applier.most_at_once("migrate") == 4
    assert settings.database.connection is settings.host is settings.oslo_policy.policy_file is None
    assert "a#b" not in repr(settings) and ":pw@" not in repr(settings)


def test_trimtab_conf_wins_option_by_option_but_logins_are_not_mixed(tmp_path):
    settings = read(tmp_path, "[api]\nport = 9000\n[service_credentials]\ncloud = prod\n")
    assert (settings.api.host, settings.api.port) == ("10.0.0.5", 9000)
    assert settings.service_credentials == {"cloud": "prod"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[api]\nport = many\n", r"watcher.conf, line 2: \[api\] port: expected a whole number"),
        ("[prometheus_client]\nusername = a\n", r"watcher.conf: \[prometheus\] username and pass"),
    ],
)
def test_a_mistake_is_placed_in_watcher_conf(tmp_path, text, expected):
    with pytest.raises(InputError, match=expected):
        read(tmp_path, watchers=text)


def test_the_sample_states_the_defaults(tmp_path):
    options = sample().split("[keystone_authtoken]\n")[0]
    for text in (sample(), re.sub(r"^#(?=\w)", "", options, flags=re.MULTILINE)):
        (tmp_path / "trimtab.conf").write_text(text)
        assert read_settings(tmp_path / "trimtab.conf") == Settings()


def test_watchers_default_weights_are_read_for_the_actions_that_exist_here(tmp_path):
    defaults = "migrate:31,resize:20,turn_host_to_acpi_s3_state:10,a_plug_ins_action:5"
    text = f"[watcher_planners.weight]\nweights = {defaults}\nparallelization = {defaults}\n"
    applier = read(tmp_path, watchers=text).applier
    assert applier.action_weights == applier.parallelization == {"migrate": 31}


LOGIN = {"auth_type": "password", "auth_url": "https://keystone.example.org", "username": "w"}
LINES = "".join(f"{name} = {value}\n" for name, value in LOGIN.items())
OTHER = "[watcher_clients_auth]\nauth_type = password\npassword = old\n"


@pytest.mark.parametrize(
    ("text", "more"),
    [
        (f"[nova]\n{LINES}api_version = 2.56\nendpoint_override = x\n{OTHER}", {}),
        (f"[nova]\n{LINES}valid_interfaces = internal,public\n", {"interface": "internal"}),
        (f"[nova]\nregion_name = e\n[watcher_clients_auth]\n{LINES}", {"region_name": "e"}),
        (f"[nova]\nauth_section = keystone_authtoken\n[keystone_authtoken]\n{LINES}", {}),
        (f"[watcher_clients_auth]\nauth_section = Own\n[own]\n{LINES}memcached_servers = m\n", {}),
    ],
)
def test_the_login_is_the_one_that_watcher_uses_for_nova(tmp_path, text, more):
    assert read(tmp_path, watchers=text).service_credentials == LOGIN | more


def test_watcher_conf_may_be_a_folder(tmp_path):
    (folder := tmp_path / "watcher.conf.d").mkdir()
    (folder / "00-default.conf").write_text("[api]\nport = 1\nworkers = 7\n")
    (folder / "01-custom.conf").write_text("[api]\nport = 2\n")
    (tmp_path / "trimtab.conf").write_text("[DEFAULT]\nwatcher_conf = watcher.conf.d\n")
    api = read_settings(tmp_path / "trimtab.conf").api
    assert (api.port, api.workers) == (2, 7)


def test_notifications_go_where_watcher_sent_its_own(tmp_path):
    assert read(tmp_path).notifications.receivers == ()
    sending = "[oslo_messaging_notifications]\ndriver = messagingv2\ntopics = a,b\n"
    options = read(tmp_path, watchers=WATCHER_CONF + sending).notifications
    assert (options.send_url, options.send_topics) == ("rabbit://watcher:pw@bus:5672/", ("a", "b"))
