"""Complete guests, as Nova lists them, with what Glance, Cinder and Neutron show."""

from collections.abc import Collection

from trimtab.cloud.client.connection import Connection
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.reading.guests import GuestRecord
from trimtab.cloud.reading.images import with_images
from trimtab.cloud.reading.ports import with_ports
from trimtab.cloud.reading.volumes import read_volumes, with_volumes


def completed(
    connection: Connection,
    guests: Collection[GuestRecord],
    workers: Workers,
    *,
    images_singly_up_to: int = 0,
    is_refresh: bool = False,
) -> tuple[list[GuestRecord], list[str]]:
    """The guests with their images, volumes and ports, and warnings of what stays unknown."""
    volumes = read_volumes(connection.volume, guests, is_refresh)
    guests, of_images = with_images(connection, guests, volumes, workers, images_singly_up_to)
    guests, of_volumes = with_volumes(guests, volumes)
    guests, of_ports = with_ports(connection.network, guests)
    return guests, of_images + of_volumes + of_ports
