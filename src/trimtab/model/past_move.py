"""One move of a guest, as the service's history and a journal both give it."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict


class PastMove(Struct, frozen=True, kw_only=True):
    """One move that a plan made or tried. None is unknown. docs/history.md describes the fields."""

    started_at: datetime
    ended_at: datetime | None = None
    instance: str | None = None
    instance_name: str | None = None
    project_id: str | None = None
    source: str | None = None
    destination: str | None = None
    migration_type: str | None = None
    result: str
    reason: str | None = None
    message: str | None = None
    requested_by: str | None = None
    requested_by_id: str | None = None
    requested_by_type: str = "user"
    plan: str | None = None
    audit_uuid: str | None = None
    strategy: str | None = None
    migration_uuid: str | None = None
    uuid: str | None = None

    def as_json(self) -> dict[str, str | None]:
        return {
            name: value.isoformat(timespec="microseconds") if isinstance(value, datetime) else value
            for name, value in asdict(self).items()
        }
