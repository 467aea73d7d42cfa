"""The lab's cloud as a snapshot that a sandbox can start from."""

from msgspec.structs import replace

from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reader import read_cloud
from trimtab.config.overlay import configured
from trimtab.config.settings import Settings
from trimtab.model.snapshot import Image


def snapshot_of(lab):
    snapshot = configured(read_cloud(connect("lab")), Settings(), lab.nova_conf, fresh=True)
    return replace(snapshot, images=[Image(lab.image, disk_format="raw")])
