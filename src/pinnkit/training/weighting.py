"""The weight of each term and each reading."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from pinnkit.problem.constraints import Constraint
from pinnkit.problem.setting import Setting
from pinnkit.training.batch import Batch


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on the flat parameters. It adds Σ precision × (parameter − mean)² to χ²."""

    precision: Tensor
    mean: Tensor | float = 0.0


class Weighting:
    """Weights by constraint. Those that the user set are kept, and the others are balanced.

    Readings with a noise level, stated or estimated, enter as `chi_square_weight` × Σ (misfit / σ)².
    `strictness` multiplies the weight of the physics against all readings, and `emphasis` that of one column.
    """

    def __init__(self, problem: Setting) -> None:
        self.weights = {
            c: np.full(c.size, 1.0 if c.term.weight is None else c.term.weight) for c in problem.constraints
        }
        self.automatic = [c for c in problem.constraints if c.term.weight is None]
        self.sigma = {c: c.readings.sigma for c in problem.observations if c.readings and c.readings.sigma is not None}
        self.emphasis: dict[Constraint, float] = {}
        self.imposed: dict[Constraint, np.ndarray] = {}  # the components that no parameter can change
        self.strictness = 1.0
        self.chi_square_weight = 1.0

    def copy(self) -> "Weighting":
        other = copy.copy(self)
        other.weights, other.sigma = dict(self.weights), dict(self.sigma)
        other.emphasis = dict(self.emphasis)
        return other

    def precision(self, batch: Batch) -> np.ndarray:
        """1/σ for each point, or one."""
        sigma = self.sigma.get(batch.constraint)
        return np.ones(1) if sigma is None else 1 / sigma[batch.rows]

    def factors(self, batch: Batch) -> np.ndarray:
        """What multiplies the `(size, N)` residuals in the residual vector."""
        return np.sqrt(self.weights[batch.constraint] / len(batch))[:, None] * self.precision(batch)

    def balance(self, norms: Mapping[Constraint, np.ndarray]) -> None:
        """Weigh each residual by the inverse of `norms`, the mean squared norm of its Jacobian's rows.

        The loss then does not depend on how an equation was scaled, and no term dominates a step.
        """
        counts = {c: len(sigma) for c, sigma in self.sigma.items() if c in self.automatic}
        # The least precise column sets the weight of χ². None gets far more than balance would give it.
        if least := min((count * float(norms[c][0]) for c, count in counts.items() if norms[c][0]), default=0):
            self.chi_square_weight = 1 / least / self.strictness
        for constraint in self.automatic:
            norm = norms[constraint] / self.emphasis.get(constraint, 1)
            usable = np.isfinite(norm) & (norm > 1e-300)
            weights = np.divide(1, norm, out=self.weights[constraint].copy(), where=usable)
            if constraint in counts:
                weights = np.minimum(
                    weights * max(10, 1 / self.strictness), self.chi_square_weight * counts[constraint]
                )
            elif constraint.readings:
                weights = weights / self.strictness
            self.weights[constraint] = np.where(self.imposed.get(constraint, False), 0.0, weights)
        if self.automatic and len(self.automatic) < len(self.weights):
            # A stated weight is read against the first term that has none, as if that had weight one.
            unit = next(filter(None, (self.weights[constraint][0] for constraint in self.automatic)), 1.0)
            self.chi_square_weight /= unit
            for constraint in self.automatic:
                self.weights[constraint] = self.weights[constraint] / unit
