"""Pieces as a contender."""

import math
from typing import Self

from pinnkit.optim import State
from pinnkit.strategy.search import Candidate, Search, work_to_gain
from pinnkit.training import Decision
from pinnkit.training.refining import Refining

OPTIMISM = 6.0  # after n rounds the measured slope is raised by this over n²
# While the error is above the first figure, the pieces may not resolve the solution yet, and the slope says little.
UNRESOLVED, HOPE, HOPEFUL_ROUNDS = 0.015, 0.6, 16
LEAST_WORK = 1.0  # their first rounds cost next to nothing, so they are not judged on less


class Pieced(Refining):
    number, is_unfinished = 0, False
    moves: list[Candidate]

    @classmethod
    def resumed(cls, search: Search, state: State) -> Self:
        pieced = cls(search.problem, state["model"], search.clock, search.sizes)
        pieced.restore(state)
        return pieced

    def meets(self, goal: float) -> bool:
        return self.error <= goal

    def forecast(self, target: float) -> float:
        """By the power law that the error followed over the last few rounds."""
        curve = self.at.curve
        if self.obstacle:
            return math.inf
        (earlier, before), (work, now) = curve[max(len(curve) - 4, 0)], curve[-1]
        slope = math.log(before / now) / math.log(work / earlier) if work > earlier else 0.0
        slope = max(slope, 0) + OPTIMISM / len(curve) ** 2 + HOPE * (now > UNRESOLVED and len(curve) < HOPEFUL_ROUNDS)
        forecast = work_to_gain(max(min(self.residual, 1.0) / target, 2), slope, work)
        if 0 < self.load.solved < 1 and len(curve) < HOPEFUL_ROUNDS:  # the load is rising, which no error shows yet
            return min(forecast, work - curve[-2][0])
        return min(forecast, work) if work < LEAST_WORK else forecast

    def inner_decisions(self) -> list[Decision]:
        return []
