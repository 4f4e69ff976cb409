"""Solving on finer and finer grids, to measure a solver's own error."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinnkit.problem.problem import Problem
from pinnkit.reference.errors import NotConverged, NotUnique, OutOfReach
from pinnkit.reference.pointwise import nothing_given
from pinnkit.reference.result import GridSolution
from pinnkit.reference.sizes import Counts, whole_number
from pinnkit.reference.solvers import Solver, discretise, evolves, method_name
from pinnkit.reference.statement import Statement

_ROUNDING = 1e-11  # changes below this are noise, and show no rate
_SPECTRAL_GROWTH = {1: 1.5, 2: 1.3, 3: 1.2}
_FIRST_NODES = {"chebyshev": {1: 16, 2: 10, 3: 6}, "other": {1: 63, 2: 15, 3: 5}}


def level_size(method: str, width: int, level: int) -> tuple[int, int | None]:
    """`n` and `steps` on a level of the standard refinement. Difference grids halve every spacing."""
    if method == "chebyshev":
        return 2 * round(_FIRST_NODES[method][width] * _SPECTRAL_GROWTH[width] ** level / 2), None
    cells = (_FIRST_NODES["other"][width] + 1) * 2**level
    if method == "finite_differences":
        return cells - 1, None
    # A node costs far less than a step, and on a line it is usually space that needs the resolution.
    return (4 * cells if width == 2 else 2 * cells) - 1, cells


def _changes(coarse: GridSolution, fine: GridSolution) -> dict[str, float]:
    """Each field's relative L2 difference between two results, over the nodes of the finer."""

    def norm(values: np.ndarray) -> float:
        squares = values**2
        for line in reversed(fine.grid.lines):
            squares = squares @ line.quadrature
        return math.sqrt(squares)

    before = coarse.on(fine.grid)
    sizes = {name: max(norm(values), norm(before[name])) for name, values in fine.values.items()}
    changes = {name: norm(fine.values[name] - before[name]) / (size or 1) for name, size in sizes.items()}
    # A field that is zero holds only the rounding errors of the others: it is tiny, and never settles.
    return {
        name: 0.0 if sizes[name] < 1e-9 * max(sizes.values()) and change > 0.1 else change
        for name, change in changes.items()
    }


class _Sequence:
    """Results on finer and finer grids, whose errors are trusted to fall by at most `best_gain` a time."""

    def __init__(self, best_gain: float) -> None:
        self.best_gain = best_gain
        self.last: GridSolution | None = None
        self.changes: list[dict[str, float]] = []

    def add(self, result: GridSolution) -> None:
        if self.last is not None:
            self.changes.append(_changes(self.last, result))
        self.last, result.error = result, {name: self._error(name) for name in result.values}

    @property
    def guide(self) -> GridSolution | None:
        """The last result, once it has begun to settle. A coarser one can lead Newton to a spurious root."""
        return self.last if self.changes and max(self.changes[-1].values()) < 0.3 else None

    def _error(self, name: str) -> float:
        if len(self.changes) < 2:
            return math.inf
        before, change = (changes[name] for changes in self.changes[-2:])
        if change < _ROUNDING:
            return change
        # Changes that fall by the factor g leave change × (1/g + 1/g² + ...) still to come.
        return change / (min(max(before / change, 1.1), self.best_gain) - 1)


@dataclass(frozen=True)
class Study:
    """`results` run from coarse to fine; `changes[i]` is the relative L2 difference from result i to i + 1.

    order: each field's observed order on the last three grids. It keeps rising for a spectral method, and
        is infinite once the changes are rounding errors.
    """

    results: list[GridSolution]
    changes: list[dict[str, float]]
    order: dict[str, float]

    @property
    def error(self) -> dict[str, float]:
        """The estimated relative L2 error of the finest result."""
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
    results: list[GridSolution] = []
    for counts, step_count in sizes:
        began = time.perf_counter()
        scheme = discretise(statement, method, counts, step_count)
        if results and scheme.grid.size <= results[-1].grid.size:
            raise ValueError(f"List the grids from coarse to fine; got n={n}, steps={steps}.")
        results.append(scheme.solve(nothing_given))
        results[-1].seconds = time.perf_counter() - began
    ratio = max(a.spacing / b.spacing for a, b in zip(*(r.grid.lines for r in results[-2:]), strict=True))
    sequence = _Sequence(2.0 if method == "chebyshev" else ratio**2)
    for result in results:
        sequence.add(result)
    before, last = sequence.changes[-2:]
    order = {
        name: math.log(max(before[name], 1e-300) / change, ratio) if change > _ROUNDING else math.inf
        for name, change in last.items()
    }
    return Study(results, sequence.changes, order)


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


