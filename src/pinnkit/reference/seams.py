"""The rows that join the pieces of a cut axis."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pinnkit.reference.grid import Grid
from pinnkit.reference.statement import Statement


@dataclass(frozen=True)
class Seam:
    """In `rows`, a field's derivative along an axis is the same at the nodes `before` cuts as just after."""

    field: int
    axis: int
    order: int
    before: np.ndarray
    rows: np.ndarray

    def entries(self, grid: Grid) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The Jacobian's rows, columns and values."""
        orders = np.zeros(max(grid.columns) + 1, dtype=int)
        orders[grid.columns[self.axis]] = self.order
        for sign, nodes in ((1, self.before), (-1, self.before + grid.strides[self.axis])):
            columns, weights = grid.derivative(orders.tolist(), nodes)
            yield self.rows.repeat(columns.shape[1]), columns.ravel() + self.field * grid.size, sign * weights.ravel()


def seams_along(statement: Statement, grid: Grid, axis: int, given_up: np.ndarray) -> Iterator[Seam]:
    """An equation of order m keeps its field and m − 1 derivatives continuous, in the m rows nearest each cut.

    `given_up[equation, side]` counts the rows that conditions take at the ends. An odd row goes to the end that
    has more, so that every piece gives up m rows.
    """
    line, stride = grid.lines[axis], grid.strides[axis]
    lasts = np.arange(1, line.pieces) * (line.size // line.pieces) - 1
    before = (grid.face(axis) + stride * lasts[:, None]).ravel()
    for equation, (field, orders) in enumerate(zip(*statement.pairing(grid.columns[axis]), strict=True)):
        for order in range(orders if len(before) else 0):
            is_after = (order % 2 == 0) == (given_up[equation, 0] >= given_up[equation, 1])
            layer = 1 + order // 2 if is_after else -(order // 2)
            rows = equation * grid.size + before + layer * stride
            yield Seam(statement.fields.index(field), axis, order, before, rows)
