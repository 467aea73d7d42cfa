"""Placement's providers, and what each consumer holds on them."""

from collections import defaultdict
from collections.abc import Callable
from urllib.parse import quote

from msgspec.structs import replace

from trimtab.cloud.client.api import Api
from trimtab.cloud.client.sender import AbsentError
from trimtab.cloud.reading.hosts import Provider, Resources, inventories_from


class PlacementClient:
    """A client that reads Placement's providers and allocations."""

    def __init__(self, api: Api) -> None:
        self.api = api

    def trees(self, root: str | None = None) -> dict[str, list[str]]:
        """The ids in every tree of providers, or in one, by its root. The root comes first."""
        path, trees = "/resource_providers", defaultdict(list)
        replies = self.api.field(path, "resource_providers", {"in_tree": root} if root else None)
        with self.api.expecting(path):
            for reply in replies:
                trees[reply["root_provider_uuid"]].append(reply["uuid"])
        return {top: [top, *sorted(set(ids) - {top})] for top, ids in trees.items()}

    def providers(self, tree: list[str]) -> list[Provider]:
        """Three calls for each provider. Empty if the root is gone."""
        return self._surviving(tree, self._provider)

    def with_fresh_allocations(self, tree: list[Provider]) -> list[Provider]:
        """Empty if the root is gone."""
        known = {provider.id: provider for provider in tree}
        return self._surviving(
            list(known), lambda uuid: replace(known[uuid], allocations=self._held_on(uuid))
        )

    def allocations(self, provider: str) -> dict[str, Resources]:
        """By consumer. A provider that is gone has none."""
        found = self._surviving([provider], lambda uuid: Provider(uuid, {}, self._held_on(uuid)))
        return found[0].allocations if found else {}

    def held_by(self, consumer: str) -> list[Resources]:
        """What one server or migration holds on each provider."""
        return list(self._allocations(f"/allocations/{quote(consumer, safe='')}").values())

    def roots_holding(self, consumer: str) -> list[str]:
        """The providers on which it holds RAM. Each is the root of a host's tree."""
        held = self._allocations(f"/allocations/{quote(consumer, safe='')}")
        return [provider for provider, resources in held.items() if "MEMORY_MB" in resources]

    def _surviving(self, tree: list[str], read: Callable[[str], Provider]) -> list[Provider]:
        """Placement deletes only a provider that nobody uses, so no usage is lost with one."""
        found = []
        for uuid in tree:
            try:
                found.append(read(uuid))
            except AbsentError:
                if any(uuid in listed for listed in self.trees(tree[0]).values()):
                    raise
                if uuid == tree[0]:
                    return []
        return found

    def _held_on(self, provider: str) -> dict[str, Resources]:
        return self._allocations(f"/resource_providers/{provider}/allocations")

    def _allocations(self, path: str) -> dict[str, Resources]:
        reply = self.api.field(path, "allocations")
        with self.api.expecting(path):
            return {
                key: {name: int(amount) for name, amount in held["resources"].items()}
                for key, held in reply.items()
            }

    def _provider(self, uuid: str) -> Provider:
        path = f"/resource_providers/{uuid}"
        with self.api.expecting(f"{path}/inventories"):
            inventories = inventories_from(self.api.field(f"{path}/inventories", "inventories"))
        with self.api.expecting(f"{path}/traits"):
            traits = sorted(self.api.field(f"{path}/traits", "traits"))
        return Provider(uuid, inventories, self._held_on(uuid), tuple(traits))
