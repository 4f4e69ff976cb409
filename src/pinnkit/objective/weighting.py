"""The weight of each term and each reading."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from torch import Tensor

from pinnkit.geometry import as_floats, unknown_name
from pinnkit.objective.batch import Batch
from pinnkit.optim import State
from pinnkit.problem import Constraint, Setting

_BY_CONSTRAINT = ("stated", "balanced", "sigma", "emphasis", "imposed")


def weighs_readings(problem: Setting) -> bool:
    """Whether there are readings and the user has left their weight open."""
    return bool(problem.observations) and all(c.term.weight is None for c in problem.observations)


def listed_by(problem: Setting, values: Mapping[Constraint, Any]) -> list[Any]:
    """Values by constraint as plain data: in the problem's order, with None for those that have none."""
    return [values.get(constraint) for constraint in problem.constraints]


def keyed_by(problem: Setting, values: list[Any]) -> dict[Constraint, Any]:
    return {c: value for c, value in zip(problem.constraints, values, strict=True) if value is not None}


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on the flat parameters. It adds Σ precision × (parameter − mean)² to χ²."""

    precision: Tensor
    mean: Tensor | float = 0.0


@dataclass(frozen=True)
class Weighting:
    """The weights of a constraint's components are those `stated` or, if there are none, those `balanced`.

    Readings with a noise level `sigma`, stated or estimated, enter as `chi_square_weight` × Σ (misfit / σ)².
    `strictness` multiplies the weight of the physics against all readings, and `emphasis` that of one column.
    The `imposed` components are those that no parameter can change.
    """

    stated: Mapping[Constraint, np.ndarray]
    balanced: Mapping[Constraint, np.ndarray]
    sigma: Mapping[Constraint, np.ndarray]
    emphasis: Mapping[Constraint, float] = field(default_factory=dict)
    imposed: Mapping[Constraint, np.ndarray] = field(default_factory=dict)
    strictness: float = 1.0
    chi_square_weight: float = 1.0
    prior: Prior | None = None

    @staticmethod
    def of(problem: Setting) -> "Weighting":
        return Weighting(
            {c: np.full(c.size, c.term.weight) for c in problem.constraints if c.term.weight is not None},
            {c: np.ones(c.size) for c in problem.constraints},
            {c: c.readings.sigma for c in problem.observations if c.readings and c.readings.sigma is not None},
        )

    def state(self, problem: Setting) -> State:
        listed = {name: listed_by(problem, getattr(self, name)) for name in _BY_CONSTRAINT}
        return vars(self) | listed | {"prior": self.prior and vars(self.prior)}

    @staticmethod
    def restored(problem: Setting, state: State) -> "Weighting":
        keyed: State = {name: keyed_by(problem, state[name]) for name in _BY_CONSTRAINT}
        keyed["prior"] = state["prior"] and Prior(**state["prior"])
        return Weighting(**state | keyed)

    @property
    def weights(self) -> dict[Constraint, np.ndarray]:
        return {**self.balanced, **self.stated}

    def precision(self, batch: Batch) -> np.ndarray:
        """1/σ for each point, or one."""
        sigma = self.sigma.get(batch.constraint)
        return np.ones(1) if sigma is None else 1 / sigma[batch.rows]

    def factors(self, batch: Batch) -> np.ndarray:
        """What multiplies the `(size, N)` residuals in the residual vector."""
        return np.sqrt(self.weights[batch.constraint] / len(batch))[:, None] * self.precision(batch)

    def rebalanced(self, norms: Mapping[Constraint, np.ndarray]) -> "Weighting":
        """Weigh each residual by the inverse of `norms`, the mean squared norm of its Jacobian's rows.

        The loss then does not depend on how an equation was scaled, and no term dominates a step.
        """
        counts, balanced = {c: len(sigma) for c, sigma in self.sigma.items() if c in norms}, {}
        # The least precise column sets the weight of χ². None gets far more than balance would give it.
        least = min((count * float(norms[c][0]) for c, count in counts.items() if norms[c][0]), default=0)
        chi_square_weight = 1 / least / self.strictness if least else self.chi_square_weight
        for constraint, norm in norms.items():
            norm = norm / self.emphasis.get(constraint, 1)
            usable = np.isfinite(norm) & (norm > 1e-300)
            weights = np.divide(1, norm, out=self.balanced[constraint].copy(), where=usable)
            if constraint in counts:
                weights = np.minimum(weights * max(10, 1 / self.strictness), chi_square_weight * counts[constraint])
            elif constraint.readings:
                weights = weights / self.strictness
            balanced[constraint] = np.where(self.imposed.get(constraint, False), 0.0, weights)
        # A stated weight is read against the first term that has none, as if that had weight one.
        unit = next(filter(None, (weights[0] for weights in balanced.values())), 1.0) if self.stated else 1.0
        balanced = {**self.balanced, **{constraint: weights / unit for constraint, weights in balanced.items()}}
        return replace(self, balanced=balanced, chi_square_weight=chi_square_weight / unit)


class TermWeights(Mapping[str, np.ndarray]):
    """The weights by each term's label. One that is assigned takes effect at once, and is no longer balanced."""

    def __init__(self, read: Callable[[], Weighting], write: Callable[[Weighting], None]) -> None:
        self._read, self._write = read, write
        self._constraints = {constraint.label: constraint for constraint in read().weights}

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
        weights = self._read().weights[self._constraint(label)].copy()
        weights.flags.writeable = False  # a change to the copy would be lost in silence
        return weights

    def __setitem__(self, label: str, value: Any) -> None:
        constraint, weights = self._constraint(label), as_floats(value)
        if weights.shape not in ((), (1,), (constraint.size,)) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError(f"{label!r} needs a weight from 0 up, or {constraint.size} of them; got {value!r}.")
        stated = {**self._read().stated, constraint: np.broadcast_to(weights, constraint.size).copy()}
        self._write(replace(self._read(), stated=stated))
