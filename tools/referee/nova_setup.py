"""Import Nova with no socket, log or configuration file. The other modules get it from here."""

# ruff: noqa: E402

import logging
import socket
import warnings

warnings.simplefilter("ignore")
logging.disable(logging.CRITICAL)

# Two imports would open sockets: urllib3 probes for IPv6, and nova.conf looks for this
# machine's address by connecting outward. Both are headed off before Nova is imported.
socket.has_ipv6 = False
from oslo_utils import netutils

netutils.get_my_ipv4 = lambda: "127.0.0.1"
netutils.get_my_ipv6 = lambda: "::1"

import nova.conf
from nova import objects

objects.register_all()

from nova import exception
from nova.compute.stats import Stats
from nova.conductor.tasks.live_migrate import LiveMigrationTask
from nova.scheduler import filters, request_filter
from nova.scheduler.filters import extra_specs_ops
from nova.scheduler.filters.utils import aggregate_metadata_get_by_host
from nova.scheduler.host_manager import HostState
from nova.scheduler.utils import ResourceRequest
from nova.virt import hardware
from oslo_utils import timeutils

CONF = nova.conf.CONF
CONF([], project="nova", default_config_files=[], default_config_dirs=[], use_env=False)
CONF.set_override("service_down_time", 10**9)  # up or down comes from the snapshot, not a clock

__all__ = [
    "CONF",
    "FILTERS",
    "SUPERSEDED",
    "HostState",
    "LiveMigrationTask",
    "ResourceRequest",
    "Stats",
    "aggregate_metadata_get_by_host",
    "exception",
    "extra_specs_ops",
    "hardware",
    "objects",
    "request_filter",
    "timeutils",
]

FILTERS = {cls.__name__: cls for cls in filters.all_filters()}
# Gone from Nova, but the rules below cover what they did. Any other unknown name is bad input.
SUPERSEDED = {"RetryFilter", "AvailabilityZoneFilter", "CoreFilter", "RamFilter", "DiskFilter"}
