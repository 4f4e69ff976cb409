"""The two faces across one axis of a grid: which conditions hold there, and whether they are enough."""

import numpy as np

from pinnkit.geometry import Points
from pinnkit.problem import Constraint
from pinnkit.reference.errors import OutOfReach
from pinnkit.reference.grid import Grid
from pinnkit.reference.pointwise import Pointwise
from pinnkit.reference.statement import Statement, trial_points

_TRIAL_TIMES = 33


class Faces:
    """Side 0 is the low end of the axis and side 1 the high end. Each has one node per grid line."""

    def __init__(self, statement: Statement, grid: Grid, axis: int) -> None:
        self.statement, self.grid, self.axis, self.column = statement, grid, axis, grid.columns[axis]
        self.domain = statement.domain
        self._first = grid.face(axis)
        self.count = len(self._first)
        self.points = [self._points(side) for side in (0, 1)]
        self.inner = self._is_off_edges(self.points[0].coordinates, grid.columns)

    def nodes(self, side: int, depth: np.ndarray | int = 0) -> np.ndarray:
        """The nodes `depth` layers in from a side."""
        layer = self.grid.shape[self.axis] - 1 - depth if side else depth
        return self._first + layer * self.grid.strides[self.axis]

    def _points(self, side: int) -> Points:
        points = Points.inside(self.grid.coordinates(self.nodes(side), self.domain.low))
        points.normals[:, self.column] = 2 * side - 1
        return points

    def _is_off_edges(self, coordinates: np.ndarray, columns: list[int]) -> np.ndarray:
        gaps = np.minimum(coordinates - self.domain.low, self.domain.high - coordinates)
        return (gaps > self.domain.margin)[:, [c for c in columns if c != self.column]].all(axis=1)

    def held(self, constraint: Constraint, side: int) -> np.ndarray:
        """The nodes of a side where a condition holds."""
        coordinates = self.points[side].coordinates
        if (listed := constraint.fixed) is not None:  # listed points stand for the faces that they lie on
            gaps = np.abs(listed.coordinates[:, self.column] - coordinates[0, self.column])
            off_edges = self._is_off_edges(listed.coordinates, list(range(self.domain.axes.width)))
            if not (off_edges & (gaps <= self.domain.margin[self.column])).any():
                return np.zeros(self.count, dtype=bool)
        # A small step along the face parts it from its neighbours at an edge, and settles a node on the
        # very border between two parts of it.
        step = 4 * self.domain.margin * (np.arange(self.domain.axes.width) != self.column)
        nudged = self.grid.inward(coordinates, step)
        if (time := self.statement.time) is None or time in self.grid.columns:
            return constraint.place.contains(nudged)
        moments = np.tile(nudged, (_TRIAL_TIMES, 1))
        span = self.domain.low[time] + step[time], self.domain.high[time] - step[time]
        moments[:, time] = np.linspace(*span, _TRIAL_TIMES).repeat(self.count)
        held = constraint.place.contains(moments).reshape(_TRIAL_TIMES, -1)
        if (held != held[0]).any():
            raise OutOfReach(
                f"The place of term {constraint.name!r} changes with time, and crank_nicolson keeps one set "
                "of conditions. Put the switch inside one term's function, or use chebyshev or pk.solve."
            )
        return held[0]

    def require_enough(self, lacking: np.ndarray, covered: np.ndarray) -> None:
        """Raise if conditions are missing. A grid would hide that: its one-sided rows act as conditions.

        `lacking` counts the missing ones on each line; `covered` marks the nodes of each side that have any.
        """
        statement, label = self.statement, self.domain.axes.labels[self.column]
        order = statement.pairing(self.column)[1].sum()
        if (inflow := self._inflow()) is not None:
            missing = (inflow & ~covered).any(axis=0)
        elif lacking[self.inner].any():
            missing = lacking > sum(self._is_degenerate(side) & ~covered[side] for side in (0, 1))
        else:
            return
        if not (missing := missing & self.inner).any():
            return
        line = missing.argmax()
        bare = [
            f"{label}={self.points[side].coordinates[0, self.column]:g}"
            for side in (0, 1)
            if not covered[side, line] and (inflow is None or inflow[side, line])
        ]
        where = f" None holds on all of {' or '.join(bare)}." if bare else ""
        reason = f"The equations have order {order} in {label}, and a condition is missing.{where} Add it."
        if order == 1 and inflow is None and self.column != statement.time and self.domain.axes.width > 1:
            raise OutOfReach(f"{reason} If nothing flows in across {label}, use pk.solve.")
        raise statement.not_unique(reason)

    def _slope(self, equation: int, side: int, column: int) -> np.ndarray:
        """The coefficient of an equation's highest derivative along a column, at the nodes of a side."""
        residual = self.statement.equations[equation]
        partners, orders = self.statement.pairing(column)
        coordinates = self.points[side].coordinates.copy()
        if (time := self.statement.time) is not None and time not in self.grid.columns:
            coordinates[:, time] += 0.382 * (self.domain.high - self.domain.low)[time]  # no special moment
        function = Pointwise(residual.constraint, Points.inside(coordinates), self.statement.fields)
        residuals, slopes = self.statement.trial(function)
        leads = [d.owner == partners[equation] and d.orders[column] == orders[equation] for d in function.derivatives]
        slope = slopes[residual.component, leads].sum(axis=0)
        # A term such as u_r / r makes the end singular, just as a vanishing coefficient does.
        is_singular = np.isinf(slopes[residual.component]).any(axis=0) | np.isinf(residuals[residual.component])
        return np.where(is_singular, 0, slope)

    def _is_degenerate(self, side: int) -> np.ndarray:
        """Where the highest derivative drops out, as at r = 0, so that the equation is its own condition."""
        orders = self.statement.pairing(self.column)[1]
        return np.any([self._slope(int(e), side, self.column) == 0 for e in np.flatnonzero(orders)], axis=0)

    def _inflow(self) -> np.ndarray | None:
        """Where a linear transport equation carries values into the domain; None for any other equation."""
        statement, time = self.statement, self.statement.time
        if time is None or time == self.column or len(statement.equations) > 1 or statement.wraps(time):
            return None
        is_transport = statement.order() == 1 and statement.evolves and statement.order(None, self.column)
        has_unknowns = statement.problem.unknowns or len(statement.problem.fields) > 1
        if has_unknowns or not (is_transport and statement.is_linear):
            return None
        first = self.domain.face(t=self.domain.low[time])
        if not any(first.contains(trial_points(c.constraint).coordinates).all() for c in statement.conditions):
            return None
        speeds = np.array([self._slope(0, side, self.column) * self._slope(0, side, time) for side in (0, 1)])
        return speeds * [[1], [-1]] > 1e-12 * np.abs(speeds).max()
