"""Microversions."""

import re

from trimtab.cloud.protocol import Refused
from trimtab.sandbox.web import ApiCall, Json, RouteTable

PREFIX = "/compute/v2.1"
OLDEST, NEWEST = (2, 1), (2, 104)

routes = RouteTable("/compute")


def asked_for(headers: dict[str, str]) -> tuple[int, int]:
    named = re.search(r"compute\s+([^\s,]+)", headers.get("openstack-api-version", ""))
    text = named[1] if named else headers.get("x-openstack-nova-api-version", "2.1")
    if text == "latest":
        return NEWEST
    if not (match := re.fullmatch(r"([0-9]{1,4})\.([0-9]{1,4})", text)):
        raise Refused(f"API Version String {text} is of invalid format.", 400)
    if not OLDEST <= (version := (int(match[1]), int(match[2]))) <= NEWEST:
        limits = f"Minimum is {_dotted(OLDEST)} and maximum is {_dotted(NEWEST)}"
        raise Refused(f"Version {text} is not supported by the API. {limits}.", 406)
    return version


def headers(version: tuple[int, int]) -> dict[str, str]:
    text = _dotted(version)
    return {"OpenStack-API-Version": f"compute {text}", "X-OpenStack-Nova-API-Version": text}


@routes.on("GET", "/")
def _all(call: ApiCall) -> Json:
    return {"versions": [_current(call)["version"]]}


@routes.on("GET", "/v2.1")
def _current(call: ApiCall) -> Json:
    version = {
        "id": "v2.1",
        "status": "CURRENT",
        "version": _dotted(NEWEST),
        "min_version": _dotted(OLDEST),
        "links": [{"rel": "self", "href": f"{call.url}{PREFIX}/"}],
    }
    return {"version": version}


def _dotted(version: tuple[int, int]) -> str:
    return f"{version[0]}.{version[1]}"
