"""Gathering the evidence on one solution. `converged`, `status` and `check()` all read this."""

import copy
import math
from collections.abc import Iterator

import numpy as np

from pinnkit import reference
from pinnkit.checks.branches import other_solution
from pinnkit.checks.conditions import missing_condition
from pinnkit.checks.error_equation import MOST_AMPLIFICATION
from pinnkit.checks.estimates import ErrorEstimate, FromReadings, FromResiduals, with_gradients
from pinnkit.checks.far_field import far_error, feature_too_far
from pinnkit.checks.measure import CLEAR, Measure
from pinnkit.checks.obstacles import Obstacle
from pinnkit.inference.result import Result
from pinnkit.model import obstacle_to_marching
from pinnkit.problem import Problem, bind, contradiction, is_linear

_REFINED_RICHNESS = 2.5
_AGREEMENT = 2.0  # two estimates agree within this factor


def _faults_of_statement(problem: Problem) -> Iterator[str]:
    if cause := contradiction(problem):
        yield cause
    if many := next((feature for feature in problem.features if feature.has_unlisted), None):
        yield f"{many}, and more like it than can be followed. Solve a shorter stretch, or average them."
    if far := feature_too_far(problem):
        yield f"{far}, too far out to be checked. Take it into zone=, or leave that out."


