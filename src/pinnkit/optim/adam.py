"""Adam."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from pinnkit.optim.compiled import Compiler
from pinnkit.training.optimisers.contract import LeastSquares, Stage, Stepper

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
        return AdamStepper(self, objective)


class AdamStepper(Stepper):
    steps_between_reads = 50

    def __init__(self, stage: Adam, objective: LeastSquares) -> None:
        self.stage, self.objective = stage, objective
        repays = stage.steps * self.work(objective.height, objective.size) > _WORK_THAT_REPAYS_COMPILING
        is_wanted = repays and stage.steps >= _FEWEST_STEPS_TO_COMPILE if stage.compile is None else stage.compile
        self.compiler = Compiler() if is_wanted and objective.can_be_traced else None
        self.parameters = list(objective.parameters())
        self.gradient = torch.zeros_like(objective.vector())
        self.views = self.gradient.split([parameter.numel() for parameter in self.parameters])
        self.views = tuple(view.view_as(parameter) for view, parameter in zip(self.views, self.parameters, strict=True))
        # Balanced losses are small, so torch's eps of 1e-8 would swamp their gradients.
        self.optimiser = torch.optim.Adam(self.parameters, lr=stage.lr, eps=1e-15, fused=True)
        self.scheduler = stage.schedule(self.optimiser) if stage.schedule else None

    def __getstate__(self) -> dict:
        states = {"optimiser": self.optimiser.state_dict(), "scheduler": self.scheduler and self.scheduler.state_dict()}
        return {"stage": self.stage, "objective": self.objective} | states

    def __setstate__(self, state: dict) -> None:
        AdamStepper.__init__(self, state["stage"], state["objective"])
        if self.scheduler is not None:
            self.scheduler.load_state_dict(state["scheduler"])
        self.optimiser.load_state_dict(state["optimiser"])

    def refresh(self) -> None:
        super().refresh()
        if self.compiler is not None:
            self.compiler.refresh()

    def step(self) -> Tensor:
        residual, gradient = self.objective.differentiate(self.compiler)
        self.gradient.copy_(gradient)
        for parameter, view in zip(self.parameters, self.views, strict=True):
            parameter.grad = view
        self.optimiser.step()
        if isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step(residual.dot(residual))
        elif self.scheduler is not None:
            self.scheduler.step()
        return residual
