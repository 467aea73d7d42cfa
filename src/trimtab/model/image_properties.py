"""An image's properties as Nova parses them: standard names only, with typed values."""

from collections.abc import Mapping
from itertools import count, takewhile

Properties = Mapping[str, str | int | bool]

# libvirt's driver writes the values that it chose for these into a server's copy of its image.
# The scheduler has a copy of its own, without them. Every guest gets the first five.
_FOR_EVERY_GUEST = frozenset(
    {"hw_machine_type", "hw_cdrom_bus", "hw_disk_bus", "hw_video_model", "hw_vif_model"}
)
DRIVER_DEFAULTS = _FOR_EVERY_GUEST | {"hw_input_bus", "hw_pointer_model"}
# It chooses no other value for these, unless libosinfo has one for the image's `os_distro`.
_FIXED_DEFAULTS = {"hw_disk_bus": ("virtio", "lxc"), "hw_vif_model": ("virtio",)}

_TEXT = """
    hw_architecture hw_emulation_architecture hw_auto_disk_config hw_cdrom_bus hw_cpu_policy
    hw_cpu_thread_policy hw_cpu_realtime_mask hw_disk_bus hw_disk_type hw_floppy_bus
    hw_firmware_type hw_input_bus hw_machine_type hw_mem_encryption_model hw_mem_page_size
    hw_pci_numa_affinity_policy hw_pointer_model hw_rescue_bus hw_rescue_device hw_rng_model
    hw_scsi_model hw_video_model hw_vif_model hw_viommu_model hw_vm_mode hw_watchdog_action
    hw_tpm_model hw_tpm_version hw_ephemeral_encryption_format hw_ephemeral_encryption_secret_uuid
    hw_maxphysaddr_mode hw_sound_model hw_usb_model img_hv_requested_version img_hv_type
    img_config_drive img_owner_id img_root_device_name img_signature img_signature_hash_method
    img_signature_certificate_uuid img_signature_key_type os_admin_user os_command_line os_distro
    os_secure_boot os_type
"""
_BOOLEAN = """
    hw_boot_menu hw_firmware_stateless hw_ipxe_boot hw_locked_memory hw_mem_encryption hw_pmu
    hw_qemu_guest_agent hw_time_hpet hw_vif_multiqueue_enabled hw_ephemeral_encryption
    hw_virtio_packed_ring img_bittorrent img_bdm_v2 img_cache_in_nova img_linked_clone
    img_use_agent img_hide_hypervisor_id os_require_quiesce os_skip_agent_inject_files_at_boot
    os_skip_agent_inject_ssh
"""
_INTEGER = """
    hw_cpu_cores hw_cpu_sockets hw_cpu_max_cores hw_cpu_max_sockets hw_cpu_max_threads
    hw_cpu_threads hw_device_id hw_numa_nodes hw_serial_port_count hw_video_ram
    hw_maxphysaddr_bits hw_redirected_usb_ports img_compression_level img_version
"""
_TYPES: dict[str, type] = {
    name: kind
    for names, kind in ((_TEXT, str), (_BOOLEAN, bool), (_INTEGER, int))
    for name in names.split()
}
_OLD_NAMES = {
    "architecture": "hw_architecture",
    "auto_disk_config": "hw_auto_disk_config",
    "bdm_v2": "img_bdm_v2",
    "bittorrent": "img_bittorrent",
    "cache_in_nova": "img_cache_in_nova",
    "hypervisor_type": "img_hv_type",
    "hypervisor_version_requires": "img_hv_requested_version",
    "ipxe_boot": "hw_ipxe_boot",
    "owner_id": "img_owner_id",
    "root_device_name": "img_root_device_name",
    "vm_mode": "hw_vm_mode",
    "vmware_disktype": "hw_disk_type",
    "vmware_image_version": "img_version",
    "vmware_linked_clone": "img_linked_clone",
    "vmware_ostype": "os_distro",
    "xenapi_device_id": "hw_device_id",
    "xenapi_image_compression_level": "img_compression_level",
    "xenapi_skip_agent_inject_files_at_boot": "os_skip_agent_inject_files_at_boot",
    "xenapi_skip_agent_inject_ssh": "os_skip_agent_inject_ssh",
    "xenapi_use_agent": "img_use_agent",
}
# These are read without regard to case, and some values have other spellings.
_ALIASES: dict[str, dict[str, str]] = {
    "hw_architecture": {
        "amd64": "x86_64",
        **dict.fromkeys(("i386", "i486", "i586", "x86_32", "x86_32p"), "i686"),
    },
    "img_hv_type": {"xapi": "xen"},
    "hw_vm_mode": {"pv": "xen", "hv": "hvm", "baremetal": "hvm"},
    "hw_scsi_model": {"lsilogicsas": "lsisas1068", "paravirtual": "vmpvscsi"},
    "hw_vif_model": {
        "virtualpcnet32": "pcnet",
        "virtualsriovethernetcard": "sriov",
        **{f"virtual{model}": model for model in ("e1000", "e1000e", "vmxnet", "vmxnet3")},
    },
    "os_type": {},
}
_ALIASES["hw_emulation_architecture"] = _ALIASES["hw_architecture"]


