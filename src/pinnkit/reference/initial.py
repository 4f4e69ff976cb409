"""The state at the first time, from the conditions that hold there."""

import numpy as np

from pinnkit.geometry import Points
from pinnkit.reference.errors import NotConverged, OutOfReach
from pinnkit.reference.grid import Grid
from pinnkit.reference.pointwise import Derivative, Given, Pointwise
from pinnkit.reference.statement import Residual, Statement

_MOST_ITERATIONS = 50


def needed_at_start(statement: Statement) -> list[Derivative]:
    """Each field's time derivatives below its order in time."""
    orders = {field: statement.order(field, statement.time) for field in statement.fields}
    is_time = [column == statement.time for column in range(statement.problem.axes.width)]
    return [Derivative(f, tuple(k * own for own in is_time)) for f, order in orders.items() for k in range(order)]


class InitialState:
    """Solves the initial conditions node by node, so that any pointwise form of them serves."""

    def __init__(self, statement: Statement, grid: Grid, conditions: list[Residual], time: int) -> None:
        self.statement, self.grid, self.time = statement, grid, time
        self.stated = sorted({read for condition in conditions for read in condition.reads})
        if any(sum(read.orders) > min(read.orders[time], 1) for read in self.stated):
            raise OutOfReach(
                "crank_nicolson starts from values and first time derivatives, and an initial condition "
                "holds another derivative. Use chebyshev."
            )
        coordinates = grid.coordinates(np.arange(grid.size), statement.domain.low)
        # A small step settles a node on the very border between two places.
        nudged = grid.inward(coordinates, 4 * statement.domain.margin)
        self._functions, counts = [], np.zeros(grid.size)
        for constraint in dict.fromkeys(condition.constraint for condition in conditions):
            if len(nodes := np.flatnonzero(constraint.place.contains(nudged))):
                function = Pointwise(constraint, Points.inside(coordinates[nodes]), statement.fields)
                function.points.normals[:, time] = -1
                components = [condition.component for condition in conditions if condition.constraint is constraint]
                self._functions.append((components, nodes, function))
                counts[nodes] += len(components)
        missing = [needed for needed in needed_at_start(statement) if needed not in self.stated]
        if missing or counts.min() < len(self.stated):
            names = [d.owner + "_t" * d.orders[time] for d in missing or self.stated]
            reason = f"An initial condition for {', '.join(names)} is missing. Add it with pk.Initial."
            if len(statement.fields) > 1 and counts.min() >= statement.pairing(time)[1].sum():
                raise OutOfReach(f"{reason} If the other fields determine it, use chebyshev.")
            raise statement.not_unique(reason)
        if counts.mean() > len(self.stated) + 0.1:
            raise OutOfReach("The initial conditions overlap. Keep their places apart with on=, or use pk.solve.")

    def __call__(self, given: Given) -> np.ndarray:
        """`(2, fields × nodes)`: the values, and the rates where they are stated."""
        fields = self.statement.fields
        is_linear = all(function.constraint in self.statement.linear for *_, function in self._functions)
        levels = np.zeros((2, len(fields), self.grid.size))
        if not self.statement.is_linear:
            levels[0] = self.statement.typical[:, None]
        where = [d.orders[self.time] for d in self.stated], [fields.index(d.owner) for d in self.stated]
        levels[where] = 0 if is_linear else np.where(levels[where] == 0, 1, levels[where])
        for _ in range(_MOST_ITERATIONS):
            levels[where] -= (step := self._correction(levels[where], given))
            if is_linear or (np.abs(step).max(axis=1) <= 1e-12 * np.abs(levels[where]).max(axis=1)).all():
                return levels.reshape(2, -1)
        raise NotConverged("The initial conditions could not be solved. State them with pk.Initial(u=...).")

    def _correction(self, values: np.ndarray, given: Given) -> np.ndarray:
        """A Gauss-Newton step at each node, with rows of unit length."""
        count = len(self.stated)
        gram, right = np.zeros((self.grid.size, count, count)), np.zeros((self.grid.size, count, 1))
        for components, nodes, function in self._functions:
            columns = [self.stated.index(d) if d in self.stated else 0 for d in function.derivatives]
            residuals, slopes = function.linearise(list(values[columns][:, nodes]), given)
            rows = slopes[components].transpose(2, 0, 1) @ np.eye(count)[columns]
            scaled = (rows / np.maximum((rows**2).sum(axis=2, keepdims=True), 1e-300)).transpose(0, 2, 1)
            gram[nodes] += scaled @ rows
            right[nodes] += scaled @ residuals[components].T[:, :, None]
        try:
            return np.linalg.solve(gram, right)[:, :, 0].T
        except np.linalg.LinAlgError:
            raise self.statement.not_unique("The initial conditions repeat each other.") from None
