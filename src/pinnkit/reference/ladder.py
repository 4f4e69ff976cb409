"""One method's climb through finer and finer grids."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinnkit.reference.collocation import CollocationScheme
from pinnkit.reference.errors import Deadline, NotConverged, NotUnique, OutOfReach, OutOfTime
from pinnkit.reference.estimates import Trend, refinement_ratio
from pinnkit.reference.grid import Grid
from pinnkit.reference.levels import SPECTRAL_GROWTH, level_grid, require_memory
from pinnkit.reference.lines import Cuts
from pinnkit.reference.marching import MarchingScheme
from pinnkit.reference.partition import Segments
from pinnkit.reference.pointwise import nothing_given
from pinnkit.reference.result import GridSolution
from pinnkit.reference.solvers import Scheme

# A slow core's pace, which forecasts a grid's cost until one has been timed.
_FLOPS, _SECONDS_PER_NODE, _SECONDS_PER_STEP = 2e10, 1e-7, 5e-5
# The work grows as this power of the number of nodes, on one, two and three axes.
_WORK_POWERS = {"chebyshev": (3, 3, 3), "crank_nicolson": (1.1, 1.1, 1.15), "finite_differences": (1.15, 1.4, 2)}
_MOST_NODES = 2**21  # along one axis


def worst(result: GridSolution) -> float:
    return max(result.error.values())


def trend_of(partition: Segments, method: str, cuts: Sequence[Cuts]) -> Trend:
    """How far the convergence of a method is trusted, on these data and pieces."""
    breaks = partition.statement.breaks
    is_erratic = partition.breaks_inside(cuts) or bool(breaks)
    if "jump" in breaks or any(feature.kind != "peak" for feature in partition.features):
        # What breaks leaves a slow part in the error, which a fast part can hide.
        return Trend(order=1, is_erratic=is_erratic, least=partition.least_error)
    if breaks:
        return Trend(order=2, is_erratic=True)
    halving = math.log(2, SPECTRAL_GROWTH[len(cuts)])  # a spectral error is trusted to halve on each level
    return Trend({"chebyshev": halving, "extrapolated": 3}.get(method, 2))


class Ladder:
    """It starts at the first grid that resolves the data, and forecasts what the next will cost.

    missed: a feature that the coarsest grid does not resolve.
    has_breaks: whether the data break inside a piece.
    """

    def __init__(self, partition: Segments, method: str, cuts: Sequence[Cuts]) -> None:
        self.partition, self.statement, self.method, self.cuts = partition, partition.statement, method, cuts
        self.costs: list[float] = []
        self._recording = 0.0
        self.best: GridSolution | None = None
        self.failure: OutOfReach | None = None
        self.is_open, self._level, self._last_size = True, 0, 1
        self._grid = level_grid(self.statement, method, cuts, 0)
        self.has_breaks = partition.breaks_inside(cuts)
        self.missed = partition.unresolved(self._grid)
        while self.is_open and partition.unresolved(self._grid):
            self._next_level()
        self._restart()

    def _next_level(self) -> None:
        self._level, self._last_size = self._level + 1, self._grid.size
        self._grid = level_grid(self.statement, self.method, self.cuts, self._level)
        self.is_open &= max(self._grid.shape) < _MOST_NODES

    def _restart(self) -> None:
        self.plain = trend_of(self.partition, self.method, self.cuts)
        self.extrapolated = trend_of(self.partition, "extrapolated", self.cuts)

    @property
    def error(self) -> float:
        return worst(self.best) if self.best else math.inf

    @property
    def next_cost(self) -> float:
        """Small grids cost mostly overhead, so the growth seen so far rises towards that of the work."""
        seen = self.costs[-1] / self.costs[-2] if len(self.costs) > 1 and self.costs[-2] else math.inf
        return self._forecast(min(self._growth, max(1.5 * seen, 0.5 * self._growth)))

    def fits(self, seconds: float) -> bool:
        """Whether the next grid can be solved in time even if all of its cost grows with the work."""
        return self.is_open and self._forecast(self._growth) < seconds

    @property
    def _growth(self) -> float:
        """Of the work, from the last grid to the next."""
        return (self._grid.size / self._last_size) ** _WORK_POWERS[self.method][len(self.cuts) - 1]

    def _forecast(self, growth: float) -> float:
        forecast = growth * self.costs[-1] if self.costs else 0.0
        # A solve that failed may have stopped early, and says little about a whole one.
        return forecast if self.plain.last else max(forecast, self._counted_cost())

    def _counted_cost(self) -> float:
        grid, steps = self._space()
        unknowns = grid.size * len(self.statement.fields)
        # Elimination fills in a band as wide as one layer of nodes, or of spectral pieces.
        layers = max((line.pieces if line.is_spectral else line.size for line in grid.lines), default=1)
        flops = unknowns * (unknowns / layers) ** 2 * (1 if self.statement.is_linear else 3)
        return flops / _FLOPS + steps * (_SECONDS_PER_STEP + _SECONDS_PER_NODE * unknowns)

    def _space(self) -> tuple[Grid, int]:
        """The part of the next grid that is solved at once, and how many times."""
        time, lines = self.statement.time, self._grid.lines
        if self.method != "crank_nicolson" or time is None:
            return self._grid, 1
        return Grid([*lines[:time], *lines[time + 1 :]]), lines[time].size

    def climb(self, deadline: Deadline) -> None:
        began = deadline.clock()
        try:
            require_memory(self.statement, *self._space())
            kind = MarchingScheme if self.method == "crank_nicolson" else CollocationScheme
            scheme = kind(self.statement, self._grid)
        except NotUnique:
            raise
        except OutOfReach as refusal:
            self.failure, self.is_open = refusal, False
            return
        try:
            # Comparing the result with the last cannot be interrupted, so time is kept back for that.
            end = deadline.end - self._recording * self._grid.size / self._last_size
            result = scheme.solve(nothing_given, self._guide, replace(deadline, end=end))
            solved = deadline.clock()
            self._record(scheme, result)
            self._recording = deadline.clock() - solved
        except OutOfTime:
            self.is_open = False
        except OutOfReach as failure:
            # Coarse grids may fail where finer ones succeed, and the finest fail from rounding alone.
            is_repeat = type(failure) is type(self.failure)
            if isinstance(failure, NotUnique) and is_repeat and self.statement.is_linear and len(self.costs) < 6:
                raise
            may_recover = len(self.costs) < (12 if self.statement.evolves else 6)
            self.is_open = not is_repeat or (isinstance(failure, NotConverged) and may_recover)
            self.failure = failure
            self._restart()
        self.costs.append(deadline.clock() - began)
        self._next_level()
        if isinstance(self.failure, NotUnique) and self.fits(deadline.end - deadline.clock()):
            self.climb(deadline)  # confirm it now: another method may just miss the resonance, and settle on zero

    @property
    def _guide(self) -> GridSolution | None:
        """The last result, once it has begun to settle. A coarser one can lead Newton to a spurious root."""
        changes = self.plain.changes
        return self.plain.last if changes and max(changes[-1].values()) < 0.3 else None

    @np.errstate(all="ignore")
    def _record(self, scheme: Scheme, fine: GridSolution) -> None:
        coarse, rounding = self.plain.last, scheme.rounding(fine)
        before = self.plain.add(fine, rounding)
        self.failure, candidates = None, [fine]
        if coarse is not None and self.method != "chebyshev":
            # An error ∝ h² falls by r² with the spacing's ratio r, so 1/(r² − 1) of the change is to come (Richardson).
            share = 1 / (refinement_ratio(coarse.grid, fine.grid) ** 2 - 1)
            values = {name: array + share * (array - before[name]) for name, array in fine.values.items()}
            candidates.append(replace(fine, values=values, method=f"{fine.method}, extrapolated"))
            self.extrapolated.add(candidates[-1], rounding)
        # The newest grid overrules earlier ones, which may have missed a narrow feature, unless rounding has.
        newest = min(candidates, key=worst)
        is_rounding = set(fine.values) in (self.plain.rounded, self.extrapolated.rounded)
        if is_rounding and self.error <= worst(newest) < math.inf:
            self.is_open = False
        else:
            self.best = newest

    def is_settled(self, tolerance: float) -> bool:
        """Grids that all miss a narrow source agree perfectly, so an exact match needs more of them."""
        is_confirmed = self.plain.has_moved or len(self.costs) >= 5 or not self.is_open
        return self.error <= tolerance and is_confirmed
