"""Each host's load over the last day."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from trimtab.load.host_loads import HostLoads
from trimtab.load.measures import CPU, RAM
from trimtab.service.store.tables import HostLoadRecord

KEPT = timedelta(hours=24)
_SPACING = timedelta(minutes=4)  # So that a short `poll_interval` cannot fill the database.


def record_host_loads(
    session: Session, loads: Mapping[str, Sequence[HostLoads]], taken_at: datetime
) -> None:
    """Add a sample of every host, and purge the old ones. `loads` is by metric."""
    last = session.scalar(select(func.max(HostLoadRecord.taken_at)))
    if last and taken_at - last < _SPACING:
        return
    rows = [
        {
            "host": cpu.name[:255],
            "taken_at": taken_at,
            "cpu_percent": cpu.before.percent,
            "ram_percent": ram.before.percent,
            "unmeasured": max(cpu.before.unmeasured, ram.before.unmeasured),
        }
        for cpu, ram in zip(loads[CPU], loads[RAM], strict=True)
    ]
    connection = session.connection()
    connection.execute(delete(HostLoadRecord).where(HostLoadRecord.taken_at < taken_at - KEPT))
    if rows:
        connection.execute(insert(HostLoadRecord), rows)


def host_loads(session: Session, host: str) -> list[HostLoadRecord]:
    """Oldest first."""
    query = select(HostLoadRecord).where(HostLoadRecord.host == host)
    return list(session.scalars(query.order_by(HostLoadRecord.id)))
