"""Levenberg-Marquardt, with steps that bend along the valley of the loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from pinnkit.optim.jacobian import Jacobian
from pinnkit.training.optimisers.contract import LeastSquares, Stage, Stepper

# Damping is relative to the trace of JᵀJ. Below the first figure, rounding in JᵀJ outweighs it, and QR takes over.
_LEAST_NORMAL_DAMPING = 1e-16
_LEAST_DAMPING = 1e-26
_MOST_DAMPING = 1e4
_MOST_CORRECTIONS = 6


@dataclass(frozen=True)
class GaussNewton(Stage):
    """Damped Gauss-Newton on the whole Jacobian: the most accurate stage, for up to a few thousand parameters."""

    steps: int = 100
    round_steps: ClassVar[int] = 10

    def start(self, objective: LeastSquares) -> "GaussNewtonStepper":
        objective.require_jacobian_fits()
        return GaussNewtonStepper(objective)


class GaussNewtonStepper(Stepper):
    def __init__(self, objective: LeastSquares, damping: float = 1e-3) -> None:
        self.objective, self.damping = objective, damping

    def step(self) -> Tensor:
        start = self.objective.vector()
        residual, jacobian = self.objective.linear_model()
        loss, growth, first_damping = residual.dot(residual), 2.5, self.damping
        while 0 < jacobian.trace < torch.inf and self.damping < _MOST_DAMPING:
            step, reached, is_straight = self._curved_step(start, residual, jacobian, self.solver(jacobian))
            if reached.dot(reached) < loss:
                self.objective.assign(start + step)
                self.damping = max(self.damping / (10 if is_straight else 3), _LEAST_DAMPING)
                return reached
            self.damping *= growth
            growth *= 1.5
        self.objective.assign(start)
        self.damping = first_damping
        self.stuck = "no damping gave a lower loss"
        return residual

    def work(self, rows: int, parameters: int) -> float:
        smaller = min(rows, parameters)
        factoring = (rows * parameters + smaller**2) * smaller / 6e10
        return 6 * super().work(rows, parameters) + factoring * (1 if self.damping > _LEAST_NORMAL_DAMPING else 6)

    def solver(self, jacobian: Jacobian) -> Callable[[Tensor], Tensor]:
        """The map from a residual to the step that undoes it, at the present damping."""
        damping = self.damping * jacobian.trace
        solve = jacobian.normal_solver(damping) if self.damping > _LEAST_NORMAL_DAMPING else None
        return solve or jacobian.precise_solver(damping)

    @torch.no_grad()
    def _residual_at(self, vector: Tensor) -> Tensor:
        self.objective.assign(vector)
        return self.objective.residual().double()

    def _curved_step(
        self, start: Tensor, residual: Tensor, jacobian: Jacobian, solve: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor, bool]:
        """The best step found with one factorisation, the residual that it reaches, and whether it is straight.

        The straight step v misses by the nonlinear part n(s) = r(θ + s) − r − Js. The step that allows for it
        is the fixed point of s = v + solve(n(s)). Its first iterate is geodesic acceleration, and Anderson
        mixing finds the higher orders, each for one forward pass.
        """
        step = straight = solve(residual)
        reached, linear = self._residual_at(start + step), residual + jacobian.times(step)
        loss = float(residual.dot(residual))
        good_enough = loss - 0.9 * (loss - float(linear.dot(linear)))
        best = float(reached.dot(reached)), step, reached
        images, defects = [], []
        for attempt in range(_MOST_CORRECTIONS):
            if best[0] <= good_enough or not reached.isfinite().all():
                break
            images.append(straight + solve(reached - residual - jacobian.times(step)))
            defects.append(images[-1] - step)
            step = _anderson_mix(torch.stack(images), torch.stack(defects))
            reached = self._residual_at(start + step)
            if (new_loss := float(reached.dot(reached))) < best[0]:
                best = new_loss, step, reached
            elif attempt or not new_loss < 1e3 * loss:
                break
        return best[1], best[2], not images


def _anderson_mix(images: Tensor, defects: Tensor) -> Tensor:
    """The affine combination of the images whose combined defect is least."""
    differences = (defects[:-1] - defects[-1]).T
    if not (differences.any() and differences.isfinite().all()):
        return images[-1]
    return images[-1] - (torch.linalg.pinv(differences) @ defects[-1]) @ (images[:-1] - images[-1])
