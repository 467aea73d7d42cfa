"""Whether what the pages say of the cloud is current."""

from datetime import datetime
from typing import NamedTuple

from trimtab.service.api.services import SILENT_AFTER
from trimtab.service.dashboard.cloud.view import current_sample
from trimtab.service.dashboard.page_request import page_request
from trimtab.service.engine.queries import last_condition
from trimtab.service.store.columns import now
from trimtab.service.store.tables import Member


class Freshness(NamedTuple):
    """The age of the figures, and what keeps them from being renewed."""

    measured_at: datetime | None
    is_stale: bool
    cloud_fault: str | None
    metrics_fault: str | None
    is_engine_silent: bool


def freshness() -> Freshness:
    sample = view.sample if (view := current_sample()) else None
    most_age = 2 * page_request.settings.engine.poll_interval + 60
    return Freshness(
        sample.taken_at if sample else None,
        bool(sample and (now() - sample.taken_at).total_seconds() > most_age),
        last_condition(page_request.store).cloud_fault,
        sample.fault if sample else None,
        is_engine_silent(),
    )


def is_engine_silent() -> bool:
    if not page_request.may("service:get_all"):
        return False
    return not page_request.store.find(Member, Member.last_seen_up > now() - SILENT_AFTER)