class Inquiry:
    """The evidence does not depend on a tolerance.

    faults: what no tolerance excuses.
    estimated, traced: by field, the relative error by the `estimate`, and the part of that whose sign is known.
    far: the error beyond the measured range of an unbounded axis, and what to say of it.
    reference, spread: by field, the difference from a classical solution, and from those of other seeds.
    """

    @with_gradients
    def __init__(self, result: Result) -> None:
        self.result, self.problem = result, result.stated("check")
        problem, model = self.problem, result.model
        self.rng = np.random.default_rng([len(result.history), 1])
        self.measure, self.faults = Measure(result, self.rng), list(_faults_of_statement(problem))
        self.reference: dict[str, float] = {}
        self.spread: dict[str, float] = {}
        self.unique, self.is_refined, self.is_disputed, self.confirmation, self.note = True, False, False, "", ""
        if reason := missing_condition(problem, model.windows[0], self.rng):
            self._not_unique(reason)
        if loose := [name for name, estimate in result.unknowns.items() if not estimate.determined]:
            self._not_unique(f"Nothing determines {', '.join(loose)}.")
        if problem.observations:
            self._adopt(FromReadings(result.posterior))
        else:
            self._solve_error_equation(1.0)
            self._look_for_branches()

    def of(self, result: Result) -> "Inquiry":
        """The same evidence, for the same model after training has stopped for another reason."""
        other = copy.copy(self)
        other.result = result
        return other

    @property
    def error(self) -> dict[str, float]:
        """Of two estimates that disagree, the larger. A large error far out shows that the truth varies there."""
        least = min(self.far[0], 1) if self.far[0] > CLEAR else 0.0
        return {f: max(own, least, self.reference[f] if self.is_disputed else 0) for f, own in self.estimated.items()}

    @property
    def obstacle(self) -> Obstacle | None:
        if not isinstance(self.estimate, FromResiduals):
            return None
        return max(self.estimate.corrections, key=lambda correction: correction.residual).obstacle

    def _not_unique(self, reason: str) -> None:
        if self.unique:
            self.faults.append(f"The solution is not unique. {reason}")
        self.unique = False

    def _adopt(self, estimate: ErrorEstimate) -> None:
        problem, measure = self.problem, self.measure
        parts = {f: estimate.at(bind(f, problem.names), sample.points) for f, sample in measure.samples.items()}
        self.estimate, self.estimated = estimate, {f: measure.relative(f, *own) for f, own in parts.items()}
        self.traced = {field: measure.relative(field, signed) for field, (signed, _) in parts.items()}
        self._constant_fields = [field for field, own in parts.items() if measure.is_constant(field, *own)]
        is_closed = problem.domain.is_bounded or problem.observations
        self.far = (0.0, "") if is_closed else far_error(measure, estimate, self.rng)

    def _solve_error_equation(self, richness: float) -> None:
        estimate = FromResiduals.of(self.problem, self.result.model, self.rng, richness)
        in_data = set(map(id, self.problem.features))
        if steep := [f for own in estimate.corrections for f in own.problem.features if id(f) not in in_data]:
            self.measure = Measure(self.result, self.rng, steep)  # a thin layer may hold all of the error
        self._adopt(estimate)
        if max(correction.amplification for correction in estimate.corrections) < MOST_AMPLIFICATION:
            return
        if self.unique and self.problem.axes.width == 1 and not obstacle_to_marching(self.problem):
            # Enough initial values always determine such a solution.
            more = "more " * bool(self.result.windows)
            self.faults.append(f"Errors grow too much for one network to be checked. Solve it with {more}windows=.")
            return
        is_unsettled = max(own.residual for own in estimate.corrections) > CLEAR and not is_linear(self.problem)
        other_cause = " Or this is too far from a solution to tell: try another seed." * is_unsettled
        self._not_unique(
            "The fields can change with next to no change in any residual, or the problem is that "
            "ill-conditioned. Look for a missing condition, or a constant that needs pinning at a point." + other_cause
        )

    def _may_branch(self) -> bool:
        is_steady = all(constraint.kind != "initial" for constraint in self.problem.constraints)
        return is_steady and not self.problem.unknowns and not is_linear(self.problem)

    def _look_for_branches(self) -> None:
        problem = self.problem
        is_trivial = self._constant_fields and not self.faults and max(self.error.values()) < CLEAR
        if not (is_trivial and self._may_branch()):
            return
        if found := other_solution(problem, self.result.model.windows[0], self._constant_fields, self.rng):
            field, value, point = found
            rounded = np.array([[float(f"{coordinate:.4g}") for coordinate in point]])
            reading = {axis: own.tolist() for axis, own in problem.axes.split(rounded).items()}
            reading = {axis: reading[axis] for axis in problem.names.inputs[field]} | {field: [float(f"{value:.3g}")]}
            self._not_unique(
                f"{field} is constant in it, and reaches {value:.3g} in another. For that one, solve with "
                f"pk.Observations({reading}) added, and then without it by solve(problem, earlier.model)."
            )

    def is_undecided(self, tolerance: float) -> bool:
        """Whether only the part of the error that could not be traced is over a tolerance."""
        return not self.faults and max(self.traced.values()) < tolerance < max(self.estimated.values())

    @with_gradients
    def refine(self) -> None:
        """Solve the error equation again in a richer basis, once."""
        if isinstance(self.estimate, FromResiduals) and not self.is_refined:
            self.is_refined = True
            self._solve_error_equation(_REFINED_RICHNESS)

    def compare_with_classical(self, seconds: float, tolerance: float) -> None:
        """An independent estimate. If it disputes the error equation's, that is refined, and then both stand."""
        if self.problem.observations or self.faults or self.confirmation or self.is_disputed:
            return
        target = float(np.clip(0.03 * min(self.estimated.values()), 1e-12, tolerance / 30))
        try:
            classical = reference.converged(self.problem, tolerance=target, seconds=seconds)
        except reference.NotUnique as error:
            self._not_unique(str(error))
            return
        except (reference.OutOfReach, reference.NotConverged) as error:
            self.note = f"No classical comparison: {str(error).removesuffix(' Use pk.solve.')}"
            return
        samples, split = self.measure.samples, self.problem.axes.split
        theirs = {f: classical.predict(**split(sample.points.coordinates))[f] for f, sample in samples.items()}
        flat = {f for f, sample in samples.items() if np.ptp(theirs[f]) < 1e-6 * np.ptp(sample.values)}
        if flat - {*self._constant_fields} and max(self.estimated.values()) < CLEAR and self._may_branch():
            self.note = "No classical comparison: that solver found the constant solution, which this one branches off."
            return
        self.reference = {f: self.measure.relative(f, sample.values - theirs[f]) for f, sample in samples.items()}
        own, difference = max(classical.error.values()), max(self.reference.values())

        def disagrees() -> bool:
            mine = max(self.estimated.values())
            return not (difference - 3 * own) / _AGREEMENT <= mine <= _AGREEMENT * (difference + 3 * own) + 1e-11

        if disagrees():
            self.refine()
        self.is_disputed, name = disagrees(), f"a {classical.method} solution that is good to {own:.0e}"
        if self.is_disputed:
            self.note = (
                f"Two estimates disagree: the error equation gives {max(self.estimated.values()):.1e}, and the "
                f"difference from {name} is {difference:.1e}. The larger one counts."
            )
            are_two = difference > CLEAR > max(self.estimated.values()) and not is_linear(self.problem)
            self.note += " They may be two solutions of a nonlinear problem." * are_two
        elif own < 0.3 * difference:
            self.confirmation, self.note = f", and agrees with {name}", ""
        elif math.isfinite(own):
            self.note = f"The {classical.method} solution is only good to {own:.0e}."
        else:
            self.note, self.reference = "No classical comparison: its grids did not begin to agree in the time.", {}

    def compare_with(self, other: Result) -> None:
        """The solution of another seed."""
        for field, sample in self.measure.samples.items():
            theirs = other.model_values(sample.points.coordinates)[field]
            self.spread[field] = max(self.spread.get(field, 0.0), self.measure.relative(field, sample.values - theirs))
