"""Traits that Nova's pre-filters add to a request, beyond those of the flavor and image."""

from trimtab.model.demand import Demand
from trimtab.model.snapshot import SchedulerSettings

DEVICE_PREFIXES = {
    "hw_cdrom_bus": "COMPUTE_STORAGE_BUS",
    "hw_disk_bus": "COMPUTE_STORAGE_BUS",
    "hw_video_model": "COMPUTE_GRAPHICS_MODEL",
    "hw_vif_model": "COMPUTE_NET_VIF_MODEL",
    "hw_architecture": "HW_ARCH",
    "hw_emulation_architecture": "COMPUTE_ARCH",
    "hw_viommu_model": "COMPUTE_VIOMMU",
}


def implied_traits(demand: Demand, settings: SchedulerSettings) -> set[str]:
    specs, traits = demand.flavor.extra_specs, set()
    if specs.get("accel:device_profile"):
        traits.add("COMPUTE_ACCELERATORS")
    if demand.wants("virtio_packed_ring"):
        traits.add("COMPUTE_NET_VIRTIO_PACKED")
    if demand.wants("ephemeral_encryption"):
        traits.add("COMPUTE_EPHEMERAL_ENCRYPTION")
        if kind := demand.setting("ephemeral_encryption_format"):
            traits.add(_trait("COMPUTE_EPHEMERAL_ENCRYPTION", kind))
    if demand.setting("sound_model") == "virtio":
        traits.add("COMPUTE_SOUND_MODEL_VIRTIO")
    if demand.setting("tpm_version"):
        security = specs.get("hw:tpm_secret_security") or "user"
        traits.add(_trait("COMPUTE_SECURITY_TPM_SECRET_SECURITY", security))
    disk_format = demand.image and not demand.volume_backed and demand.image.disk_format
    if settings.query_placement_for_image_type_support and disk_format:
        traits |= _if_all_standard({_trait("COMPUTE_IMAGE_TYPE", disk_format)})
    if settings.image_metadata_prefilter:
        named = DEVICE_PREFIXES.keys() & demand.properties.keys()
        traits |= _if_all_standard(
            {_trait(DEVICE_PREFIXES[name], str(demand.properties[name])) for name in named}
        )
    return traits


def _trait(prefix: str, value: str) -> str:
    return f"{prefix}_{value.replace('-', '_').upper()}"


def _if_all_standard(traits: set[str]) -> set[str]:
    """One name that is no standard trait makes Nova give up on the whole set."""
    if not traits:
        return traits
    import os_traits

    return traits if all(hasattr(os_traits, trait) for trait in traits) else set()
