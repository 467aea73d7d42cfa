"""Whether a running guest can go from one host's CPU to another's.

No API shows a guest's CPU, so it is taken to be the one that its host gives to new guests.
"""

from trimtab.model.host_facts import Cpu
from trimtab.text import listed

# Power management and monitoring, which often differ with firmware settings. Guests do not get
# them. Nova compares two hosts and minds them; libvirt compares the guest's CPU and does not.
_HOST_ONLY = frozenset(
    {"acpi", "dca", "ds_cpl", "est", "monitor", "pbe", "smx", "tm", "tm2", "xtpr"}
    | {"cmt", "mbm_local", "mbm_total"}
)


def difference_in(name: str, own: Cpu, other: Cpu) -> str | None:
    """A clause, if both state this entry of `cpu_info` and it differs."""
    had, offered = own.info.get(name), other.info.get(name)
    if had and offered and had != offered:
        return f"its CPU is {had}, and the host's is {offered}"
    return None


def live_obstacle(own: Cpu, other: Cpu) -> str | None:
    """Why a guest cannot move live from `own` to `other`, or None if it can."""
    if own is other:
        return None
    if found := difference_in("arch", own, other) or difference_in("vendor", own, other):
        return found
    if own.options.cpu_mode != "custom":
        return _missing_features(own, other)
    models, offered = _models(own), _models(other)
    if models and models == offered:
        return None
    if other.traits and (missing := own.traits - other.traits):
        return f"the CPU that the host gives to guests lacks {listed(sorted(missing))}"
    # Traits are coarse: Haswell and Broadwell have the same. Then only the real CPUs can tell.
    is_unclear = models and offered and own.traits == other.traits
    return (
        _missing_features(own, other) if is_unclear or not (own.traits and other.traits) else None
    )


def is_newer(own: Cpu, other: Cpu) -> bool:
    """Whether a guest can move live to `other`, and not back."""
    return live_obstacle(own, other) is None and live_obstacle(other, own) is not None


def _models(cpu: Cpu) -> frozenset[str]:
    """The configured models with their extra flags. Empty if they are unknown or not in use."""
    options = cpu.options
    if options.cpu_mode != "custom" or not options.cpu_models:
        return frozenset()
    return frozenset(map(str.lower, options.cpu_models + options.cpu_model_extra_flags))


def _missing_features(own: Cpu, other: Cpu) -> str | None:
    if not own.features or not other.features:
        return None
    missing = own.features - other.features
    if other.options.skip_cpu_compare_on_dest:
        missing -= _HOST_ONLY
    return f"the host's CPU lacks {listed(sorted(missing))}" if missing else None
