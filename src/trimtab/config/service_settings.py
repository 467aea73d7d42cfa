"""The sections of trimtab.conf for the service's API and database. See docs/service.md."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from trimtab.config.options import VERBATIM, OptionGroup, Secret


class ApiOptions(OptionGroup, frozen=True):
    """The options of [api]: where the service listens, and how it authenticates."""

    host: Annotated[str, Meta(description="The address to listen on.")] = "127.0.0.1"
    port: Annotated[
        int, Meta(ge=0, le=65535, description="The port to listen on. 0 chooses a free port.")
    ] = 9322
    workers: Annotated[
        int, Meta(ge=1, le=256, description="How many processes answer requests.")
    ] = 2
    auth_strategy: Annotated[
        Literal["keystone", "noauth"],
        Meta(
            description="How callers log in: keystone or noauth. With noauth, the API listens "
            "only on a loopback address."
        ),
    ] = "keystone"
    enable_webhooks_auth: Annotated[bool, Meta(description="Whether a webhook needs a token.")] = (
        True
    )
    public_endpoint: Annotated[
        Annotated[str, Meta(pattern=r"^https?://[^\s@?#]+$", title="an http or https address")]
        | None,
        Meta(
            description="The API's public address, if it is behind a proxy. Links in replies use "
            "it."
        ),
    ] = None
    metrics_with_names: Annotated[
        bool,
        Meta(
            description="Whether /metrics shows the names of hosts, projects and audits. Reading "
            "/metrics needs no login."
        ),
    ] = False


class DatabaseOptions(OptionGroup, frozen=True):
    """The options of [database]: where the service keeps its records."""

    connection: Annotated[
        Secret | None, VERBATIM, Meta(description="The URL of an SQLite or MariaDB database.")
    ] = None


class PolicyOptions(OptionGroup, frozen=True):
    """The options of [oslo_policy]: who may do what in the API."""

    policy_file: Annotated[
        Path | None, Meta(description="A YAML file of policy rules, which change who may do what.")
    ] = None
    admin_project_id: Annotated[
        str | None,
        Meta(
            description="The id of the admin project. Users with the role reader there may read "
            "the API."
        ),
    ] = None
