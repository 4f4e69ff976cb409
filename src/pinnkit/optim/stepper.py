"""What an optimiser sees of its objective, and what the training loop sees of an optimiser."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

from torch import Tensor, nn

from pinnkit.optim.compiled import Compiler
from pinnkit.optim.jacobian import Jacobian

State = dict[str, Any]  # a tree of lists, dicts, numbers, text, arrays, models and histories, with nothing shared


class LeastSquares(Protocol):
    """What an optimiser minimises: the squared norm of `height` residuals, over `size` parameters."""

    size: int

    @property
    def height(self) -> int: ...
    def parameters(self) -> Iterator[nn.Parameter]: ...
    def vector(self) -> Tensor: ...
    def assign(self, vector: Tensor) -> None: ...
    def residual(self) -> Tensor: ...
    def differentiate(self, compiler: Compiler | None = None) -> tuple[Tensor, Tensor]: ...
    def linearise(self) -> tuple[Tensor, Jacobian]: ...


def gradient_work(rows: int, parameters: int) -> float:
    """The cost of one pass forward and back, in nominal seconds."""
    return 0.003 + rows * parameters / 2e8


class Stepper(ABC):
    """An optimiser at work on one objective. It sets `stuck` to the reason when it cannot lower the loss."""

    stuck: str | None = None
    steps_between_reads: ClassVar[int] = 1  # how long the loop may leave its results on the device

    @abstractmethod
    def step(self) -> Tensor:
        """Move the parameters, and return the residual vector from just before or after the move."""

    def work(self, rows: int, parameters: int) -> float:
        """The cost of a step in nominal seconds."""
        return gradient_work(rows, parameters)

    def begin_round(self) -> None:  # noqa: B027
        """Forget whatever `state` does not keep."""

    def refresh(self) -> None:
        """The loop calls this before each round, and within one when the points have changed."""
        self.stuck = None

    def state(self) -> State:
        """What a checkpoint must keep between two rounds. `restore` gives it to a stepper that has just started."""
        raise NotImplementedError(f"{type(self).__name__} has no state() and restore()")

    def restore(self, state: State) -> None:
        raise NotImplementedError
