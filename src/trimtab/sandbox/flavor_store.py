"""The flavors on offer. A guest keeps the copy that it was booted with, as in Nova."""

import re
import uuid

from msgspec.structs import replace

from trimtab.cloud.reading.guests import fingerprint
from trimtab.model.record import Record
from trimtab.model.snapshot import Flavor, Instance


class Listing(Record, frozen=True):
    """What Nova knows of a flavor and a snapshot does not."""

    id: str
    is_public: bool = True
    description: str | None = None


class FlavorStore:
    """The sandbox's flavors: those on offer, and the copies that guests were booted with."""

    def __init__(self, copies: dict[str, Flavor], listings: dict[str, Listing | None]) -> None:
        """`copies` are those in `FakeState`. A name whose listing is None was deleted."""
        self._copies = copies
        self.offered: dict[str, Flavor] = {}  # By Nova's name, like the listings.
        self.listings: dict[str, Listing] = {}
        for copy in sorted(copies.values(), key=lambda each: each.original_name is not None):
            flavor = as_offered(copy)
            listing = listings.get(flavor.name, Listing(_id_for(flavor.name)))
            if listing and flavor.name not in self.offered:
                self.add(flavor, listing)

    def add(self, flavor: Flavor, listing: Listing) -> None:
        self.offered[flavor.name], self.listings[flavor.name] = flavor, listing

    def remove(self, name: str) -> None:
        del self.offered[name], self.listings[name]

    def with_id(self, flavor_id: str) -> Flavor | None:
        names = (name for name, listing in self.listings.items() if listing.id == flavor_id)
        return next((self.offered[name] for name in names), None)

    def copy_of(self, flavor: Flavor) -> str:
        """The name under which `FakeState` holds the flavor as it is now."""
        for copy in self._copies.values():
            if as_offered(copy) == flavor:
                return copy.name
        if flavor.name in self._copies:
            flavor = self._set_apart(flavor)
        self._copies[flavor.name] = flavor
        return flavor.name

    def for_a_snapshot(self, guests: list[Instance]) -> tuple[list[Flavor], list[Instance]]:
        """Each flavor on offer has its own name, and a guest's older copy has a suffix."""
        flavors, names = dict(self.offered), {}
        for name in dict.fromkeys(guest.flavor for guest in guests):
            copy = self._copies[name]
            if flavors.get(plain := copy.original_name or name) == as_offered(copy):
                copy = flavors[plain]
            elif name in flavors:
                copy = self._set_apart(copy)
            flavors[copy.name], names[name] = copy, copy.name
        return list(flavors.values()), [
            each if names[each.flavor] == each.flavor else replace(each, flavor=names[each.flavor])
            for each in guests
        ]

    def all_listings(self) -> dict[str, Listing | None]:
        deleted = dict.fromkeys(each.original_name or each.name for each in self._copies.values())
        return {**deleted, **self.listings}

    def _set_apart(self, flavor: Flavor) -> Flavor:
        flavor = as_offered(flavor)
        name = f"{flavor.name}~{fingerprint(flavor)}"
        while name in self._copies or name in self.offered:
            name += "~"
        return replace(flavor, name=name, original_name=flavor.name)


def as_offered(copy: Flavor) -> Flavor:
    return replace(copy, name=copy.original_name or copy.name, original_name=None)


def _id_for(name: str) -> str:
    is_usable = re.fullmatch(r"[a-zA-Z0-9][a-zA-Z0-9._-]*", name) and name != "detail"
    return name if is_usable else str(uuid.uuid5(uuid.NAMESPACE_OID, name))
