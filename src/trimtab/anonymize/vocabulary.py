"""The words that anonymizing keeps: OpenStack's own, and the keys that filters declare."""

import re

import os_resource_classes
import os_traits
from msgspec.structs import fields

from trimtab.filters.catalogue import BUILT_IN
from trimtab.filters.implied_traits import DEVICE_PREFIXES
from trimtab.filters.service import TRUSTED_TRAIT
from trimtab.model.demand import SPEC_CHOICES
from trimtab.model.scheduler_settings import SchedulerSettings
from trimtab.model.snapshot import ENDED_STATUSES, POST_COPY, Host
from trimtab.scheduler.metadata_keys import declared_keys
from trimtab.scheduler.weighers import WEIGHERS


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TRAITS = frozenset({*os_traits.get_traits(), TRUSTED_TRAIT})
RESOURCE_CLASSES = frozenset(os_resource_classes.STANDARDS)

# Nova makes traits of these values, as COMPUTE_STORAGE_BUS_SCSI of `scsi`.
_MODELS = {
    trait.removeprefix(f"{prefix}_").lower().replace("_", joint)
    for prefix in (*DEVICE_PREFIXES.values(), "COMPUTE_IMAGE_TYPE", "COMPUTE_EPHEMERAL_ENCRYPTION")
    for trait in TRAITS
    if trait.startswith(f"{prefix}_")
    for joint in "_-"
}
VALUES = _words("""
    0 1 t f y n true false yes no on off none required forbidden trusted untrusted
    amd-sev amd-sev-es amd-sev-snp intel-tdx bios uefi small large any linux windows
    i686 armv7l ppc ppc64 qemu kvm xen lxc ch vmware hyperv ironic zvm hvm exe nova-compute
    host-model host-passthrough custom watcher_disabled watcher_maintaining
    trimtab_switched_off trimtab_switch_off_failed trimtab_wake_failed
""").union(_MODELS, *SPEC_CHOICES.values())
"""Of extra specs, properties, metadata and settings. In any case of letters."""

STATES = (
    ENDED_STATUSES
    | {POST_COPY}
    | _words("""
    None active building paused suspended stopped rescued resized soft-delete deleted shelved
    shelved_offloaded scheduling block_device_mapping networking spawning image_snapshot
    image_snapshot_pending image_pending_upload image_uploading image_backup updating_password
    resize_prep resize_migrating resize_migrated resize_finish resize_reverting resize_confirming
    rebooting reboot_pending reboot_started rebooting_hard reboot_pending_hard reboot_started_hard
    pausing unpausing suspending resuming powering-off powering-on rescuing unrescuing rebuilding
    rebuild_block_device_mapping rebuild_spawning migrating deleting soft-deleting restoring
    shelving shelving_image_pending_upload shelving_image_uploading shelving_offloading unshelving
    accepted queued preparing running pre-migrating post-migrating finished confirming reverting
""")
)
"""Of guests, their tasks and migrations."""

_OTHER_WEIGHERS = {
    "PCIWeigher": "pci",
    "MetricsWeigher": "metrics",
    "CrossCellWeigher": "cross_cell_move",
    "ImagePropertiesWeigher": "image_props",
}
WEIGHER_CLASSES = frozenset({"all_weighers", *(each.name for each in WEIGHERS), *_OTHER_WEIGHERS})

_FILTERS_KEYS = frozenset(key for kind in BUILT_IN.values() for key in kind.metadata_keys)
# A key that is named after one of these fields overrides it, and so holds a number too.
_NUMERIC_FIELDS = {
    field.name
    for record in (Host, SchedulerSettings)
    for field in fields(record)
    if isinstance(field.default, int | float)
}
NUMERIC_KEYS = (_FILTERS_KEYS & _NUMERIC_FIELDS).union(
    (each.option for each in WEIGHERS),
    (f"{name}_weight_multiplier" for name in _OTHER_WEIGHERS.values()),
)
KEYS = NUMERIC_KEYS | _words("""
    group_policy optimize brand watcher-priority
    same_host different_host group query build_near_host_ip cidr
    traits_required hw_numa_mem hw_numa_cpus io_workload binary disabled forced_down
    arch model vendor features topology cells sockets cores threads maxphysaddr mode bits
""")
"""Of metadata, hints, and what a host says of itself. Standard image properties count too."""

CPU_FACTS = _words("arch model vendor features")
"""libvirt's words for the hardware, kept whatever they are."""

SPECS = _words("""
    hw:cpu_dedicated_mask hw:cpu_realtime hw:cpu_realtime_mask hw:ephemeral_encryption
    hw:ephemeral_encryption_format hw:maxphysaddr_bits hw:mem_encryption hw:mem_encryption_model
    hw:mem_page_size hw:numa_nodes hw:pmem hw:virtio_packed_ring
    accel:device_profile pci_passthrough:alias trust:trusted_host
""").union(SPEC_CHOICES)
"""The scoped extra specs that a rule reads."""

NUMA_NODE_SPEC = re.compile(r"hw:numa_(cpus|mem)\.\d{1,3}", re.ASCII)
"""The extra specs that give the size of one of a guest's NUMA nodes."""

FIGURES = re.compile(r"(?:[\d\s.,^<>=!\[\]{}+-]|(?<=\d)(?:a|b|rc|[KMG]i?B))*", re.ASCII)
"""A mask of CPUs, a size or a range of versions."""


def kept_keys(settings: SchedulerSettings) -> frozenset[str]:
    """The keys whose names are kept: `KEYS`, and those that filters declare, plug-ins included."""
    return KEYS.union(*declared_keys(settings).values())


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
