"""More parameters for the leading model, with its fields unchanged."""

import math
from dataclasses import dataclass
from numbers import Real

from pinnkit.strategy.search import Candidate, Contender, Search, work_to_gain
from pinnkit.strategy.single import SingleModel
from pinnkit.training import require_above

ROUNDS = 3  # it takes about this many for new units to pay
SHARE_OF_DIGITS = 0.25  # a smooth solution converges spectrally, so a widening adds a share of the digits reached


@dataclass(frozen=True, repr=False)
class Widen(Candidate):
    """Multiply the parameters by `factor`, up to the `most` for which a dense Gauss-Newton step is bearable."""

    factor: float = 1.7
    most: int = 3600

    @classmethod
    def defaults(cls, search: Search) -> list["Widen"]:
        return [cls()] * all(model.is_default for model in search.given)

    def check(self) -> None:
        super().check()
        require_above(self, 1, factor=Real)

    def forecast(self, search: Search) -> float:
        """By the mean gain of the last two widenings. Spectral convergence stands in for those not yet made."""
        if (leader := SingleModel.leading(search)) is None or not leader.can_widen(self.factor, self.most):
            return math.inf
        size, height = self.factor * leader.objective.size, self.factor * leader.objective.height
        curves = [curve for move, curve in zip(leader.moves, leader.curves, strict=True) if isinstance(move, Widen)]
        gains = [-SHARE_OF_DIGITS * math.log(leader.residual)] * 2 + [math.log(c[0] / min(c)) for c in curves]
        growth, work = self.factor**2, leader.stepper.work(round(height), round(size))
        work *= ROUNDS * leader.stage.round_steps / (growth - 1)
        return work_to_gain(2, sum(gains[-2:]) / 2 / math.log(growth), work)

    def apply(self, search: Search) -> Contender:
        leader = SingleModel.required(search, self)
        leader.widen(self.factor)
        return leader
