"""Carry out the plans of a replay: at once, or in the time that their moves take."""

from datetime import datetime, timedelta

from msgspec.structs import asdict, replace

from trimtab.audit.pipeline import Auditor
from trimtab.model.plan import Action, Move, Plan
from trimtab.model.replay import TimedMove
from trimtab.model.snapshot import Instance
from trimtab.planner.effects import host_of
from trimtab.planner.estimate import timetable
from trimtab.replay.setup import Setup

_HOUR = timedelta(hours=1)
_A_MOVE_TAKES = timedelta(seconds=1)  # It ends after its audit, so its cooldown does too.


class Execution:
    """The moves and actions of one run so far."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.moves: list[TimedMove] = []
        self.actions: list[Action] = []
        self.ram_copied_mb = self.moved_again = 0
        self._under_way: list[tuple[TimedMove, int, Instance]] = []  # With the row and its record.

    def may_start(self, now: datetime) -> bool:
        """As in the service, an audit does not run while its last plan does."""
        return not self._under_way and self._is_open(now)

    def arrivals(self, now: datetime) -> dict[int, Instance]:
        """By row, the new records of the guests whose moves have ended since the last call."""
        ended = [each for each in self._under_way if (each[0].ends_at or now) <= now]
        self._under_way = [each for each in self._under_way if (each[0].ends_at or now) > now]
        return {row: guest for _, row, guest in ended}

    def start(self, plan: Plan, auditor: Auditor, now: datetime) -> None:
        if (options := self._setup.automation) and len(plan.moves) > options.max_moves:
            return  # It would wait for an operator.
        started, cluster = self._started(plan, auditor, now), auditor.cluster
        # A consolidation that is cut short enables the hosts that it has not emptied.
        kept = {move.source for move in plan.moves if move not in started}
        self.actions += (action for action in plan.actions if host_of(action) not in kept)
        first_step = (self.moves[-1].step or 0) + 1 if self.moves else 0
        # Ids are numbers within a plan, and must stay distinct within a replay.
        ids = {m.id: f"move-{number}" for number, m in enumerate(started, len(self.moves) + 1)}
        latest: dict[str, Instance] = {}  # A parked guest moves twice.
        for move, end in started.items():
            guest = latest.get(move.instance) or cluster.instances[move.instance]
            self.ram_copied_mb += cluster.flavors[guest.flavor].ram_mb
            self.moved_again += bool(guest.last_moved_at and now - guest.last_moved_at < _HOUR)
            moved = replace(guest.with_move_at(end or now + _A_MOVE_TAKES), host=move.destination)
            latest[move.instance] = moved
            renumbered = replace(
                move,
                step=first_step + (move.step or 0),
                id=ids[move.id],
                parents=tuple(ids[parent] for parent in move.parents or () if parent in ids),
            )
            self.moves.append(timed := TimedMove(**asdict(renumbered), at=now, ends_at=end))
            self._under_way.append((timed, auditor.table.row_of[move.instance], moved))

    def _started(self, plan: Plan, auditor: Auditor, now: datetime) -> dict[Move, datetime | None]:
        """The moves that begin before a window closes, each with its end if it takes time."""
        if not (self._setup.timed_moves and plan.moves):
            return dict.fromkeys(plan.moves)
        spans = [
            (now + timedelta(seconds=begins), now + timedelta(seconds=ends))
            for begins, ends in timetable(auditor.cluster, plan.moves, plan.rules.limits)
        ]
        closed = min((begins for begins, _ in spans if not self._is_open(begins)), default=None)
        pairs = zip(plan.moves, spans, strict=True)
        return {move: ends for move, (begins, ends) in pairs if not closed or begins < closed}

    def _is_open(self, moment: datetime) -> bool:
        return not self._setup.automation or self._setup.automation.is_open(moment)
