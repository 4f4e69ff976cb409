"""What every optimiser in `stages=` is: a `Stage` of settings that starts a `Stepper`."""

import numbers
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from pinnkit.objective import Objective
from pinnkit.optim import Stepper


@dataclass(frozen=True)
class Stage(ABC):
    """`steps` steps of one optimiser. Every `round_steps`, the loop reviews the model, points and weights."""

    steps: int
    round_steps: ClassVar[int]

    def __post_init__(self) -> None:
        if not isinstance(self.steps, numbers.Real) or self.steps < 0 or self.steps % 1:
            raise ValueError(f"{type(self).__name__} needs a whole number of steps from 0 up; got {self.steps!r}.")
        object.__setattr__(self, "steps", int(self.steps))

    @abstractmethod
    def start(self, objective: Objective) -> Stepper: ...
