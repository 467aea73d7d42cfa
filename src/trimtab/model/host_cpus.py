"""Give each host its `Cpu`, from its `cpu_info`, its traits and its own nova.conf."""

from collections.abc import Iterable, Iterator
from functools import cache

import msgspec
from msgspec.structs import replace

from trimtab.model.host_facts import Cpu
from trimtab.model.scheduler_settings import ComputeOptions, SchedulerSettings
from trimtab.model.snapshot import Host

_NOT_OF_A_MODEL = ("HW_CPU_X86_AMD_SEV", "HW_CPU_X86_INTEL_TDX")


def cpus_of(hosts: Iterable[Host], settings: SchedulerSettings) -> Iterator[Cpu]:
    """One for each host. Hosts that are alike share one."""
    usual, own = _completed(ComputeOptions(), settings), {}
    for stated in settings.compute_hosts:
        own.update(dict.fromkeys(stated.hosts, _completed(stated, settings)))
    # Only a custom model is compared by its traits.
    has_custom = any(options.cpu_mode == "custom" for options in (usual, *own.values()))
    traits_of = cache(_cpu_traits)
    known: dict[object, Cpu] = {}
    for host in hosts:
        info, options = host.capabilities.cpu_info, own.get(host.name, usual)
        traits = traits_of(host.traits if has_custom else ())
        if (key := (msgspec.json.encode(info), options, traits)) not in known:
            known[key] = Cpu(info, options, traits)
        yield known[key]


def _completed(own: ComputeOptions, cloud: SchedulerSettings) -> ComputeOptions:
    """What a host's files leave unsaid is as stated for the whole cloud."""
    skips = own.skip_cpu_compare_on_dest
    return replace(
        own,
        hosts=(),
        cpu_mode=own.cpu_mode or cloud.cpu_mode,
        skip_cpu_compare_on_dest=cloud.skip_cpu_compare_on_dest if skips is None else skips,
    )


def _cpu_traits(traits: tuple[str, ...]) -> frozenset[str]:
    """Those of the CPU that guests get: the host's own, or that of its `cpu_models`."""
    return frozenset(
        trait
        for trait in traits
        if trait.startswith("HW_CPU_X86_") and not trait.startswith(_NOT_OF_A_MODEL)
    )
