"""What an inverse problem leaves open, as one vector of unbounded numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinnkit.geometry import unknown_name
from pinnkit.problem import Bound, Constraint, Part, Problem, Quantity, Term
from pinnkit.reference.bases import DEFAULT_MODES, Series
from pinnkit.reference.errors import OutOfReach
from pinnkit.reference.initial import needed_at_start
from pinnkit.reference.levels import whole_number
from pinnkit.reference.pointwise import Derivative, Given
from pinnkit.reference.statement import Statement, trial_points

MOST_PARAMETERS = 300  # each costs one solve per iteration


@dataclass(frozen=True)
class Scale:
    """Maps the whole real line onto an unknown's open interval."""

    low: float
    high: float

    def value(self, free: float) -> float:
        if math.isfinite(self.high - self.low):
            return self.low + (self.high - self.low) * (1 + math.tanh(free / 2)) / 2
        if math.isfinite(self.low):
            return self.low + math.exp(min(free, 700))
        return self.high - math.exp(min(free, 700)) if math.isfinite(self.high) else free

    def free(self, value: float) -> float:
        if math.isfinite(self.high - self.low):
            return math.log((value - self.low) / (self.high - value))
        return value if self.is_plain else math.log(min(value - self.low, self.high - value))

    @property
    def is_plain(self) -> bool:
        return math.isinf(self.low) and math.isinf(self.high)


