"""One model for the whole of a problem, as a contender."""

import math
from typing import Self

import numpy as np

from pinnkit.inference.default_trial import DefaultTrial
from pinnkit.strategy.search import Candidate, Search, work_to_gain
from pinnkit.training import Decision, Stop

OPTIMISM = 3.0  # after n rounds the measured slope is raised by this over n, since so few rounds may be a plateau


class SingleModel(DefaultTrial):
    number, is_unfinished = 0, False
    moves: list[Candidate]

    @classmethod
    def leading(cls, search: Search) -> Self | None:
        """The search's leader, if that is a single model."""
        return leader if isinstance(leader := search.leader, cls) else None

    @classmethod
    def required(cls, search: Search, move: Candidate) -> Self:
        if (leader := cls.leading(search)) is None:
            raise ValueError(f"{move} changes one model. Put a pk.strategy.Network or GivenModel before it.")
        return leader

    def forecast(self, target: float) -> float:
        """By the power law that the residual followed over the later half of the rounds since the last move."""
        curve = np.minimum.accumulate(self.curves[-1]).clip(1e-300, 1e300)
        count, half = len(curve), (len(curve) - 1) // 2
        slope = math.log(curve[half] / curve[-1]) / math.log(count / (half + 1)) + OPTIMISM / (count - 1)
        if self.noise:  # once the physics is resolved, the noise decides when the fit ends
            slope = 0 if self.noise.is_settled else math.inf if self.noise.resolved_rounds else slope
        return work_to_gain(self.residual / target, slope, count * self.round_work)

    def effort(self) -> tuple[int, float, int]:
        return len(self.history), self.work, self.objective.size

    def advance(self, goal: float) -> Stop | None:
        if len(self.curves) < len(self.moves):
            self.curves += ([self.residual if self.curves else 1.0],)
        if self.best is None and self.number == 1:  # so that an interrupt finds a model
            self.review()
        stop = super().advance(goal)
        self.curves[-1].append(self.residual)
        return stop

    def inner_decisions(self) -> list[Decision]:
        return []
