"""The structure of a problem as a grid sees it: what each residual reads, and what it is solved for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

from pinnkit.geometry import TIME, Box, Points
from pinnkit.problem import Constraint, Problem
from pinnkit.reference.errors import NotUnique, OutOfReach
from pinnkit.reference.pointwise import Derivative, Pointwise

MOST_AXES = 3
_TRIAL_POINTS = 48
_ABSENT = -1000  # the order of a field in an equation that lacks it: no pairing can afford it


@dataclass(frozen=True, eq=False)
class Residual:
    """One component of a constraint, with the derivatives of the solved fields that it depends on."""

    constraint: Constraint
    component: int
    reads: frozenset[Derivative]

    def order(self, field: str | None = None, column: int | None = None) -> int:
        """The highest derivative of one field or of any, along one column or in all."""
        orders = [read.orders for read in self.reads if field in (None, read.owner)]
        return max((sum(o) if column is None else o[column] for o in orders), default=_ABSENT)


def made_up(derivative: Derivative, points: np.ndarray) -> np.ndarray:
    """Positive values of many sizes, with nothing special about them, to show what a residual depends on."""
    seed = [*derivative.owner.encode(), *derivative.orders]
    return 10 ** np.random.default_rng(seed).uniform(-2, 3, len(points))


def trial_points(constraint: Constraint) -> Points:
    """Points spread over a constraint's place, or all of them where it is a finite set."""
    rng = np.random.default_rng(0)
    draw = lambda count, low, high: low + (high - low) * rng.random((count, len(low)))
    return constraint.fixed or constraint.place.sample(_TRIAL_POINTS, draw)


def require_a_grid(problem: Problem) -> None:
    """Refuse what no solver here can take, whether forward or inverse."""
    if not isinstance(problem, Problem):
        raise TypeError(f"Expected a pk.Problem; got {problem!r}.")
    if not isinstance(problem.domain, Box):
        raise OutOfReach(f"The domain {problem.domain} is not a box, and a grid fits only a box. Use pk.solve.")
    if problem.axes.parameters:
        names = sorted(problem.axes.parameters)
        raise OutOfReach(f"The domain has the parameter axes {names}. Fix their values, or use pk.solve.")
    if any(c.kind == "integral" for c in problem.constraints) or any(f.transform for f in problem.fields.values()):
        raise OutOfReach("The classical solvers take no integral conditions and no transforms. Use pk.solve.")
    if not problem.domain.is_bounded:
        raise OutOfReach("The domain is unbounded, and a grid needs finite ends. Use pk.solve.")
    if (width := problem.axes.width) > MOST_AXES:
        reason = f"The domain has {width} axes, and a grid over more than {MOST_AXES} is too large."
        raise OutOfReach(f"{reason} Use pk.solve.")
    if laws := [field for field in problem.fields if problem.names.is_law(field)]:
        raise OutOfReach(f"The fields {laws} are laws of other fields, which have no place on a grid. Use pk.solve.")
    if not problem.equations:
        raise OutOfReach("The problem has no equation inside the domain. Use pk.solve.")
    if local := [c.name for c in problem.equations if c.term.on is not None and not _fills_domain(c, problem)]:
        raise OutOfReach(f"The equations {local} hold on only a part of the domain. Use pk.solve.")


def _fills_domain(equation: Constraint, problem: Problem) -> bool:
    return bool(equation.place.contains(problem.sample(1024, np.random.default_rng(0)).coordinates).all())