class ParameterVector:
    """The vector holds the constants first, then the coefficients of each unknown field and initial state.

    `statement` is the forward problem that remains once these are given. An initial state is named
    "u(0)" or "u_t(0)"; `basis` and `modes` may be dicts by that name or by field.
    """

    def __init__(self, problem: Problem, basis: Any, modes: Any) -> None:
        self.problem, self._options = problem, {"basis": basis, "modes": modes}
        self.scales = {name: Scale(*unknown.limits) for name, unknown in problem.unknowns.items()}
        self.series: dict[str, Series] = {}
        self.spans: dict[str, slice] = {}
        self._starts = [self.scales[name].free(unknown.initial) for name, unknown in problem.unknowns.items()]
        self._typical = [abs(unknown.initial) or 1.0 for unknown in problem.unknowns.values()]
        solved = _solved_fields(problem)
        self.statement = Statement(problem, solved).square()
        self.fields = [name for name in problem.fields if name not in solved]
        for name in self.fields:
            self._add_field(name)
        initial = [self._add_initial_state(derivative) for derivative in self._unstated_at_start()]
        self.statement = Statement(problem, solved, initial)
        self.start = np.array(self._starts, dtype=float)
        offered = [*self.series, *(name.split("(")[0] for name in self.series)]
        for option, choice in self._options.items():
            if isinstance(choice, Mapping) and (strangers := [key for key in choice if key not in offered]):
                raise ValueError(f"{option}=: {unknown_name(str(strangers[0]), offered, 'unknown function')}")
        if not len(self.start):
            raise OutOfReach("The problem leaves nothing to recover. Use chebyshev or another forward solver.")

    def given(self, vector: np.ndarray) -> Given:
        vector = vector.copy()
        constants = {name: scale.value(vector[i]) for i, (name, scale) in enumerate(self.scales.items())}

        def at(derivative: Derivative, points: np.ndarray) -> np.ndarray:
            if (name := derivative.owner) in constants:
                return np.full(len(points), constants[name])
            return self.series[name].at(vector[self.spans[name]], derivative.orders, points)

        return at

    def sizes(self, vector: np.ndarray) -> np.ndarray:
        """A natural size for each entry, from which a difference step is taken."""
        sizes = np.array(self._typical)
        for i, scale in enumerate(self.scales.values()):
            sizes[i] = max(abs(vector[i]), 1e-3 * sizes[i]) if scale.is_plain else 1
        for name, span in self.spans.items():
            if not self.series[name].positive:
                sizes[span] = np.abs(vector[span]).max() or sizes[span]
        return sizes

    def _option(self, option: str, name: str) -> Any:
        choice = self._options[option]
        return choice.get(name, choice.get(name.split("(")[0])) if isinstance(choice, Mapping) else choice

    def _add(self, name: str, defaults: dict[int, str], start: float, size: float, positive: bool) -> None:
        basis, modes = self._option("basis", name), self._option("modes", name)
        if basis is not None and basis not in list(DEFAULT_MODES):
            raise ValueError(f"basis= needs one of {', '.join(DEFAULT_MODES)}; got {basis!r}.")
        bases = [basis or default for default in defaults.values()]
        counts = [DEFAULT_MODES[b] if modes is None else whole_number("modes=", modes, 1) for b in bases]
        series = self.series[name] = Series(self.problem.domain, list(defaults), bases, counts, positive)
        if len(self._starts) + series.size > MOST_PARAMETERS:
            raise OutOfReach(
                f"{name} needs {series.size} coefficients, and the limit is {MOST_PARAMETERS} in all, since "
                "each costs a solve per iteration. Lower modes=, or use pk.solve."
            )
        self.spans[name] = slice(len(self._starts), len(self._starts) + series.size)
        self._starts += series.constant(start).tolist()
        self._typical += [1.0 if positive else size or 1.0] * series.size

    def _add_field(self, name: str) -> None:
        field, axes = self.problem.fields[name], self.problem.axes
        columns = [column for axis in self.problem.names.inputs[name] for column in axes.columns(axis)]
        readings = self._readings_of(name)
        # A coefficient of zero could leave the equation without its highest derivative.
        start = field.guess if field.guess is not None else np.median(readings[1]) if readings else 1.0
        start = 1.0 if field.positive and start <= 0 else float(start)
        self._add(name, dict.fromkeys(columns, "chebyshev"), start, abs(start), field.positive)

    def _unstated_at_start(self) -> list[Derivative]:
        statement, time = self.statement, self.statement.time
        if time is None or statement.wraps(time):
            return []
        on_faces = [c for c in statement.conditions if c.constraint.place.dimension == self.problem.axes.width - 1]
        stated = [c for c in on_faces if not np.ptp(trial_points(c.constraint).coordinates[:, time])]
        reads = {read for condition in stated for read in condition.reads}
        lacking = statement.pairing(time)[1].sum() - len(stated)
        return [d for d in needed_at_start(statement) if d not in reads][: max(lacking, 0)]

    def _add_initial_state(self, derivative: Derivative) -> Constraint:
        statement, domain, field = self.statement, self.problem.domain, derivative.owner
        time, order = self.problem.axes.columns("t")[0], sum(derivative.orders)
        name, quantity = f"{field}{'_t' * order}(0)", Quantity("derivative", field, (time,) * order)
        ends = "sines" if self._vanishes_on_boundary(field) else "chebyshev"
        defaults = {c: "fourier" if statement.wraps(c) else ends for c in self.problem.axes.space_columns}
        start, size = 0.0 if order else float(statement.typical[statement.fields.index(field)]), 1.0
        if readings := self._readings_of(field):
            times, values = readings[0][:, time], readings[1]
            start = 0.0 if order else float(values[times == times.min()].mean())
            size = np.abs(values).max() / (domain.high[time] - domain.low[time]) ** order
        self._add(name, defaults, start, size, positive=False)
        difference = Bound(lambda now, start: now - start, {"now": quantity, "start": Quantity("derivative", name)})
        place = domain.face(t=domain.low[time])
        return Constraint(name, "initial", Term(), self.problem.names, place, [Part([difference])], ())

    def _readings_of(self, field: str) -> tuple[np.ndarray, np.ndarray] | None:
        for observation in self.problem.observations:
            if observation.readings and observation.parts[0].stated == Quantity("derivative", field):
                return observation.readings.coordinates, observation.readings.values
        return None

    def _vanishes_on_boundary(self, field: str) -> bool:
        """Whether every condition on a field sets its value to zero, as each sine does."""
        for condition in self.statement.conditions:
            constraint = condition.constraint
            if constraint.kind == "boundary" and condition.order(field) >= 0:
                targets = [part.target for part in constraint.parts if part.stated == Quantity("derivative", field)]
                if condition.order() or not targets:
                    return False
                if targets[0] and targets[0].at(constraint.names, trial_points(constraint)).any():
                    return False
        return True


def _solved_fields(problem: Problem) -> list[str]:
    """As many fields as there are equations: those on all axes with the highest derivatives."""
    whole = [name for name, axes in problem.names.inputs.items() if set(axes) == set(problem.axes)]
    if not whole:
        raise OutOfReach("No field depends on all the axes, so there is nothing to solve for. Use pk.solve.")
    statement = Statement(problem, whole)
    chosen = sorted(whole, key=lambda name: -statement.order(name))[: len(statement.equations)]
    return [name for name in whole if name in chosen]
