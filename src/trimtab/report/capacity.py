"""A cloud's capacity in words, for the terminal and for the web pages."""

from datetime import date

from trimtab.capacity.figures import CloudCapacity, FlavorCapacity, GroupCapacity
from trimtab.capacity.history import GUESTS
from trimtab.capacity.room_table import SHARED_DISK
from trimtab.capacity.trend import FEWEST_DAYS, HORIZON, SHORTEST_SPAN, Trend
from trimtab.report.page import Page
from trimtab.text import counted, listed, memory

COLUMNS = ("flavor", "fit", "runs out first", "with failover", "defragmented")
_NAMES = {"VCPU": "vCPUs", "PCPU": "dedicated CPUs", "MEMORY_MB": "RAM", "DISK_GB": "disk"}
_NAMES |= {SHARED_DISK: "shared disk"}
_NAMES |= dict.fromkeys(
    (GUESTS, "NumInstancesFilter", "AggregateNumInstancesFilter"), "guest limit"
)


def write_capacity(page: Page, capacity: CloudCapacity) -> None:
    for sentence in (headline(capacity), *overview(capacity)):
        page.paragraph(sentence)
    page.bullets(
        "Guests with no place",
        [
            f"{each.name} on {each.host}: {each.detail} ({each.reason})"
            for each in sorted(capacity.stranded, key=lambda each: not each.lacks_room)
        ],
    )
    for group in shown_groups(capacity):
        page.heading(f"{title(group)}: {summary(group)}")
        for sentence in remarks(capacity, group):
            page.paragraph(sentence, "  ")
        if rows := page.first(group.flavors):
            project = shared_project(group)
            page.table(COLUMNS, [cells(row) for row in rows], [note(row, project) for row in rows])
            page.rest(len(group.flavors))
    page.bullets("How to read it", legend(capacity))
    page.bullets("Warnings", capacity.warnings)


def legend(capacity: CloudCapacity) -> list[str]:
    return [
        "Each flavor is counted as if no other guest were booted.",
        '"With failover" is how many fit after the worst failure of one host.',
        '"Defragmented" is how many more fit after a plan of the strategy defragment.'
        if capacity.question.max_migrations
        else '"Up to" is how many more would fit if the free room were in one piece. '
        "To see what a plan gains, run `trimtab capacity` with --flavor and --max-migrations.",
    ]


def shown_groups(capacity: CloudCapacity) -> list[GroupCapacity]:
    """Without a zone that repeats the whole cloud, or a group that takes no chosen flavor."""
    kinds = [group.kind for group in capacity.groups]
    if "cloud" not in kinds:  # The groups were chosen.
        return capacity.groups
    groups = [each for each in capacity.groups if each.flavors or not capacity.question.flavors]
    return [each for each in groups if each.kind != "zone" or kinds.count("zone") > 1]


def full_flavors(capacity: CloudCapacity) -> list[str]:
    """Those that fit in none of the groups."""
    rows = [row for group in capacity.groups for row in group.flavors]
    fitting = {row.flavor for row in rows if row.fit}
    names = dict.fromkeys([*(row.flavor for row in rows), *capacity.question.flavors])
    return [name for name in names if name not in fitting]


def headline(capacity: CloudCapacity) -> str:
    if crowded := sum(each.lacks_room for each in capacity.stranded):
        hosts = counted(len(capacity.question.without), "host")
        return f"Without {hosts}, there is no room for {counted(crowded, 'existing guest')}."
    if full := full_flavors(capacity):
        which = (
            f"flavor {full[0]}" if len(full) == 1 else f"{len(full):,} flavors: {listed(full, 3)}"
        )
        return f"There is no room for {which}."
    if not (names := {row.flavor for group in capacity.groups for row in group.flavors}):
        return "No flavor can use these hosts."
    return f"There is room for {f'flavor {min(names)}' if len(names) == 1 else 'every flavor'}."


def overview(capacity: CloudCapacity) -> list[str]:
    """The sentences that follow the headline."""
    sentences, groups = _what_if(capacity), shown_groups(capacity)
    nowhere = set(full_flavors(capacity))
    if short := [
        f"{group.kind} {group.name}"
        for group in groups
        if any(not row.fit and row.flavor not in nowhere for row in group.flavors)
        and group.kind != "cloud"
    ]:
        sentences.append(f"Some flavors that fit elsewhere do not fit in {listed(short, 3)}.")
    if ending := [group for group in groups if group.trend.runs_out]:
        first = min(ending, key=lambda group: (group.trend.runs_out, title(group)))
        verb = "runs out of room" if first.kind == "cloud" else "runs out first,"
        sentences.append(f"{title(first)} {verb} about {_day(first.trend.runs_out)}.")
    return sentences + _no_trend(capacity)


