"""Write the configuration of the lab's services, and its clouds.yaml."""

import json
import shutil

import lab_options
from lab_processes import IP

FILTERS = [
    "ComputeFilter",
    "ComputeCapabilitiesFilter",
    "ImagePropertiesFilter",
    "ServerGroupAntiAffinityFilter",
    "ServerGroupAffinityFilter",
    "SameHostFilter",
    "DifferentHostFilter",
    "AggregateInstanceExtraSpecsFilter",
    "AggregateMultiTenancyIsolation",
    "AggregateImagePropertiesIsolation",
    "AggregateTypeAffinityFilter",
    "AggregateNumInstancesFilter",
]


def write_ini(lab, name, sections):
    (lab.etc / name).write_text(
        "".join(
            f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in options.items())
            for section, options in sections.items()
        )
    )


def configure(lab):
    data = lab.dir / "data"
    service = {"auth_type": "password", **lab.auth("service", "service")}
    common = {
        "keystone_authtoken": {
            **service,
            "www_authenticate_uri": service["auth_url"],
            "service_token_roles_required": True,
        },
        "oslo_concurrency": {"lock_path": data / "locks"},
    }
    write_ini(
        lab,
        "keystone.conf",
        {
            "database": {"connection": lab.database("keystone")},
            "cache": {"enabled": True, "backend": "oslo_cache.dict"},
            "identity": {"password_hash_rounds": 4},
            "fernet_tokens": {"key_repository": data / "fernet"},
            "fernet_receipts": {"key_repository": data / "fernet"},
            "credential": {"key_repository": data / "credential-keys"},
        },
    )
    write_ini(
        lab,
        "placement.conf",
        {**common, "placement_database": {"connection": lab.database("placement")}},
    )
    write_ini(
        lab,
        "glance-api.conf",
        {
            **common,
            "DEFAULT": {"enabled_backends": "file:file"},
            "database": {"connection": lab.database("glance")},
            "paste_deploy": {
                "flavor": "keystone",
                "config_file": lab.venv / "etc/glance/glance-api-paste.ini",
            },
            "glance_store": {"default_backend": "file"},
            "file": {"filesystem_store_datadir": data / "images"},
            "os_glance_staging_store": {"filesystem_store_datadir": data / "staging"},
            "os_glance_tasks_store": {"filesystem_store_datadir": data / "tasks"},
        },
    )
    nova = {
        **common,
        "placement": {**service},
        "neutron": {**service},
        "service_user": {**service, "send_service_user_token": True},
        "DEFAULT": {
            "host": "controller",
            "my_ip": IP,
            "state_path": data,
            "transport_url": lab.transport(),
            "compute_driver": "lab.LabDriver",
            "periodic_fuzzy_delay": 0,
            "report_interval": 5,
            "service_down_time": 30,
        },
        "api_database": {"connection": lab.database("nova_api")},
        "database": {"connection": lab.database("nova")},
        "conductor": {"workers": 1},
        "scheduler": {"workers": 1, "discover_hosts_in_cells_interval": 2},
        "filter_scheduler": {"enabled_filters": ",".join(FILTERS), "max_instances_per_host": 500},
        "quota": dict.fromkeys(
            ["instances", "cores", "ram", "server_groups", "server_group_members"], -1
        ),
        "notifications": {
            "notification_format": "versioned",
            "notify_on_state_change": "vm_and_task_state",
        },
        "oslo_messaging_notifications": {"driver": "messagingv2"},
        "vnc": {"enabled": False},
    }
    for section, options in lab_options.nova_settings(lab).items():
        nova[section] = {**nova.get(section, {}), **options}
    for name, sections in lab_options.files(lab, common).items():
        write_ini(lab, name, sections)
    given = {}
    for section, key, value in lab.settings["set"]:  # Some options may be repeated.
        given.setdefault((section, key), []).append(value)
        nova[section] = {**nova.get(section, {}), key: f"\n{key} = ".join(given[section, key])}
    write_ini(lab, "nova.conf", nova)
    shutil.copy(lab.venv / "etc/nova/api-paste.ini", lab.etc)
    for host in lab.hosts():
        (data / host / "instances").mkdir(parents=True, exist_ok=True)
        cell = lab_options.cell2_settings(lab) if lab_options.is_in_cell2(lab, host) else {}
        write_ini(
            lab,
            f"{host}.conf",
            {
                "DEFAULT": {"host": host, "state_path": data / host, **cell.get("DEFAULT", {})},
                "oslo_concurrency": {"lock_path": data / host},
            },
        )
    write_ini(
        lab,
        "gnocchi.conf",
        {
            "keystone_authtoken": common["keystone_authtoken"],
            # Named so that Gnocchi does not pick up Nova's api-paste.ini from the same folder.
            "api": {"auth_mode": "keystone", "paste_config": "gnocchi-paste.ini"},
            "DEFAULT": {"coordination_url": f"file://{data}/locks"},
            "indexer": {"url": lab.database("gnocchi")},
            "storage": {"driver": "file", "file_basepath": data / "gnocchi"},
            "metricd": {"workers": 1, "metric_processing_delay": 2},
        },
    )
    clouds = {
        name: {"auth": lab.auth(user, user), "region_name": "RegionOne"}
        for name, user in [("lab", "admin"), ("lab-demo", "demo")]
    }
    (lab.dir / "clouds.yaml").write_text(json.dumps({"clouds": clouds}, indent=2) + "\n")
