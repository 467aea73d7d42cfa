"""What the stages of one search share."""

from random import Random

from trimtab.search.budget import Budget
from trimtab.search.moves.ejection_chain import EjectionChain
from trimtab.search.moves.placement import Placement
from trimtab.search.moves.pruning import prune
from trimtab.search.moves.single import SingleMove
from trimtab.search.objective import Objective, Score
from trimtab.search.sequencing import Step, find_order
from trimtab.search.state import Assignment, Layout
from trimtab.text import Progress

SHARE_FOR_SEARCH = 0.9  # Of a time limit. The rest is for ties, and for checking the plan.


class Search:
    """The state, the objective, the move types, and the best plan so far.

    Between two stages, the state holds the best plan.
    """

    def __init__(
        self, state: Assignment, objective: Objective, budget: Budget, seed: int, progress: Progress
    ) -> None:
        self.state, self.objective, self.goal = state, objective, objective.goal
        self.budget, self.rng, self.progress = budget, Random(seed), progress
        self.single = SingleMove(state, objective)
        self.chain = EjectionChain(state, objective, self.single, self.rng)
        self.placement = Placement(state, objective, self.single, self.chain, budget)
        self.layout: Layout = {}
        self.steps: list[Step] = []
        self.score = Score(float("inf"), 0.0)
        self.is_proved = False  # That no plan has a better score.
        self.cut_short = False  # The time ran out before the first plan was complete.

    def prefer(self, objective: Objective) -> None:
        """Go on with other preferences. The goal and the cost must be the same."""
        self.objective, self.single = objective, SingleMove(self.state, objective)

    @property
    def is_optimal(self) -> bool:
        return self.is_proved or self.goal.is_optimal(self.score)

    @property
    def is_over(self) -> bool:
        """Whether there is no time, or no need, to look for a better plan."""
        return self.budget.expired(SHARE_FOR_SEARCH) or self.is_optimal

    def out_of_time(self, share: float = SHARE_FOR_SEARCH) -> bool:
        """For the stages that make the first plan."""
        self.cut_short |= self.budget.expired(share)
        return self.cut_short

    def sequence(self) -> list[Step]:
        """Order the state's moves. Those for which there is no legal turn are given up."""
        while (order := find_order(self.state)).stuck:
            self.goal.give_up(order.stuck[0])
            prune(self.state, self.objective)
        return order.steps

    def score_of(self, steps: list[Step]) -> Score:
        """The state's score, with the further moves of guests that park."""
        undone, cost = self.objective.score()
        costs = self.objective.cost.amounts
        return Score(undone, cost + sum(costs.item(s.guest.row) for s in steps if s.parks))

    def offer(self, steps: list[Step] | None = None) -> bool:
        """Keep the state as the best plan unless it is worse; else go back to the best plan.

        `steps` is the state's order, if that is known. Says whether the score got better.
        """
        steps = self.sequence() if steps is None else steps
        score = self.score_of(steps)
        if self.score.beats(score) or len(steps) > self.state.constraints.max_moves:
            self.state.restore(self.layout)
            return False
        is_better = score.beats(self.score)
        self.layout, self.steps, self.score = self.state.layout(), steps, score
        return is_better
