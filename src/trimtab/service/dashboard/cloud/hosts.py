"""A host's page, and the lists of hosts: all of them, an aggregate's and a zone's."""

from typing import NamedTuple

from flask import Blueprint, Response, request, url_for
from markupsafe import Markup

from trimtab.errors import InputError
from trimtab.load.measures import CPU, METRICS, RAM, measure
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Flavor, Instance
from trimtab.report.html.charts import Timeline
from trimtab.report.html.guests import guest_state
from trimtab.service.api.errors import ApiError, not_found, shown
from trimtab.service.dashboard.cloud.attention import plans_on
from trimtab.service.dashboard.cloud.freshness import freshness
from trimtab.service.dashboard.cloud.host_states import CONDITIONS, HostRow, host_rows
from trimtab.service.dashboard.cloud.view import (
    NOT_READ,
    CloudView,
    SampleView,
    current_sample,
    required_cloud,
)
from trimtab.service.dashboard.history import recent_moves
from trimtab.service.dashboard.links import address
from trimtab.service.dashboard.page_request import go_to, page, page_request
from trimtab.service.dashboard.paging import slice_from
from trimtab.service.engine.hot import hot_thresholds
from trimtab.service.store.host_loads import host_loads

pages = Blueprint("hosts", __name__)
_ORDERS = {"cpu": CPU, "ram": RAM}


class GuestRow(NamedTuple):
    """A guest, with its share of its host in percent. None is unknown."""

    guest: Instance
    flavor: Flavor
    state: str
    shares: dict[str, float | None]  # By metric.


@pages.get("/hosts")
def host_list() -> Response:
    page_request.require("data_model:get_all")
    if (state := request.args.get("state", "")) and state not in CONDITIONS:
        raise InputError(f"state must be one of {', '.join(CONDITIONS)}; not {shown(state)}.")
    hot = hot_thresholds(page_request.store, page_request.settings)
    rows = host_rows(_required_sample(), hot.percents)
    return page(
        "hosts.html",
        hosts=slice_from(rows[state]),
        state=state,
        conditions=[(name, title, len(rows[name])) for name, title in CONDITIONS.items()],
        total=len(rows[""]),
        freshness=freshness(),
    )


@pages.get("/<any(aggregates, zones):kind>/<path:name>")
def group_page(kind: str, name: str) -> Response:
    cloud, view = required_cloud(), _required_sample()
    if (members := cloud.groups[kind].get(name)) is None:
        raise not_found(f"The {kind[:-1]}", name)
    hot = hot_thresholds(page_request.store, page_request.settings).percents

    def own_rows() -> tuple[list[HostRow], int, int]:
        chosen = set(members)
        rows = [row for row in host_rows(view, hot)[""] if row.name in chosen]
        disabled = sum(row.disabled_reason is not None for row in rows)
        return rows, disabled, sum(row.cpu.guests or 0 for row in rows)

    rows, disabled, guests = view.once(("group", *hot.items(), *members), own_rows)
    aggregates = cloud.snapshot.aggregates if kind == "aggregates" else ()
    return page(
        "group.html",
        kind=kind[:-1],
        name=name,
        hosts=slice_from(rows),
        disabled=disabled,
        guests=guests,
        metadata=next((each.metadata for each in aggregates if each.name == name), {}),
        freshness=freshness(),
    )


@pages.get("/groups/<path:name>")
def group_named(name: str) -> Response:
    """For a table that has aggregates and zones in one column."""
    kinds = [kind for kind, groups in required_cloud().groups.items() if name in groups]
    return go_to(
        address(kinds[0], name) if len(kinds) == 1 else url_for("finding.search_page", q=name)
    )


@pages.get("/hosts/<path:name>")
def host_page(name: str) -> Response:
    cloud = required_cloud()
    if not (host := cloud.cluster.host_named.get(name)):
        is_unread = name in cloud.snapshot.unread_hosts
        raise not_found("The host", name, " Its cell is down." if is_unread else "")
    if (order := request.args.get("by", "cpu")) not in _ORDERS:
        raise InputError(f"by must be cpu or ram, not {shown(order)}.")
    hot, view = hot_thresholds(page_request.store, page_request.settings), current_sample()
    readings = {metric: cloud.reading(name, metric) for metric in METRICS}
    return page(
        "host.html",
        host=host,
        readings=readings,
        labels={metric: kind.label for metric, kind in METRICS.items()},
        hot=hot,
        over=[metric for metric, most in hot.percents.items() if readings[metric].is_over(most)],
        stranded=(view.sample.exposed or {}).get(name, 0) if view else 0,
        **_charts(name, hot.percents),
        guests=slice_from(_guest_rows(cloud, host, _ORDERS[order])),
        order=order,
        running=plans_on(host),
        moves=recent_moves(host=name),
        freshness=freshness(),
    )


def guest_row(cloud: CloudView, guest: Instance) -> GuestRow:
    row, host = cloud.table.row_of[guest.id], cloud.cluster.host_named[guest.host].index

    def share(metric: str) -> float | None:
        load = measure(cloud.table, metric)
        is_known = load.size[host] and not load.unknown[row]
        return float(load.low[row] / load.size[host]) if is_known else None

    shares = {metric: share(metric) for metric in (CPU, RAM)}
    return GuestRow(guest, cloud.cluster.flavors[guest.flavor], guest_state(guest), shares)


def _guest_rows(cloud: CloudView, host: HostState, metric: str) -> list[GuestRow]:
    """The busiest first. Those of unknown load follow, the largest first."""
    rows = [guest_row(cloud, cloud.table.guests[at]) for at in cloud.table.rows_on(host.index)]
    return sorted(rows, key=lambda row: (-(row.shares[metric] or 0), -row.flavor.ram_mb))


def _charts(host: str, thresholds: dict[str, float]) -> dict[str, object]:
    with page_request.store.reading() as session:
        records = host_loads(session, host)
    charts: list[tuple[str, Markup]] = []
    for metric, field in ((CPU, "cpu_percent"), (RAM, "ram_percent")):
        known = [each for each in records if getattr(each, field) is not None]
        if len(known) > 1:
            label, values = METRICS[metric].label, [getattr(each, field) for each in known]
            times = Timeline([each.taken_at for each in known])
            charts.append((label, times.load(f"{label} over time", values, thresholds.get(metric))))
    return {"charts": charts, "is_partly_measured": any(each.unmeasured for each in records)}


def _required_sample() -> SampleView:
    if not (view := current_sample()):
        raise ApiError(503, NOT_READ)
    return view
