"""Gathering the evidence on one solution."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from pinnkit import reference
from pinnkit.checks.conditions import missing_condition
from pinnkit.checks.error_equation import solve_error_equation
from pinnkit.checks.report import Findings
from pinnkit.checks.windows import solve_by_windows
from pinnkit.problem.binding import bind
from pinnkit.problem.conflicts import contradiction
from pinnkit.training.result import Result
from pinnkit.training.windows import Marched

_POINTS = 2048
# Past this, a change of the size of the solution leaves a residual near rounding.
_MOST_AMPLIFICATION = 1e6

Fields = dict[str, np.ndarray]


class Inquiry:
    """Builds up the findings. Each source of evidence may revise the estimate, object, or leave a note."""

    def __init__(self, result: Result, tolerance: float) -> None:
        if not 0 < tolerance < math.inf:
            raise ValueError(f"tolerance= needs a positive relative error, such as 1e-2; got {tolerance}.")
        self.result, self.problem, self.tolerance = result, result.stated("check"), tolerance
        self.rng = np.random.default_rng([len(result.history), 1])
        self.points = self.problem.sample(_POINTS, self.rng).coordinates
        if not ((domain := self.problem.domain).is_bounded or self.problem.observations):
            window = np.clip(self.problem.centre + np.outer([-5, 5], self.problem.spread), domain.low, domain.high)

            def draw(count: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
                low, high = np.where(np.isinf([low, high]), window, [low, high])
                return low + (high - low) * self.rng.random((count, len(low)))

            self.points = domain.sample(_POINTS, draw).coordinates
        homes = [self.problem.sample(_POINTS // 4, self.rng, home) for home in self.problem.supports.values()]
        self.points = np.concatenate([self.points, *(points.coordinates for points in homes)])
        self.doubts: list[tuple[float, str]] = []
        model = result.model
        if isinstance(model, Marched) and not model.is_whole:
            self.points[:, model.column] = self.rng.uniform(model.edges[0], model.reached, len(self.points))
            self.doubts.append((math.inf, f"The solution ends at t = {model.reached:.6g}. Train for longer."))
        self.rows = {field: home.contains(self.points) for field, home in self.problem.supports.items()}
        self.values = self._within(self._predict(result, self.points))
        self.unique, self.unexplained = True, 0.0
        self.notes: list[str] = []
        self.reference: dict[str, float] = {}
        self.spread: dict[str, float] = {}
        with torch.inference_mode(False), torch.enable_grad():
            if reason := missing_condition(self.problem, next(model.pieces(self.points))[0], self.rng):
                self._not_unique(reason)
            if cause := contradiction(self.problem):
                self.doubts.append((math.inf, cause))
            if loose := [name for name, estimate in result.unknowns.items() if not estimate.determined]:
                self._not_unique(f"Nothing determines {', '.join(loose)}.")
            self._from_posterior() if self.problem.observations else self._from_error_equation()

    def _predict(self, solution: Result | reference.GridSolution, points: np.ndarray) -> Fields:
        return solution.predict(**self.problem.axes.split(points))

    def _within(self, fields: Fields) -> Fields:
        """Of values at all the points, those where each field lives."""
        return {field: values[self.rows.get(field, slice(None))] for field, values in fields.items()}

    def _size(self, field: str, values: np.ndarray) -> float:
        """The root mean square, kept above zero for a field that should vanish."""
        branch, column = self.result.model.locate(field)
        return max(_rms(values), 1e-6 * float(branch.scale[column]))

    def _relative(self, errors: Fields) -> dict[str, float]:
        return {f: _rms(own) / self._size(f, self.values[f] - own) for f, own in self._within(errors).items()}

    def _adopt(self, error: dict[str, float], error_at: Callable[[np.ndarray], Fields], method: str) -> None:
        self.error, self.error_at, self.method = error, error_at, method

    def _not_unique(self, reason: str) -> None:
        if self.unique:
            self.doubts.append((math.inf, f"The solution is not unique. {reason}"))
        self.unique = False

    def _from_error_equation(self) -> None:
        problem, model = self.problem, self.result.model
        if isinstance(model, Marched):
            correction = solve_by_windows(problem, model, self.rng)
        else:
            correction = solve_error_equation(problem, model, self.rng)

        def errors(points: np.ndarray) -> Fields:
            return {field: correction.error(bind(field, problem.names), points) for field in problem.fields}

        self.unexplained = correction.unexplained
        error = self._relative(errors(self.points))
        for field, values in self.values.items():  # what is left is taken to pass straight through
            left = min(self.unexplained, 1.0) * values.std() / self._size(field, values)
            error[field] = math.hypot(error[field], 0.5 * left)
        self._adopt(error, errors, "the linearised error equation")
        if not correction.amplification < _MOST_AMPLIFICATION:
            self._not_unique(
                "The fields can change with next to no change in any residual, or the problem is that "
                "ill-conditioned. Look for a missing condition, or a constant that needs pinning at a point."
            )

    def _from_posterior(self) -> None:
        result = self.result

        def stds(points: np.ndarray) -> Fields:
            return {f: result.posterior.std(bind(f, self.problem.names), points) for f in self.values}

        review = result.review
        self.unexplained = review.physics
        error = {f: _rms(std) / self._size(f, self.values[f]) for f, std in self._within(stds(self.points)).items()}
        self._adopt(error, stds, "the spread of the smooth fields that fit the readings equally well")
        if not result.converged:
            self.doubts.append((math.inf, f"The fit did not converge ({result.status})"))
        for constraint, misfit in result.posterior.misfits.items():
            if misfit.is_structured or misfit.exceeds_noise:
                reason = f"The model misses {constraint.label!r} by more than noise."
                self.doubts.append((review.findings[constraint].relative, reason))

    def compare_with_classical(self, seconds: float) -> None:
        if self.problem.observations or not self.unique:
            return
        target = float(np.clip(0.03 * min(self.error.values()), 1e-12, self.tolerance / 30))
        try:
            classical = reference.converged(self.problem, tolerance=target, seconds=seconds)
        except reference.NotUnique as error:
            self._not_unique(str(error))
            return
        except (reference.OutOfReach, reference.NotConverged) as error:
            self.notes.append(f"No classical comparison: {str(error).removesuffix(' Use pk.solve.')}")
            return

        def differences(points: np.ndarray) -> Fields:
            mine, theirs = self._predict(self.result, points), self._predict(classical, points)
            return {field: mine[field] - theirs[field] for field in mine}

        self.reference = self._relative(differences(self.points))
        own = max(classical.error.values())
        if own < min(0.3 * max(self.reference.values()), 0.1):
            self._adopt(self.reference, differences, f"a {classical.method} solution that is good to {own:.0e}")
        else:
            self.notes.append(f"The {classical.method} solution is only good to {own:.0e}.")
        # An independent solution caps what the unexplained residual can hide.
        self.unexplained = min(self.unexplained, (own + max(self.reference.values())) / 2)

    def compare_with_seeds(self, others: Sequence[Result]) -> None:
        for other in others:
            theirs = self._within(self._predict(other, self.points))
            for field, values in self.values.items():
                difference = _rms(values - theirs[field]) / self._size(field, values)
                self.spread[field] = max(self.spread.get(field, 0.0), difference)
        if self.spread:
            remedy = "Train for longer, or add conditions or readings."
            self.doubts.append((max(self.spread.values()) / 3, f"Other seeds give other solutions. {remedy}"))

    def findings(self) -> Findings:
        review = self.result.review
        doubts = [
            (e, f"The estimated error of {f} is over the tolerance. Train for longer.") for f, e in self.error.items()
        ]
        hidden = (
            f"A relative residual of {self.unexplained:.0e} could not be traced to an error, and may hide a larger one."
        )
        doubts = [*self.doubts, *doubts, (2 * self.unexplained, hidden)]
        residuals = {c.label: (finding.relative, finding.trained) for c, finding in review.findings.items()}
        notes = [
            f"{label!r} is {fresh / max(trained, 1e-300):.0e} times worse at fresh points: it needs more points."
            for label, (fresh, trained) in residuals.items()
            if fresh > max(10 * trained, self.tolerance / 100)
        ]
        return Findings(
            self.problem, self.tolerance, self.error, self.method, residuals, self.unique, doubts,
            notes + self.notes, self.error_at, self.reference, self.spread,
        )  # fmt: skip


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
