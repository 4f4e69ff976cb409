"""Solving on finer and finer grids, to measure a solver's own error."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pinnkit.problem import Feature, Problem
from pinnkit.reference.errors import Deadline, NotConverged, OutOfReach
from pinnkit.reference.ladder import Ladder, trend_of
from pinnkit.reference.levels import Counts, level_size, whole_number
from pinnkit.reference.partition import Segments
from pinnkit.reference.pointwise import nothing_given
from pinnkit.reference.result import GridSolution
from pinnkit.reference.solvers import Solver, discretise, method_name
from pinnkit.reference.statement import Statement

_FIRST_GRID = 0.5  # seconds that a first result may take, however short the limit
_ADVICE = "Raise seconds=, or use pk.solve."


@dataclass(frozen=True)
class Study:
    """`results` run from coarse to fine; `changes[i]` is the RMS difference from result i to i + 1, over
    each field's standard deviation.

    order: each field's observed order on the last three grids. It keeps rising for a spectral method, and
        is infinite once the changes are rounding errors.
    """

    results: list[GridSolution]
    changes: list[dict[str, float]]
    order: dict[str, float]

    @property
    def error(self) -> dict[str, float]:
        """That of the finest result. It is infinite unless the last grids differ on every axis and resolve the data."""
        return self.results[-1].error

    def __str__(self) -> str:
        rows = [f"{'nodes':>18} {'seconds':>9}" + "".join(f"{'change in ' + f:>15}" for f in self.order)]
        for result, changes in zip(self.results, [{}, *self.changes], strict=True):
            cells = "".join(f"{change:15.1e}" for change in changes.values())
            rows.append(f"{' × '.join(map(str, result.grid.shape)):>18} {result.seconds:9.3f}{cells}")
        rows += [f"{f}: order {order:.2f}, error about {self.error[f]:.1e}" for f, order in self.order.items()]
        return "\n".join(rows)


def convergence(
    problem: Problem,
    solver: Solver,
    n: Sequence[Counts] | None = None,
    steps: Sequence[int] | None = None,
    *,
    levels: int = 4,
) -> Study:
    """Solve on several grids, and report the observed order and the finest grid's error.

    n, steps: one entry per grid, from coarse to fine in a constant ratio. Without them there are `levels`
        standard grids; without `steps`, time is refined in proportion to space.
    """
    statement, method = Statement.forward(problem), method_name(solver)
    sizes = _study_sizes(method, problem.axes.width, n, steps, whole_number("levels=", levels, 3))
    partition, results = Segments(statement), list[GridSolution]()
    trend = trend_of(partition, method, partition.whole)
    for counts, step_count in sizes:
        began = time.perf_counter()
        scheme = discretise(statement, method, counts, step_count)
        if results and scheme.grid.size <= results[-1].grid.size:
            raise ValueError(f"List the grids from coarse to fine; got n={n}, steps={steps}.")
        result = scheme.solve(nothing_given)
        result.seconds = time.perf_counter() - began
        trend.add(result, scheme.rounding(result), resolves=not (results and partition.unresolved(results[-1].grid)))
        results.append(result)
    ratio = max(a.spacing / b.spacing for a, b in zip(*(r.grid.lines for r in results[-2:]), strict=True))
    before, last = trend.changes[-2:]
    order = {
        name: math.inf if name in trend.rounded else math.log(max(before[name], 1e-300) / change, ratio)
        for name, change in last.items()
    }
    return Study(results, trend.changes, order)


def _study_sizes(
    method: str, width: int, n: Sequence[Counts] | None, steps: Sequence[int] | None, levels: int
) -> list[tuple[Counts, int | None]]:
    listed = [sizes for sizes in (n, steps) if sizes is not None]
    if not listed:
        return [level_size(method, width, level) for level in range(levels)]
    if any(np.ndim(np.array(s, dtype=object)) != 1 or len(s) != len(listed[0]) or len(s) < 3 for s in listed):
        raise ValueError(f"A study needs lists of three or more sizes, as in n=[15, 31, 63]; got {listed}.")
    counts = [None] * len(listed[0]) if n is None else n
    if steps is None and method == "crank_nicolson":
        steps = [1 + (max(c.values()) if isinstance(c, Mapping) else whole_number("n=", c, 2)) for c in counts]
    return list(zip(counts, [None] * len(counts) if steps is None else steps, strict=True))


def converged(problem: Problem, tolerance: float = 1e-6, seconds: float = 10.0) -> GridSolution:
    """The best classical solution to be had in `seconds`, refined until its error is under `tolerance`.

    Read `.error`, each field's RMS error over its standard deviation: it is above the tolerance if time ran out,
    and infinite until the grids begin to agree. Raises `NotConverged` if grids that resolve the data take too long.
    """
    if not (tolerance > 0 and seconds > 0):
        raise ValueError(f"tolerance= and seconds= must be above 0; got {tolerance} and {seconds}.")
    clock = time.perf_counter
    began, ladders = clock(), _ladders(Statement.forward(problem))
    first_end = clock() + _FIRST_GRID
    while True:
        leader = min((x for x in ladders if x.best), key=lambda x: x.error, default=None)
        deadline = Deadline(clock, began + seconds if leader else max(began + seconds, first_end))
        left = deadline.end - clock()
        able = [x for x in ladders if x.fits(left)]
        # Breaks between the nodes make errors erratic, so such grids are the last resort.
        if any(not x.has_breaks and (x in able or x.error < math.inf) for x in ladders):
            able = [x for x in able if not x.has_breaks]
        if not able or (leader and leader.is_settled(tolerance)):
            break
        # Only a trial shows whether the solution is smooth, so the methods share the time.
        # The one in the lead gets more of it.
        min(able, key=lambda x: (sum(x.costs) + x.next_cost) / (4 if x is leader else 1)).climb(deadline)
    missed = next((x.missed for x in ladders if x.missed), None)
    if leader is None or leader.best is None or (missed and leader.error == math.inf):
        raise _refusal(ladders, missed, seconds)
    leader.best.seconds = clock() - began
    return leader.best


def _ladders(statement: Statement) -> list[Ladder]:
    methods = ["chebyshev", "crank_nicolson"] if statement.evolves else ["chebyshev"]
    if not statement.evolves or statement.problem.axes.width == 1:
        methods.append("finite_differences")
    partition = Segments(statement)
    # Whole axes stay in the race: a peak may travel away from the pieces made for it.
    choices = [partition.cuts] * any(cuts.pieces > 1 for cuts in partition.cuts) + [partition.whole]
    return [Ladder(partition, method, cuts) for cuts in choices for method in methods]


def _refusal(ladders: list[Ladder], missed: Feature | None, seconds: float) -> OutOfReach:
    failures = [ladder.failure for ladder in ladders if ladder.failure]
    if missed and (not failures or any(ladder.best or not ladder.costs for ladder in ladders)):
        return NotConverged(f"No grids that resolve the data converge in {seconds:g} s: {missed}. {_ADVICE}")
    return failures[0] if failures else NotConverged(f"No grid fits in {seconds:g} s. {_ADVICE}")
