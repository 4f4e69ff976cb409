"""The one contract between the training loop and every optimiser."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol

from torch import Tensor, nn

from pinnkit.optim.compiled import Compiler
from pinnkit.optim.jacobian import Jacobian


class LeastSquares(Protocol):
    """What an optimiser minimises: the squared norm of a residual vector."""

    size: int

    @property
    def height(self) -> int: ...
    @property
    def can_be_traced(self) -> bool: ...
    @property
    def jacobian_fits(self) -> bool: ...
    def require_jacobian_fits(self) -> None: ...
    def parameters(self) -> Iterator[nn.Parameter]: ...
    def vector(self) -> Tensor: ...
    def assign(self, vector: Tensor) -> None: ...
    def residual(self) -> Tensor: ...
    def differentiate(self, compiler: Compiler | None = None) -> tuple[Tensor, Tensor]: ...
    def linear_model(self) -> tuple[Tensor, Jacobian]: ...


class Stepper(ABC):
    """An optimiser at work on one objective. It sets `stuck` to the reason when it cannot lower the loss."""

    stuck: str | None = None
    steps_between_reads: ClassVar[int] = 1  # how long the loop may leave its results on the device

    @abstractmethod
    def step(self) -> Tensor:
        """Move the parameters, and return the residual vector from just before or after the move."""

    def work(self, rows: int, parameters: int) -> float:
        """The cost of a step in nominal seconds."""
        return 0.003 + rows * parameters / 2e8

    def begin_round(self) -> None:  # noqa: B027
        """Forget whatever a checkpoint does not keep."""

    def refresh(self) -> None:
        """Take up a change of points or weights."""
        self.stuck = None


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
    def start(self, objective: LeastSquares) -> Stepper: ...
