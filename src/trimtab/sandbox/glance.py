"""Images, to read. A snapshot keeps no names, so an image is named by its id."""

from trimtab.model.snapshot import Image
from trimtab.sandbox.web import ApiCall, Json, RouteTable, first
from trimtab.sandbox.world import DEFAULT_IMAGE, DEFAULT_IMAGE_NAME, World

routes = RouteTable("/image/v2")


def images_of(world: World) -> dict[str, Image]:
    """By Glance's id. Of the copies that guests hold of one image, the first stands for it."""
    images = reversed(world.state.images.values())
    return dict(sorted({image.original_id or image.id: image for image in images}.items()))


@routes.on("GET", "/images")
def _list(call: ApiCall) -> Json:
    shown = [] if call.flag("os_hidden") else [_view(*i) for i in images_of(call.world).items()]
    for field in ("name", "id"):
        if (text := call.query.get(field)) is not None:
            wanted = text.removeprefix("in:").split(",") if text.startswith("in:") else [text]
            shown = [image for image in shown if image[field] in wanted]
    return {"images": [] if "marker" in call.query else shown}  # One page holds them all.


@routes.on("GET", "/images/{}")
def _show(call: ApiCall, image_id: str) -> Json:
    found = (_view(*pair) for pair in images_of(call.world).items() if pair[0] == image_id)
    return first(found, f"No image found with ID {image_id}")


def _view(image_id: str, image: Image) -> Json:
    return {
        **image.properties,
        "id": image_id,
        "name": DEFAULT_IMAGE_NAME if image_id == DEFAULT_IMAGE.id else image_id,
        "status": "active",
        "visibility": "public",
        "disk_format": image.disk_format,
        "container_format": "bare",
        "min_disk": 0,
        "min_ram": 0,
        "size": 0,
        "tags": [],
    }
