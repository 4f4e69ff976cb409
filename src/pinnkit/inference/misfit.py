"""What the misfit of a column of readings says of its noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from pinnkit.model import Model, chunks
from pinnkit.objective import Batch
from pinnkit.problem import Constraint, Problem


@dataclass(frozen=True)
class Misfit:
    """The `fitted` values of one observed column, and `errors`, which are fitted less read."""

    problem: Problem
    constraint: Constraint
    fitted: np.ndarray
    errors: np.ndarray

    @staticmethod
    def of(problem: Problem, model: Model, constraint: Constraint) -> "Misfit":
        assert constraint.readings is not None
        rows = np.arange(len(constraint.readings.values))
        with torch.no_grad():
            parts = [Batch.of_readings(model.windows[0], constraint, rows[s]).residuals()[0] for s in chunks(len(rows))]
        errors = torch.cat(parts).double().cpu().numpy()
        return Misfit(problem, constraint, constraint.readings.values + errors, errors)

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2)))

    @property
    def chi_square(self) -> float | None:
        """The mean of (error / σ)², if σ was stated."""
        sigma = self.constraint.readings and self.constraint.readings.sigma
        return None if sigma is None else float(np.mean((self.errors / sigma) ** 2))

    @cached_property
    def roughness(self) -> float:
        """The share of the squared misfit that is new from one reading to its nearest: 1 for independent noise."""
        from scipy.spatial import KDTree

        assert self.constraint.fixed is not None
        if len(self.errors) < 8 or not self.errors.any():
            return 1.0
        points = self.constraint.fixed.coordinates / self.problem.spread
        rows = np.arange(0, len(points), 1 + len(points) // 5000)
        pairs = KDTree(points).query(points[rows], k=2)[1]
        return float(np.mean(np.diff(self.errors[pairs]) ** 2) / np.mean(self.errors[pairs] ** 2) / 2)

    @property
    def is_structured(self) -> bool:
        """Whether neighbouring readings miss the same way, far more than chance allows."""
        return self.roughness < min(0.8, 1 - 4 / np.sqrt(len(self.errors)))

    @property
    def exceeds_noise(self) -> bool:
        """Whether the misfit is more than its stated noise could give, by a χ² test at the level of 1e-4."""
        from scipy.stats import chi2

        count = len(self.errors)
        return self.chi_square is not None and bool(chi2.sf(count * self.chi_square, count) < 1e-4)

    def sigma(self, freedom: float = 0.0) -> np.ndarray:
        """Each reading's noise: as stated, or the most likely σ² = a² + b²·value², with b = 0 unless the data insist.

        `freedom` counts the degrees of freedom that the fit has taken from the misfit.
        """
        assert self.constraint.readings is not None
        if self.constraint.readings.sigma is not None:
            return self.constraint.readings.sigma
        count, size = len(self.errors), float(np.sqrt(np.mean(self.fitted**2))) or 1.0
        squares = self.errors**2 + (1e-15 * size) ** 2
        # The floor a is kept above 3% of the typical noise, or readings near zero would get all the weight.
        shapes = [np.ones(count), *((self.fitted / size) ** 2 + floor**2 for floor in (1, 0.3, 0.1, 0.03))]
        costs = np.array([count * np.log(np.mean(squares / shape)) + np.log(shape).sum() for shape in shapes])
        costs[0] -= np.inf if self.is_structured else 12  # an error of the model says nothing of the noise
        shape = shapes[int(np.argmin(costs))]
        return np.sqrt(shape * np.sum(squares / shape) / max(count - freedom, 0.5))


def remark(misfit: Misfit) -> str:
    """How a column of readings is fitted, against its noise."""
    readings = misfit.constraint.readings
    assert readings is not None
    count = f"{len(readings.values)} readings" + f", {readings.skipped} missing and skipped" * bool(readings.skipped)
    if misfit.chi_square is not None:
        noise = f"{misfit.chi_square**0.5:.2f} times the stated noise"
    else:
        noise = f"against noise of {misfit.rms * np.sqrt(min(misfit.roughness, 1)):.3g} from neighbouring readings"
    line = f"{count}; misfit {misfit.rms:.3g} rms, {noise}"
    if misfit.is_structured and misfit.rms > 1e-4 * readings.values.std():
        line += (
            "\n    Neighbouring readings miss the same way, so the misfit is not noise: the model misses "
            "something, and the intervals are too narrow."
        )
    elif misfit.exceeds_noise:
        line += "\n    That is more than chance allows: the model or sigma is wrong, and the intervals are too narrow."
    return line
