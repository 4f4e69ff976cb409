"""The weight of each term and each reading."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from pinnkit.geometry.axes import as_floats
from pinnkit.geometry.functions import unknown_name
from pinnkit.objective.batch import Batch
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.setting import Setting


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
        other.emphasis, other.automatic = dict(self.emphasis), list(self.automatic)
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


class TermWeights(Mapping[str, np.ndarray]):
    """The weights by each term's label. One that is assigned takes effect at once, and is no longer balanced."""

    def __init__(self, weighting: Weighting, refresh: Callable[[], None]) -> None:
        self._weighting, self._refresh = weighting, refresh
        self._constraints = {constraint.label: constraint for constraint in weighting.weights}

    def __iter__(self) -> Iterator[str]:
        return iter(self._constraints)

    def __len__(self) -> int:
        return len(self._constraints)

    def __repr__(self) -> str:
        return repr({label: weights.tolist() for label, weights in self.items()})

    def _constraint(self, label: str) -> Constraint:
        if label not in self._constraints:
            raise KeyError(unknown_name(str(label), self._constraints, "term"))
        return self._constraints[label]

    def __getitem__(self, label: str) -> np.ndarray:
        weights = self._weighting.weights[self._constraint(label)].copy()
        weights.flags.writeable = False  # a change to the copy would be lost in silence
        return weights

    def __setitem__(self, label: str, value: Any) -> None:
        constraint, weights = self._constraint(label), as_floats(value)
        if weights.shape not in ((), (1,), (constraint.size,)) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError(f"{label!r} needs a weight from 0 up, or {constraint.size} of them; got {value!r}.")
        self._weighting.weights[constraint] = np.broadcast_to(weights, constraint.size).copy()
        self._weighting.automatic = [other for other in self._weighting.automatic if other is not constraint]
        self._refresh()
