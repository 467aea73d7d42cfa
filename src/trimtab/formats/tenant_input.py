"""A guest's hints and metadata are its tenant's. Absurd ones hold that guest, and no other."""

from typing import Any

from msgspec.structs import replace

from trimtab import limits
from trimtab.formats.json_repair import DAMAGED
from trimtab.model.snapshot import Instance, TenantField

TENANT_FIELDS: tuple[TenantField, ...] = ("scheduler_hints", "metadata")
_MOST_VALUES = {"scheduler_hints": limits.HINT_VALUES, "metadata": limits.METADATA_KEYS}


def readable(field: TenantField, pairs: Any) -> dict[str, Any]:
    """The pairs that are text and fit within the limits. The rest must not be guessed at."""
    kept, values_left, characters_left = {}, _MOST_VALUES[field], limits.TENANT_CHARACTERS
    for key, value in pairs.items() if isinstance(pairs, dict) else ():
        values = value if field == "scheduler_hints" and isinstance(value, list) else [value]
        try:
            text = key + "".join(values)
        except TypeError:
            continue
        count = len(values) or 1
        if count <= values_left and len(text) <= characters_left and DAMAGED not in text:
            kept[key] = value
            values_left, characters_left = values_left - count, characters_left - len(text)
    return kept


def screened(guest: Instance) -> Instance:
    """The guest itself, unless something must be left out. Its two fields may hold anything."""
    for field in TENANT_FIELDS:
        if (pairs := getattr(guest, field)) != {} and (kept := readable(field, pairs)) != pairs:
            unreadable = tuple(dict.fromkeys((*guest.unreadable, field)))
            guest = replace(guest, unreadable=unreadable, **{field: kept})
    return guest


def well_typed(record: dict[str, Any]) -> None:
    """Make a guest's JSON fit `Instance`, in a way that `screened` then notices."""
    for field in TENANT_FIELDS:
        if (pairs := record.get(field)) and (kept := readable(field, pairs)) != pairs:
            record[field] = kept | {DAMAGED: ""}
        elif not pairs:
            record.pop(field, None)
