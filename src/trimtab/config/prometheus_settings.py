"""The section [prometheus] of trimtab.conf."""

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta

from trimtab.config.options import VERBATIM, OptionGroup, Secret

_HEADER = re.compile(r"([A-Za-z0-9_-]+)\s*:\s*([!-~][ -~]*)")
_MATCHER = (
    r"""\s*[A-Za-z_][A-Za-z0-9_]*\s*(=|!=|=~|!~)\s*("([^"\\\n]|\\.)*"|'([^'\\\n]|\\.)*')\s*"""
)


class PrometheusOptions(OptionGroup, frozen=True):
    """The options of [prometheus]: the server, and the series to query."""

    url: Annotated[str | None, Meta(description="The server's address, without /api/v1.")] = None
    username: Annotated[str | None, Meta(description="The user, for basic authentication.")] = None
    password: Annotated[Secret | None, VERBATIM, Meta(description="That user's password.")] = None
    ca_file: Annotated[
        Path | None, Meta(description="The CA that signed the server's certificate.")
    ] = None
    series: Annotated[
        Literal["ceilometer", "libvirt", "libvirtd", "pushgateway"],
        Meta(description="Which exporter's metrics the server holds."),
    ] = "ceilometer"
    instance_label: Annotated[
        Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", title="a label's name")] | None,
        Meta(description="The label that holds a guest's id."),
    ] = None
    cpu_query: Annotated[
        str | None,
        VERBATIM,
        Meta(
            description="A PromQL query for each guest's CPU use, as a percentage of its own vCPUs."
        ),
    ] = None
    ram_query: Annotated[
        str | None,
        VERBATIM,
        Meta(description="A PromQL query for each guest's resident memory in MB."),
    ] = None
    selector: Annotated[
        str | None,
        VERBATIM,
        Meta(description='Labels that every series must have, such as site="north".'),
    ] = None
    node_exporter: Annotated[
        bool,
        Meta(
            description="Whether to read from node_exporter what the hosts use for themselves, if "
            "the server has that."
        ),
    ] = True
    token: Annotated[Secret | None, VERBATIM, Meta(description="A bearer token.")] = None
    headers: Annotated[
        Secret | None, VERBATIM, Meta(description="HTTP headers, each on a line as Name: value.")
    ] = None
    cert_file: Annotated[Path | None, Meta(description="A client certificate.")] = None
    key_file: Annotated[
        Path | None, Meta(description="The client certificate's key, if it is in a separate file.")
    ] = None

    @property
    def matchers(self) -> str:
        """The selector without braces."""
        return (self.selector or "").strip().removeprefix("{").removesuffix("}")

    def http_headers(self) -> dict[str, str]:
        """Raises ValueError, which never shows a value."""
        found: dict[str, str] = {}
        for number, line in enumerate(filter(str.strip, (self.headers or "").splitlines()), 1):
            if not (header := _HEADER.fullmatch(line.strip())):
                raise ValueError(f"line {number} of headers must look like X-Scope-OrgID: name")
            if header[1].lower() in map(str.lower, found):
                raise ValueError(f"headers has {header[1]} twice")
            found[header[1]] = header[2]
        logins = self.username, self.token, "authorization" in map(str.lower, found)
        if sum(map(bool, logins)) > 1:
            raise ValueError("give only one of username, token and an Authorization header")
        if self.token:
            if not re.fullmatch(r"[!-~]+", token := self.token.removeprefix("Bearer ")):
                raise ValueError("token must be one word, in ASCII")
            found["Authorization"] = f"Bearer {token}"
        return found

    def __post_init__(self) -> None:
        self.http_headers()
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.matchers and not re.fullmatch(f"{_MATCHER}(,{_MATCHER})*", self.matchers):
            raise ValueError('selector must look like site="north", job=~"node|libvirt"')
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if self.url is None:
            return
        if "@" in self.url:  # The address appears in errors, so it must hold no secret.
            raise ValueError("url must not hold credentials; set username and password")
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or "?" in self.url or "#" in self.url:
            raise ValueError("url must look like https://prometheus.example.org:9090")
