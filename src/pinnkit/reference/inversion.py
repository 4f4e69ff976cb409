"""Least squares around a forward solver, for unknown constants, fields and initial states."""

import math
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pinnkit.problem import Problem
from pinnkit.reference.errors import NotConverged, OutOfReach
from pinnkit.reference.levels import Counts, level_size
from pinnkit.reference.misfit import ForwardMisfit
from pinnkit.reference.parameters import ParameterVector
from pinnkit.reference.pointwise import Derivative, Given, nothing_given
from pinnkit.reference.result import GridSolution
from pinnkit.reference.solvers import Solver, discretise, method_name
from pinnkit.reference.statement import require_a_grid

_RANK_TOLERANCE = 1e-8  # the readings do not determine a direction whose relative singular value is below this
_RESOLVED = 1e-7, 0.05  # a finer grid may move the model by this share of the spread, or of the misfit
_LARGEST_GRID = {"chebyshev": 1700, "finite_differences": 20_000, "crank_nicolson": 70_000}


@dataclass(frozen=True)
class FittedValue:
    """A recovered constant and its standard error, which is infinite if the readings do not determine it."""

    value: float
    std: float

    def __repr__(self) -> str:
        return f"{self.value:.8g} ± {self.std:.2g}"


@dataclass(repr=False, eq=False)
class Fit(GridSolution):
    """The best-fitting solution, with the recovered fields among its values.

    unknowns: each constant's estimate.
    coefficients: the estimates in the series of each unknown field, and of each initial state such as "u(0)".
    misfit: the root-mean-square distance from each column of readings, in that column's units.
    """

    unknowns: dict[str, FittedValue] = field(default_factory=dict)
    coefficients: dict[str, list[FittedValue]] = field(default_factory=dict)
    misfit: dict[str, float] = field(default_factory=dict)
    _recovered: tuple[list[str], Given] = ([], nothing_given)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}{''.join(f', {k} = {v}' for k, v in self.unknowns.items())}>"

    def interpolate(self, name: str, points: np.ndarray) -> np.ndarray:
        names, given = self._recovered
        if name not in names:
            return super().interpolate(name, points)
        value = Derivative(name, (0,) * points.shape[1])
        parts = np.array_split(points, 1 + len(points) // 2**14)
        return np.concatenate([given(value, part) for part in parts]) if len(points) else np.empty(0)


def invert(
    problem: Problem,
    solver: Solver = "chebyshev",
    n: Counts = None,
    steps: int | None = None,
    *,
    basis: str | Mapping[str, str] | None = None,
    modes: int | Mapping[str, int] | None = None,
) -> Fit:
    """Fit the unknown constants, the fields with no equation, and any initial state that is not stated.

    solver, n, steps: the forward solver and its grid. Without a size, the grid is refined until that no
        longer matters beside the misfit.
    basis: "sines", "chebyshev" or "fourier", for all unknown functions or as a dict by field. An initial
        state takes sines between zero ends and Fourier modes on a periodic axis; all else takes Chebyshev.
    modes: the basis functions per axis, in the same forms. Fewer give a smoother result from noisy readings.
    """
    began, method = time.perf_counter(), method_name(solver)
    require_a_grid(problem)
    if not problem.observations:
        raise OutOfReach("invert needs readings. Add pk.Observations, or use a forward solver such as chebyshev.")
    parameters = ParameterVector(problem, basis, modes)
    if (count := sum(len(c.fixed or ()) for c in problem.observations)) < len(parameters.start):
        raise OutOfReach(f"{count} readings cannot fix {len(parameters.start)} numbers. Lower modes=.")
    with np.errstate(all="ignore"):
        if n is None and steps is None:
            misfit, vector = _fit_on_finer_grids(parameters, method)
        else:
            misfit = ForwardMisfit(parameters, discretise(parameters.statement, method, n, steps))
            vector = misfit.search()
        fit = _report(misfit, _estimate_noise(misfit, vector))
    fit.seconds = time.perf_counter() - began
    return fit


def _fit_on_finer_grids(parameters: ParameterVector, method: str) -> tuple[ForwardMisfit, np.ndarray]:
    def on_level(level: int) -> ForwardMisfit:
        size = level_size(method, parameters.problem.axes.width, level)
        return ForwardMisfit(parameters, discretise(parameters.statement, method, *size))

    level = 2 if parameters.problem.axes.width < 3 else 1
    misfit = on_level(level)
    vector = misfit.search()
    while True:
        finer, residuals = on_level(level := level + 1), misfit(vector)
        finer.last = misfit.last
        change = misfit.share(finer(vector) - residuals)
        if change < max(_RESOLVED[0], _RESOLVED[1] * misfit.share(residuals)):
            return misfit, vector
        if finer.scheme.grid.size * len(parameters.statement.fields) > _LARGEST_GRID[method]:
            if change > 1e-3:
                warnings.warn(
                    f"A finer grid changes the model by {change:.1e} of the readings' spread, and the "
                    "standard errors leave that out. Choose a larger n, or another solver.",
                    stacklevel=3,
                )
            return misfit, vector
        # A fit on a grid that was far too coarse is no guide.
        misfit, vector = finer, finer.descend(vector) if change < 0.1 else finer.search()


def _estimate_noise(misfit: ForwardMisfit, vector: np.ndarray) -> np.ndarray:
    """Set each unstated sigma from its own residuals, and fit again where that shifts the balance."""
    unstated = [index for index, table in enumerate(misfit.tables) if table.sigma is None]
    count = len(misfit.readings)
    freedom = (count - len(vector)) / count or 1 / count
    for is_last in (False, False, True) if len(misfit.tables) > 1 and unstated else (True,):
        gaps = misfit(vector) * misfit.sigma
        if not np.isfinite(gaps).all():
            raise NotConverged("The forward problem has no solution at the best fit. Try other starting values.")
        for index in unstated:
            rows = misfit.table_of == index
            # A short column can be fitted exactly, and must not take all the weight.
            least = max(1e-14, 1e-2 * misfit.share(gaps / misfit.sigma)) * misfit.spread[rows]
            misfit.sigma[rows] = np.maximum(math.sqrt(np.mean(gaps[rows] ** 2) / freedom), least)
        if not is_last:
            vector = misfit.descend(vector)
    return vector


def _standard_errors(jacobian: np.ndarray) -> np.ndarray:
    """The roots of the diagonal of (JᵀJ)⁻¹; infinite for an entry that takes part in a null vector of J."""
    lengths = np.linalg.norm(jacobian, axis=0)
    lengths[lengths == 0] = 1
    _, values, directions = np.linalg.svd(jacobian / lengths, full_matrices=False)
    is_seen = values > _RANK_TOLERANCE * values[0]
    errors = np.linalg.norm(directions[is_seen] / values[is_seen, None], axis=0) / lengths
    return np.where(np.linalg.norm(directions[~is_seen], axis=0) > 1e-4, np.inf, errors)


def _report(misfit: ForwardMisfit, vector: np.ndarray) -> Fit:
    parameters, problem = misfit.parameters, misfit.parameters.problem
    errors = _standard_errors(misfit.jacobian(vector, np.arange(len(vector)), central=True))
    gaps, given = misfit.model(vector) - misfit.readings, parameters.given(vector)
    result = misfit.scheme.solve(given, misfit.last)
    grid, values = result.grid, dict(result.values)
    nodes = grid.coordinates(np.arange(grid.size), problem.domain.low)
    for name in parameters.fields:
        values[name] = given(Derivative(name, (0,) * problem.axes.width), nodes).reshape(grid.shape)
    fit = Fit(problem, grid, {name: values[name] for name in problem.fields}, result.method)
    fit._recovered = parameters.fields, given
    for free, error, (name, scale) in zip(vector, errors, parameters.scales.items(), strict=False):
        slope = 1.0 if scale.is_plain else abs(scale.value(free + 1e-4) - scale.value(free - 1e-4)) / 2e-4
        fit.unknowns[name] = FittedValue(float(scale.value(free)), float(error * slope) if slope else math.inf)
    for name, span in parameters.spans.items():
        fit.coefficients[name] = list(map(FittedValue, vector[span].tolist(), errors[span].tolist()))
    for index, observation in enumerate(problem.observations):
        fit.misfit[observation.label] = math.sqrt(np.mean(gaps[misfit.table_of == index] ** 2))
    return fit
