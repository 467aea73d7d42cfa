"""Read the parts of a watcher.conf that apply, as entries of trimtab.conf.

Never its [database], whose tables are Watcher's, nor [DEFAULT] host, under which Watcher runs.
"""

from collections.abc import Iterator
from pathlib import Path

from trimtab.config.ini import Entry, read_ini

_WHOLE_SECTIONS = {
    "keystone_authtoken": "keystone_authtoken",
    "watcher_clients_auth": "service_credentials",
}
# Where two lead to one option, the later wins.
_OPTIONS = {
    ("DEFAULT", "debug"): ("DEFAULT", "debug"),
    ("DEFAULT", "transport_url"): ("notifications", "transport_url"),
    ("oslo_messaging_notifications", "transport_url"): ("notifications", "transport_url"),
    **{("api", key): ("api", key) for key in ("host", "port", "workers", "enable_webhooks_auth")},
    ("oslo_policy", "policy_file"): ("oslo_policy", "policy_file"),
    ("nova_client", "region_name"): ("service_credentials", "region_name"),
    ("nova", "region_name"): ("service_credentials", "region_name"),
    ("watcher_planners.weight", "weights"): ("applier", "action_weights"),
    ("watcher_planners.weight", "parallelization"): ("applier", "parallelization"),
    ("prometheus_client", "username"): ("prometheus", "username"),
    ("prometheus_client", "password"): ("prometheus", "password"),
    ("prometheus_client", "cafile"): ("prometheus", "ca_file"),
    ("prometheus_client", "instance_uuid_label"): ("prometheus", "instance_label"),
}
_LOGIN_NAMES = {"cafile": "cacert", "certfile": "cert", "keyfile": "key", "timeout": "api_timeout"}
_SOURCES = ("gnocchi", "aetos", "prometheus")

_Stated = dict[tuple[str, str], Entry]


def watcher_entries(path: Path) -> list[Entry]:
    """As in oslo.config, the last of a repeated option counts, and `$$` is a dollar."""
    stated = {
        (entry.section, entry.key): entry._replace(text=entry.text.replace("$$", "$"))
        for entry in read_ini(path).entries
        if entry.text.strip()
    }
    found = {(entry.section, entry.key): entry for entry in _translated(stated)}
    policy = found.get(("oslo_policy", "policy_file"))
    if policy and not (path.parent / policy.text).exists():  # Watcher passes over it too.
        del found["oslo_policy", "policy_file"]
    return list(found.values())


def _translated(stated: _Stated) -> Iterator[Entry]:
    for entry in stated.values():
        if section := _WHOLE_SECTIONS.get(entry.section):
            renamed = _LOGIN_NAMES if section == "service_credentials" else {}
            yield entry._replace(section=section, key=renamed.get(entry.key, entry.key))
    has_login = any(section == "watcher_clients_auth" for section, _ in stated)
    for old, (section, key) in _OPTIONS.items():
        if old in stated and (has_login or section != "service_credentials"):
            yield stated[old]._replace(section=section, key=key)
    if sources := stated.get(("watcher_datasources", "datasources")):
        names = (name.strip() for name in sources.text.split(","))
        if source := next((name for name in names if name in _SOURCES), None):
            yield sources._replace(section="metrics", key="source", text=source)
    if host := stated.get(("prometheus_client", "host")):
        port = stated.get(("prometheus_client", "port"))
        scheme = "https" if ("prometheus_client", "cafile") in stated else "http"
        url = f"{scheme}://{host.text}:{port.text if port else 9090}"
        yield host._replace(section="prometheus", key="url", text=url)
