"""The pause that automation takes by itself while too many hosts are down."""

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from trimtab.model.power import is_switched_off
from trimtab.model.snapshot import Snapshot
from trimtab.service.store.changes import AUTOMATION
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, get_document, pack, put_document
from trimtab.service.store.tables import Switch
from trimtab.text import counted, listed


def too_many_down(session: Session) -> str | None:
    """Why automation has paused itself, by the last reading of the hosts. None if it has not."""
    document = get_document(session, CLOUD, "down_hosts")
    return (msgspec.json.decode(document, type=str) or None) if document else None


def record_down_hosts(store: Store, snapshot: Snapshot, most_percent: float) -> None:
    """For a snapshot whose hosts have just been read. Nova sends no message when a host dies."""
    hosts = [host for host in snapshot.hosts if not is_switched_off(host)]
    down, reason = [host.name for host in hosts if host.state == "down"], ""
    if 100 * len(down) > most_percent * len(hosts):
        reason = (
            f"{len(down):,} of {counted(len(hosts), 'host')} {'is' if len(down) == 1 else 'are'} "
            f"down ({listed(down, 3)}), and [automation] max_down_percent is {most_percent:g}"
        )
    with store.reading() as session:
        if reason == (too_many_down(session) or ""):
            return
    with store.writing() as session:
        # The lock keeps two engines from writing the document at once.
        session.execute(select(Switch.id).where(Switch.name == AUTOMATION).with_for_update())
        put_document(session, CLOUD, "down_hosts", pack(reason))
