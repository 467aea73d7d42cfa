"""Read the parts of a watcher.conf that apply, as entries of trimtab.conf.

Never its [database], whose tables are Watcher's, nor [DEFAULT] host, under which Watcher runs.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from trimtab.config.ini import Entry, read_ini
from trimtab.config.paths import conf_files

# Where two lead to one option, the later wins.
_OPTIONS = {
    ("DEFAULT", "debug"): ("DEFAULT", "debug"),
    ("DEFAULT", "transport_url"): ("notifications", "transport_url"),
    ("oslo_messaging_notifications", "transport_url"): ("notifications", "transport_url"),
    **{("api", key): ("api", key) for key in ("host", "port", "workers", "enable_webhooks_auth")},
    ("oslo_policy", "policy_file"): ("oslo_policy", "policy_file"),
    ("watcher_planners.weight", "weights"): ("applier", "action_weights"),
    ("watcher_planners.weight", "parallelization"): ("applier", "parallelization"),
    ("prometheus_client", "username"): ("prometheus", "username"),
    ("prometheus_client", "password"): ("prometheus", "password"),
    ("prometheus_client", "cafile"): ("prometheus", "ca_file"),
    ("prometheus_client", "instance_uuid_label"): ("prometheus", "instance_label"),
}
_LOGIN_NAMES = {
    "auth_plugin": "auth_type",
    "cafile": "cacert",
    "certfile": "cert",
    "keyfile": "key",
    "timeout": "api_timeout",
}
# Other sections also hold options that are no part of a login, such as `endpoint_override`.
_LOGIN_OPTION = re.compile(
    r"auth_(type|plugin|url|methods)|(user|project|tenant|domain|default_domain)_\w+|username"
    r"|password|token|trust_id|system_scope|application_credential_\w+"
    r"|cafile|certfile|keyfile|insecure|timeout"
)
_SOURCES = ("gnocchi", "aetos", "prometheus")

_Stated = dict[tuple[str, str], Entry]


def watcher_entries(path: Path) -> list[Entry]:
    """As in oslo.config, the last of a repeated option counts, and `$$` is a dollar."""
    last = {
        (entry.section, entry.key): entry._replace(text=entry.text.replace("$$", "$"))
        for file in conf_files(path)
        for entry in read_ini(file).entries
    }
    stated = {option: entry for option, entry in last.items() if entry.text.strip()}
    found = {(entry.section, entry.key): entry for entry in _translated(stated)}
    policy = found.get(("oslo_policy", "policy_file"))
    if policy and not (policy.path.parent / policy.text).exists():  # Watcher passes over it too.
        del found["oslo_policy", "policy_file"]
    return list(found.values())


def _translated(stated: _Stated) -> Iterator[Entry]:
    yield from (entry for entry in stated.values() if entry.section == "keystone_authtoken")
    for entry in _login(stated):
        key = _LOGIN_NAMES.get(entry.key, entry.key)
        yield entry._replace(section="service_credentials", key=key)
    for old, (section, key) in _OPTIONS.items():
        if old in stated:
            yield stated[old]._replace(section=section, key=key)
    yield from _sending(stated)
    if sources := stated.get(("watcher_datasources", "datasources")):
        names = (name.strip() for name in sources.text.split(","))
        if source := next((name for name in names if name in _SOURCES), None):
            yield sources._replace(section="metrics", key="source", text=source)
    if host := stated.get(("prometheus_client", "host")):
        port = stated.get(("prometheus_client", "port"))
        scheme = "https" if ("prometheus_client", "cafile") in stated else "http"
        url = f"{scheme}://{host.text}:{port.text if port else 9090}"
        yield host._replace(section="prometheus", key="url", text=url)


def _sending(stated: _Stated) -> Iterator[Entry]:
    """If Watcher sends its notifications to a bus, trimtab sends its own to the same place."""
    section = "oslo_messaging_notifications"
    driver = stated.get((section, "driver"))
    if driver and driver.text in ("messaging", "messagingv2"):
        places = {
            "send_url": stated.get((section, "transport_url"))
            or stated.get(("DEFAULT", "transport_url")),
            "send_exchange": stated.get(("DEFAULT", "control_exchange")),
            "send_topics": stated.get((section, "topics")),
        }
        for key, entry in places.items():
            if entry:
                yield entry._replace(section="notifications", key=key)


def _login(stated: _Stated) -> list[Entry]:
    """Watcher logs in with [nova] if that names a way to, and else with [watcher_clients_auth]."""

    def entries_of(section: str) -> list[Entry]:
        return [entry for entry in stated.values() if entry.section == section]

    def login_of(section: str) -> list[Entry]:
        return [entry for entry in entries_of(section) if _LOGIN_OPTION.fullmatch(entry.key)]

    if any(("nova", key) in stated for key in ("auth_type", "auth_plugin", "auth_section")):
        section, login = "nova", login_of("nova")
        if interfaces := stated.get(("nova", "valid_interfaces")):
            login.append(interfaces._replace(key="interface", text=interfaces.text.split(",")[0]))
    else:
        section = "watcher_clients_auth"
        login = [entry for entry in entries_of(section) if entry.key != "auth_section"]
    if other := stated.get((section, "auth_section")):  # keystoneauth's way to share a login.
        login += login_of(other.text.lower())
    regions = [stated.get((name, "region_name")) for name in ("nova_client", "nova")]
    return [*login, *filter(None, regions)] if login else []
