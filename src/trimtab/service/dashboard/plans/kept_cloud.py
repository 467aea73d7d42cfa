"""A plan's stored document and snapshot. Both are slow to read and never change, so are cached."""

from collections import defaultdict
from datetime import datetime
from functools import cached_property, lru_cache
from typing import NamedTuple

from trimtab.errors import InputError
from trimtab.load.cloud_load import cloud_load
from trimtab.model.plan import Plan
from trimtab.report.html.faults import Fault, alert_faults, snapshot_faults
from trimtab.report.html.guests import guest_names
from trimtab.service.api.listing import stored
from trimtab.service.dashboard.cloud.view import CloudView
from trimtab.service.dashboard.memo import Memo
from trimtab.service.dashboard.page_request import page_request
from trimtab.service.engine.queries import kept_plan, kept_snapshot
from trimtab.service.store.database import Store
from trimtab.service.store.documents import document_time
from trimtab.service.store.tables import ActionPlan

READ_ACTIONS = ("action:get_all", "action:detail")


class KeptFacts(NamedTuple):
    """The facts that a plan's page takes from the plan's stored snapshot."""

    faults: list[Fault]
    guest_names: dict[str, str]  # Of the guests that are left unresolved, by id.
    has_snapshot: bool = True


class KeptPlan(Memo):
    """A plan's document, with what its pages work out from it."""

    def __init__(self, store: Store, uuid: str) -> None:
        super().__init__()
        self._store, self._uuid = store, uuid
        self.plan: Plan = kept_plan(store, uuid)

    @property
    def facts(self) -> KeptFacts:
        """By the plan alone if the snapshot was purged, or if the user may not read it."""
        return self._facts if page_request.sees_cloud else self._own_facts

    @cached_property
    def reasons(self) -> dict[str | None, str | None]:
        return {move.id: move.reason for move in self.plan.moves}

    def cloud(self) -> CloudView:
        """The cloud that the plan was made from. Raises InputError if that was purged."""
        with self._store.reading() as session:
            return _cloud(self._store, self._uuid, document_time(session, self._uuid, "snapshot"))

    def fate(self, guest_id: str) -> str:
        """A sentence on what the plan does with a guest."""
        if stops := self._stops.get(guest_id):
            return f"The plan moves it to {', and then to '.join(stops)}."
        if any(entry.instance == guest_id for entry in self.plan.unresolved):
            return "The plan leaves it unresolved."
        return "No move is planned for it."

    @cached_property
    def _stops(self) -> dict[str, list[str]]:
        stops = defaultdict(list)
        for move in self.plan.moves:
            stops[move.instance].append(move.destination)
        return stops

    @cached_property
    def _own_facts(self) -> KeptFacts:
        return KeptFacts(alert_faults(self.plan.alerts), {}, has_snapshot=False)

    @cached_property
    def _facts(self) -> KeptFacts:
        try:
            snapshot = kept_snapshot(self._store, self._uuid)
        except InputError:
            return self._own_facts
        faults = snapshot_faults(snapshot, self.plan, cloud_load(snapshot, self.plan))
        return KeptFacts(faults, guest_names(snapshot, self.plan))


def plan_named(identity: str) -> tuple[ActionPlan, KeptPlan]:
    """Its document shows its actions, so their rules count too."""
    page_request.require("action_plan:get", *READ_ACTIONS)
    with page_request.store.reading() as session:
        row = stored(session, ActionPlan, identity)
    return row, _plan(page_request.store, row.uuid)


_plan = lru_cache(16)(KeptPlan)


@lru_cache(2)  # Each holds a whole cloud.
def _cloud(store: Store, uuid: str, _edition: datetime | None) -> CloudView:
    return CloudView(kept_snapshot(store, uuid), _plan(store, uuid).plan.rules)
