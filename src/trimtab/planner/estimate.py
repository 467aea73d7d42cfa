"""How much a plan copies, and about how long it takes."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from trimtab.model.cluster import Cluster
from trimtab.model.plan import Estimate, Limits, Move
from trimtab.model.snapshot import Instance
from trimtab.planner.schedule import SharedLimits

AT_ONCE = 10  # Moves in the cloud, as the applier allows by default.
FEWEST_SAMPLES = 3
_RESTART = 30.0  # Further seconds for a cold move, which stops the guest and is confirmed.


class Speed(NamedTuple):
    """How long a live migration takes: a fixed time, and a time for each GiB that it copies."""

    fixed_seconds: float = 15.0
    seconds_per_gib: float = 2.0  # About half of a 10 Gbit/s link.
    learned_from: int = 0  # Past migrations.

    def seconds(self, gib: float) -> float:
        return self.fixed_seconds + self.seconds_per_gib * gib


def copied_disk_gb(cluster: Cluster, guest: Instance) -> int:
    """The most that a move copies of the guest's disks. Volumes and shared storage stay put."""
    is_shared = cluster.host_named[guest.host].record.storage_domain
    return 0 if is_shared else cluster.demand(guest).local_disk_gb


def estimate(
    cluster: Cluster, moves: Sequence[Move], limits: Limits, shared: SharedLimits = lambda _: {}
) -> Estimate:
    """For moves of the cluster's guests, given in an order that has parents first."""
    speed = speed_in(cluster)
    copies = [_copy(cluster, move, speed) for move in moves]
    spans = _spans(moves, [each.seconds for each in copies], limits)
    in_turn = defaultdict[object, float](float)  # For each set of guests that has a limit.
    for move, copy in zip(moves, copies, strict=True):
        for key, most in shared(cluster.instances[move.instance]).items():
            in_turn[key] += copy.seconds / most
    return Estimate(
        ram_mb=sum(each.ram_mb for each in copies),
        disk_gb=sum(each.disk_gb for each in copies),
        seconds=round(max([0, *(end for _, end in spans), *in_turn.values()])),
        learned_from=speed.learned_from,
    )


def timetable(cluster: Cluster, moves: Sequence[Move], limits: Limits) -> list[tuple[float, float]]:
    """For each move, the seconds after which it begins and ends, as `estimate` counts them."""
    speed = speed_in(cluster)
    return _spans(moves, [_copy(cluster, move, speed).seconds for move in moves], limits)


class _Copy(NamedTuple):
    ram_mb: int
    disk_gb: int
    seconds: float


def _copy(cluster: Cluster, move: Move, speed: Speed) -> _Copy:
    guest, is_live = cluster.instances[move.instance], move.migration_type == "live"
    ram = cluster.flavors[guest.flavor].ram_mb if is_live else 0
    disk = copied_disk_gb(cluster, guest)
    return _Copy(ram, disk, speed.seconds(ram / 1024 + disk) + (0 if is_live else _RESTART))


def in_sequence(estimates: Iterable[Estimate | None]) -> Estimate:
    """For plans that run one after another. A plan with no move has no estimate."""
    known = [each for each in estimates if each]
    return Estimate(
        ram_mb=sum(each.ram_mb for each in known),
        disk_gb=sum(each.disk_gb for each in known),
        seconds=sum(each.seconds for each in known),
        learned_from=max((each.learned_from for each in known), default=0),
    )


def speed_in(cluster: Cluster) -> Speed:
    """The speed of the guests' past live migrations, or the default if there are too few."""
    timed = (guest for guest in cluster.snapshot.instances if guest.last_move_seconds)
    samples = [
        (cluster.flavors[guest.flavor].ram_mb / 1024 + copied_disk_gb(cluster, guest), seconds)
        for guest in itertools.islice(timed, 200)
        if (seconds := guest.last_move_seconds)
    ]
    return _fitted(samples) if len(samples) >= FEWEST_SAMPLES else Speed()


def _fitted(samples: list[tuple[float, float]]) -> Speed:
    """A Theil-Sen line through (GiB, seconds), so that one busy guest does not bend it."""
    slopes = [
        (later - earlier) / (large - small)
        for (small, earlier), (large, later) in itertools.combinations(sorted(samples), 2)
        if large - small >= 1
    ]
    if len(slopes) >= FEWEST_SAMPLES and (slope := median(slopes)) > 0:
        fixed = median(seconds - slope * gib for gib, seconds in samples)
        if fixed >= 0:
            return Speed(fixed, slope, len(samples))
    usual = Speed()  # The sizes tell nothing, so only the scale is learned.
    scale = median(seconds / usual.seconds(gib) for gib, seconds in samples)
    return Speed(usual.fixed_seconds * scale, usual.seconds_per_gib * scale, len(samples))


def _spans(
    moves: Sequence[Move], durations: list[float], limits: Limits
) -> list[tuple[float, float]]:
    """A host sends one guest at a time: more would queue in Nova, or share its link."""
    ends, spans = dict[str | None, float](), []
    sent = defaultdict[str, float](float)
    arrivals = defaultdict[str, list[float]](list)  # Heaps of the ends of those under way.
    for move, duration in zip(moves, durations, strict=True):
        arriving = arrivals[move.destination]
        has_room = heapq.heappop(arriving) if len(arriving) >= limits.arriving else 0.0
        parents = (ends.get(parent, 0.0) for parent in move.parents or ())
        begin = max(sent[move.source], has_room, *parents)
        spans.append((begin, end := begin + duration))
        ends[move.id] = sent[move.source] = end
        heapq.heappush(arriving, end)
    # If the limit for the whole cloud is what holds them up, all take longer alike.
    least = sum(durations) / min(limits.total or AT_ONCE, AT_ONCE)
    stretch = max(least / max([1e-9, *sent.values()]), 1.0)
    return [(stretch * begin, stretch * end) for begin, end in spans]
