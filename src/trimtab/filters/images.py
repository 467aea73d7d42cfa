"""Nova's filters that match a guest's image with the host itself."""

import re
from collections.abc import Hashable

from trimtab.filters.base import Filter
from trimtab.filters.migration_checks import dotted_version
from trimtab.filters.request_keys import DEMAND, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.demand import Demand
from trimtab.model.host_state import HostState
from trimtab.model.image_properties import canonical
from trimtab.model.request import Request


class ImagePropertiesFilter(Filter):
    """The host must support the image's architecture, hypervisor and mode."""

    reads = ("record.capabilities.supported_instances", "record.capabilities.hypervisor_version")

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._wanted_by: dict[Demand, list[str]] = {}

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable | None:
        return (request.instance.image,) if self._wanted(request) else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if not (wanted := self._wanted(request)):
            return None
        capabilities, properties = host.record.capabilities, request.demand.properties
        if not any(set(wanted) <= set(offer) for offer in capabilities.supported_instances):
            return f"the host does not support its image's {', '.join(wanted)}"
        versions = properties.get("img_hv_requested_version")
        found = dotted_version(host)
        if versions and capabilities.hypervisor_version and not _satisfies(found, str(versions)):
            return f"its image asks for a hypervisor {versions}, and the host has {found}"
        if properties.get("hw_maxphysaddr_bits"):
            return "Nova's filter fails on an image with hw_maxphysaddr_bits"
        return None

    def _wanted(self, request: Request) -> list[str]:
        if (known := self._wanted_by.get(request.demand)) is not None:
            return known
        properties = request.demand.properties
        default = self.settings.image_properties_default_architecture or ""
        values = (
            properties.get("hw_architecture") or canonical("hw_architecture", default),
            properties.get("img_hv_type"),
            properties.get("hw_vm_mode"),
        )
        wanted = self._wanted_by[request.demand] = [str(value) for value in values if value]
        return wanted


def _satisfies(version: str, predicate: str) -> bool:
    from packaging.version import Version

    verdicts = []
    for part in predicate.split(","):
        if not (match := re.fullmatch(r"\s*(<=|>=|<|>|!=|==)\s*(\S+)\s*", part)):
            raise ValueError(f"{predicate!r} is not a range of versions")
        have, bound = Version(version), Version(match[2])
        relation = "<" if have < bound else ">" if have > bound else "="
        verdicts.append(relation != "=" if match[1] == "!=" else relation in match[1])
    return all(verdicts)


class IsolatedHostsFilter(Filter):
    """The isolated images run on the isolated hosts only, and by default nothing else does."""

    reads = ("name",)

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> bool:
        image = request.demand.image
        ident = image.original_id if image and image.original_id else request.instance.image
        return ident in self.settings.isolated_images

    def refuses(self, request: Request, host: HostState) -> str | None:
        isolated_host = host.name in self.settings.isolated_hosts
        if self.request_key(request):
            return None if isolated_host else "its image runs only on the isolated hosts"
        if isolated_host and self.settings.restrict_isolated_hosts_to_isolated_images:
            return "the host is kept for the isolated images"
        return None
