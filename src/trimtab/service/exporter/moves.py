"""The series about moves: how they end, and how long they take."""

from collections.abc import Iterator
from datetime import timedelta

from prometheus_client.core import HistogramMetricFamily, Metric
from sqlalchemy import func, select

from trimtab.config.settings import Settings
from trimtab.service.exporter.families import by_result, gauge, gauges
from trimtab.service.store.columns import now
from trimtab.service.store.database import Store
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, MoveRecord
from trimtab.service.store.totals import MIGRATION_BUCKETS, totals

_RESULTS = ("done", "already", "skipped", "failed", "unknown")


def move_series(store: Store, settings: Settings) -> Iterator[Metric]:
    with store.reading() as session:
        counts = totals(session, "moves")
        yield by_result("moves", "Moves that ended.", _RESULTS, counts)
        yield _durations(counts)
        running = select(Action.uuid).where(Action.state == State.ONGOING)  # It has an index.
        oldest = select(func.min(MoveRecord.started_at)).where(MoveRecord.uuid.in_(running))
        seconds = (now() - began).total_seconds() if (began := session.scalar(oldest)) else 0
        yield gauge(
            "longest_running_move_seconds", "The age of the oldest move under way.", seconds
        )
        if settings.api.metrics_with_names:
            recent = select(MoveRecord.project_id, func.count()).where(
                MoveRecord.started_at > now() - timedelta(days=1),
                MoveRecord.result == "done",
                MoveRecord.project_id.is_not(None),
            )
            rows = session.execute(recent.group_by(MoveRecord.project_id))
            meaning = "Moves of a project's guests that were done in the last 24 hours."
            by_project = (([str(row[0])], row[1]) for row in rows)
            yield gauges("project_moves_last_day", meaning, ["project"], by_project)


def _durations(counts: dict[str, float]) -> Metric:
    meaning = "How long the moves that succeeded took."
    family = HistogramMetricFamily("trimtab_migration_seconds", meaning, labels=["type"])
    for kind in ("live", "cold"):
        buckets = [(f"{most:.1f}", counts.get(f"{kind} {most}", 0)) for most in MIGRATION_BUCKETS]
        buckets.append(("+Inf", counts.get(f"{kind} count", 0)))
        family.add_metric([kind], buckets, counts.get(f"{kind} sum", 0))
    return family