class _Ladder:
    """One method's climb through the standard grids, with a forecast of what the next will cost."""

    def __init__(self, statement: Statement, method: str) -> None:
        self.statement, self.method, self.width = statement, method, statement.problem.axes.width
        self.costs: list[float] = []
        self.best: GridSolution | None = None
        self.failure: OutOfReach | None = None
        self.is_open = True
        self._restart()

    def _restart(self) -> None:
        self.plain, self.extrapolated = _Sequence(2.0 if self.method == "chebyshev" else 4.0), _Sequence(8.0)

    @property
    def next_cost(self) -> float:
        """Small grids cost mostly overhead, so the growth seen so far rises towards that of the work."""
        if self.method == "chebyshev":
            work = _SPECTRAL_GROWTH[self.width] ** (3 * self.width)
        elif self.method == "crank_nicolson":
            work = {1: 2.2, 2: 4.2, 3: 11}[self.width]
        else:
            work = {1: 2.2, 2: 7, 3: 60}[self.width]
        seen = self.costs[-1] / self.costs[-2] if len(self.costs) > 1 else work
        return min(work, max(1.5 * seen, 0.5 * work)) * self.costs[-1] if self.costs else 0.0

    def climb(self) -> None:
        began, coarse = time.perf_counter(), self.plain.last
        try:
            scheme = discretise(self.statement, self.method, *level_size(self.method, self.width, len(self.costs)))
        except NotUnique:
            raise
        except OutOfReach as refusal:
            self.failure, self.is_open = refusal, False
            return
        try:
            self._record(coarse, scheme.solve(nothing_given, self.plain.guide))
        except OutOfReach as failure:
            # Coarse grids may fail where finer ones succeed, and the finest fail from rounding alone.
            is_repeat = type(failure) is type(self.failure)
            if isinstance(failure, NotUnique) and is_repeat and self.statement.is_linear and len(self.costs) < 6:
                raise
            may_recover = len(self.costs) < (12 if evolves(self.statement) else 6)
            self.is_open = not is_repeat or (isinstance(failure, NotConverged) and may_recover)
            self.failure = failure
            self._restart()
        self.costs.append(time.perf_counter() - began)
        if isinstance(self.failure, NotUnique) and self.is_open:
            self.climb()  # confirm it now: another method may just miss the resonance, and settle on zero

    def _record(self, coarse: GridSolution | None, fine: GridSolution) -> None:
        self.plain.add(fine)
        self.failure, candidates = None, [fine]
        if coarse is not None and self.method != "chebyshev":
            # Halving the spacing quarters the error, so a third of the change is still to come (Richardson).
            before = coarse.on(fine.grid)
            values = {name: array + (array - before[name]) / 3 for name, array in fine.values.items()}
            candidates.append(replace(fine, values=values, method=f"{fine.method}, extrapolated"))
            self.extrapolated.add(candidates[-1])
        # The newest grid overrules earlier ones, which may have missed a narrow feature, unless rounding has.
        newest = min(candidates, key=_worst)
        if self.best is not None and _worst(self.best) < _worst(newest) < 1e-7:
            self.is_open = False
        else:
            self.best = newest


def _worst(result: GridSolution) -> float:
    return max(result.error.values())


def converged(problem: Problem, tolerance: float = 1e-6, seconds: float = 10.0) -> GridSolution:
    """The best classical solution to be had in about `seconds`, refined until its error is under `tolerance`.

    Read `.error`: it is above the tolerance if time ran out, and infinite before the third grid.
    """
    if not (tolerance > 0 and seconds > 0):
        raise ValueError(f"tolerance= and seconds= must be above 0; got {tolerance} and {seconds}.")
    began, statement = time.perf_counter(), Statement.forward(problem)
    methods = ["chebyshev", "crank_nicolson"] if evolves(statement) else ["chebyshev"]
    if not evolves(statement) or problem.axes.width == 1:
        methods.append("finite_differences")
    ladders = [_Ladder(statement, method) for method in methods]
    while True:
        best = min((ladder.best for ladder in ladders if ladder.best), key=_worst, default=None)
        left = seconds - (time.perf_counter() - began)
        able = [x for x in ladders if x.is_open and (x.next_cost < left or (best is None and not x.costs))]
        if not able or (best is not None and _is_settled(best, tolerance, ladders)):
            break
        # Only a trial shows whether the solution is smooth, so the methods share the time.
        # The one in the lead gets more of it.
        min(able, key=lambda x: (sum(x.costs) + x.next_cost) / (4 if best and x.best is best else 1)).climb()
    if best is None:
        raise next(ladder.failure for ladder in ladders if ladder.failure)
    best.seconds = time.perf_counter() - began
    return best


def _is_settled(best: GridSolution, tolerance: float, ladders: list[_Ladder]) -> bool:
    """Grids that all miss a narrow source agree perfectly, so an exact match needs more of them."""
    if _worst(best) > tolerance:
        return False
    ladder = next(ladder for ladder in ladders if ladder.best is best)
    has_moved = any(max(changes.values()) > _ROUNDING for changes in ladder.plain.changes)
    return has_moved or len(ladder.costs) >= 5 or not ladder.is_open