def _best_pairs(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns, each used once, with the highest total score."""
    if scores.size == 1:
        return np.zeros(1, np.intp), np.zeros(1, np.intp)
    return scipy.optimize.linear_sum_assignment(scores, maximize=True)


class Statement:
    """The equations and conditions for some `fields`. Any other field, and any unknown, must be given."""

    def __init__(self, problem: Problem, fields: Sequence[str], extra: Sequence[Constraint] = ()) -> None:
        self.problem, self.domain, self.fields = problem, problem.domain, list(fields)
        self.time = problem.axes.columns(TIME)[0] if TIME in problem.axes else None
        self.linear: set[Constraint] = set()
        self.breaks: set[str] = set()  # a "jump" or "kink" at some value of a field, whose place no scan can know
        self.equations: list[Residual] = []
        self.conditions: list[Residual] = []
        for constraint in (*problem.constraints, *extra):
            if constraint.kind != "observation":
                group = self.equations if constraint.kind == "equation" else self.conditions
                group += [residual for residual in self._components(constraint) if residual.reads]
        self._pairings: dict[int | None, tuple[list[str], np.ndarray]] = {}

    @staticmethod
    def forward(problem: Problem) -> "Statement":
        """The statement of a problem with nothing to recover."""
        require_a_grid(problem)
        partial = [f for f, axes in problem.names.inputs.items() if set(axes) != set(problem.axes)]
        if problem.unknowns or partial:
            raise OutOfReach(
                f"The equations do not determine {[*problem.unknowns, *partial]} on a grid. "
                "Use pk.reference.invert with observations, or pk.solve."
            )
        return Statement(problem, list(problem.fields)).square()

    def square(self) -> "Statement":
        """Itself, once each field is known to have an equation."""
        counts = f"There are {len(self.equations)} equations for the {len(self.fields)} fields {self.fields}."
        if len(self.equations) > len(self.fields):
            raise OutOfReach(f"{counts} A grid solver needs one for each. Drop the rest, or use pk.solve.")
        if len(self.equations) < len(self.fields):
            raise self.not_unique(f"{counts} Add an equation.")
        if self.pairing(None)[1].min() < 0:
            raise self.not_unique(f"No equation is left to determine one of {self.fields}. Add one.")
        return self

    def _components(self, constraint: Constraint) -> list[Residual]:
        function = Pointwise(constraint, trial_points(constraint), self.fields)
        residuals, slopes = self.trial(function)
        is_linear, breaks = function.inspect(made_up)
        self.breaks |= breaks
        if is_linear:
            self.linear.add(constraint)
        # One component's NaN leaks into the slopes of the others, so it counts only for its own.
        depends = np.where(np.isnan(slopes), np.isnan(residuals)[:, None], slopes != 0).any(axis=2)
        return [
            Residual(constraint, component, frozenset(function.derivatives[i] for i in np.flatnonzero(row)))
            for component, row in enumerate(depends)
        ]

    def trial(self, function: Pointwise) -> tuple[np.ndarray, np.ndarray]:
        """The residuals and slopes of a function at made-up values."""
        values = [made_up(derivative, function.points.coordinates) for derivative in function.derivatives]
        return function.linearise(values, made_up)

    @property
    def is_linear(self) -> bool:
        return all(residual.constraint in self.linear for residual in (*self.equations, *self.conditions))

    @property
    def evolves(self) -> bool:
        return self.time is not None and self.order(None, self.time) > 0

    def order(self, field: str | None = None, column: int | None = None) -> int:
        return max(0, *(equation.order(field, column) for equation in self.equations))

    def pairing(self, column: int | None) -> tuple[list[str], np.ndarray]:
        """Each equation's own field along a column, and its order in that field.

        The pairing with the largest sum of orders gives the order of the system, and so the number of
        conditions that the axis needs.
        """
        if column not in self._pairings:
            orders = np.array([[e.order(field, column) for field in self.fields] for e in self.equations])
            overall = np.array([[e.order(field) for field in self.fields] for e in self.equations])
            rows, partners = _best_pairs(orders + overall / 100)
            self._pairings[column] = [self.fields[i] for i in partners], orders[rows, partners]
        return self._pairings[column]

    def wraps(self, column: int) -> bool:
        """Whether every field that is differentiated along a column is periodic in it."""
        seams = [c for c in self.conditions if c.constraint.shift is not None and c.constraint.shift[column]]
        periodic = {read.owner for seam in seams for read in seam.reads}
        return bool(periodic) and all(f in periodic or not self.order(f, column) for f in self.fields)

    @cached_property
    def typical(self) -> np.ndarray:
        """A starting value for each field: its guess, or the mean of the values stated for it."""
        stated: dict[str, list[float]] = {field: [] for field in self.fields}
        for constraint in dict.fromkeys(c.constraint for c in self.conditions if c.constraint.shift is None):
            for part in constraint.parts:
                if (quantity := part.stated) and not quantity.order() and part.target:
                    values = part.target.at(self.problem.names, trial_points(constraint))
                    stated.get(quantity.owner, []).append(values.mean())
        starts = []
        for field in (self.problem.fields[name] for name in self.fields):
            mean = np.mean(stated[field.name] or [0.0]) if field.guess is None else field.guess
            starts.append(1.0 if field.positive and mean <= 0 else mean)
        return np.array(starts)

    def not_unique(self, reason: str) -> OutOfReach:
        """The error for missing terms. Observations may stand in for them, though not on a forward grid."""
        if self.problem.observations:
            return OutOfReach(
                f"Without the observations the solution is not determined. {reason} To use the observations, "
                "call pk.reference.invert (for constants, fields and initial states) or pk.solve."
            )
        return NotUnique(f"The solution is not unique. {reason}")
