"""Nova's weighers, but for those that read what no API shows: PCI pools and host monitors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.filters.affinity import present
from trimtab.filters.counts import least_in_aggregates
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.scheduler_settings import SchedulerSettings

Measure = Callable[[Request, HostState], float]
_SAME_SCORE = 1e-9


class Weigher(NamedTuple):
    """One of Nova's weighers: a measure of a host, and the option that multiplies it."""

    name: str
    option: str  # Its multiplier: an option of nova.conf, and a key of aggregates' metadata.
    measure: Measure
    from_zero: bool = False  # Its scale starts at 0, and not at the least of the candidates.
    sign: int = 1

    def multiplier(self, host: HostState, settings: SchedulerSettings) -> float:
        default: float = getattr(settings, self.option)
        return self.sign * least_in_aggregates(host, self.option, float, default)


def _free_ram(_request: Request, host: HostState) -> float:
    return host.record.memory_mb - host.claimed()[1]


def _free_vcpus(_request: Request, host: HostState) -> float:
    return host.record.vcpus * host.record.cpu_allocation_ratio - host.claimed()[0]


def _free_disk(_request: Request, host: HostState) -> float:
    return host.record.disk_gb - host.claimed()[2]


def _failed_builds(_request: Request, host: HostState) -> float:
    count = str(host.record.capabilities.stats.get("failed_builds", 0))
    return float(count) if count.isdecimal() else 0


def _group_members(policy: str, sign: int) -> Measure:
    def measure(request: Request, host: HostState) -> float:
        group = request.group
        return sign * len(present(host, group.members)) if group and group.policy == policy else 0

    return measure


WEIGHERS = (
    Weigher("RAMWeigher", "ram_weight_multiplier", _free_ram, from_zero=True),
    Weigher("CPUWeigher", "cpu_weight_multiplier", _free_vcpus, from_zero=True),
    Weigher("DiskWeigher", "disk_weight_multiplier", _free_disk, from_zero=True),
    Weigher(
        "IoOpsWeigher",
        "io_ops_weight_multiplier",
        lambda _, host: host.io_operations,
        from_zero=True,
    ),
    Weigher(
        "NumInstancesWeigher", "num_instances_weight_multiplier", lambda _, host: len(host.guests)
    ),
    Weigher(
        "HypervisorVersionWeigher",
        "hypervisor_version_weight_multiplier",
        lambda _, host: host.record.capabilities.hypervisor_version,
    ),
    Weigher(
        "ServerGroupSoftAffinityWeigher",
        "soft_affinity_weight_multiplier",
        _group_members("soft-affinity", 1),
    ),
    Weigher(
        "ServerGroupSoftAntiAffinityWeigher",
        "soft_anti_affinity_weight_multiplier",
        _group_members("soft-anti-affinity", -1),
    ),
    Weigher("BuildFailureWeigher", "build_failure_weight_multiplier", _failed_builds, sign=-1),
)


def enabled_weighers(settings: SchedulerSettings) -> list[Weigher]:
    names = _class_names(settings)
    return [each for each in WEIGHERS if "all_weighers" in names or each.name in names]


def missing_weighers(settings: SchedulerSettings) -> list[str]:
    """Those that nova.conf names and trimtab does not have."""
    known = {"all_weighers", *(each.name for each in WEIGHERS)}
    return [name for name in _class_names(settings) if name not in known]


def _class_names(settings: SchedulerSettings) -> list[str]:
    return [path.rpartition(".")[2] for path in settings.weight_classes]


class HostScores:
    """The weighers' scores of some hosts for one request.

    Measures are normalised, so a score depends on which other hosts are candidates.
    """

    def __init__(
        self, settings: SchedulerSettings, request: Request, hosts: Sequence[HostState]
    ) -> None:
        self._weighers = weighers = enabled_weighers(settings)
        self._hosts = hosts
        self._measures = np.zeros((len(weighers), len(hosts)))
        self._from_zero = np.array([each.from_zero for each in weighers], dtype=bool)
        multipliers = [[each.multiplier(host, settings) for host in hosts] for each in weighers]
        # Metadata may say "inf" or "nan", and Python takes both for numbers.
        self._multipliers = np.nan_to_num(np.reshape(multipliers, self._measures.shape))
        self._multipliers = self._multipliers.clip(-1e100, 1e100)
        for position in range(len(hosts)):
            self.measure(request, position)

    def measure(self, request: Request, position: int) -> None:
        values = (each.measure(request, self._hosts[position]) for each in self._weighers)
        self._measures[:, position] = [
            max(value, 0) if each.from_zero else value
            for each, value in zip(self._weighers, values, strict=True)
        ]

    def scores(self, positions: NDArray[np.intp]) -> NDArray[np.float64]:
        measures = self._measures[:, positions]
        least = np.where(self._from_zero, 0, measures.min(axis=1))[:, None]
        spread = measures.max(axis=1, keepdims=True) - least
        scaled = (measures - least) / np.where(spread > 0, spread, 1)
        return np.asarray((scaled * self._multipliers[:, positions]).sum(axis=0))

    def best(self, positions: NDArray[np.intp]) -> NDArray[np.intp]:
        """The hosts with the top score. Nova's choice among them depends on its database."""
        scores = self.scores(positions)
        return np.extract(scores >= scores.max() - _SAME_SCORE, positions)
