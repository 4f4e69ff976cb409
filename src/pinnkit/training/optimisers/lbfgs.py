"""L-BFGS in its compact form, with a strong Wolfe line search."""

import warnings
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pinnkit.training.optimisers.contract import LeastSquares, Stage, Stepper


@dataclass(frozen=True)
class LBFGS(Stage):
    """L-BFGS that remembers `memory` steps. It stops early only if rounding leaves it no way down."""

    steps: int = 2000
    memory: int = 200
    round_steps: ClassVar[int] = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory < 1:
            raise ValueError(f"LBFGS needs a memory of at least 1; got {self.memory}.")

    def start(self, objective: LeastSquares) -> Stepper:
        return _LBFGSStepper(objective, self.memory)


class _Point(NamedTuple):
    vector: Tensor
    residual: Tensor
    loss: float
    gradient: Tensor


class _Curvature:
    """The last steps S and gradient changes Y, in ring buffers, with their inner products."""

    def __init__(self, like: Tensor, memory: int) -> None:
        self.steps, self.changes = (like.new_zeros(memory, len(like)) for _ in range(2))
        self.products = like.new_zeros(memory, memory)  # [i, j] = sᵢ·yⱼ, kept for i no newer than j
        self.count, self.scale = 0, 1.0

    def add(self, step: Tensor, change: Tensor) -> None:
        slot = self.count % len(self.steps)
        length = step.norm()
        self.steps[slot], self.changes[slot] = step / length, change / length
        self.products[:, slot] = self.steps @ self.changes[slot]
        self.scale = float(step.dot(change) / change.dot(change))
        self.count += 1

    def direction(self, gradient: Tensor) -> Tensor:
        """−H·gradient. Each loop of the two-loop recursion is one triangular solve."""
        held = min(self.count, len(self.steps))
        order = torch.arange(self.count - held, self.count, device=gradient.device) % len(self.steps)
        steps, changes, back = self.steps[:held], self.changes[:held], order.argsort()
        upper = self.products[order][:, order]
        alpha = torch.linalg.solve_triangular(upper, (steps @ gradient)[order, None], upper=True)[:, 0]
        inner = self.scale * (gradient - alpha[back] @ changes)
        right = upper.diagonal() * alpha - (changes @ inner)[order]
        beta = torch.linalg.solve_triangular(upper.T, right[:, None], upper=False)[:, 0]
        return -(inner + beta[back] @ steps)


class _LBFGSStepper(Stepper):
    def __init__(self, objective: LeastSquares, memory: int) -> None:
        self.objective = objective
        self.curvature = _Curvature(objective.vector().double(), memory)
        self.point: _Point | None = None

    def refresh(self) -> None:
        super().refresh()
        self.point = None

    def _evaluate(self, vector: Tensor) -> _Point:
        self.objective.assign(vector)
        residual = self.objective.residual()
        loss = residual.double().square().sum()
        gradients = torch.autograd.grad(loss, list(self.objective.parameters()), materialize_grads=True)
        gradient = torch.cat([g.reshape(-1) for g in gradients]).double()
        return _Point(self.objective.vector().double(), residual.detach(), float(loss.detach()), gradient)

    def step(self) -> Tensor:
        start = self.point or self._evaluate(self.objective.vector())
        end = self._search(start, self.curvature.direction(start.gradient)) if self.curvature.count else None
        if end is None and start.gradient.any():
            # Stale curvature, or the first step: go downhill by as much as the loss could fall.
            self.curvature.count = 0
            end = self._search(start, -start.gradient * start.loss / start.gradient.dot(start.gradient))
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
        """The lowest point that the search visits, if it is lower by more than rounding. All tests are relative."""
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
        return lowest if lowest.loss < start.loss * (1 - torch.finfo(start.residual.dtype).eps) else None
