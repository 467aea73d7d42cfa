"""Read the guests' volumes from Cinder, and note which guests have an encrypted one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from trimtab.cloud.client.api import Api, Json
from trimtab.cloud.reading.guests import GuestRecord
from trimtab.cloud.reading.images import Volume, volume_from
from trimtab.text import counted, listed

ENCRYPTION_UNKNOWN = "so it is unknown whether a volume is encrypted"


def read_volumes(
    cinder: Api | None, guests: Collection[GuestRecord], is_refresh: bool = False
) -> dict[str, Volume] | None:
    """By id, or None if there is no Cinder. They are listed, unless there is only one guest.

    A refresh always lists them, because a snapshot keeps no ids of volumes.
    """
    if cinder is None:
        return None
    wanted = {uuid for guest in guests for uuid in guest.volumes}
    servers = {guest.instance.id for guest in guests}
    replies: Iterable[Json]
    with cinder.expecting("/volumes"):
        if is_refresh or (wanted and len(guests) > 1):
            pages = cinder.pages("/volumes/detail", "volumes", {"all_tenants": 1})
            replies = (reply for page in pages for reply in page)
        else:
            found = (cinder.find_one("/volumes", uuid) for uuid in sorted(wanted))
            replies = (reply["volume"] for reply in found if reply)
        return {
            reply["id"]: volume_from(reply)
            for reply in replies
            if reply["id"] in wanted or any(a["server_id"] in servers for a in reply["attachments"])
        }


def with_volumes(
    guests: Collection[GuestRecord], volumes: Mapping[str, Volume] | None
) -> tuple[list[GuestRecord], list[str]]:
    """The guests, and warnings."""
    completed = list(guests)
    if volumes is not None:
        attached = defaultdict(set)
        for uuid, volume in volumes.items():
            for server in volume.devices:
                attached[server].add(uuid)
        completed = [_with_volumes(g, attached.get(g.instance.id, ()), volumes) for g in guests]
    instances = (guest.instance for guest in completed)
    if not (unknown := [each.label for each in instances if each.has_encrypted_volume is None]):
        return completed, []
    cause = "The cloud lists no Cinder" if volumes is None else "Cinder does not show every volume"
    return completed, [
        f"{cause}, {ENCRYPTION_UNKNOWN} for {counted(len(unknown), 'guest')}: "
        f"{listed(sorted(unknown))}. Nova may fail to move them."
    ]


def _with_volumes(
    guest: GuestRecord, by_cinder: Iterable[str], volumes: Mapping[str, Volume]
) -> GuestRecord:
    instance, ids = guest.instance, {*guest.volumes, *by_cinder}
    states = {volumes[uuid].encrypted if uuid in volumes else None for uuid in ids}
    if instance.has_volumes and instance.has_encrypted_volume is None and not guest.volumes:
        states.add(None)  # An earlier read did not find one of them, and its id is not kept.
    encrypted = True if True in states else None if None in states else False
    instance = replace(instance, has_volumes=bool(states), has_encrypted_volume=encrypted)
    return replace(guest, instance=instance)
