"""The time by which a solve must end."""

import math
from collections.abc import Callable
from dataclasses import dataclass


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
