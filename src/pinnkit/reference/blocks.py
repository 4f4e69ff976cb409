"""One constraint's rows of the discrete system."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnkit.geometry import Points
from pinnkit.problem import Constraint
from pinnkit.reference.errors import OutOfReach
from pinnkit.reference.grid import Grid, as_matrix
from pinnkit.reference.lines import Rule
from pinnkit.reference.pointwise import Given, Pointwise
from pinnkit.reference.statement import Statement

type Index = np.ndarray | slice
Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # a matrix's rows, columns and values


@dataclass(frozen=True)
class Frame:
    """How a march sees the unknown state U: at `time`, time derivative k is gains[k] U + offsets[k]."""

    time: float | None = None
    gains: tuple[float, ...] = (1.0,)
    offsets: tuple[np.ndarray, ...] = ()

    def levels(self, state: np.ndarray) -> list[np.ndarray]:
        """The state's time derivatives. With no offsets, there is only the state itself."""
        return [gain * state + offset for gain, offset in zip(self.gains, self.offsets, strict=False)] or [state]


@dataclass(frozen=True)
class Output:
    """One component, at the `kept` ones of its block's points, fills these `rows`."""

    component: int
    kept: Index
    rows: Index


@dataclass(eq=False)
class RowBlock:
    """A constraint at some nodes of a grid, or at points between them if `nodes` is None."""

    statement: Statement
    grid: Grid
    constraint: Constraint
    points: Points
    nodes: np.ndarray | None
    outputs: Sequence[Output]
    evolves: bool  # whether it holds a time derivative that a march supplies

    def __post_init__(self) -> None:
        statement, grid, constraint = self.statement, self.grid, self.constraint
        self.function = Pointwise(constraint, self.points, statement.fields)
        self.is_linear = constraint in statement.linear
        self._time = None if statement.time in grid.columns else statement.time
        derivatives = self.function.derivatives
        starts = [statement.fields.index(derivative.owner) * grid.size for derivative in derivatives]
        self._spans = [slice(start, start + grid.size) for start in starts]
        self._levels = [0 if self._time is None else d.orders[self._time] for d in derivatives]
        arguments = [quantity for bound in constraint.functions for quantity in bound.arguments.values()]
        reads_time = any(q.kind == "coordinate" and self._time in q.columns for q in arguments)
        has_given_field = any(other.owner not in statement.problem.unknowns for other in self.function.others)
        self._is_timed = self._time is not None and (reads_time or has_given_field)
        self._setting: tuple | None = None
        self.slopes = np.empty(0)

    def prepare(self, frame: Frame, given: Given) -> bool:
        """Move to a frame. Returns whether the slopes of a linear block have changed."""
        self._given = given
        # A derivative that the frame lacks belongs to a component that another block evaluates.
        self.gains = [frame.gains[k] if k < len(frame.gains) else 0.0 for k in self._levels]
        setting = (frame.time if self._is_timed else None, given if self.function.others else None)
        if setting == self._setting:
            return False
        self._setting, before = setting, self.slopes
        if self._is_timed and self._time is not None and frame.time is not None:
            self.function.move(self._time, frame.time)
        if not self.is_linear:
            return False
        self._source, self.slopes = self.function.linearise(None, given)
        if not np.isfinite(self._source.sum() + self.slopes.sum()):
            self._require_finite()
        return not np.array_equal(before, self.slopes)

    def _require_finite(self) -> None:
        for output in self.outputs:
            if not (finite := np.isfinite(self._source[output.component, output.kept])).all():
                point = self.points[output.kept].coordinates[finite.argmin()].tolist()
                raise OutOfReach(
                    f"Term {self.constraint.name!r} is NaN or infinite at the node {point}. Multiply a "
                    "singular equation through, as in r * u_rr + u_r, or state a condition there."
                )

    @cached_property
    def rules(self) -> list[Rule]:
        """How each derivative is taken from its field's values at the nodes."""
        return [self._rule(derivative.orders) for derivative in self.function.derivatives]

    def _rule(self, orders: tuple[int, ...]) -> Rule:
        if self.nodes is None:
            return self.grid.derivative_between(orders, self.points.coordinates)
        columns, weights = self.grid.derivative(orders, self.nodes)
        if self.constraint.shift is None:
            return columns, weights
        axis = self.grid.columns.index(int(self.constraint.shift.argmax()))
        across = self.grid.derivative(orders, self.nodes + (self.grid.shape[axis] - 1) * self.grid.strides[axis])
        return np.hstack([columns, across[0]]), np.hstack([weights, -across[1]])

    @cached_property
    def _matrices(self) -> list:
        return [as_matrix(rule, self.grid.size) for rule in self.rules]

    def values(self, levels: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each derivative at the points, from the state's time derivatives."""
        return [
            matrix @ levels[min(level, len(levels) - 1)][span]
            for matrix, level, span in zip(self._matrices, self._levels, self._spans, strict=True)
        ]

    def residuals(self, levels: Sequence[np.ndarray] | None) -> np.ndarray:
        """`(size, N)`. No levels means zero fields, which only a linear block takes."""
        if levels is None:
            return self._source
        if not self.is_linear:
            return self.function.residuals(self.values(levels), self._given)
        return sum((self.slopes[:, i] * value for i, value in enumerate(self.values(levels))), self._source)

    def linearise(self, levels: Sequence[np.ndarray]) -> None:
        if not self.is_linear:
            self.slopes = self.function.linearise(self.values(levels), self._given)[1]

    def entries(self) -> Iterator[Entries]:
        """The Jacobian's rows, columns and values. Entries at the same place add up."""
        for output in self.outputs:
            rows = np.r_[output.rows]
            for i, (columns, weights) in enumerate(self.rules):
                slope = self.gains[i] * self.slopes[output.component, i, output.kept]
                if slope.any():
                    read, values = columns[output.kept] + self._spans[i].start, slope[:, None] * weights[output.kept]
                    yield rows.repeat(columns.shape[1]), read.ravel(), values.ravel()
