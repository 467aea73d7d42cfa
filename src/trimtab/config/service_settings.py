"""The sections of trimtab.conf for the service's API and database. See docs/service.md."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from trimtab.config.options import VERBATIM, OptionGroup, Secret


class ApiOptions(OptionGroup, frozen=True):
    """The options of [api]: where the service listens, and how it authenticates."""

    host: Annotated[str, Meta(description="The address to listen on.")] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535, description="The port. 0 is any free one.")] = 9322
    workers: Annotated[int, Meta(ge=1, le=256, description="Processes that answer requests.")] = 2
    auth_strategy: Annotated[
        Literal["keystone", "noauth"],
        Meta(description="keystone, or noauth, which serves loopback only."),
    ] = "keystone"
    enable_webhooks_auth: Annotated[bool, Meta(description="Whether a webhook needs a token.")] = (
        True
    )
    public_endpoint: Annotated[
        Annotated[str, Meta(pattern=r"^https?://[^\s@?#]+$", title="an http or https address")]
        | None,
        Meta(description="The address in replies' links, behind a proxy."),
    ] = None
    metrics_with_names: Annotated[
        bool, Meta(description="Whether /metrics, which is open, names hosts, projects and audits.")
    ] = False


class DatabaseOptions(OptionGroup, frozen=True):
    """The options of [database]: where the service keeps its records."""

    connection: Annotated[
        Secret | None, VERBATIM, Meta(description="The URL of an SQLite or MariaDB database.")
    ] = None


class PolicyOptions(OptionGroup, frozen=True):
    """The options of [oslo_policy]: who may do what in the API."""

    policy_file: Annotated[
        Path | None, Meta(description="YAML rules that override who may do what.")
    ] = None
    admin_project_id: Annotated[
        str | None, Meta(description="The project whose readers may read.")
    ] = None
