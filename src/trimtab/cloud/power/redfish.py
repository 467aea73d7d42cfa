"""A host's power through its own BMC. No error quotes the BMC, the library or a credential."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from trimtab.cloud.client.sender import one_line
from trimtab.cloud.power.names import is_name_of
from trimtab.cloud.protocol import PowerState, Refused
from trimtab.cloud.reading.hosts import Node
from trimtab.config.settings import Settings
from trimtab.errors import CloudError
from trimtab.text import listed

_STATES: dict[str, PowerState] = {
    "On": "on",
    "Off": "off",
    "PoweringOn": "changing",
    "PoweringOff": "changing",
}
_ROOT = "/redfish/v1"

# The library logs the BMC's replies, which can repeat a credential.
logging.getLogger("sushy").setLevel(logging.CRITICAL + 1)


class _Address(NamedTuple):
    url: str
    system: str | None  # None stands for the BMC's only one.


class Redfish:
    """The power driver for the hosts of [redfish_addresses]."""

    def __init__(self, settings: Settings) -> None:
        """Raises Refused if an address is wrong, since its neighbours may then be wrong too."""
        self._settings, self._options = settings, settings.redfish
        self._addresses = {h: _address(h, text) for h, text in settings.redfish_addresses.items()}
        sharing = defaultdict[str, list[str]](list)
        for host, address in self._addresses.items():
            sharing[address.url].append(host)
        for hosts in sharing.values():
            systems = {self._addresses[host].system for host in hosts}
            if len(hosts) > 1 and (None in systems or len(systems) < len(hosts)):
                raise Refused(f"[redfish_addresses] has the same BMC for {listed(hosts)}", 412)

    def read(self, node: Node) -> PowerState:
        with self._system(node) as system:
            if not system.power_state or system.power_state.value not in _STATES:
                raise CloudError(f"the BMC of {node.host} does not say whether the power is on")
            return _STATES[system.power_state.value]

    def switch(self, node: Node, on: bool) -> None:
        off = "GracefulShutdown" if self._settings.power.shutdown == "graceful" else "ForceOff"
        wanted = "On" if on else off
        with self._system(node) as system:
            offered = {each.value: each for each in system.get_allowed_reset_system_values()}
            if wanted not in offered:
                advice = "" if on else "; see [power] shutdown"
                raise Refused(f"the BMC of {node.host} does not offer {wanted}{advice}", 412)
            system.reset_system(offered[wanted])

    @contextmanager
    def _system(self, node: Node) -> Iterator[Any]:
        """The BMC's record of the machine, once it is known not to be another."""
        try:
            import sushy
        except ImportError:
            raise Refused("Redfish needs an extra: pip install 'trimtab[redfish]'", 412) from None
        options, address = self._options, self._addresses[node.host]
        password = self._settings.redfish_passwords.get(node.host, options.password)
        if not (options.username and password):
            raise Refused(f"[redfish] needs a username and a password for {node.host}", 412)
        if options.ca_file and not options.ca_file.exists():
            raise Refused(f"[redfish] ca_file: there is no {options.ca_file}", 412)
        try:
            root = sushy.Sushy(
                address.url,
                # Basic, because a killed run would leave a session, and a BMC has few.
                auth=sushy.auth.BasicAuth(options.username.encode(), password.encode()),
                verify=not options.insecure and (str(options.ca_file or "") or True),
                server_side_retries=1,  # With more, it would also repeat a request.
                server_side_retries_delay=0,
                read_timeout=options.timeout,
            )
            system = root.get_system(address.system)
            self._check_identity(node, system)
            yield system
        except CloudError:
            raise
        except Exception as error:  # An odd reply makes the library raise anything.
            raise _failure(f"the BMC of {node.host} at {address.url}", error) from None

    def _check_identity(self, node: Node, system: Any) -> None:
        if serial := self._settings.redfish_serials.get(node.host):
            # Dell's service tag is in SKU.
            own = (system.serial_number, system.sku, system.uuid)
            if serial.lower() not in (str(each).strip().lower() for each in own if each):
                raise Refused(
                    f"the BMC of {node.host} is not of the machine that [redfish_serials] names",
                    412,
                )
        elif (name := one_line(system.hostname or "")) and not is_name_of(name, node):
            raise Refused(
                f"the BMC of {node.host} says that its machine has another host name. If it is "
                "the right machine, give its serial number in [redfish_serials]",
                412,
            )


def _address(host: str, text: str) -> _Address:
    place = f"[redfish_addresses] {host}"
    if "@" in text:
        raise Refused(f"{place} must not hold credentials; set them in [redfish]", 412)
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        port, path = parts.port, parts.path.rstrip("/")
        is_usable = parts.scheme in ("http", "https") and parts.hostname
    except ValueError:
        is_usable = False
    if not is_usable or parts.query or parts.fragment or len(text.split()) > 1:
        raise Refused(f"{place} must look like https://bmc.example.org{_ROOT}/Systems/1", 412)
    is_usual = port == {"http": 80, "https": 443}[parts.scheme]
    location = parts.netloc.rpartition(":")[0] if is_usual else parts.netloc
    system = None if path in ("", _ROOT, f"{_ROOT}/Systems") else path
    return _Address(f"{parts.scheme}://{location.lower()}", system)


def _failure(bmc: str, error: Exception) -> CloudError:
    from sushy import exceptions

    if isinstance(error, exceptions.AccessError):  # Never tried again: a BMC locks the account.
        return Refused(f"{bmc} refuses the user, the password or the user's rights", 403)
    if isinstance(error, exceptions.HTTPError):
        message, status = f"{bmc} answers with HTTP {error.status_code}", error.status_code
        return Refused(message, status) if status < 500 else CloudError(message)
    if isinstance(error, exceptions.UnknownDefaultError):
        return Refused(f"{bmc} has several systems or none; give the system's address", 412)
    if not isinstance(error, exceptions.ConnectionError):
        return CloudError(f"{bmc} gives a reply that cannot be used ({type(error).__name__})")
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Refused(f"{bmc} has a certificate that is not trusted; set [redfish] ca_file", 412)
    return CloudError(f"{bmc} does not answer")
