"""The guests' profiles as one array: each guest's mean load in each hour of the last weeks."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from trimtab.load.guest_table import Floats, GuestTable
from trimtab.load.measures import CPU, MEASURED, RAM
from trimtab.model.snapshot import Instance, Profile, ProfiledMetric, Snapshot, in_utc

HOUR = 3600
MOST_HOURS = 21 * 24
PROFILED = {MEASURED[name].reading: name for name in (CPU, RAM)}  # Metrics, by their readings.
FULL, UNKNOWN = 200, 255  # The codes of a guest that is fully busy, and of an hour with no sample.

Codes = NDArray[np.uint8]


class HourlyLoads(NamedTuple):
    """One metric's codes, with a row for each guest and a column for each hour."""

    until: int  # When the last hour ends, in hours since 1970.
    codes: Codes

    @classmethod
    def unknown(cls, guests: int, since: int, until: int) -> "HourlyLoads":
        return cls(until, np.full((guests, max(until - since, 0)), UNKNOWN, np.uint8))

    @property
    def since(self) -> int:
        return self.until - int(self.codes.shape[1])

    def between(self, since: int, until: int) -> Codes:
        """A view of those of these hours that it holds."""
        return self.codes[:, max(since - self.since, 0) : max(until - self.since, 0)]

    def as_of(self, until: int) -> "HourlyLoads":
        """What profiles would have held at the end of an earlier hour."""
        return HourlyLoads(until, self.between(until - MOST_HOURS, until))

    def fill(self, other: "HourlyLoads") -> None:
        """Take from the other the hours that are unknown here."""
        own = self.between(other.since, other.until)
        np.copyto(own, other.between(self.since, self.until), where=own == UNKNOWN)


def encoded(shares: Floats) -> Codes:
    """From shares of a guest's size. NaN is unknown."""
    codes = np.minimum(np.rint(FULL * shares), UNKNOWN - 1)
    return np.where(np.isnan(shares), UNKNOWN, codes).astype(np.uint8)


def hourly_loads(table: GuestTable, metric: str) -> HourlyLoads | None:
    """None if no guest has a profile of this metric."""
    return table.cached(("profiles", metric), lambda: stored_loads(table.cluster.snapshot, metric))


def show_hourly_loads(table: GuestTable, metric: str, loads: HourlyLoads) -> None:
    """These stand in for the records' profiles. Call it after each `remeasure`."""
    table.cached(("profiles", metric), lambda: loads)


def stored_loads(snapshot: Snapshot, metric: str) -> HourlyLoads | None:
    """What the guests' profiles hold, in shares of the guests' present sizes."""
    found = [
        (row, profile)
        for row, guest in enumerate(snapshot.instances)
        for profile in guest.profiles
        if profile.metric == metric
    ]
    if not found:
        return None
    ends = {each: int(in_utc(each).timestamp() // HOUR) for each in {p.until for _, p in found}}
    until, sizes = max(ends.values()), _sizes(snapshot, metric)
    width = min(MOST_HOURS, max(len(p.hours) + until - ends[p.until] for _, p in found))
    blank = bytes([UNKNOWN]) * width
    rows = [blank] * len(sizes)
    for row, profile in found:
        hours = profile.hours
        if profile.size != sizes[row]:  # The guest was resized.
            codes = np.frombuffer(hours, np.uint8)
            shares = np.where(codes == UNKNOWN, np.nan, codes / FULL)
            hours = encoded(np.minimum(shares * profile.size / max(sizes[row], 1), 1)).tobytes()
        padded = blank + hours + blank[: until - ends[profile.until]]
        rows[row] = padded[len(padded) - width :]
    return HourlyLoads(until, np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), width))


def with_profiles(snapshot: Snapshot, metric: str, loads: HourlyLoads) -> Snapshot:
    """Replace every guest's profile of this metric. One with no known hour gets none."""
    until, guests = datetime.fromtimestamp(loads.until * HOUR, UTC), []
    sizes, blank = _sizes(snapshot, metric), bytes([UNKNOWN])
    for guest, size, codes in zip(snapshot.instances, sizes, loads.codes, strict=True):
        profiles = tuple(each for each in guest.profiles if each.metric != metric)
        if hours := codes.tobytes().lstrip(blank):
            profiles += (Profile(cast(ProfiledMetric, metric), size, until, hours),)
        guests.append(replace(guest, profiles=profiles))
    return replace(snapshot, instances=guests)


def profiles_by_guest(guests: Sequence[Instance]) -> dict[str, tuple[Profile, ...]]:
    return {guest.id: guest.profiles for guest in guests if guest.profiles}


def with_known_profiles(snapshot: Snapshot, known: dict[str, tuple[Profile, ...]]) -> Snapshot:
    """Give each guest its entry of `known`, or else no profile."""
    guests = [
        guest
        if guest.profiles == (own := known.get(guest.id, ()))
        else replace(guest, profiles=own)
        for guest in snapshot.instances
    ]
    return replace(snapshot, instances=guests)


def _sizes(snapshot: Snapshot, metric: str) -> list[int]:
    of_flavor = {each.name: int(MEASURED[metric].guest_size(each)) for each in snapshot.flavors}
    return [of_flavor[guest.flavor] for guest in snapshot.instances]
