"""The options of trimtab.conf with which hosts are switched off and on."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from trimtab.config.options import VERBATIM, OptionGroup, Secret


class PowerOptions(OptionGroup, frozen=True):
    """The options of [power]: how a host is switched off, and how long it may take."""

    shutdown: Annotated[
        Literal["graceful", "force"],
        Meta(description="graceful asks the operating system to stop; force cuts the power."),
    ] = "graceful"
    off_timeout: Annotated[
        float,
        Meta(
            ge=1,
            le=10**6,
            description="Seconds to wait for a host to switch off, and be down in Nova.",
        ),
    ] = 600
    wake_timeout: Annotated[
        float,
        Meta(
            ge=1,
            le=10**6,
            description="Seconds to wait for a host to switch on, and be up in Nova.",
        ),
    ] = 1200


class RedfishOptions(OptionGroup, frozen=True):
    """The options of [redfish]: how to log in to the BMCs of [redfish_addresses]."""

    cloud_id: Annotated[
        str | None,
        Meta(
            description="The id of the cloud that these BMCs belong to. They are used for no "
            "other cloud."
        ),
    ] = None
    username: Annotated[Secret | None, VERBATIM, Meta(description="The user on the BMCs.")] = None
    password: Annotated[
        Secret | None,
        VERBATIM,
        Meta(description="The BMC password of any host that is not listed in [redfish_passwords]."),
    ] = None
    ca_file: Annotated[
        Path | None, Meta(description="The CA that signed the BMCs' certificates.")
    ] = None
    insecure: Annotated[bool, Meta(description="Whether to accept any certificate.")] = False
    timeout: Annotated[
        int, Meta(ge=1, le=600, description="Seconds to wait for each reply from a BMC.")
    ] = 30
