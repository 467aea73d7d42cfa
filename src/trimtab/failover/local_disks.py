"""What becomes of an evacuated guest's local disks, and the warning that says so."""

from collections.abc import Collection, Mapping

from trimtab.model.actions import DiskFate, Evacuate
from trimtab.model.disk_stores import DiskStore
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.text import counted, listed

_MOST_NAMED = 20


def disk_fate(
    request: Request, destination: HostState, stores: Mapping[HostState, DiskStore]
) -> DiskFate:
    """Only a storage domain is the operator's word that a store is shared. The rest is a guess."""
    if request.instance.volume_backed and not request.flavor.ephemeral_gb:
        return "kept"
    if (store := stores[request.source]) is not stores[destination]:
        return "lost"
    return "kept" if store.domain else "unknown"


def loss_warnings(evacuations: Collection[Evacuate]) -> list[str]:
    def guests(fate: DiskFate) -> str:
        names = [e.resource_name or e.resource_id for e in evacuations if e.local_disk == fate]
        return f"{counted(len(names), 'guest')}: {listed(names, _MOST_NAMED)}" if names else ""

    warnings = []
    if lost := guests("lost"):
        warnings.append(
            f"Data will be lost for good on the local disks of {lost}. Nova makes a local root "
            "disk anew from its image, and an ephemeral disk empty. Volumes are kept. If the "
            "hosts do share their storage, nothing is lost: say so in [storage_domains]."
        )
    if doubtful := guests("unknown"):
        warnings.append(
            f"Data may be lost for good on the local disks of {doubtful}. The hosts seem to share "
            "their storage, but [storage_domains] does not say so. If they do not share it, Nova "
            "makes a local root disk anew from its image, and an ephemeral disk empty."
        )
    return warnings