def is_true(text: object) -> bool:
    """As OpenStack reads a boolean."""
    return str(text).strip().lower() in ("1", "t", "true", "on", "y", "yes")


def canonical(name: str, value: str) -> str:
    aliases = _ALIASES.get(name)
    return value if aliases is None else aliases.get(value.lower(), value.lower())


def without_driver_defaults(copy: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """A server's copy, less what libvirt may have added. `own` is what the image itself has."""

    def is_the_images(name: str, value: str) -> bool:
        if name not in DRIVER_DEFAULTS:
            return True
        if name in own and canonical(name, own[name]) == canonical(name, value):
            return True
        is_fixed = name in _FIXED_DEFAULTS and "os_distro" not in copy
        return is_fixed and value not in _FIXED_DEFAULTS[name]

    return {name: value for name, value in copy.items() if is_the_images(name, value)}


def looks_like_driver_defaults(raw: Mapping[str, str]) -> bool:
    """The snapshot of a server has these too, and there they count."""
    return raw.keys() >= _FOR_EVERY_GUEST


def parse_properties(raw: Mapping[str, str]) -> Properties:
    """Raises ValueError where Nova would refuse the image."""
    named = {new: raw[old] for old, new in _OLD_NAMES.items() if old in raw}
    if (adapter := raw.get("vmware_adaptertype")) == "ide":
        named["hw_disk_bus"] = "ide"
    elif adapter:
        named.update(hw_disk_bus="scsi", hw_scsi_model=adapter)
    named.update((name, value) for name, value in raw.items() if name in _TYPES)
    parsed: dict[str, str | int | bool] = {}
    for name, value in named.items():
        if _TYPES[name] is bool:
            parsed[name] = is_true(value)
        elif _TYPES[name] is int:
            try:
                parsed[name] = int(value)
            except ValueError:
                raise ValueError(f"image property {name} is {value!r}, not a number") from None
        else:
            parsed[name] = canonical(name, value)
    return parsed | _lists(raw)


def required_traits(raw: Mapping[str, str]) -> list[str]:
    """An image cannot forbid one."""
    keys = (key for key, value in raw.items() if value == "required")
    return [key.removeprefix("trait:") for key in keys if key.startswith("trait:")]


def _lists(raw: Mapping[str, str]) -> dict[str, str]:
    """Nova gathers these from several keys, and compares their printed form with aggregates."""
    found = {"traits_required": [repr(trait) for trait in required_traits(raw)]}
    for name, shape in (("hw_numa_mem", "{}"), ("hw_numa_cpus", "{{{}}}")):
        keys = takewhile(raw.__contains__, (f"{name}.{node}" for node in count()))
        found[name] = [shape.format(raw[key]) for key in keys]
    return {name: f"[{', '.join(items)}]" for name, items in found.items() if items}
