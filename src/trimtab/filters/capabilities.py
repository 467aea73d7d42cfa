"""ComputeCapabilitiesFilter."""

import json
from collections.abc import Hashable
from typing import Any, NamedTuple

from trimtab.filters.base import Filter
from trimtab.filters.host_attributes import (
    attribute,
    facts_behind,
    is_attribute,
    is_counted,
    statistics,
)
from trimtab.filters.matching import matches
from trimtab.filters.request_keys import DEMAND, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import Flavor


class _Spec(NamedTuple):
    path: tuple[str, ...]
    requirement: str
    scoped: bool


class ComputeCapabilitiesFilter(Filter):
    """Extra specs such as `capabilities:cpu_info:features` must match the host's state."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        reported = {key for host in cluster.hosts for key in host.record.capabilities.stats}
        self._specs = {
            name: _specs_asked(flavor, reported) for name, flavor in cluster.flavors.items()
        }

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable | None:
        return self._specs[request.flavor.name] or None

    def host_facts(self, request: Request) -> tuple[str, ...] | None:
        return facts_behind(spec.path[0] for spec in self._specs[request.flavor.name])

    def refuses(self, request: Request, host: HostState) -> str | None:
        for path, requirement, scoped in self._specs[request.flavor.name]:
            value = look_up(host, path)
            if value is None and not scoped and not is_attribute(path[0]):
                continue
            if value is None or not matches(str(value), requirement):
                found = "none" if value is None else str(value)
                found = found if len(found) <= 40 else "others"
                return (
                    f"its flavor asks for {':'.join(path)} {requirement}, and the host has {found}"
                )
        return None


def _specs_asked(flavor: Flavor, reported: set[str]) -> tuple[_Spec, ...]:
    specs = dict(flavor.extra_specs)
    if (bits := specs.get("hw:maxphysaddr_bits")) is not None:
        specs["capabilities:cpu_info:maxphysaddr:bits"] = f">= {bits}"
    asked = []
    for key, requirement in specs.items():
        scope, *path = key.split(":")
        if path and scope == "capabilities":
            asked.append(_Spec(tuple(path), requirement, scoped=True))
        elif not path and (is_attribute(key) or key in reported or is_counted(key)):
            asked.append(_Spec((key,), requirement, scoped=False))
    return tuple(asked)


def look_up(host: HostState, path: tuple[str, ...]) -> Any:
    value = attribute(host, path[0])
    if value is None:
        value = statistics(host).get(path[0])
    for step in path[1:]:
        if isinstance(value, str):
            try:
                value = json.loads(value)
            except ValueError:
                return None
        value = value.get(step) if isinstance(value, dict) else None
    return value
