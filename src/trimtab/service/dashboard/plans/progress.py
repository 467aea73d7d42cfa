"""How far a plan's running migrations are."""

import msgspec
from sqlalchemy.orm import Session

from trimtab.applier.outcomes import CopyProgress
from trimtab.service.store.documents import get_document


def copy_progress(session: Session, plan_uuid: str) -> dict[str, CopyProgress]:
    """By action. A migration whose bytes are not counted has no entry."""
    document = get_document(session, plan_uuid, "progress")
    return msgspec.json.decode(document or b"{}", type=dict[str, CopyProgress])
