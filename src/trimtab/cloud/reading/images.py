"""Complete each guest's image with what Nova does not show, from Glance or Cinder."""

from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from trimtab.cloud.client.api import Api, Json, Version
from trimtab.cloud.client.connection import Connection
from trimtab.cloud.client.page_size import PAGE
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.reading.guests import IMAGE_PROPERTIES_FROM, GuestRecord, as_text, fingerprint
from trimtab.model.image_properties import looks_like_driver_defaults, without_driver_defaults
from trimtab.model.snapshot import Image
from trimtab.text import counted, listed

FROM_VOLUME = "volume-"  # Starts the id of an image that stands for a volume's metadata.
UNKNOWN_VOLUME = "the image properties of its root volume"
PREFIXES = ("hw_", "img_", "os_", "trait:")
GLANCE_OWN = ("os_hash_", "os_hidden", "os_glance")
OLD_NAMES = {"architecture", "hypervisor_type", "hypervisor_version_requires", "vm_mode"}


class Volume(Struct, frozen=True):
    """A Cinder volume: where it is attached, its image properties, and whether it is encrypted."""

    devices: dict[str, str | None]  # By server.
    image: Image
    encrypted: bool | None


def image_from(reply: Json) -> Image:
    return Image(reply["id"], _scheduling_properties(reply), reply.get("disk_format"))


def volume_from(reply: Json) -> Volume:
    """Nova keeps no image id for a root volume, so the image is named after its properties."""
    properties = _scheduling_properties(reply.get("volume_image_metadata") or {})
    devices = {each["server_id"]: each.get("device") for each in reply["attachments"]}
    image = Image(FROM_VOLUME + fingerprint(properties), properties)
    return Volume(devices, image, reply.get("encrypted"))


def merged_image(at_boot: Image, current: Image | None, version: Version) -> Image:
    """Nova goes by a copy from the boot. It hides the traits, and shows libvirt's defaults too."""
    now = current.properties if current else {}
    if version >= IMAGE_PROPERTIES_FROM:
        copy = without_driver_defaults(at_boot.properties, now)
        kept = {key: value for key, value in copy.items() if not _is_trait(key)}
        now = kept | {key: value for key, value in now.items() if _is_trait(key)}
    disk_format = current.disk_format if current else None
    return Image(at_boot.id, as_text(now), disk_format, confirmed=looks_like_driver_defaults(now))


def without_glance(guest: GuestRecord) -> GuestRecord:
    """For a guest whose image is not looked up, so that libvirt's defaults do not count."""
    if not guest.image:
        return guest
    properties = without_driver_defaults(guest.image.properties, {})
    return replace(guest, image=replace(guest.image, properties=properties))


def root_volume(guest: GuestRecord, volumes: Mapping[str, Volume]) -> Volume | None:
    attached = [volumes[uuid] for uuid in guest.volumes if uuid in volumes]
    if len(guest.volumes) > 1:
        device = guest.root_device or ""
        attached = [each for each in attached if each.devices.get(guest.instance.id) == device]
    return attached[0] if len(attached) == 1 else None


def with_images(
    connection: Connection,
    guests: Collection[GuestRecord],
    volumes: Mapping[str, Volume] | None,
    workers: Workers,
    singly_up_to: int = 0,
) -> tuple[list[GuestRecord], list[str]]:
    """The guests, and warnings. Images are listed, unless they are few enough."""
    version = connection.compute.version or (0, 0)
    image_ids = {guest.image.id for guest in guests if guest.image and _is_in_glance(guest.image)}
    images = _images(connection.image, image_ids, workers, singly_up_to) if image_ids else {}
    completed, deleted, unknown = [], [], []
    for guest in guests:
        image, needs = guest.image, guest.instance.unverified
        if image and _is_in_glance(image):
            if image.id not in images:
                deleted.append(guest.instance.label)
            image = merged_image(image, images.get(image.id), version)
        elif not image and (volume := root_volume(guest, volumes or {})):
            image = volume.image
        elif not image and volumes is not None:
            needs = tuple(sorted({*needs, UNKNOWN_VOLUME}))
        elif not image:
            unknown.append(guest.instance.label)
        instance = replace(guest.instance, image=image.id if image else None, unverified=needs)
        completed.append(replace(guest, instance=instance, image=image))
    lost = "properties"
    if version >= IMAGE_PROPERTIES_FROM:
        lost = "required traits, machine type and device models"
    causes = (
        (deleted, f"Glance no longer has the image, so its {lost} are unknown,"),
        (unknown, "The cloud lists no Cinder, so the root volume's image properties are unknown"),
    )
    return completed, [
        f"{cause} for {counted(len(names), 'guest')}: {listed(sorted(names))}. "
        "Nova may refuse to move them."
        for names, cause in causes
        if names
    ]


def _images(glance: Api, ids: set[str], workers: Workers, singly_up_to: int) -> dict[str, Image]:
    with glance.expecting("/images"):
        if len(ids) <= singly_up_to:
            replies = workers.each(lambda uuid: glance.find_one("/images", uuid), sorted(ids))
            return {image.id: image for image in map(image_from, filter(None, replies.values()))}
        found: dict[str, Image] = {}
        for hidden in ("false", "true"):
            query = {"visibility": "all", "os_hidden": hidden, "limit": PAGE}
            for page in glance.pages("/images", "images", query):
                found |= {each["id"]: image_from(each) for each in page if each["id"] in ids}
                if len(found) == len(ids):
                    return found
        return found


def _scheduling_properties(pairs: Json) -> dict[str, str]:
    def matters(key: str) -> bool:
        return key in OLD_NAMES or (key.startswith(PREFIXES) and not key.startswith(GLANCE_OWN))

    return as_text({key: value for key, value in pairs.items() if matters(key) and value})


def _is_in_glance(image: Image) -> bool:
    return not image.id.startswith(FROM_VOLUME)


def _is_trait(key: str) -> bool:
    return key.startswith("trait:")
