"""The time and the progress of one call of `solve`. A checkpoint keeps none of it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tqdm import tqdm

from pinnkit.optim import Team


@dataclass
class Clock:
    seconds: float | None
    bar: tqdm
    team: Team
    after_review: Callable[[], None] = lambda: None
    started: float = field(default_factory=lambda: time.perf_counter())
    earlier: float = 0.0  # the seconds trained before a checkpoint, which the time limit does not count
    step_seconds: float = 0.0  # the last step's, or zero before the first
    has_trained: bool = False  # an error after the first step is caught, so that the best model is kept
    review_seconds: float = 0.0
    reserve: float = 0.0  # for the verdict on pieces, while they lead
    windows: int = 0  # the finished time windows, each of which the verdict must judge too

    @property
    def elapsed(self) -> float:
        return self.earlier + time.perf_counter() - self.started

    def left(self) -> float:
        """With nothing set aside."""
        return math.inf if self.seconds is None else self.seconds - self.elapsed + self.earlier

    def time_left(self) -> float:
        """By the first rank's clock, after one more step, its review, and the verdict, which gets up to half."""
        if self.seconds is None:
            return math.inf
        verdict = min((1 + self.windows) * (3 * self.review_seconds + 6 * self.step_seconds), self.seconds / 2)
        spent = self.elapsed - self.earlier + self.step_seconds + self.review_seconds
        return self.team.first(self.seconds - spent - max(verdict, self.reserve))
