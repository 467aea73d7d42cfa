"""The first page: what needs attention, what is moving, the pause switch and the heat map."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from flask import Blueprint, Response, request, url_for
from markupsafe import Markup

from trimtab.errors import InputError
from trimtab.load.host_loads import CloudLoad, HostLoads
from trimtab.load.measures import ALLOCATED_RAM, METRICS
from trimtab.load.thresholds import metric_label, other_metrics
from trimtab.report.html.faults import USUAL_LIMIT, Fault, load_faults, with_faults
from trimtab.report.html.heat_map import heat_map
from trimtab.report.html.load_tables import groups_table
from trimtab.service.api.errors import shown
from trimtab.service.api.services import set_automation
from trimtab.service.dashboard.cloud.attention import NAMED, work
from trimtab.service.dashboard.cloud.freshness import freshness
from trimtab.service.dashboard.cloud.host_states import host_rows
from trimtab.service.dashboard.cloud.view import SampleView, current_sample
from trimtab.service.dashboard.links import address, root
from trimtab.service.dashboard.page_request import go_to, page, page_request
from trimtab.service.dashboard.search import query
from trimtab.service.engine.hot import hot_thresholds

pages = Blueprint("cloud", __name__)
_MAP_BYTES = 2_000_000  # A host has a mark in each of its aggregates.
_GROUP_BYTES, _MARK_BYTES = 300, 80  # Of markup, besides the names.


class _Drawing(NamedTuple):
    """What the page shows of one sample, in one choice of metrics."""

    load: CloudLoad
    guests: int
    faults: list[Fault]
    overloaded: list[Fault]  # In a metric that has no threshold of its own.
    heat_map: Markup
    left_out: int  # Aggregates that the map has no room for.
    groups: Markup


@pages.get("/")
def overview() -> Response:
    page_request.require("data_model:get_all")
    if query():
        return go_to(url_for("finding.search_page", q=query()))
    view, hot = current_sample(), hot_thresholds(page_request.store, page_request.settings)
    metric = request.args.get("metric") or _usual_metric(view, next(iter(hot.percents)))
    by = request.args.get("by", "zone")
    if metric not in list(METRICS):  # The load sample has no custom metric.
        raise InputError(f"metric must be one of {', '.join(METRICS)}; not {shown(metric)}.")
    if by not in ("zone", "aggregate"):
        raise InputError(f"by must be zone or aggregate, not {shown(by)}.")
    usual = hot.percents if metric in hot.percents else {}
    thresholds = {metric: None, **usual, **_typed_threshold(metric)}
    key = ("drawing", by, root(), *thresholds.items())
    return page(
        "cloud.html",
        sample=view and view.sample,
        drawing=view and view.once(key, lambda: _drawing(view, thresholds, by)),
        hosts=host_rows(view, hot.percents) if view else None,
        hot=hot,
        hot_load=view and view.load(dict(hot.percents)),
        freshness=freshness(),
        work=work(),
        named=NAMED,
        metric=metric,
        metrics={name: metric_label(name) for name in METRICS},
        by=by,
        typed_threshold=request.args.get("threshold", ""),
        with_faults=with_faults,
    )


@pages.post("/automation")
def switch() -> Response:
    paused = {"true": True, "false": False}.get(request.form.get("paused", ""))
    reason = request.form.get("reason", "").strip() or None
    page_request.perform(set_automation, {"paused": paused, "reason": reason})
    return go_to(url_for("cloud.overview"))


def _usual_metric(view: SampleView | None, wanted: str) -> str:
    """The one that is wanted, unless no guest's is known."""

    def is_unknown(hosts: list[HostLoads]) -> bool:
        unknown = [host.before.percent is None for host in hosts if host.before.guests]
        return bool(unknown) and all(unknown)

    if view and view.once(("unknown", wanted), lambda: is_unknown(view.sample.loads[wanted])):
        return ALLOCATED_RAM
    return wanted


def _typed_threshold(metric: str) -> dict[str, float]:
    if typed := request.args.get("threshold", "").strip():
        try:
            if 1 <= float(typed) <= 100:
                return {metric: float(typed)}
        except ValueError:
            pass
        raise InputError(f"threshold must be a percentage from 1 to 100, not {shown(typed)}.")
    return {}


def _drawing(view: SampleView, thresholds: dict[str, float | None], by: str) -> _Drawing:
    load = view.load(thresholds)
    faults = load_faults(load, [view.load({m: USUAL_LIMIT}) for m in other_metrics(thresholds)])
    squares, left_out = _by_aggregate(load) if by == "aggregate" else (load.hosts, 0)
    return _Drawing(
        load,
        sum(host.before.guests or 0 for host in load.hosts),
        faults,
        faults[len(load_faults(load)) :],
        heat_map(replace(load, hosts=squares), lambda name: address("hosts", name)),
        left_out,
        groups_table(load, root()),
    )


def _by_aggregate(load: CloudLoad) -> tuple[Sequence[HostLoads], int]:
    """The map groups by zone, so each aggregate poses as one. Also how many did not fit."""
    squares: list[HostLoads] = []
    left_out, room = 0, _MAP_BYTES
    for name, hosts in load.grouped(lambda host: host.aggregates or ["In no aggregate"]).items():
        marks = sum(_MARK_BYTES + 2 * len(host.name) for host in hosts)
        if (size := _GROUP_BYTES + 2 * len(name) + marks) > room:
            left_out += 1
        else:
            room -= size
            squares += (host._replace(zone=name) for host in hosts)
    return squares, left_out
