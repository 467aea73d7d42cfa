"""Send one HTTP request, to the cloud or to a store of metrics, and word its failure."""

import re
import time
from collections.abc import Callable, Sequence
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit, urlunsplit

import requests
from keystoneauth1 import exceptions as keystone
from keystoneauth1.session import Session

from trimtab.errors import CloudError

Result = TypeVar("Result")

RETRY_WAITS = (0.5, 2.0, 5.0)  # Seconds before each further try.
LONGEST_RETRY_AFTER = 60.0


class CallError(CloudError):
    """One failed call. With no `status` there was no reply, so a POST may have taken effect."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        *,
        transient: bool = False,
        retry_after: float = 0.0,
    ) -> None:
        super().__init__(message)
        self.status, self.transient, self.retry_after = status, transient, retry_after

    @property
    def is_server_error(self) -> bool:
        return (self.status or 0) >= 500


class AbsentError(CallError):
    """The service itself says that there is no such thing. Not every 404 does."""


class ConnectionHelp(NamedTuple):
    """The options that an error points to, and whether a call that timed out is tried again."""

    ca_option: str = "cacert in clouds.yaml, or OS_CACERT"
    timeout_option: str = "api_timeout in clouds.yaml"
    retry_timeouts: bool = True


FOR_THE_CLOUD = ConnectionHelp()


def send(
    session: Session,
    call: str,
    method: str,
    url: str,
    advice: ConnectionHelp = FOR_THE_CLOUD,
    **options: Any,
) -> requests.Response:
    """One try. `call` names it in errors. Raises CallError if no reply comes."""
    try:
        return session.request(
            url,
            method,
            raise_exc=False,
            connect_retries=0,
            status_code_retries=0,
            log=False,  # Replies hold guests' user data.
            **options,
        )
    except (keystone.ClientException, OSError, ValueError) as error:
        raise failure(call, error, advice) from None


def retrying(call: Callable[[], Result], waits: Sequence[float] = RETRY_WAITS) -> Result:
    """Make a call, and retry it after a transient error. It must change nothing."""
    for wait in waits:
        try:
            return call()
        except CallError as error:
            if not error.transient:
                raise
            time.sleep(max(wait, error.retry_after))
    return call()


def failure(call: str, error: Exception, advice: ConnectionHelp = FOR_THE_CLOUD) -> CallError:
    """Word an exception from keystoneauth, whose own text can hold a URL's password."""
    if isinstance(error, keystone.HttpError) and error.response is not None:
        # Only logging in raises these, which a call does once its token has expired.
        renewing = "" if call.startswith("Keystone") else ": renewing the token at Keystone"
        return refusal(call + renewing, error.response)
    text = re.sub(r"(?<=://)[^/\s]*@", "", str(error))
    if isinstance(error, keystone.SSLError) or "SSL exception" in text:
        reason = re.search(r"\[SSL[^\]]*\] ([^(]+)", text)
        return CallError(
            f"{call} failed: TLS: {reason[1].strip() if reason else one_line(text)}. "
            f"For a private CA, set {advice.ca_option}"
        )
    if isinstance(error, keystone.ConnectTimeout):
        return CallError(
            f"{call} timed out; {advice.timeout_option} waits longer",
            transient=advice.retry_timeouts,
        )
    if isinstance(error, keystone.ConnectionError | keystone.DiscoveryFailure):
        reason = re.search(r"\[Errno -?\d+\] ([^'\")]+)", text)
        cause = f"cannot connect: {reason[1]}" if reason else one_line(text)
        return CallError(f"{call} failed: {cause}", transient=True)
    return CallError(f"{call} failed: {one_line(text)}")


def _retry_after(reply: requests.Response) -> float:
    """The header holds seconds, or a time by the server's clock."""
    stated = reply.headers.get("Retry-After", "").strip()
    try:
        if stated.isdecimal():
            seconds = float(stated)
        else:
            then, now = map(parsedate_to_datetime, (stated, reply.headers.get("Date", "")))
            seconds = (then - now).total_seconds()
    except (ValueError, TypeError, OverflowError):
        return 0.0
    return min(max(seconds, 0.0), LONGEST_RETRY_AFTER)


def shown_url(url: str) -> str:
    parts = urlsplit(url)
    query = parts.query if len(parts.query) <= 120 else parts.query[:120] + "..."
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query))


def refusal(
    call: str,
    reply: requests.Response,
    kind: type[CallError] = CallError,
    wrong_scope: str | None = None,
) -> CallError:
    """The error for a reply of an OpenStack service that is no success.

    `wrong_scope` is the token's scope, if that is not a project.
    """
    needs = "an administrator's credentials"
    if wrong_scope:
        needs = (
            f"a token that is scoped to a project, and this one is scoped to {wrong_scope}: "
            "log in with project_name or project_id, and no system_scope"
        )
    advice = {401: " (check the credentials)", 403: f" (trimtab needs {needs})"}
    cause = one_line(stated_cause(reply) or reply.reason or "no reason given")
    return status_error(call, reply, cause + advice.get(reply.status_code, ""), kind)


def status_error(
    call: str, reply: requests.Response, cause: str, kind: type[CallError] = CallError
) -> CallError:
    status = reply.status_code
    return kind(
        f"{call} failed with HTTP {status}: {cause}",
        status,
        transient=status == 429 or status >= 500,
        retry_after=_retry_after(reply),
    )


def stated_cause(reply: requests.Response) -> str | None:
    """Nova and Keystone wrap a `message` in one key; Placement lists `errors` with a `detail`."""
    try:
        fault = next(iter(reply.json().values()))
        return str(fault[0]["detail"] if isinstance(fault, list) else fault["message"])
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration):
        return None


def one_line(text: str) -> str:
    """A server's words, made safe for one line of a terminal."""
    return "".join(filter(str.isprintable, " ".join(text.split())))[:300]
