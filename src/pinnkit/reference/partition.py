"""Where the features of the known data cut the axes, and whether a grid resolves them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from pinnkit.geometry import Box, Domain
from pinnkit.problem import SHARP, Constraint, Feature, Problem
from pinnkit.reference.grid import Grid
from pinnkit.reference.lines import Cuts
from pinnkit.reference.statement import Statement

_GRADING = 5  # the ratio between the lengths of neighbouring pieces, away from a feature
_SINGULAR_PIECES = 2  # how many of them lead down to a place where the solution is singular
_THINNEST_LAYER = 1e-6  # as a share of the axis; a thinner one adds nothing to an RMS error
_BREAK_PRECISION = 3e-13  # how well the scan places a break, as a share of the axis

Seed = tuple[float, float]  # a place along a column, and the length that a piece should have there


class Segments:
    """Pieces that end at every break in the data across an axis, and shrink towards every feature."""

    def __init__(self, statement: Statement) -> None:
        self.statement, self.domain = statement, statement.domain
        self.features = [*statement.problem.features, *_borders(statement.problem)]
        # How far a break may be from its stated place.
        self._break_tolerance = 2 * SHARP * (self.domain.high - self.domain.low)
        self._sharp = [feature for feature in self.features if feature.kind in ("jump", "kink")]
        self._breaks = [self._breaks_across(column) for column in range(self.domain.axes.width)]

    def _is_straight(self, feature: Feature, column: int) -> bool:
        across = np.flatnonzero(feature.widths <= self._break_tolerance).tolist()
        return across == [column] and np.ptp(feature.centres[:, column]) <= self._break_tolerance[column]

    def _breaks_across(self, column: int) -> np.ndarray:
        """The ends of a column, and the jumps and kinks that lie straight across it."""
        low, high, least = self.domain.low[column], self.domain.high[column], 4 * self._break_tolerance[column]
        found = [feature.centres[0, column] for feature in self._sharp if self._is_straight(feature, column)]
        places = np.sort([low, *(place for place in found if low < place < high - least)])
        return np.append(places[np.diff(places, prepend=-np.inf) > least], high)

    @cached_property
    def whole(self) -> list[Cuts]:
        """One piece along each axis."""
        return [Cuts(breaks[[0, -1]], np.zeros(2)) for breaks in self._breaks]

    @cached_property
    def least_error(self) -> float:
        """That of the length of the shortest stretch between breaks, which no refinement mends."""
        broken = [breaks for breaks in self._breaks if len(breaks) > 2]
        shares = [(_BREAK_PRECISION * np.ptp(b) + np.spacing(np.abs(b).max())) / np.diff(b).min() for b in broken]
        return float(max(shares, default=0.0))

    @cached_property
    def cuts(self) -> list[Cuts]:
        columns = range(self.domain.axes.width)
        along = [self._edges(column, list(self._seeds(column))) for column in columns]
        edges = [self._edges(column, [*self._seeds(column), *self._layers(column, along)]) for column in columns]
        insets = [self._break_tolerance[c] * np.isin(edges[c], self._breaks[c][1:-1]) for c in columns]
        return list(map(Cuts, edges, insets))

    def _edges(self, column: int, seeds: list[Seed]) -> np.ndarray:
        breaks, is_time = self._breaks[column], column == self.statement.time
        if not is_time and self.domain.axes.width > 1 and (self.statement.pairing(column)[1] % 2).any():
            return breaks[[0, -1]]  # an odd order carries values one way, and a seam does not know which
        edges = breaks
        for place, size in sorted(seeds, key=lambda seed: seed[1]):
            if breaks[0] < place < breaks[-1] and np.abs(edges - place).min() > size:
                edges = np.append(edges, place)
        stretches = 2 * np.diff(breaks)  # what a short pulse sets off starts on its own scale
        seeds = [*seeds, *zip(breaks[:-1], stretches, strict=True), *zip(breaks[1:], stretches, strict=True)]
        places, sizes = np.array(seeds).T
        edges = _graded(np.sort(edges), lambda x: (sizes + (_GRADING - 1) * np.abs(x - places)).min())
        shares, added = float(_GRADING) ** -np.arange(1, _SINGULAR_PIECES + 1), [edges]
        for index in {np.abs(edges - place).argmin() for place in self._singular(column)}:
            beside = [i for i in (index + 1, index - 1)[: 2 - is_time] if 0 <= i < len(edges)]  # time runs forward
            added += [edges[index] + (edges[i] - edges[index]) * shares for i in beside]
        return np.sort(np.concatenate(added))

    def _seeds(self, column: int) -> Iterator[Seed]:
        for feature in self.features:
            centres, width = feature.centres[:, column], feature.widths[column]
            if 4 * self._break_tolerance[column] < (size := max(np.ptp(centres), 2 * width)) < np.inf:
                yield from {(centres.min(), size), (centres.max(), size)}

    def _singular(self, column: int) -> Iterator[float]:
        """Where the values on a face jump, the solution's slope has no bound."""
        for feature in self.features:
            is_corner = feature.kind == "corner" and np.isfinite(feature.widths[column])
            if is_corner or (feature.kind == "jump" and np.any(feature.pinned) and self._is_straight(feature, column)):
                yield feature.centres[0, column]

    def _layers(self, column: int, edges: list[np.ndarray]) -> Iterator[Seed]:
        """A feature on a face reaches inwards as far as balances the derivatives: w² in time for w in space, say."""
        orders = [max(self.statement.order(None, c), 1) for c in range(len(edges))]
        for feature in (f for f in self.features if np.broadcast_to(f.pinned, len(edges))[column]):
            centre = feature.centres[0]
            for other in np.flatnonzero(np.isfinite(feature.widths)).tolist():
                pieces, index = np.diff(edges[other]), np.abs(edges[other] - centre[other]).argmin()
                share = pieces[max(index - 1, 0) : index + 1].min() / pieces.sum()
                depth = max(share ** (orders[other] / orders[column]), _THINNEST_LAYER)
                yield centre[column], depth * np.ptp(edges[column])

    def breaks_inside(self, cuts: Sequence[Cuts]) -> bool:
        """Whether a jump or a kink lies inside a piece."""
        for feature in self._sharp:
            gaps = [np.abs(feature.centres[:, [c]] - own.edges).min(axis=1) for c, own in enumerate(cuts)]
            is_on_edge = (np.transpose(gaps) <= 4 * self._break_tolerance) & (feature.widths <= self._break_tolerance)
            if not is_on_edge.any(axis=1).all():
                return True
        return False

    @cached_property
    def _spacings(self) -> list[tuple[Feature, int, float]]:
        """Along each column, the widest spacing that resolves each feature at its centres."""
        spacings = []
        for feature in (feature for feature in self.features if feature.kind != "corner"):
            for column in np.flatnonzero(np.isfinite(feature.widths)).tolist():
                centres, width, blur = feature.centres[:, column], feature.widths[column], self._break_tolerance[column]
                if width > blur or feature.kind == "peak":
                    spacings.append((feature, column, width))
                elif self._is_straight(feature, column):
                    gaps = np.abs(self._breaks[column] - centres[0])
                    spacings.append((feature, column, gaps[gaps > 4 * blur].min() / 2))
                elif np.ptp(centres) > blur:
                    spacings.append((feature, column, np.ptp(centres) / 2))
        return spacings

    def unresolved(self, grid: Grid) -> Feature | None:
        """A feature that could fall between the nodes of a grid, if there is one."""
        for feature, column, widest in self._spacings:
            if (grid.lines[column].gaps_at(feature.centres[:, column]) > widest).any():
                return feature
        return next((feature for feature in self.features if feature.has_unlisted), None)