def _what_if(capacity: CloudCapacity) -> list[str]:
    asked, sentences = capacity.question, []
    if asked.add:
        sentences.append(f"This supposes {counted(asked.add, 'more host')} like {asked.like}.")
    if asked.without:
        hosts = f"{counted(len(asked.without), 'host')} ({listed(asked.without, 3)})"
        sentences.append(f"This supposes the loss of {hosts}.")
        if never := sum(not each.lacks_room for each in capacity.stranded):
            sentences.append(f"{counted(never, 'guest')} could not restart, even with more room.")
        sentences.append(
            "The counts leave out the guests with no place."
            if capacity.stranded
            else "Every guest finds a place on the other hosts."
        )
    return sentences


def _no_trend(capacity: CloudCapacity) -> list[str]:
    """One message for all groups, if none has a trend."""
    trends = [group.trend for group in capacity.groups]
    if not trends or not all(trend.is_too_short for trend in trends):
        return []
    return [_too_short(max(trends, key=lambda trend: trend.days))]


def title(group: GroupCapacity) -> str:
    return "The whole cloud" if group.kind == "cloud" else f"{group.kind.title()} {group.name}"


def summary(group: GroupCapacity) -> str:
    hosts = counted(group.hosts, "host")
    if group.in_service < group.hosts:
        hosts = f"{group.in_service:,} of {hosts} in service"
    free = [
        amount(name, group.free[name]) for name in _NAMES if name in group.free.keys() - {GUESTS}
    ]
    return f"{hosts}. Free: {', '.join(free)}." if free else f"{hosts}."


def remarks(capacity: CloudCapacity, group: GroupCapacity) -> list[str]:
    sentences = [] if _no_trend(capacity) else [_trend(group)]
    if project := shared_project(group):
        sentences.append(f"The counts are for project {project}.")
    if group.exposed:
        sentences.append(
            f"Failover is not kept now. Some guests of {counted(group.exposed, 'host')} lack the "
            "room to restart. `trimtab check --failover` lists them."
        )
    if group.in_service and not group.flavors and group.kind != "cloud":
        sentences.append(
            "These hosts take none of the flavors. If they are kept for a project or an image, "
            "run `trimtab capacity` with --project or --image."
        )
    return sentences


def shared_project(group: GroupCapacity) -> str | None:
    projects = {row.project for row in group.flavors}
    return projects.pop() if len(projects) == 1 else None


def cells(row: FlavorCapacity) -> tuple[str, ...]:
    if gain := row.defragmented:
        more = f"+{gain.more:,} in {counted(gain.moves, 'move')}" if gain.more else "no more"
    else:
        more = f"up to +{row.scattered:,}" if row.scattered else "no more"
    first = resource_name(next(iter(row.runs_out), ""))
    return row.flavor, f"{row.fit:,}", first, f"{row.keeping_failover:,}", more


def note(row: FlavorCapacity, project: str | None) -> str:
    """`project` is the one that the heading names."""
    if row.refused:
        return f"No host would take it, even if empty. {row.refused}"
    return f"For project {row.project}." if row.project != project else ""


def resource_name(code: str) -> str:
    return _NAMES.get(name := code.removeprefix("capacity:"), name)


def amount(resource: str, count: float) -> str:
    if resource == "MEMORY_MB":
        if 1024 < count < 10 * 1024:  # A whole number could be a third off.
            return f"{round(count / 1024, 1):g} GiB of RAM"
        return f"{memory(round(count))} of RAM"
    unit = {"DISK_GB": "GB of disk", GUESTS: "guests"}.get(resource, resource_name(resource))
    return f"{count:,.{1 if count % 1 and count < 10 else 0}f} {unit}"


def _trend(group: GroupCapacity) -> str:
    trend, years = group.trend, counted(HORIZON // 365, "year")
    if trend.is_too_short:
        return _too_short(trend)
    basis = f"By the trend of {counted(trend.span_days, 'day')}"
    if trend.resource is None:
        return f"{basis}, nothing runs out within {years}."
    name = resource_name(trend.resource)
    if not group.free[trend.resource]:
        return f"This has run out already: {name}."
    if trend.runs_out is None:
        return (
            f"{basis}, nothing runs out within {years}. But use varies so much that {name} "
            f"could run out as early as {_day(trend.earliest)}."
        )
    latest = _day(trend.latest) if trend.latest else f"more than {years} from now"
    likely = f"The likely range is from {_day(trend.earliest)} to {latest}."
    if trend.earliest == trend.latest:
        likely = "The growth has been even, so there is no range."
    return (
        f"{basis}, {name} will run out about {_day(trend.runs_out)}. {likely} "
        f"Use grows by {amount(trend.resource, trend.growth_per_day or 0)} a day."
    )


def _too_short(trend: Trend) -> str:
    has = f"It has {counted(trend.days, 'day')}"
    if trend.days > 1:
        has += f", and the last is {counted(trend.span_days, 'day')} after the first"
    return (
        f"The history is too short for a trend. {has}. A trend needs snapshots of {FEWEST_DAYS} "
        f"different days, and the last must be at least {SHORTEST_SPAN} days after the first."
    )


def _day(day: date | None) -> str:
    return day.isoformat() if day else "an unknown day"
