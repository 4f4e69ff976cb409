"""More points for a model that is much worse between its points than at them."""

import math
from dataclasses import dataclass
from numbers import Real

from pinnkit.strategy.search import Candidate, Contender, Search
from pinnkit.strategy.single import SingleModel
from pinnkit.training import require_above


@dataclass(frozen=True, repr=False)
class MorePoints(Candidate):
    """Twice the points for the worst term if it has under a quarter of them, and otherwise `factor` times all."""

    factor: float = 1.5

    def check(self) -> None:
        super().check()
        require_above(self, 1, factor=Real)

    def forecast(self, search: Search) -> float:
        """One round is taken to close the gap between the residuals at fresh points and at the training points."""
        if (leader := SingleModel.leading(search)) is None or not leader.needs_points:
            return math.inf
        worst = leader.reviews[-1].findings[leader.reviews[-1].worst_of_physics]
        return leader.round_work / math.log2(worst.relative / max(worst.trained, 1e-300))

    def apply(self, search: Search) -> Contender:
        leader = SingleModel.required(search, self)
        leader.add_points(self.factor)
        return leader
