"""Clouds whose tenants have terms. Hand-written clouds are read on Monday at 10:00 UTC."""

from msgspec.structs import replace

from trimtab.model.tenants import TenantTerms

OFFICE_HOURS = {"no_moves": ("Mon-Fri 08:00-18:00",), "timezone": "Europe/Oslo"}


def bank(**fields):
    return TenantTerms("bank", projects=("p",), **fields)


def under(cloud, *terms):
    snapshot = cloud.snapshot() if hasattr(cloud, "snapshot") else cloud
    return replace(snapshot, terms=terms)
