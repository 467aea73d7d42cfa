"""The optional parts of the lab: a real Neutron, a real Cinder and a second cell."""

import json

from lab_install import venv_path
from lab_processes import IP, PASSWORD

REQUIREMENTS = {
    "gnocchi": "requirements-gnocchi.txt",
    "neutron": "requirements-neutron-cinder.txt",
    "cinder": "requirements-neutron-cinder.txt",
}
VENV = venv_path(REQUIREMENTS["neutron"])
NEED_A_FRESH_LAB = {"neutron", "cinder", "cell2"}
SRIOV_CARD = {"vendor_id": "8086", "product_id": "1520"}


def is_in_cell2(lab, host):
    return lab.has("cell2") and int(host.rpartition("-")[2]) % 4 == 0


def cell2_settings(lab):
    """What cell2's conductor and hosts read after nova.conf."""
    return {
        "DEFAULT": {"transport_url": lab.transport() + "cell2"},
        "database": {"connection": lab.database("nova", "mariadb-cell2")},
    }


def nova_settings(lab):
    """What Nova needs to use the other optional parts."""
    settings = {}
    if lab.has("neutron"):
        settings["DEFAULT"] = {"vif_plugging_timeout": 0}  # No agent runs to say that it is done.
        settings["pci"] = {"device_spec": json.dumps({**SRIOV_CARD, "physical_network": "sriov"})}
    if lab.has("cinder"):
        settings["cinder"] = {"auth_type": "password", **lab.auth("service", "service")}
    return settings


def files(lab, common):
    """The sections of each further configuration file."""
    data, service = lab.dir / "data", {"auth_type": "password", **lab.auth("service", "service")}
    found = {}
    if lab.has("cell2"):
        found["cell2.conf"] = cell2_settings(lab)
    if lab.has("neutron"):
        found["neutron.conf"] = {
            **common,
            "DEFAULT": {
                "core_plugin": "ml2",
                "service_plugins": "segments",
                "api_paste_config": VENV / "etc/neutron/api-paste.ini",
                "transport_url": lab.transport(),
                "state_path": data,
                "host": "controller",
                "agent_down_time": 2_000_000,  # The agents are registered, and never report again.
                "dhcp_agent_notification": False,
                "notify_nova_on_port_status_changes": False,
                "notify_nova_on_port_data_changes": False,
                "send_events_interval": 1,
            },
            "database": {"connection": lab.database("neutron")},
            "nova": service,
            "placement": service,
            "ml2": {
                "type_drivers": "vlan",
                "project_network_types": "vlan",
                "mechanism_drivers": "openvswitch,sriovnicswitch",
            },
            "ml2_type_vlan": {"network_vlan_ranges": "everywhere:100:199,rack-1,rack-2,sriov"},
        }
    if lab.has("cinder"):
        found["cinder.conf"] = {
            **common,
            "DEFAULT": {
                "api_paste_config": VENV / "etc/cinder/api-paste.ini",
                "resource_query_filters_file": VENV / "etc/cinder/resource_filters.json",
                "transport_url": lab.transport(),
                "state_path": data,
                "host": "controller",
                "my_ip": IP,
                "enabled_backends": "fake",
                "periodic_fuzzy_delay": 0,
                "scheduler_driver_init_wait_time": 1,
                "service_down_time": 3600,  # A busy machine must not lose the backend.
                "scheduler_default_filters": "AvailabilityZoneFilter",
            },
            "database": {"connection": lab.database("cinder")},
            "coordination": {"backend_url": f"file://{data}/locks"},
            "key_manager": {
                "backend": "cinder.keymgr.conf_key_mgr.ConfKeyManager",
                "fixed_key": "0" * 64,
            },
            "nova": service,
            "fake": {
                "volume_driver": "cinder.tests.fake_driver.FakeLoggingVolumeDriver",
                "target_helper": "fake",
            },
        }
    return found


def rabbitmq_settings(lab):
    """Each cell needs a virtual host of its own."""
    if not lab.has("cell2"):
        return ""
    rights = {"user": "lab", "configure": ".*", "read": ".*", "write": ".*"}
    definitions = {
        "users": [{"name": "lab", "password": PASSWORD, "tags": []}],
        "vhosts": [{"name": name} for name in ("/", "cell2")],
        "permissions": [{**rights, "vhost": name} for name in ("/", "cell2")],
    }
    (lab.etc / "rabbitmq.json").write_text(json.dumps(definitions))
    return f"load_definitions = {lab.etc}/rabbitmq.json\n"


def schema_steps(lab):
    """For each part, the commands that create its database."""
    steps = {}
    if lab.has("neutron"):
        manage = [VENV / "bin/neutron-db-manage", f"--config-file={lab.etc}/neutron.conf"]
        steps["neutron"] = [[*manage, "upgrade", "heads"]]
    if lab.has("cinder"):
        conf = f"--config-file={lab.etc}/cinder.conf"
        steps["cinder"] = [lab.python("main", "cinder.cmd.manage", conf, "db", "sync", venv=VENV)]
    return steps


def cell2_steps(lab):
    """These follow the creation of Nova's API database."""
    if not lab.has("cell2"):
        return []
    conf = f"--config-file={lab.etc}/cell2.conf"
    return [
        lab.nova("manage", conf, "cell_v2", "create_cell", "--name=cell2"),
        lab.nova("manage", conf, "db", "sync", "--local_cell"),
    ]


def start_neutron(lab):
    conf, port = f"--config-file={lab.etc}/neutron.conf", lab.port("neutron")
    lab.start("neutron", *lab.python("neutron", port, conf, venv=VENV), TMPDIR=lab.dir / "data")


def start_cinder(lab):
    conf, port = f"--config-file={lab.etc}/cinder.conf", lab.port("cinder")
    lab.start("cinder", *lab.python("wsgi", "cinder.wsgi.api:application", port, conf, venv=VENV))
    for name in ("scheduler", "volume"):
        lab.start(f"cinder-{name}", *lab.python("main", f"cinder.cmd.{name}", conf, venv=VENV))


def wait_until_ready(lab):
    if lab.has("neutron"):
        lab.wait("neutron", lambda: lab.api("neutron", "/v2.0/agents"))
    if lab.has("cinder"):
        lab.wait("cinder", lambda: lab.api("cinder", "/v3/scheduler-stats/get_pools")["pools"])
