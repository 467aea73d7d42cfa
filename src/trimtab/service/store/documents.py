"""Large documents: each plan, the snapshot that it was made from, and the cloud as it is now."""

import zlib
from datetime import datetime
from typing import Any, Literal

import msgspec
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from trimtab.service.store.columns import now
from trimtab.service.store.database import Condition
from trimtab.service.store.tables import DocumentPart

Kind = Literal[
    "plan",
    "snapshot",
    "condition",
    "survey",
    "capacity",
    "usage",
    "doubts",
    "other_doubts",
    "down_hosts",
    "progress",
    "profiles",
]
CLOUD = "cloud"
"""The subject whose snapshot is the current data model."""

_PART_BYTES = 2**19


def pack(document: Any) -> bytes:
    """Slow for a large cloud, so do it before the transaction."""
    return zlib.compress(msgspec.json.encode(document), 1)


def put_document(session: Session, subject: str, kind: Kind, packed: bytes) -> None:
    session.execute(delete(DocumentPart).where(*_parts_of(subject, kind)))
    common = {"subject": subject, "kind": kind, "created_at": now()}
    for position, start in enumerate(range(0, len(packed), _PART_BYTES)):
        data = packed[start : start + _PART_BYTES]
        session.execute(insert(DocumentPart).values(position=position, data=data, **common))


def get_document(session: Session, subject: str, kind: Kind) -> bytes | None:
    """Its JSON, or None if it is not kept."""
    query = select(DocumentPart.data).where(*_parts_of(subject, kind))
    packed = b"".join(session.scalars(query.order_by(DocumentPart.position)))
    return zlib.decompress(packed) if packed else None


def document_time(session: Session, subject: str, kind: Kind) -> datetime | None:
    """When it was last put."""
    return session.scalar(select(DocumentPart.created_at).where(*_parts_of(subject, kind)).limit(1))


def _parts_of(subject: str, kind: Kind) -> tuple[Condition, ...]:
    return DocumentPart.subject == subject, DocumentPart.kind == kind
