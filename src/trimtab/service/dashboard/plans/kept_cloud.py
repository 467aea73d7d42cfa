"""What a plan's page takes from the snapshot that the plan keeps.

The page is fetched every few seconds and a snapshot is slow to read, so the answers are cached.
"""

from functools import lru_cache
from typing import NamedTuple

from trimtab.errors import InputError
from trimtab.load.cloud_load import cloud_load
from trimtab.report.html.faults import Fault, snapshot_faults
from trimtab.report.html.guests import guest_names
from trimtab.service.dashboard.search import Matches, cloud_matches
from trimtab.service.engine.queries import kept_plan, kept_snapshot
from trimtab.service.store.database import Store

_CACHED = 64


class KeptFacts(NamedTuple):
    """The facts that a plan's page takes from the plan's stored snapshot."""

    faults: list[Fault]
    guest_names: dict[str, str]  # Of the guests that are left unresolved, by id.


@lru_cache(_CACHED)
def kept_facts(store: Store, plan_uuid: str) -> KeptFacts | None:
    """None if the snapshot was purged."""
    try:
        snapshot, plan = kept_snapshot(store, plan_uuid), kept_plan(store, plan_uuid)
    except InputError:
        return None
    faults = snapshot_faults(snapshot, plan, cloud_load(snapshot, plan))
    return KeptFacts(faults, guest_names(snapshot, plan))


@lru_cache(_CACHED)
def kept_matches(store: Store, plan_uuid: str, query: str) -> Matches | None:
    """None if the snapshot was purged."""
    try:
        snapshot, plan = kept_snapshot(store, plan_uuid), kept_plan(store, plan_uuid)
    except InputError:
        return None
    return cloud_matches(snapshot, query, plan)
