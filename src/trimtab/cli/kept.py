"""Take a snapshot from the service's database, where a command is given a plan's uuid."""

import os
import re
from contextlib import closing

from trimtab.cli.inputs import Inputs
from trimtab.cli.serve import server_extra
from trimtab.errors import InputError
from trimtab.model.snapshot import Snapshot

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)


def may_name_a_plan(inputs: Inputs) -> bool:
    return bool(_UUID.fullmatch(str(inputs.snapshot_file)) and inputs.settings.database.connection)


def snapshot_of_plan(inputs: Inputs) -> Snapshot | None:
    """None if a file is meant. The rules are those of that time, and not today's."""
    name = str(inputs.snapshot_file)
    if not _UUID.fullmatch(name) or os.path.exists(name) or inputs.cloud:
        return None
    if not (url := inputs.settings.database.connection):
        raise InputError(f"{name}: no such file; for a plan, give the service's --config")
    if inputs.nova_conf:
        raise InputError("a plan keeps the rules that it was made with; leave out --nova-conf")
    with server_extra():
        from trimtab.service.engine.queries import kept_snapshot
        from trimtab.service.store.database import Store
        from trimtab.service.store.schema import require_current
    with closing(Store(url)) as store:
        require_current(store)
        return kept_snapshot(store, name.lower())
