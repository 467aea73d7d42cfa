"""Microversions. Version 1.N is the number N."""

import re

from trimtab.service.api.errors import ApiError, shown

HEADER = "OpenStack-API-Version"
SERVICE_TYPE = "infra-optim"
NEWEST = 7

FIELD_SINCE = {
    "start_time": 1,
    "end_time": 1,
    "force": 2,
    "status_message": 5,
    "server_pinned_az": 6,
    "server_flavor_extra_specs": 6,
    "default_parameters": 7,
}


def asked_version(header: str) -> int:
    for entry in header.split(","):
        service, _, text = entry.strip().lower().partition(" ")
        if service != SERVICE_TYPE:
            continue
        if text.strip() == "latest":
            return NEWEST
        if (match := re.fullmatch(r"1\.([0-9]{1,4})", text.strip())) and int(match[1]) <= NEWEST:
            return int(match[1])
        raise ApiError(406, f"Version {shown(text)} is not served: use 1.0 to 1.{NEWEST}.")
    return 0


def require_version(version: int, since: int, what: str, status: int = 406) -> None:
    if version < since:
        raise ApiError(
            status,
            f"{what} is not supported in API version 1.{version}. "
            f"Minimum required version is 1.{since}.",
        )


def version_headers(version: int | None) -> dict[str, str]:
    echo = {} if version is None else {HEADER: f"{SERVICE_TYPE} 1.{version}"}
    return echo | {
        "OpenStack-API-Minimum-Version": "1.0",
        "OpenStack-API-Maximum-Version": f"1.{NEWEST}",
        "Vary": HEADER,
    }
