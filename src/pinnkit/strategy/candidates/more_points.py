"""More points for a model that is much worse between its points than at them."""

import math
from dataclasses import dataclass

from pinnkit.objective.collocation import rows_for
from pinnkit.strategy.search import Candidate, Contender, Search
from pinnkit.strategy.single import SingleModel

MOST_EXCESS, MOST_ENTRIES, MOST_DENSITY = 3, 5e7, 16  # over the default rows; in the Jacobian; over a term's share


@dataclass(frozen=True, repr=False)
class MorePoints(Candidate):
    """Twice the points for the worst term if it has under a quarter of them, and otherwise `factor` times all."""

    factor: float = 1.5

    def forecast(self, search: Search) -> float:
        """One round is taken to close the gap between the residuals at fresh points and at the training points."""
        if (leader := SingleModel.leading(search)) is None:
            return math.inf
        objective = leader.objective
        has_room = objective.rows < MOST_EXCESS * rows_for(search.problem, objective.size)
        if not (
            has_room
            and objective.height * objective.size < MOST_ENTRIES
            and all(r.is_overfitted for r in leader.reviews)
        ):
            return math.inf
        worst = leader.reviews[-1].findings[leader.reviews[-1].worst_of_physics]
        return leader.round_work / math.log2(worst.relative / max(worst.trained, 1e-300))

    def apply(self, search: Search) -> Contender:
        leader = SingleModel.required(search, self)
        objective, term = leader.objective, leader.reviews[-1].worst_of_physics
        worst = objective.collocations[search.problem.constraints.index(term)]
        is_minor = 4 * len(worst.batch) < objective.rows and worst.density < MOST_DENSITY
        leader.resize(*(objective.rows, worst) if is_minor else (round(self.factor * objective.rows), None))
        return leader
