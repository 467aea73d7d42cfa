"""One instance of the service: the API, with an engine beside it."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from trimtab.config.conf_file import read_settings
from trimtab.config.environment import OPTION_VARIABLE, service_login
from trimtab.config.paths import Paths
from trimtab.service.api import server
from trimtab.service.dashboard.app import create_service
from trimtab.service.engine.demo import demo_cloud
from trimtab.service.engine.process import EngineProcess
from trimtab.service.logs import start_logging
from trimtab.service.store import schema
from trimtab.service.store.database import store_of

LOG = logging.getLogger(__name__)
Announce = Callable[[str], None]
"""Told the API's address, once connections to it are accepted."""

_DEMO = """\
[api]
auth_strategy = noauth
port = {port}

[database]
connection = sqlite:///{folder}/trimtab.db
"""


def serve(config: Paths, announce: Announce, cloud: Mapping[str, str] | None = None) -> int:
    """Until it is told to stop. Returns the exit status.

    `cloud` has the OS_* variables of a sandbox, at which the dashboard's users log in too.
    """
    settings = read_settings(config)
    start_logging(settings)
    store = store_of(settings)
    schema.require_current(store)
    store.close()  # Forked workers cannot share a connection.
    app = create_service(settings, store, {"auth_url": cloud["OS_AUTH_URL"]} if cloud else None)
    login = cloud or service_login(settings) or None
    with server.listen(settings.api) as listener, EngineProcess(config, login):
        announce(server.url_of(listener))
        status = server.run(app, listener, settings.api.workers)
    LOG.info("Stopped")
    return status


def serve_demo(config: Path, port: int, announce: Announce) -> int:
    """Writes `config`, and keeps the database beside it."""
    for name in list(filter(OPTION_VARIABLE.fullmatch, os.environ)):
        del os.environ[name]  # They could lead the demo to a real service's database.
    config.write_text(_DEMO.format(port=port, folder=config.parent))
    store = store_of(read_settings(config))
    schema.upgrade(store)
    store.close()
    with demo_cloud() as cloud:
        return serve(config, announce, cloud)
