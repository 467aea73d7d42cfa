"""A guest that asks for a host."""

from dataclasses import dataclass

from trimtab.model.demand import Demand
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Flavor, Instance, MigrationType, ServerGroup


@dataclass(eq=False, slots=True)
class Request:
    """What Nova's request spec holds for a move."""

    instance: Instance
    demand: Demand
    group: ServerGroup | None
    source: HostState
    migration_type: MigrationType

    @property
    def flavor(self) -> Flavor:
        return self.demand.flavor
