"""The API and the dashboard, for any WSGI server. TRIMTAB_CONFIG names the configuration."""

import os
from pathlib import Path

from trimtab.config.conf_file import read_settings
from trimtab.service.dashboard.app import create_service
from trimtab.service.logs import start_logging
from trimtab.service.store.database import store_of
from trimtab.service.store.schema import require_current

_settings = read_settings(Path(os.environ.get("TRIMTAB_CONFIG", "/etc/trimtab/trimtab.conf")))
start_logging(_settings)
_store = store_of(_settings)
require_current(_store)
_store.close()  # A server may fork now, and processes cannot share a connection.

application = create_service(_settings, _store)
