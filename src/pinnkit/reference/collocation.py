"""Solving on all nodes at once, with any time as one more axis."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from pinnkit.reference.errors import NEVER, Deadline, NotConverged, OutOfReach
from pinnkit.reference.grid import Grid
from pinnkit.reference.lines import PiecewiseLine, UniformLine
from pinnkit.reference.marching import MarchingScheme
from pinnkit.reference.newton import newton
from pinnkit.reference.pointwise import Given
from pinnkit.reference.result import GridSolution
from pinnkit.reference.statement import Statement
from pinnkit.reference.system import System

_STEPS_PER_NODE = 3


class CollocationScheme:
    """The equations at the nodes of a grid over all axes."""

    def __init__(self, statement: Statement, grid: Grid) -> None:
        self.statement, self.grid = statement, grid
        self.method = "chebyshev" if grid.is_spectral else "finite_differences"
        self.system = System(statement, grid, statement.conditions)

    @np.errstate(all="ignore")
    def solve(self, given: Given, start: GridSolution | None = None, deadline: Deadline = NEVER) -> GridSolution:
        """`start` is a nearby solution, on any grid, for Newton's method to begin from."""
        system = self.system
        system.prepare(given)
        if system.is_linear:
            state = (system.factors or system.factorise(None, check=True)).solve(system.residuals(None))
            state *= -1
        else:
            state = self._iterate(given, start, deadline)
        system.require_consistent(state)
        values = dict(zip(self.statement.fields, system.fields(state), strict=True))
        return GridSolution(self.statement.problem, self.grid, values, self.method)

    def rounding(self, result: GridSolution) -> dict[str, float]:
        """The RMS size of each field's rounding errors in the latest result."""
        return self.system.rounding([np.abs(array) for array in result.values.values()])

    def _iterate(self, given: Given, start: GridSolution | None, deadline: Deadline) -> np.ndarray:
        stalls, singular = list[OutOfReach](), list[OutOfReach]()
        for values in self._starts(given, start, deadline):
            state = np.zeros(self.system.size)
            self.system.fields(state)[:] = values
            try:
                return newton(self.system, state, deadline)
            except OutOfReach as error:
                (stalls if isinstance(error, NotConverged) else singular).append(error)
                self.system.factors = None
        # A singular Jacobian at one start says little; at several, it is the problem's own.
        if len(singular) > len(stalls):
            raise singular[-1]
        raise NotConverged(
            f"{stalls[0]} The problem may have no solution, or the grid may be too coarse for it. Raise n, "
            "give a typical value with pk.Field(name, guess=...), or pass a nearby solution as start=."
        )

    def _starts(self, given: Given, start: GridSolution | None, deadline: Deadline) -> Iterator[np.ndarray]:
        """Starting values, the most promising first."""
        if start is not None:
            yield self._values_of(start)
        if (marched := self._marched(given, deadline)) is not None:
            yield self._values_of(marched)
            return  # no constant is a better start than a march
        typical = self.statement.typical.reshape(-1, *[1] * len(self.grid.lines))
        yield typical
        # Terms such as u·u_x or u_x² have no slope at a constant, so tilt and bend it.
        units = np.meshgrid(*((line.nodes - line.low) / line.length for line in self.grid.lines), indexing="ij")
        position = np.mean(units, axis=0)
        size = np.where(typical == 0, 1, np.abs(typical))
        yield typical + 0.1 * size * (1 + position + position**2)
        yield typical + size * (1 + position)

    def _values_of(self, result: GridSolution) -> np.ndarray:
        values = result.values if result.grid is self.grid else result.on(self.grid)
        return np.stack([values[field] for field in self.statement.fields])

    def _marched(self, given: Given, deadline: Deadline) -> GridSolution | None:
        """A rough march, since Newton's method over a long time converges only from nearby."""
        if (time := self.statement.time) is not None:
            lines, line = list(self.grid.lines), self.grid.lines[time]
            inner = min(_STEPS_PER_NODE * line.size // line.pieces, 2000) - 1
            if isinstance(line, PiecewiseLine):
                lines[time] = PiecewiseLine(UniformLine, line.cuts, inner)
            else:
                lines[time] = UniformLine(line.low, line.high, inner)
            with suppress(OutOfReach):
                return MarchingScheme(self.statement, Grid(lines), tolerance=1e-5).solve(given, deadline=deadline)
        return None