def _graded(edges: np.ndarray, size: Callable[[float], float]) -> np.ndarray:
    """The edges, and more between them until no piece is over twice the `size` at either of its ends."""
    result = list(edges)
    for start, end in zip(edges[:-1], edges[1:], strict=True):
        while end - start > 2 * min(left := size(start), right := size(end)):
            start, end = (start + left, end) if left <= right else (start, end - right)
            result.append(start if left <= right else end)
    return np.sort(result)


def _borders(problem: Problem) -> Iterator[Feature]:
    """Where a condition on a box or a shape ends: to a grid, a jump. The scan finds the borders of predicates."""
    for constraint in problem.constraints:
        if constraint.kind not in ("boundary", "initial") or constraint.fixed is not None:
            continue
        low, high, margin = problem.domain.low, problem.domain.high, problem.domain.margin
        for chart in constraint.place.charts:
            pinned = chart.low == chart.high
            for ends in (chart.low, chart.high):
                is_border = (chart.low < chart.high) & (ends > low + margin) & (ends < high - margin)
                for column in np.flatnonzero(is_border).tolist():
                    yield _jump(problem, constraint, ends.clip(low, high)[None], [column], pinned)
        if isinstance(shape := constraint.term.on, Domain) and not isinstance(shape, Box):
            # Points across its bounding box stand for an outline that no cut can follow.
            columns, centres = shape.axes.columns_in(problem.axes), np.array([low] * 3)
            start, stop = shape.low.clip(low[columns]), shape.high.clip(max=high[columns])
            centres[:, columns] = start + np.outer([0, 0.382, 1], stop - start)
            yield _jump(problem, constraint, centres, columns, False)


def _jump(
    problem: Problem, constraint: Constraint, centres: np.ndarray, across: list[int], pinned: np.ndarray | bool
) -> Feature:
    widths = np.full(problem.axes.width, np.inf)
    widths[across] = SHARP * (problem.domain.high - problem.domain.low)[across]
    is_sharp, description = np.isfinite(widths), f"{constraint.name!r} ends"
    return Feature(constraint.name, "jump", centres, widths, is_sharp, problem.axes.labels, description, pinned)
