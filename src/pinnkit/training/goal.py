"""When default training has done enough."""

import math
from dataclasses import dataclass

import torch

from pinnkit.training.request import Request

# Without a tolerance, the goal is the first residual while the work is below CHEAP_WORK. It then loosens as a power of
# the work, up to the second residual: slowly under a time limit, and fast without one. So only cheap digits are taken.
CHEAP_WORK, TIMED, UNTIMED = 2.5, (1e-10, 3.0, 1e-8), (1e-10, 5.5, 1e-4)
MOST_TIGHTENING = 100.0  # the estimate of a large error can be far too high, so it is renewed after this gain


@dataclass(frozen=True)
class Goal:
    """A relative residual, which is `fixed` within a time window.

    If a residual that met it left too large an error, `shortfall` is that error over the tolerance.
    """

    fixed: float = 0.0
    ceiling: float = math.inf
    shortfall: float = math.inf

    def after(self, work: float, request: Request) -> float:
        first, power, last = UNTIMED if request.seconds is None else TIMED
        goal = self.fixed or request.tolerance or min(first * max(1.0, work / CHEAP_WORK) ** power, last)
        return max(min(goal, self.ceiling), 100 * torch.finfo(request.dtype).eps)

    def tightened(self, residual: float, shortfall: float) -> "Goal":
        """Well below what the error calls for, unless the last such step did little for it."""
        is_hopeful = shortfall < self.shortfall / 1.5 or 4 * self.shortfall > MOST_TIGHTENING
        return Goal(self.fixed, residual / min(4 * shortfall, MOST_TIGHTENING), shortfall) if is_hopeful else self
