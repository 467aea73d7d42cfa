"""The first page: the cloud's heat map, what needs an operator, and the pause switch."""

from collections.abc import Sequence
from dataclasses import replace

from flask import Blueprint, Response, request, url_for
from sqlalchemy import func, select

from trimtab.errors import InputError
from trimtab.load.host_loads import CloudLoad, HostLoads, combined
from trimtab.load.measures import ALLOCATED_RAM, CPU, METRICS
from trimtab.load.thresholds import metric_label, other_metrics
from trimtab.report.html.faults import USUAL_LIMIT, load_faults, with_faults
from trimtab.report.html.heat_map import heat_map
from trimtab.report.html.load_tables import groups_table, hosts_table
from trimtab.service.api.errors import shown
from trimtab.service.api.services import SILENT_AFTER, set_automation
from trimtab.service.dashboard.page_request import go_to, page, page_request
from trimtab.service.dashboard.search import cloud_matches, query
from trimtab.service.engine.data_model.load_sample import LoadSample, last_load_sample
from trimtab.service.engine.hot import hot_thresholds
from trimtab.service.engine.queries import data_model, last_condition
from trimtab.service.store.columns import now
from trimtab.service.store.states import ACTIVE, State
from trimtab.service.store.tables import ActionPlan, Member

pages = Blueprint("cloud", __name__)
_MAP_BYTES = 2_000_000  # A host has a mark in each of its aggregates.
_GROUP_BYTES, _MARK_BYTES = 300, 50  # Of markup, besides the names.


@pages.get("/")
def overview() -> Response:
    page_request.require("data_model:get_all")
    sample = last_load_sample(page_request.store)
    metric, by = request.args.get("metric") or _usual_metric(sample), request.args.get("by", "zone")
    if metric not in list(METRICS):  # The load sample has no custom metric.
        raise InputError(f"metric must be one of {', '.join(METRICS)}; not {shown(metric)}.")
    if by not in ("zone", "aggregate"):
        raise InputError(f"by must be zone or aggregate, not {shown(by)}.")
    usual = hot_thresholds(page_request.store, page_request.settings).percents
    thresholds = {metric: None, **(usual if metric in usual else {}), **_typed_threshold(metric)}
    load = combined([_load(sample, *each) for each in thresholds.items()])
    limit = USUAL_LIMIT
    faults = load_faults(load, [_load(sample, name, limit) for name in other_metrics(thresholds)])
    model = data_model(page_request.store) if query() else None
    may_list = page_request.may("action_plan:get_all")
    squares, left_out = _by_aggregate(load) if by == "aggregate" else (load.hosts, 0)
    most_age = 2 * page_request.settings.engine.poll_interval + 60
    return page(
        "cloud.html",
        sample=sample,
        is_stale=sample and (now() - sample.taken_at).total_seconds() > most_age,
        fault=last_condition(page_request.store).cloud_fault,
        is_engine_silent=page_request.may("service:get_all") and _is_engine_silent(),
        load=load,
        metric=metric,
        metrics={name: metric_label(name) for name in METRICS},
        by=by,
        typed_threshold=request.args.get("threshold", ""),
        heat_map=heat_map(replace(load, hosts=squares)),
        left_out=left_out,
        groups=groups_table(load),
        hosts=hosts_table(load),
        faults=faults,
        with_faults=with_faults,
        query=query(),
        matches=cloud_matches(model, query()) if model else None,
        open_plans=_open_plans() if may_list else None,
        failed_plan=_failed_plan() if may_list and page_request.may("action_plan:detail") else None,
    )


@pages.post("/automation")
def switch() -> Response:
    paused = {"true": True, "false": False}.get(request.form.get("paused", ""))
    reason = request.form.get("reason", "").strip() or None
    page_request.perform(set_automation, {"paused": paused, "reason": reason})
    return go_to(url_for("cloud.overview"))


def _usual_metric(sample: LoadSample | None) -> str:
    """CPU, unless no guest's is known."""
    occupied = [host.before for host in sample.loads[CPU]] if sample else []
    unknown = [each.percent is None for each in occupied if each.guests]
    return ALLOCATED_RAM if unknown and all(unknown) else CPU


def _typed_threshold(metric: str) -> dict[str, float]:
    if typed := request.args.get("threshold", "").strip():
        try:
            if 1 <= float(typed) <= 100:
                return {metric: float(typed)}
        except ValueError:
            pass
        raise InputError(f"threshold must be a percentage from 1 to 100, not {shown(typed)}.")
    return {}


def _load(sample: LoadSample | None, metric: str, threshold: float | None) -> CloudLoad:
    hosts = sample.loads.get(metric, []) if sample else []
    return CloudLoad(hosts, METRICS[metric].label, threshold, metric=metric)


def _failed_plan() -> ActionPlan | None:
    """The last plan that ran, if it failed."""
    has_run = (
        ActionPlan.hostname.is_not(None),
        ActionPlan.state.in_([State.SUCCEEDED, State.FAILED]),
    )
    newest = (
        select(ActionPlan)
        .where(*has_run)
        .order_by(ActionPlan.updated_at.desc(), ActionPlan.id.desc())
    )
    with page_request.store.reading() as session:
        last = session.scalar(newest.limit(1))
    return last if last and last.state == State.FAILED else None


def _by_aggregate(load: CloudLoad) -> tuple[Sequence[HostLoads], int]:
    """The map groups by zone, so each aggregate poses as one. Also how many did not fit."""
    squares: list[HostLoads] = []
    left_out, room = 0, _MAP_BYTES
    for name, hosts in load.grouped(lambda host: host.aggregates or ["In no aggregate"]).items():
        size = _GROUP_BYTES + 2 * len(name) + sum(_MARK_BYTES + len(host.name) for host in hosts)
        if size > room:
            left_out += 1
        else:
            room -= size
            squares += (host._replace(zone=name) for host in hosts)
    return squares, left_out


def _open_plans() -> dict[str, int]:
    by_state = select(ActionPlan.state, func.count()).group_by(ActionPlan.state)
    with page_request.store.reading() as session:
        counts = {row[0]: row[1] for row in session.execute(by_state)}
    running = sum(counts.get(state, 0) for state in ACTIVE)
    return {"waiting": counts.get(State.RECOMMENDED, 0), "running": running}


def _is_engine_silent() -> bool:
    return not page_request.store.find(Member, Member.last_seen_up > now() - SILENT_AFTER)
