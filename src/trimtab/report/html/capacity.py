"""A web page about a cloud's capacity."""

from typing import NamedTuple

from markupsafe import Markup

from trimtab.capacity.figures import CloudCapacity, GroupCapacity
from trimtab.report import capacity as words
from trimtab.report.html.about import cloud_name
from trimtab.report.html.charts import Timeline
from trimtab.report.html.environment import render
from trimtab.report.html.listing import Column, listing

_ROWS_SHOWN = 2000  # In all tables together. Search finds the others.
_FLAVORS = (
    Column("Flavor", "name", has_note=True),
    Column("Fit", "figure"),
    Column("Runs out first"),
    Column("With failover", "figure"),
    Column("Defragmented", "figure"),
)
_STRANDED = (Column("Guest", "name"), Column("Host", "name"), Column("Why", "prose"))


class _Section(NamedTuple):
    title: str
    summary: str
    remarks: list[str]
    chart: tuple[str, Markup] | None  # With its caption.
    table: Markup | None


def capacity_page(capacity: CloudCapacity) -> str:
    content = capacity_content(capacity)
    return str(render("capacity_page.html", title=words.headline(capacity), content=content))


def capacity_content(capacity: CloudCapacity) -> Markup:
    """The page without its frame, which the dashboard shows too."""
    groups = words.shown_groups(capacity)
    shown = max(_ROWS_SHOWN // max(len(groups), 1), 5)
    stranded = [
        (each.name, each.host, f"{each.detail} ({each.reason})")
        for each in sorted(capacity.stranded, key=lambda each: not each.lacks_room)
    ]
    is_short = words.full_flavors(capacity) or any(each.lacks_room for each in capacity.stranded)
    return render(
        "capacity.html",
        capacity=capacity,
        cloud=cloud_name(capacity.cloud),
        tone="caution" if is_short else "plain",
        headline=words.headline(capacity),
        lead=" ".join(words.overview(capacity)),
        stranded=listing("guests", _STRANDED, stranded, always_search=False) if stranded else None,
        sections=[_section(capacity, group, shown) for group in groups],
        legend=words.legend(capacity),
    )


def _section(capacity: CloudCapacity, group: GroupCapacity, shown: int) -> _Section:
    project = words.shared_project(group)
    rows = [(row.flavor, words.note(row, project), *words.cells(row)[1:]) for row in group.flavors]
    table = listing("flavors", _FLAVORS, rows, shown=shown, always_search=False) if rows else None
    remarks = words.remarks(capacity, group)
    return _Section(words.title(group), words.summary(group), remarks, _chart(group), table)


def _chart(group: GroupCapacity) -> tuple[str, Markup] | None:
    resource = group.trend.resource or "MEMORY_MB"
    total = group.used.get(resource, 0) + group.free.get(resource, 0)
    if not (total and group.trend.used):
        return None
    times, amounts = zip(*group.trend.used, strict=True)
    caption = f"Allocated, in percent of today's capacity: {words.resource_name(resource)}"
    return caption, Timeline(times).percents(caption, [100 * each / total for each in amounts])
