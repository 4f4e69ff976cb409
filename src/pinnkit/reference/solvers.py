"""The three forward solvers."""

import time
from collections.abc import Callable

from pinnkit.problem import Problem
from pinnkit.reference.collocation import CollocationScheme
from pinnkit.reference.errors import OutOfReach
from pinnkit.reference.grid import Grid
from pinnkit.reference.levels import Counts, make_grid, whole_number
from pinnkit.reference.lines import SpectralLine, UniformLine
from pinnkit.reference.marching import MarchingScheme, marching_column
from pinnkit.reference.pointwise import nothing_given
from pinnkit.reference.result import GridSolution
from pinnkit.reference.statement import Statement

Solver = Callable[..., GridSolution] | str
Scheme = CollocationScheme | MarchingScheme

# Interior nodes per axis when the user names none, by the number of axes that the grid spans.
DEFAULT_NODES = {
    "finite_differences": {1: 999, 2: 99, 3: 19},
    "chebyshev": {1: 64, 2: 32, 3: 10},
    "crank_nicolson": {0: 0, 1: 199, 2: 49},
}
DEFAULT_STEPS = {0: 2000, 1: 200, 2: 100}


def finite_differences(problem: Problem, n: Counts = None, *, start: GridSolution | None = None) -> GridSolution:
    """Second-order differences for a steady problem or an ODE.

    n: the interior nodes per axis, as one number or a dict by axis.
    start: an earlier result for Newton's method to begin from, which also picks among several solutions.
    """
    return _solve(problem, "finite_differences", n, None, start)


def chebyshev(problem: Problem, n: Counts = None, *, start: GridSolution | None = None) -> GridSolution:
    """Spectral collocation, with time as one more axis and Fourier series along periodic ones.

    `n` and `start` are as for `finite_differences`.
    """
    return _solve(problem, "chebyshev", n, None, start)


def crank_nicolson(problem: Problem, n: Counts = None, steps: int | None = None) -> GridSolution:
    """Second-order differences on `n` interior nodes per space axis, marched in `steps` equal time steps."""
    return _solve(problem, "crank_nicolson", n, steps, None)


def _solve(problem: Problem, method: str, n: Counts, steps: int | None, start: GridSolution | None) -> GridSolution:
    began = time.perf_counter()
    statement = Statement.forward(problem)
    has_axes = isinstance(start, GridSolution) and list(start.nodes) == problem.axes.labels
    if start is not None and not (has_axes and set(start.values) >= set(problem.fields)):
        raise TypeError(f"start= needs a classical solver's result with the same axes and fields; got {start!r}.")
    result = discretise(statement, method, n, steps).solve(nothing_given, start)
    result.seconds = time.perf_counter() - began
    return result


def method_name(solver: Solver) -> str:
    name = solver if isinstance(solver, str) else getattr(solver, "__name__", None)
    if name is None or name not in DEFAULT_NODES:
        raise ValueError(f"solver= needs one of {', '.join(DEFAULT_NODES)}; got {solver!r}.")
    return name


def discretise(statement: Statement, method: str, n: Counts, steps: int | None = None) -> Scheme:
    """A method's scheme on one grid, ready to solve any number of times."""
    columns = list(range(statement.problem.axes.width))
    if method == "crank_nicolson":
        columns.remove(column := marching_column(statement))
        steps = whole_number("steps=", DEFAULT_STEPS[len(columns)] if steps is None else steps, 1)
        space = make_grid(statement, UniformLine, columns, n, DEFAULT_NODES[method][len(columns)], steps + 1)
        clock = UniformLine(statement.domain.low[column], statement.domain.high[column], steps - 1)
        return MarchingScheme(statement, Grid([*space.lines[:column], clock, *space.lines[column:]]))
    if steps is not None:
        raise ValueError(f"steps= belongs to crank_nicolson. For {method}, n counts the nodes along t too.")
    if method == "finite_differences" and len(columns) > 1 and statement.evolves:
        raise OutOfReach("finite_differences takes steady problems and ODEs. Use crank_nicolson or chebyshev.")
    kind = SpectralLine if method == "chebyshev" else UniformLine
    return CollocationScheme(statement, make_grid(statement, kind, columns, n, DEFAULT_NODES[method][len(columns)]))
