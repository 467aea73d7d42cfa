"""Track the actions that have not ended: which are free to start, and which go first."""

from collections import Counter

from trimtab.applier.outcomes import SUCCESSES, Outcome
from trimtab.model.actions import Migrate
from trimtab.model.plan import Limits
from trimtab.planner.tasks import Task


class Backlog:
    """A plan's tasks, with their outcomes so far and the dependencies that they still wait for."""

    def __init__(self, tasks: list[Task], limits: Limits) -> None:
        """`tasks` has parents before their children."""
        self._limits = limits
        self.tasks = {task.id: task for task in tasks}
        self.outcomes: dict[str, Outcome] = {}
        self._unmet = {task.id: len(_before(task)) for task in tasks}
        self._followers: dict[str, list[Task]] = {task.id: [] for task in tasks}
        for task in tasks:
            for ident in _before(task):
                self._followers[ident].append(task)
        self.free = {task.id: task for task in tasks if not self._unmet[task.id]}  # Or running.
        self._chain: dict[str, int] = {}  # How many tasks lie in a row from here on.
        for task in reversed(tasks):
            followers = self._followers[task.id]
            self._chain[task.id] = 1 + max((self._chain[each.id] for each in followers), default=0)
        moves = [task.inputs for task in tasks if isinstance(task.inputs, Migrate)]
        self._leaving = Counter(move.source_node for move in moves)
        self._arriving = Counter(move.destination_node for move in moves)

    def urgency(self, task: Task) -> tuple[float, int]:
        """Estimate how long the rest of the plan takes from this task on, counted in moves."""
        chain, move = self._chain[task.id], task.inputs
        if not isinstance(move, Migrate):
            return chain, chain
        queue = self._leaving[move.source_node] / self._limits.leaving
        if move.destination_node:
            queue = max(queue, self._arriving[move.destination_node] / self._limits.arriving)
        return chain + queue, chain

    def end(self, ident: str, outcome: Outcome) -> list[str]:
        """Record an outcome. Returns this task's id, and those of the tasks that it cancels."""
        ended, pending = [], [(self.tasks[ident], outcome)]
        while pending:
            task, outcome = pending.pop()
            if task.id in self.outcomes:
                continue
            self._remove(task, outcome)
            ended.append(task.id)
            for follower in self._followers[task.id]:
                self._unmet[follower.id] -= 1
                if outcome.status not in SUCCESSES and task.id in follower.parents:
                    reason = f"it needs {task.id}, which did not succeed"
                    pending.append((follower, Outcome("not_started", reason)))
                elif not self._unmet[follower.id] and follower.id not in self.outcomes:
                    self.free[follower.id] = follower
        return ended

    def _remove(self, task: Task, outcome: Outcome) -> None:
        self.outcomes[task.id] = outcome
        self.free.pop(task.id, None)
        if isinstance(move := task.inputs, Migrate):
            self._leaving[move.source_node] -= 1
            self._arriving[move.destination_node] -= 1


def _before(task: Task) -> tuple[str, ...]:
    is_extra = task.after is not None and task.after not in task.parents
    return (*task.parents, task.after or "") if is_extra else task.parents
