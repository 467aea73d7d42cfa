"""Count one flavor after another in each group of hosts."""

from collections.abc import Callable, Iterator
from dataclasses import replace as edited
from functools import cache

from msgspec.structs import replace

from trimtab.capacity.figures import FlavorCapacity, Question
from trimtab.capacity.groups import Group, first_project
from trimtab.capacity.host_failures import HostFailures
from trimtab.capacity.room_table import FlavorRoom, RoomTable
from trimtab.filters.feasible_hosts import Mask
from trimtab.model.demand import demand_of
from trimtab.model.request import Request
from trimtab.scheduler.room import Wanted, new_request
from trimtab.scheduler.selection import Scheduler


def flavor_requests(scheduler: Scheduler, question: Question) -> list[Request]:
    """The largest flavor first. Raises InputError."""
    names = question.flavors or [
        each.name
        for each in scheduler.cluster.flavors.values()
        # Nova cannot boot a guest's old copy of a flavor, or a flavor with no resources.
        if not each.original_name and demand_of(each, None, False).resources
    ]
    asked = Wanted("", project=question.project, image=question.image)
    requests = [new_request(scheduler, replace(asked, flavor=name)) for name in set(names)]
    return sorted(requests, key=lambda r: (-r.flavor.ram_mb, -r.flavor.vcpus, r.flavor.name))


class FlavorCounter:
    """Counts flavors in some groups of hosts.

    If a request names no project, a pool that is kept for some projects is counted for the first
    of them. So is a flavor that can only use such a pool.
    """

    def __init__(self, table: RoomTable, failures: HostFailures, groups: list[Group]) -> None:
        self._table, self._failures = table, failures
        self._groups = [(group, table.mask(group.hosts)) for group in groups]
        aggregates = table.scheduler.cluster.snapshot.aggregates
        self._projects = sorted({name for each in aggregates if (name := first_project(each))})

    def count(self, request: Request) -> Iterator[FlavorCapacity | None]:
        """For each group in turn. None for a zone or a pool that never takes the flavor."""

        @cache
        def room_for(project: str | None) -> FlavorRoom:
            guest = replace(request.instance, project_id=project)
            return FlavorRoom(self._table, edited(request, instance=guest))

        @cache
        def after_a_failure(project: str | None) -> Callable[[Mask], int]:
            return self._failures.fit_after_the_worst(room_for(project))

        name, given = request.flavor.name, request.instance.project_id
        tried = [given] if given else [None, *self._projects]
        usual = next((each for each in tried if room_for(each).suitable.any()), given)
        for group, hosts in self._groups:
            room = room_for(project := given or group.project or usual)
            if (room.suitable & hosts).any():
                fit, stops, kept = room.fit(hosts), room.runs_out(hosts), after_a_failure(project)
                yield FlavorCapacity(
                    name, fit, stops, kept(hosts), room.scattered(hosts), project=project
                )
            elif group.kind == "cloud":
                yield FlavorCapacity(
                    name, 0, {}, 0, 0, project=given, refused=self._why_refused(request)
                )
            else:
                yield None

    def _why_refused(self, request: Request) -> str:
        scheduler = self._table.scheduler
        lasting = [r for r in scheduler.rules(request) if r.host_facts(request) is not None]
        last = scheduler.shortlist(request, rules=lasting).stages[-1]
        return f"{last.example} ({last.rule})" if last.example else "The cloud has no host."
