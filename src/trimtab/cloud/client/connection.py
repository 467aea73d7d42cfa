"""Log in to a cloud, and find its services and their microversions."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from keystoneauth1 import exceptions as keystone
from keystoneauth1.access import AccessInfo
from keystoneauth1.adapter import Adapter
from keystoneauth1.discover import EndpointData
from keystoneauth1.identity.base import BaseIdentityPlugin
from openstack.config.cloud_region import CloudRegion

from trimtab.cloud.client.api import Api, Version, dotted
from trimtab.cloud.client.credentials import load_settings
from trimtab.cloud.client.sender import RETRY_WAITS, failure, retrying, shown_url
from trimtab.cloud.client.watchdog import Watchdog
from trimtab.cloud.protocol import cloud_id
from trimtab.errors import CloudError
from trimtab.model.snapshot import CloudIdentity

OLDEST_COMPUTE, NEWEST_COMPUTE = (2, 79), (2, 104)
OLDEST_PLACEMENT, NEWEST_PLACEMENT = (1, 28), (1, 39)
BARE_METAL = (1, 27)  # The first with `soft power off`.
DEFAULT_TIMEOUT = 120.0  # A page of 1,000 servers can take most of a minute.
VERSION_SUFFIX = re.compile(r"/v2(\.\d+)?(/[^/]+)?$")  # With or without a project id.

# Without a handler, Python prints keystoneauth's warnings beside our one message.
logging.getLogger("keystoneauth").addHandler(logging.NullHandler())


def connect(
    cloud: str | None = None,
    *,
    region: str | None = None,
    timeout: float | None = None,
    newest_compute: Version = NEWEST_COMPUTE,
    retry_waits: Sequence[float] = RETRY_WAITS,
) -> "Connection":
    """Log in to a cloud of clouds.yaml, or with None or "envvars", that of the OS_* variables.

    Raises InputError if the settings are wrong, and CloudError if the cloud does not answer.
    """
    return Connection(load_settings(cloud, region), timeout, newest_compute, retry_waits)


class Connection:
    """A session with one region of one cloud. Tokens are renewed as they expire."""

    def __init__(
        self,
        settings: CloudRegion,
        timeout: float | None,
        newest_compute: Version,
        retry_waits: Sequence[float],
    ) -> None:
        self._settings, self._newest_compute, self._waits = settings, newest_compute, retry_waits
        self.session = settings.get_session()
        self.session.timeout = timeout or self.session.timeout or DEFAULT_TIMEOUT
        self.watchdog = Watchdog()
        access = retrying(lambda: self.watchdog.call("Keystone", self._log_in), retry_waits)
        self._catalog = access.service_catalog if access else None
        self.user_name = access.username if access else None
        self._wrong_scope = _wrong_scope(access) if access else None
        # With no region named, every service must still come from the same one: Nova's.
        self._region = settings.get_region_name("compute") or None
        nova = self._listed("compute")
        self._region = self._region or (nova.region_name if nova else None)
        self.identity = self._identify()

    @cached_property
    def compute(self) -> Api:
        api = self._api("Nova", "compute", "/v2.1")
        newest = api.field("/", "version").get("version")
        return _negotiated(api, newest, OLDEST_COMPUTE, self._newest_compute)

    @cached_property
    def placement(self) -> Api:
        api = self._api("Placement", "placement")
        versions = api.field("/", "versions")
        newest = versions[0].get("max_version") if isinstance(versions, list) and versions else None
        return _negotiated(api, newest, OLDEST_PLACEMENT, NEWEST_PLACEMENT)

    @cached_property
    def image(self) -> Api:
        return self._api("Glance", "image", "/v2")

    @cached_property
    def volume(self) -> Api | None:
        """None if the cloud has no Cinder."""
        if not (url := self._url("block-storage")):
            return None
        url = url if re.search(r"/v[23](/|$)", url) else f"{url}/v3"
        return self._api_at("Cinder", "volume", url)

    @cached_property
    def network(self) -> Api | None:
        """None if the cloud lists no Neutron."""
        return self._api("Neutron", "network", "/v2.0") if self._url("network") else None

    @cached_property
    def bare_metal(self) -> Api | None:
        """None if the cloud has no Ironic."""
        if not (url := self._url("baremetal")):
            return None
        api = replace(self._api("Ironic", "baremetal"), url=url.removesuffix("/v1") + "/v1")
        return replace(api, version=BARE_METAL, version_header="X-OpenStack-Ironic-API-Version")

    def adapter(self, service_type: str) -> Adapter | None:
        """For any other service; None if the cloud has none. Its calls are not retried."""
        if not (url := self._url(service_type)):
            return None
        return Adapter(self.session, service_type=service_type, endpoint_override=url)

    def _log_in(self) -> AccessInfo | None:
        auth = self.session.auth
        if not isinstance(auth, BaseIdentityPlugin):
            return None  # No Keystone: every address is an override.
        try:
            return auth.get_access(self.session)
        except (keystone.ClientException, OSError, ValueError) as error:
            call = f"Keystone: logging in at {shown_url(str(auth.auth_url))}"
            raise failure(call, error) from None

    def _listed(self, service_type: str) -> EndpointData | None:
        if self._catalog is None:
            return None
        try:
            return self._catalog.endpoint_data_for(
                service_type=service_type,
                interface=self._settings.get_interface(service_type) or "public",
                region_name=self._settings.get_region_name(service_type) or self._region,
                service_name=self._settings.get_service_name(service_type),
            )
        except keystone.CatalogException:
            return None

    def _url(self, service_type: str) -> str | None:
        if override := self._settings.get_endpoint(service_type):
            return override.rstrip("/")
        endpoint = self._listed(service_type)
        return endpoint.url.rstrip("/") if endpoint and endpoint.url else None

    def _api(self, name: str, service_type: str, version_path: str = "") -> Api:
        if not (url := self._url(service_type)):
            interface = self._settings.get_interface(service_type) or "public"
            region = f" in region {self._region!r}" if self._region else ""
            scope = f" (the token is scoped to {self._wrong_scope})" if self._wrong_scope else ""
            raise CloudError(
                f"Keystone's catalogue has no {interface} endpoint for {name} "
                f"({service_type}){region}; check the region, the interface and the project{scope}"
            )
        if version_path:
            url = VERSION_SUFFIX.sub("", url) + version_path
        return self._api_at(name, service_type, url)

    def _api_at(self, name: str, service_type: str, url: str) -> Api:
        return Api(
            name,
            service_type,
            self.session,
            url,
            None,
            self._waits,
            self.watchdog,
            wrong_scope=self._wrong_scope,
        )

    def _identify(self) -> CloudIdentity:
        """Keystone's id for the compute service is random, and the same for every caller."""
        nova = self._listed("compute")
        mark = nova.service_id if nova else None
        mark = mark or shown_url(self._api("Nova", "compute", "/v2.1").url)
        return CloudIdentity(cloud_id(mark, self._region), self._settings.name, self._region)


def _wrong_scope(access: AccessInfo) -> str | None:
    """Nova's policies accept only a token that is scoped to a project."""
    if access.project_scoped:
        return None
    return (
        "the system" if access.system_scoped else "a domain" if access.domain_scoped else "nothing"
    )


def _negotiated(api: Api, offered: object, oldest: Version, newest: Version) -> Api:
    if not (match := re.fullmatch(r"(\d+)\.(\d+)", str(offered))):
        raise api.unusable("/", f"the reply names no microversion; is this {api.name}?")
    version = min((int(match[1]), int(match[2])), newest)
    if version < oldest:
        raise api.unusable(
            "/", f"microversion {dotted(version)} is too old; trimtab needs {dotted(oldest)}"
        )
    return replace(api, version=version)
