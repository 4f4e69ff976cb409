"""The entries of `stages=`: Adam, L-BFGS, Gauss-Newton, and changes of a KAN's grid."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from pinnkit.model import layer_inputs
from pinnkit.nn import KANLayer
from pinnkit.nn.kan import checked_grid
from pinnkit.objective import Objective, require_memory
from pinnkit.optim import AdamStepper, Compiler, GaussNewtonStepper, LBFGSStepper, Schedule, Stepper, gradient_work
from pinnkit.training.optimisers.contract import Stage

_WORK_THAT_REPAYS_COMPILING = 130.0
_FEWEST_STEPS_TO_COMPILE = 500


@dataclass(frozen=True)
class Adam(Stage):
    """Adam at the rate `lr`. `schedule` makes a torch scheduler from the optimiser, stepped after every step:

    `schedule=lambda optimiser: torch.optim.lr_scheduler.StepLR(optimiser, 1000, 0.75)`

    `compile` says whether to compile the step. By default it is compiled if the run is long enough to repay that.
    """

    steps: int = 2000
    lr: float = 1e-3
    schedule: Schedule | None = None
    compile: bool | None = None
    round_steps: ClassVar[int] = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.lr < math.inf:
            raise ValueError(f"Adam needs a finite lr from 0 up; got {self.lr}.")
        if self.schedule is not None and not callable(self.schedule):
            raise TypeError(
                "schedule= needs a function of the optimiser, such as "
                f"lambda optimiser: torch.optim.lr_scheduler.StepLR(optimiser, 1000, 0.75); got {self.schedule!r}."
            )

    def start(self, objective: Objective) -> Stepper:
        repays = self.steps * gradient_work(objective.height, objective.size) > _WORK_THAT_REPAYS_COMPILING
        is_wanted = repays and self.steps >= _FEWEST_STEPS_TO_COMPILE if self.compile is None else self.compile
        # A trace would freeze what NumPy computes from the points.
        uses_numpy = any(b.uses_numpy for c in objective.problem.constraints for p in c.parts for b in p.expressions)
        return AdamStepper(objective, self.lr, self.schedule, Compiler() if is_wanted and not uses_numpy else None)


@dataclass(frozen=True)
class LBFGS(Stage):
    """L-BFGS that remembers `memory` steps. It stops early only if rounding leaves it no way down.

    With `precondition`, a model of up to 3,000 parameters restarts every 25 steps from the damped Gauss-Newton
    Hessian. Otherwise the initial Hessian is the textbook multiple of the identity.
    """

    steps: int = 2000
    memory: int = 100
    precondition: bool = True
    round_steps: ClassVar[int] = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory < 1:
            raise ValueError(f"LBFGS needs a memory of at least 1; got {self.memory}.")

    def start(self, objective: Objective) -> Stepper:
        return LBFGSStepper(objective, self.memory, self.precondition)


@dataclass(frozen=True)
class GaussNewton(Stage):
    """Damped Gauss-Newton on the whole Jacobian: the most accurate stage, for up to a few thousand parameters."""

    steps: int = 100
    round_steps: ClassVar[int] = 10

    def start(self, objective: Objective) -> Stepper:
        require_memory(objective.system)
        return GaussNewtonStepper(objective)


class Regrid(ABC):
    """An entry of `stages` that changes every KAN layer, by the values that reach it from the training points."""

    @abstractmethod
    def change(self, layer: KANLayer, inputs: Tensor) -> None: ...

    def apply(self, objective: Objective) -> Objective:
        """Change the model in place, and return the objective of its new parameters."""
        if not any(isinstance(module, KANLayer) for module in objective.model.modules()):
            raise ValueError(f'{type(self).__name__} needs a model with a KAN. Pass one, or model="kan".')
        for layer, inputs in layer_inputs(objective.model, objective.coordinates).items():
            self.change(layer, inputs)
        return objective.of_model(objective.model)


@dataclass(frozen=True)
class RefineGrid(Regrid):
    """Add cells up to `grid`, where the points lie. The function changes by rounding only."""

    grid: int

    def __post_init__(self) -> None:
        checked_grid(self.grid)

    def change(self, layer: KANLayer, inputs: Tensor) -> None:
        if self.grid > layer.grid:
            layer.refine(self.grid, inputs)


@dataclass(frozen=True)
class AdaptGrid(Regrid):
    """Move the cells onto the points, and refit the edges to their old functions. `grid` also sets their number."""

    grid: int | None = None

    def __post_init__(self) -> None:
        checked_grid(1 if self.grid is None else self.grid)

    def change(self, layer: KANLayer, inputs: Tensor) -> None:
        layer.adapt(inputs, self.grid)
