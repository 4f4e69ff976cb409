"""What a classical solver returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pinnkit.problem import Problem
from pinnkit.reference.grid import Grid, along
from pinnkit.reference.pointwise import Derivative


@dataclass(repr=False, eq=False)
class GridSolution:
    """Fields on a grid.

    values: each field's array, with one dimension per axis in the domain's order.
    method: the solver's name.
    seconds: how long it took.
    error: each field's estimated RMS error over its standard deviation, where a refinement has measured it.
    """

    problem: Problem
    grid: Grid
    values: dict[str, np.ndarray]
    method: str
    seconds: float = 0.0
    error: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        errors = "".join(f", error of {name} about {error:.1e}" for name, error in self.error.items())
        return f"<{self.method} on {' × '.join(map(str, self.grid.shape))} nodes, {self.seconds:.3g} s{errors}>"

    @property
    def nodes(self) -> dict[str, np.ndarray]:
        """The nodes along each axis, ends included unless the axis is periodic."""
        return {name: line.nodes for name, line in zip(self.problem.axes.labels, self.grid.lines, strict=True)}

    def predict(self, /, **coordinates: Any) -> dict[str, np.ndarray]:
        """Each field at any points of the domain, in the broadcast shape of the coordinates."""
        points, shape = self.problem.axes.join(coordinates)
        domain = self.problem.domain
        inside = ((points >= domain.low - domain.margin) & (points <= domain.high + domain.margin)).all(axis=1)
        if not inside.all():
            first = dict(zip(domain.axes.labels, points[inside.argmin()].tolist(), strict=True))
            raise ValueError(
                f"{(~inside).sum()} of {len(points)} points lie outside the domain {domain}, first {first}. "
                "A grid solution exists only inside it."
            )
        return {name: self.interpolate(name, points).reshape(shape) for name in self.values}

    def interpolate(self, name: str, points: np.ndarray) -> np.ndarray:
        return self.grid.interpolate(self.values[name], points)

    def derivative(self, derivative: Derivative, points: np.ndarray) -> np.ndarray:
        """A partial derivative at `(N, width)` points, by the solver's own rules."""
        values = self.values[derivative.owner]
        for axis, (line, order) in enumerate(zip(self.grid.lines, derivative.orders, strict=True)):
            if order:
                values = along(values, axis, line.derivative(order, np.arange(line.size)))
        return self.grid.interpolate(values, points)

    def on(self, grid: Grid) -> Mapping[str, np.ndarray]:
        """The fields at the nodes of another grid."""
        values = self.values
        for axis, (own, other) in enumerate(zip(self.grid.lines, grid.lines, strict=True)):
            rule = own.onto(other)
            values = {name: along(array, axis, rule) for name, array in values.items()}
        return values
