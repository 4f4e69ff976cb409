"""Levenberg-Marquardt, with steps that bend along the valley of the loss."""

import itertools
import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from pinnkit.optim import solvers
from pinnkit.optim.jacobian import Jacobian
from pinnkit.optim.solvers import Map
from pinnkit.optim.stepper import LeastSquares, State, Stepper, gradient_work

# Damping is relative to the trace of JᵀJ. Below the first figure, rounding in JᵀJ outweighs it.
_LEAST_NORMAL_DAMPING = 1e-16
_LEAST_DAMPING = 1e-26
_MOST_DAMPING = 1e4
_MOST_CORRECTIONS = 6
# Each number that is read from a GPU makes the host wait. There a step reads twice for each damping that it tries.
# If both are rejected, the next step goes on from there.
_DAMPINGS_ON_GPU = 2

Solver = Callable[[Jacobian, Tensor], Map]
Move = tuple[Tensor, Tensor]  # a step, and the residual that it reaches


class GaussNewtonStepper(Stepper):
    """Solves by `fast`, and by `accurate` where that fails or the damping is below its rounding."""

    steps_between_reads = 10

    def __init__(
        self,
        objective: LeastSquares,
        fast: Solver = solvers.normal_equations,
        accurate: Solver = solvers.most_accurate,
    ) -> None:
        self.objective, self.fast, self.accurate = objective, fast, accurate
        self.damping, self.rejections = 1e-3, 0

    def state(self) -> State:
        return {"damping": self.damping, "rejections": self.rejections}

    def restore(self, state: State) -> None:
        self.damping, self.rejections = state["damping"], state["rejections"]

    def work(self, rows: int, parameters: int) -> float:
        smaller = min(rows, parameters)
        factoring = (rows * parameters + smaller**2) * smaller / 6e10
        factoring *= 1 if self._present_damping > _LEAST_NORMAL_DAMPING else 6  # QR
        return 6 * gradient_work(rows, parameters) + factoring

    @property
    def _present_damping(self) -> float:
        """Each rejection in a row raises it by more than the last."""
        return self.damping * math.prod(2.5 * 1.5**n for n in range(self.rejections))

    def step(self) -> Tensor:
        start = self.objective.vector()
        residual, jacobian = self.objective.linearise()
        has_failed = False
        for _ in range(_DAMPINGS_ON_GPU) if start.is_cuda else itertools.count():
            damping = self._present_damping
            is_fast = damping > _LEAST_NORMAL_DAMPING and not has_failed
            solve = (self.fast if is_fast else self.accurate)(jacobian, damping * jacobian.trace)
            step = solve(residual)
            move, linear = self._move(start, step), residual + jacobian.times(step)
            figures = [jacobian.trace, *(vector.dot(vector) for vector in (residual, move[1], linear))]
            trace, loss, reached, predicted = torch.stack(figures).tolist()
            if not (0 < trace < math.inf and damping < _MOST_DAMPING):
                self.rejections, self.stuck = 0, "no damping gave a lower loss"
                break
            if has_failed := is_fast and not math.isfinite(predicted):
                continue
            is_straight = _is_enough(loss, reached, predicted)
            if not is_straight and math.isfinite(reached + predicted):
                move, reached = self._bent(start, residual, jacobian, solve, move, [loss, reached, predicted])
            if reached < loss and math.isfinite(predicted):
                self.objective.assign(start + move[0])
                self.damping, self.rejections = max(damping / (10 if is_straight else 3), _LEAST_DAMPING), 0
                return move[1]
            self.rejections += 1
        self.objective.assign(start)
        return residual

    @torch.no_grad()
    def _move(self, start: Tensor, step: Tensor) -> Move:
        self.objective.assign(start + (step := step.nan_to_num(0, 0, 0)))
        return step, self.objective.residual().double()

    def _bent(
        self, start: Tensor, residual: Tensor, jacobian: Jacobian, solve: Map, straight: Move, losses: list[float]
    ) -> tuple[Move, float]:
        """The best move with one factorisation, and its loss. `losses` are the present, the straight and the predicted.

        The straight step v misses by the nonlinear part n(s) = r(θ + s) − r − Js. The step that allows for it
        is the fixed point of s = v + solve(n(s)). Its first iterate is geodesic acceleration, and Anderson
        mixing finds the higher orders, each for one forward pass.
        """
        loss, lowest, predicted = losses
        best, moves, images, defects = straight, [straight], [], []

        def iterate() -> tuple[Move, Tensor]:
            step, reached = moves[-1]
            images.append(straight[0] + solve(reached - residual - jacobian.times(step)))
            defects.append(images[-1] - step)
            moves.append(self._move(start, _anderson_mix(torch.stack(images), torch.stack(defects))))
            return moves[-1], moves[-1][1].square().sum()

        iterates: Iterable[tuple[Move, Tensor]] = (iterate() for _ in range(_MOST_CORRECTIONS))
        if start.is_cuda:  # all are computed, so that their losses can be read at once
            made, values = zip(*iterates, strict=True)
            iterates = zip(made, torch.stack(values).cpu(), strict=True)
        for number, (move, value) in enumerate(iterates):
            if value < lowest:
                best, lowest = move, float(value)
            elif number or not value < 1e3 * loss:  # the first iterate may overshoot, and mixing mends that
                break
            if _is_enough(loss, lowest, predicted):
                break
        return best, lowest


def _is_enough(loss: float, reached: float, predicted: float) -> bool:
    return loss - reached >= 0.9 * (loss - predicted)


def _anderson_mix(images: Tensor, defects: Tensor) -> Tensor:
    """The affine combination of the images whose combined defect is least."""
    if len(images) == 1:
        return images[0]
    differences = defects[:-1] - defects[-1]
    gram = differences @ differences.T
    gram.diagonal().mul_(1 + 1e-14)
    return images[-1] - torch.linalg.solve_ex(gram, differences @ defects[-1])[0] @ (images[:-1] - images[-1])
