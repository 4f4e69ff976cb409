"""L-BFGS in its compact form, with a strong Wolfe line search."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pinnkit.optim.solvers import hessian_inverse
from pinnkit.optim.stepper import LeastSquares, State, Stepper

_MOST_PRECONDITIONED, _MOST_ENTRIES = 3000, 250_000_000  # parameters, and entries of the Jacobian
_PRECONDITIONER_STEPS = 25


class _Point(NamedTuple):
    vector: Tensor
    residual: Tensor
    loss: float
    gradient: Tensor


class Curvature:
    """The last steps S and gradient changes Y, oldest first, with their inner products."""

    def __init__(self, like: Tensor, memory: int) -> None:
        self.steps, self.changes = (like.new_zeros(memory, len(like)) for _ in range(2))
        self.products = like.new_zeros(memory, memory)  # [i, j] = sᵢ·yⱼ for i ≤ j
        self.count = 0
        self.initial: Callable[[Tensor], Tensor] = torch.clone

    def add(self, step: Tensor, change: Tensor) -> None:
        if self.count == len(self.steps):  # forget a tenth at once, so that shifting is rare
            kept = slice(1 + self.count // 10, None)
            self.count -= kept.start
            for history in (self.steps, self.changes):
                history[: self.count] = history[kept].clone()
            self.products[: self.count, : self.count] = self.products[kept, kept].clone()
        newest, length = self.count, step.norm()
        self.count += 1
        self.steps[newest], self.changes[newest] = step / length, change / length
        self.products[: self.count, newest] = self.steps[: self.count] @ self.changes[newest]

    def direction(self, gradient: Tensor) -> Tensor:
        """−H·gradient. Each loop of the two-loop recursion is one triangular solve."""
        steps, changes = self.steps[: self.count], self.changes[: self.count]
        upper = self.products[: self.count, : self.count]
        alpha = torch.linalg.solve_triangular(upper, (steps @ gradient)[:, None], upper=True)[:, 0]
        scale = upper[-1, -1] / changes[-1].dot(self.initial(changes[-1]))
        inner = scale * self.initial(gradient - alpha @ changes)
        right = upper.diagonal() * alpha - changes @ inner
        return -(inner + torch.linalg.solve_triangular(upper.T, right[:, None], upper=False)[:, 0] @ steps)


class LBFGSStepper(Stepper):
    def __init__(self, objective: LeastSquares, memory: int, precondition: bool) -> None:
        self.objective, self.precondition = objective, precondition
        self.curvature = Curvature(objective.vector().double(), memory)
        self.taken = 0
        self.point: _Point | None = None

    def state(self) -> State:
        return {name: value for name, value in vars(self.curvature).items() if name != "initial"}

    def restore(self, state: State) -> None:
        vars(self.curvature).update(state)

    def begin_round(self) -> None:
        self.taken, self.curvature.initial = 0, torch.clone

    def refresh(self) -> None:
        super().refresh()
        self.point = None

    def _evaluate(self, vector: Tensor) -> _Point:
        self.objective.assign(vector)
        residual, gradient = self.objective.differentiate()
        loss = float(residual.double().square().sum())
        return _Point(self.objective.vector().double(), residual, loss, gradient.double())

    def _precondition(self) -> None:
        residual, jacobian = self.objective.linearise()
        damping = max(0.1 * float(residual.dot(residual)), 1e-14 * float(jacobian.trace))
        inverse = hessian_inverse(jacobian, damping)
        self.curvature.initial = inverse if inverse(jacobian.zeros(jacobian.width)).isfinite().all() else torch.clone
        self.curvature.count = 0

    def step(self) -> Tensor:
        is_small = self.objective.size <= min(_MOST_PRECONDITIONED, _MOST_ENTRIES / self.objective.height)
        if self.precondition and is_small and self.taken % _PRECONDITIONER_STEPS == 0:
            self._precondition()
        self.taken += 1
        start = self.point or self._evaluate(self.objective.vector())
        end = self._search(start, self.curvature.direction(start.gradient)) if self.curvature.count else None
        if end is None and start.gradient.any():
            # Stale curvature, or the first step: go downhill by as much as the loss could fall. On a plateau
            # that overshoots by more than one search can take back, so shorter steps are tried after it.
            self.curvature.count = 0
            downhill = -self.curvature.initial(start.gradient)
            longest = downhill * start.loss / -downhill.dot(start.gradient)
            longest *= min(1, (1 + start.vector.norm()) / longest.norm())
            end = next(filter(None, (self._search(start, longest * 0.01**n) for n in range(5))), None)
        if end is None:
            self.stuck = f"its line search found no lower loss at the precision of {start.residual.dtype}"
            end = start
        step, change = end.vector - start.vector, end.gradient - start.gradient
        if step.dot(change) > 1e-10 * step.norm() * change.norm():
            self.curvature.add(step, change)
        self.objective.assign(end.vector)
        self.point = end
        return end.residual

    def _search(self, start: _Point, direction: Tensor) -> _Point | None:
        """The best point that the search visits, if it is better than the start. All tests are relative."""
        from scipy.optimize import line_search

        visited = {0.0: start}

        def at(length: np.ndarray) -> _Point:
            if (key := float(length[0])) not in visited:
                visited[key] = self._evaluate(start.vector + key * direction)
            return visited[key]

        def loss(length: np.ndarray) -> float:
            return float(np.fmin(at(length).loss / start.loss, 1e30))

        def slope(length: np.ndarray) -> np.ndarray:
            return np.array([float(at(length).gradient.dot(direction)) / start.loss])

        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            line_search(loss, slope, np.zeros(1), np.ones(1))
        lowest = min(visited.values(), key=lambda point: np.fmin(point.loss, np.inf))
        if lowest.loss < start.loss * (1 - 1e-15):
            return lowest
        # Rounding can hide a fall in the loss that the gradient still shows: the approximate Wolfe test.
        rounding = torch.finfo(start.residual.dtype).eps * start.loss
        flattest = min(visited, key=lambda length: np.fmin(abs(slope(np.array([length]))[0]), np.inf))
        is_flatter = abs(slope(np.array([flattest]))[0]) < 0.5 * abs(slope(np.zeros(1))[0])
        return visited[flattest] if is_flatter and visited[flattest].loss <= start.loss + 4 * rounding else None
