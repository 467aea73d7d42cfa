"""The capacity page: how many more guests fit, and when each pool runs out."""

from datetime import timedelta

from flask import Blueprint, Response

from trimtab.model.snapshot import in_utc
from trimtab.report.html.capacity import capacity_content
from trimtab.service.dashboard.page_request import page, page_request
from trimtab.service.engine.data_model.capacity import last_count
from trimtab.service.store.columns import now

pages = Blueprint("capacity", __name__)


@pages.get("/capacity")
def capacity() -> Response:
    page_request.require("data_model:get_all")
    count, options = last_count(page_request.store), page_request.settings.engine
    taken_at = count.capacity.taken_at if count.capacity else None
    most_age = timedelta(hours=1, seconds=options.full_read_interval + options.poll_interval)
    return page(
        "capacity.html",
        content=capacity_content(count.capacity) if count.capacity else None,
        fault=count.fault,
        stale_since=taken_at if taken_at and now() - in_utc(taken_at) > most_age else None,
    )
