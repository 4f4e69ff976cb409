"""Adam."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from pinnkit.optim.compiled import Compiler
from pinnkit.optim.stepper import LeastSquares, State, Stepper

Schedule = Callable[[torch.optim.Optimizer], LRScheduler]


class AdamStepper(Stepper):
    steps_between_reads = 50

    def __init__(
        self, objective: LeastSquares, lr: float, schedule: Schedule | None, compiler: Compiler | None
    ) -> None:
        self.objective, self.compiler = objective, compiler
        self.parameters = list(objective.parameters())
        self.gradient = torch.zeros_like(objective.vector())
        self.views = self.gradient.split([parameter.numel() for parameter in self.parameters])
        self.views = tuple(view.view_as(parameter) for view, parameter in zip(self.views, self.parameters, strict=True))
        # Balanced losses are small, so torch's eps of 1e-8 would swamp their gradients.
        self.optimiser = torch.optim.Adam(self.parameters, lr=lr, eps=1e-15, fused=True)
        self.scheduler = schedule(self.optimiser) if schedule else None

    def state(self) -> State:
        return {"optimiser": self.optimiser.state_dict(), "scheduler": self.scheduler and self.scheduler.state_dict()}

    def restore(self, state: State) -> None:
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
