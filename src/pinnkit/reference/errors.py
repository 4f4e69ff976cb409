"""Why a classical solver gives no answer, and the time by which it must."""

import math
from collections.abc import Callable
from dataclasses import dataclass


class OutOfReach(ValueError):
    """The solver cannot take this problem. The message says why, and what to use instead."""


class NotUnique(OutOfReach):
    """The terms do not single out one solution, so no method can give one."""


class NotConverged(OutOfReach):
    """An iteration found no solution from its starting values."""


class OutOfTime(Exception):
    """Abandons a solve. It is no `OutOfReach`, so that nothing answers it by trying another start."""


@dataclass(frozen=True)
class Deadline:
    clock: Callable[[], float]
    end: float

    def require(self, seconds: float = 0.0) -> None:
        """Raise unless work of this length can still finish."""
        if self.clock() + seconds > self.end:
            raise OutOfTime


NEVER = Deadline(lambda: 0.0, math.inf)
