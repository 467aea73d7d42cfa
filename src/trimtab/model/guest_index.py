"""What one pass over a snapshot's guests learns, for everything that would need a pass of its own.

The guests of a large cloud do not fit in the CPU's cache, so each pass over them is slow.
"""

from collections import defaultdict

from trimtab.model.snapshot import Instance

Shape = tuple[str, str | None, bool]  # A flavor's name, an image's id, and `volume_backed`.


class GuestIndex:
    """Guests by id, by host and by shape. A row is a position in `guests`. Nothing here changes."""

    def __init__(self, guests: list[Instance]) -> None:
        by_id: dict[str, Instance] = {}
        rows_on: defaultdict[str, list[int]] = defaultdict(list)
        first: dict[Shape, int] = {}
        like, unusual = [], []
        for row, guest in enumerate(guests):
            by_id[guest.id] = guest
            rows_on[guest.host].append(row)
            like.append(first.setdefault((guest.flavor, guest.image, guest.volume_backed), row))
            if (
                guest.scheduler_hints
                or guest.metadata
                or guest.unverified
                or guest.sriov_ports
                or guest.has_encrypted_volume
                or guest.state != "active"
            ):
                unusual.append(row)
        self.guests, self.by_id = guests, by_id
        self.rows_on = dict(rows_on)  # By the name of a host that has guests.
        self.first_of_shape = first
        self.like: list[int] = like  # For each guest, the first row that has its shape.
        self.unusual_rows: list[int] = unusual
        """The guests that have hints, metadata or needs that take an opt-in, or are not active."""


class IndexedGuests(list[Instance]):
    """A snapshot's `instances`, with the index that was made while they were checked."""

    guest_index: GuestIndex


def with_index(guests: list[Instance]) -> IndexedGuests:
    """The index keeps the given list, so the caller must not edit it."""
    indexed = IndexedGuests(guests)
    indexed.guest_index = GuestIndex(guests)
    return indexed


def index_of(guests: list[Instance]) -> GuestIndex:
    """The index that came with the list, unless a caller has edited the list since."""
    if isinstance(guests, IndexedGuests) and guests.guest_index.guests == guests:
        return guests.guest_index
    return GuestIndex(list(guests))
