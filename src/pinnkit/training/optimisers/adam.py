"""Adam."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from pinnkit.training.compiled import Compiler
from pinnkit.training.optimisers.contract import LeastSquares, Stage, Stepper


@dataclass(frozen=True)
class Adam(Stage):
    """Adam at the rate `lr`. `schedule` makes a torch scheduler from the optimiser, stepped after every step:

    `schedule=lambda optimiser: torch.optim.lr_scheduler.StepLR(optimiser, 1000, 0.75)`
    """

    steps: int = 2000
    lr: float = 1e-3
    schedule: Callable[[torch.optim.Optimizer], LRScheduler] | None = None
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

    def start(self, objective: LeastSquares) -> Stepper:
        return _AdamStepper(self, objective)


class _AdamStepper(Stepper):
    def __init__(self, stage: Adam, objective: LeastSquares) -> None:
        self.objective, self.compiler = objective, Compiler() if stage.steps > 3000 else None
        # Balanced losses are small, so torch's eps of 1e-8 would swamp their gradients.
        self.optimiser = torch.optim.Adam(objective.parameters(), lr=stage.lr, eps=1e-15, fused=True)
        self.scheduler = stage.schedule(self.optimiser) if stage.schedule else None

    def step(self) -> Tensor:
        residual, *gradients = self.objective.differentiate(self.compiler)
        for parameter, gradient in zip(self.objective.parameters(), gradients, strict=True):
            parameter.grad = gradient.contiguous()
        self.optimiser.step()
        if isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step(residual.dot(residual))
        elif self.scheduler is not None:
            self.scheduler.step()
        return residual.detach()
