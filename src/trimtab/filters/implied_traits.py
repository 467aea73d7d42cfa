"""Traits that Nova's pre-filters add to a request, beyond those of the flavor and image."""

from collections.abc import Iterable

from trimtab.model.demand import Demand
from trimtab.model.scheduler_settings import SchedulerSettings
from trimtab.model.snapshot import Host

DEVICE_PREFIXES = {
    "hw_cdrom_bus": "COMPUTE_STORAGE_BUS",
    "hw_disk_bus": "COMPUTE_STORAGE_BUS",
    "hw_video_model": "COMPUTE_GRAPHICS_MODEL",
    "hw_vif_model": "COMPUTE_NET_VIF_MODEL",
    "hw_architecture": "HW_ARCH",
    "hw_emulation_architecture": "COMPUTE_ARCH",
    "hw_viommu_model": "COMPUTE_VIOMMU",
}
_TPM_MODELS = frozenset({"COMPUTE_SECURITY_TPM_TIS", "COMPUTE_SECURITY_TPM_CRB"})
_TPM_SECRET = "COMPUTE_SECURITY_TPM_SECRET_SECURITY"


def traits_unknown_to_nova(hosts: Iterable[Host]) -> frozenset[str]:
    """The vTPM traits that this cloud's Nova is too old to report, and so does not ask for."""
    reported = frozenset().union(*{host.traits for host in hosts})
    unknown = frozenset() if reported & _TPM_MODELS else _TPM_MODELS
    if not any(trait.startswith(_TPM_SECRET) for trait in reported):
        unknown |= {_trait(_TPM_SECRET, "user")}  # Such a Nova has no other kind.
    return unknown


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
        traits.add(_trait(_TPM_SECRET, security))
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
