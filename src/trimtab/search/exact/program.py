"""A small integer program, and HiGHS to solve it."""

import math
from typing import NamedTuple

import numpy as np

Weights = dict[int, float]  # The weight of each variable.


class ProgramSolution(NamedTuple):
    """The best values that HiGHS found for the variables."""

    objective: float
    values: list[float]
    is_optimal: bool


class Program:
    """A mixed integer program with non-negative variables, built row by row."""

    def __init__(self) -> None:
        self._is_whole: list[bool] = []
        self._most: list[float] = []
        self._rows: list[tuple[Weights, float]] = []
        self.pivots = 0  # The work of all its solves so far.

    def binary(self) -> int:
        return self.integer(1)

    def integer(self, most: float) -> int:
        return self._variable(most, is_whole=True)

    def continuous(self) -> int:
        """At least zero."""
        return self._variable(math.inf, is_whole=False)

    def _variable(self, most: float, *, is_whole: bool) -> int:
        self._is_whole.append(is_whole)
        self._most.append(most)
        return len(self._most) - 1

    def at_most(self, row: Weights, limit: float) -> None:
        self._rows.append((row, limit))

    def minimise(
        self, costs: Weights, seconds: float, nodes: int | None, *also: tuple[Weights, float]
    ) -> ProgramSolution | None:
        """None if nothing was found. `also` holds limits for this solve alone."""
        import highspy

        count = len(self._most)
        if not count:
            return ProgramSolution(0.0, [], True)
        solver = highspy.Highs()  # type: ignore[no-untyped-call]
        solver.setOptionValue("output_flag", False)
        solver.setOptionValue("mip_rel_gap", 0.0)
        solver.setOptionValue("mip_abs_gap", 1e-7)
        solver.setOptionValue("mip_feasibility_tolerance", 1e-8)
        if seconds < math.inf:
            solver.setOptionValue("time_limit", max(seconds, 0.001))
        if nodes is not None:
            solver.setOptionValue("mip_max_nodes", nodes)
        every = np.arange(count, dtype=np.int32)
        solver.addVars(count, np.zeros(count), np.array(self._most, dtype=float))
        solver.changeColsIntegrality(count, every, np.array(self._is_whole, dtype=np.uint8))
        solver.changeColsCost(count, every, np.array([costs.get(n, 0.0) for n in range(count)]))
        for row, limit in (*self._rows, *also):
            weights = np.array(list(row.values()), dtype=float)
            scale = max(float(np.abs(weights).max(initial=0)), 1.0)
            variables = np.array(list(row), dtype=np.int32)
            solver.addRow(-math.inf, limit / scale, len(row), variables, weights / scale)
        solver.run()
        self.pivots += solver.getInfo().simplex_iteration_count
        if solver.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
            return None
        is_optimal = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return ProgramSolution(
            solver.getObjectiveValue(), solver.getSolution().col_value, is_optimal
        )
