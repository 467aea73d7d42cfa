"""What a flavor and an image ask of Placement, and what they rule out before Nova asks."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from trimtab.model.image_properties import Properties, is_true, parse_properties, required_traits
from trimtab.model.snapshot import Flavor, Image

COMMON_CLASSES = ("VCPU", "MEMORY_MB", "DISK_GB")  # The resource classes that every host has.
PLACEMENT_SPEC = re.compile(r"(resources|trait)([a-zA-Z0-9_-]{1,64})?:(.*)")
_ENCRYPTION_TRAITS = {
    "amd-sev": "HW_CPU_X86_AMD_SEV",
    "amd-sev-es": "HW_CPU_X86_AMD_SEV_ES",
    "amd-sev-snp": "HW_CPU_X86_AMD_SEV_SNP",
    "intel-tdx": "HW_CPU_X86_INTEL_TDX",
}
_ADDRESS_SPACE_TRAITS = {
    "passthrough": "COMPUTE_ADDRESS_SPACE_PASSTHROUGH",
    "emulate": "COMPUTE_ADDRESS_SPACE_EMULATED",
}
# What a flavor may say. A value that trimtab does not know could imply a trait.
SPEC_CHOICES = {
    "hw:cpu_policy": ("dedicated", "mixed", "shared"),
    "hw:cpu_thread_policy": ("isolate", "prefer", "require"),
    "hw:emulator_threads_policy": ("isolate", "share"),
    "hw:maxphysaddr_mode": tuple(_ADDRESS_SPACE_TRAITS),
    "hw:pci_numa_affinity_policy": ("legacy", "preferred", "required", "socket"),
    "hw:sound_model": ("ac97", "es1370", "ich6", "ich9", "pcspk", "sb16", "usb", "virtio"),
    "hw:tpm_model": ("tpm-crb", "tpm-tis"),
    "hw:tpm_secret_security": ("deployment", "host", "user"),
    "hw:tpm_version": ("1.2", "2.0"),
    "os:secure_boot": ("disabled", "optional", "required"),
}
# Where a flavor and an image both set one of these, they must agree.
_SHARED_SETTINGS = (
    "hw:ephemeral_encryption",
    "hw:ephemeral_encryption_format",
    "hw:maxphysaddr_mode",
    "hw:mem_encryption",
    "hw:mem_encryption_model",
    "hw:pci_numa_affinity_policy",
    "hw:sound_model",
    "hw:tpm_model",
    "hw:tpm_version",
    "hw:virtio_packed_ring",
    "os:secure_boot",
)
# For these, only some pairs of the flavor's value and the image's clash.
_CLASHES = {
    "hw:cpu_policy": {("shared", "dedicated"), ("shared", "mixed"), ("mixed", "dedicated")},
    "hw:cpu_thread_policy": {
        ("isolate", "prefer"),
        ("isolate", "require"),
        ("require", "prefer"),
        ("require", "isolate"),
    },
}


@dataclass(eq=False, slots=True)
class Demand:
    """What all guests of one flavor, image and kind of root disk ask for. Compared by identity."""

    flavor: Flavor
    image: Image | None
    volume_backed: bool
    properties: Properties = field(default_factory=dict)
    resources: dict[str, int] = field(default_factory=dict)
    resources_unpinned: dict[str, int] = field(default_factory=dict)  # Held where PCPU is absent.
    required_traits: set[str] = field(default_factory=set)
    forbidden_traits: set[str] = field(default_factory=set)
    needs_numa: bool = False
    problem: str | None = None  # Why Nova could not parse the flavor or the image.

    def setting(self, name: str) -> str | None:
        """The flavor's `hw:NAME`, or else the image's `hw_NAME`."""
        value = self.flavor.extra_specs.get(f"hw:{name}") or self.properties.get(f"hw_{name}")
        return str(value) if value else None

    def wants(self, name: str) -> bool:
        """Whether the flavor or the image turns a feature on."""
        by_flavor = is_true(self.flavor.extra_specs.get(f"hw:{name}"))
        return by_flavor or bool(self.properties.get(f"hw_{name}"))

    @property
    def local_disk_gb(self) -> int:
        """As a compute node counts it. Placement rounds the swap up instead."""
        root = 0 if self.volume_backed else self.flavor.disk_gb
        return root + self.flavor.ephemeral_gb + self.flavor.swap_mb // 1024


def demand_of(flavor: Flavor, image: Image | None, volume_backed: bool) -> Demand:
    demand = Demand(flavor, image, volume_backed)
    stated = _read_placement_specs(demand)
    pinned: dict[str, int] = {}
    try:
        demand.properties = _parsed(tuple(image.properties.items()) if image else ())
        pinned = _pinned_cpus(demand)
        _add_features(demand, stated)
        _check_settings(demand)
    except ValueError as error:
        demand.problem = str(error)
    demand.resources = demand.resources_unpinned = _with_defaults(demand, dict(stated))
    if pinned:
        demand.resources = _with_defaults(demand, {**stated, **pinned})
    demand.needs_numa = "PCPU" in demand.resources or any(
        demand.setting(name) for name in ("numa_nodes", "mem_page_size", "pmem")
    )
    return demand


@lru_cache(maxsize=1024)
def _parsed(properties: tuple[tuple[str, str], ...]) -> Properties:
    """Many flavors may be booted from one image."""
    return parse_properties(dict(properties))


def _read_placement_specs(demand: Demand) -> defaultdict[str, int]:
    """The amounts that extra specs state, summed over their groups. Also notes the traits."""
    amounts: defaultdict[str, int] = defaultdict(int)
    for key, value in demand.flavor.extra_specs.items():
        if not (spec := PLACEMENT_SPEC.fullmatch(key)):
            continue
        if spec[1] == "trait":
            if value == "required":
                demand.required_traits.add(spec[3])
            elif value == "forbidden":
                demand.forbidden_traits.add(spec[3])
        elif (amount := _amount(spec[3], value)) is not None:
            amounts[spec[3]] += amount
    if demand.image:
        demand.required_traits.update(required_traits(demand.image.properties))
    return amounts


def _check_settings(demand: Demand) -> None:
    for key, value in demand.flavor.extra_specs.items():
        if value and key in SPEC_CHOICES and value not in SPEC_CHOICES[key]:
            raise ValueError(f"{key} is {value!r}, not one of {', '.join(SPEC_CHOICES[key])}")
        if (other := demand.properties.get(key.replace(":", "_"))) is None:
            continue
        own = is_true(value) if isinstance(other, bool) else value or other
        if (key in _SHARED_SETTINGS and own != other) or (own, other) in _CLASHES.get(key, ()):
            raise ValueError(f"the flavor sets {key} to {value}, and the image to {other}")


def _amount(resource_class: str, text: str) -> int | None:
    """Nova ignores an unknown class and a bad amount."""
    import os_resource_classes

    if not resource_class.startswith("CUSTOM_") and (
        resource_class not in os_resource_classes.STANDARDS
    ):
        return None
    try:
        amount = int(text)
    except ValueError:
        return None
    return min(amount, 2**40) if amount >= 0 else None


def _with_defaults(demand: Demand, amounts: dict[str, int]) -> dict[str, int]:
    flavor = demand.flavor
    if "VCPU" not in amounts and "PCPU" not in amounts:
        amounts["VCPU"] = flavor.vcpus
    amounts.setdefault("MEMORY_MB", flavor.ram_mb)
    amounts.setdefault("DISK_GB", demand.local_disk_gb + bool(flavor.swap_mb % 1024))
    return {name: amount for name, amount in amounts.items() if amount}


def _pinned_cpus(demand: Demand) -> dict[str, int]:
    specs, vcpus = demand.flavor.extra_specs, demand.flavor.vcpus
    threads = demand.setting("cpu_thread_policy")
    if threads == "require":
        demand.required_traits.add("HW_CPU_HYPERTHREADING")
    elif threads == "isolate":
        demand.forbidden_traits.add("HW_CPU_HYPERTHREADING")
    emulator = specs.get("hw:emulator_threads_policy") == "isolate"
    policy = demand.setting("cpu_policy")
    if policy == "dedicated":
        return {"PCPU": vcpus + emulator}
    if policy == "mixed":
        realtime = demand.properties.get("hw_cpu_realtime_mask") or demand.setting(
            "cpu_realtime_mask"
        )
        whole = f"0-{vcpus - 1}" if is_true(specs.get("hw:cpu_realtime")) else ""
        pinned = count_cpus(specs.get("hw:cpu_dedicated_mask") or str(realtime or whole), vcpus)
        return {"PCPU": pinned + emulator, "VCPU": vcpus - pinned}
    if policy not in (None, "shared"):
        raise ValueError(f"{policy!r} is not a CPU policy")
    return {}


def count_cpus(mask: str, vcpus: int) -> int:
    """`0-3,^2` is three. A mask that starts by leaving CPUs out starts from all of them."""
    chosen: set[int] = set()
    left_out: set[int] = set()
    if mask.strip().startswith("^"):
        mask = f"0-{vcpus - 1},{mask}"
    for part in filter(None, mask.replace(" ", "").split(",")):
        if not (span := re.fullmatch(r"(\^?)(\d{1,4})(?:-(\d{1,4}))?", part)):
            raise ValueError(f"{mask!r} is not a CPU mask")
        cpus = range(int(span[2]), int(span[3] or span[2]) + 1)
        (left_out if span[1] else chosen).update(cpus)
    return min(len(chosen - left_out), vcpus)


def _add_features(demand: Demand, amounts: defaultdict[str, int]) -> None:
    specs, traits = demand.flavor.extra_specs, demand.required_traits
    if "required" in (specs.get("os:secure_boot"), demand.properties.get("os_secure_boot")):
        traits.add("COMPUTE_SECURITY_UEFI_SECURE_BOOT")
    if trait := _ADDRESS_SPACE_TRAITS.get(demand.setting("maxphysaddr_mode") or ""):
        traits.add(trait)
    uefi = demand.properties.get("hw_firmware_type") == "uefi"
    if uefi and demand.properties.get("hw_firmware_stateless"):
        traits.add("COMPUTE_SECURITY_STATELESS_FIRMWARE")
    if version := demand.setting("tpm_version"):
        traits.add(f"COMPUTE_SECURITY_TPM_{version.replace('.', '_')}")
        model = "CRB" if demand.setting("tpm_model") == "tpm-crb" else "TIS"
        traits.add(f"COMPUTE_SECURITY_TPM_{model}")
    if demand.wants("mem_encryption"):
        model = demand.setting("mem_encryption_model") or "amd-sev"
        if model not in _ENCRYPTION_TRAITS:
            raise ValueError(f"{model!r} is not a model of memory encryption")
        amounts["MEM_ENCRYPTION_CONTEXT"] = 1
        traits.add(_ENCRYPTION_TRAITS[model])
    for label in filter(None, map(str.strip, specs.get("hw:pmem", "").split(","))):
        amounts[f"CUSTOM_PMEM_NAMESPACE_{re.sub('[^0-9A-Z]+', '_', label.upper())}"] += 1
    if demand.setting("pci_numa_affinity_policy") == "socket":
        traits.add("COMPUTE_SOCKET_PCI_NUMA_AFFINITY")
