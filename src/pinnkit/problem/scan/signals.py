"""One function on one chart of its place, as signals and levels over the unit cube."""

from functools import cached_property

import numpy as np

from pinnkit.geometry import Carried, Chart, Points
from pinnkit.problem.binding import Bound
from pinnkit.problem.scan.known import KnownPart
from pinnkit.problem.scan.levels import LevelWatcher

# No point is this close to a chart's end, where a step such as t > 0 is no feature.
EDGE = 1e-12
_SURVEY_POINTS = 1021  # a prime, so that no other axis of a user's array is taken for that of the points
# An infinite column runs as spread × sinh: to about 1e9 spreads for levels, and to 50 for values.
_FAR_REACH, _NEAR_REACH = 21.0, 4.6


class Signals:
    """A point is a row of numbers in (0, 1), one for each of the chart's `columns` that the function depends on."""

    def __init__(self, known: KnownPart, bound: Bound, chart: Chart, is_confined: bool = False) -> None:
        """A function that `is_confined` is called only on its place, and no further out than sampling goes."""
        self.is_confined, self.reach = is_confined, _NEAR_REACH if is_confined else _FAR_REACH
        self.known, self.bound, self.chart, self.problem = known, bound, chart, known.problem
        self.rng = np.random.default_rng(0)
        self.free = np.flatnonzero(chart.low != chart.high)
        self.is_plain = chart.low > chart.high
        end = np.where(np.isfinite(chart.low), chart.low, chart.high)
        self.origin = np.where(np.isfinite(end), end, self.problem.centre)  # of an infinite column's sinh
        used = [c for quantity in bound.arguments.values() if quantity.is_known for c in quantity.columns]
        used += range(len(chart.low)) if known.follows_fields else ()
        # Row c: the coordinates that the chart's column c moves.
        self.moves = np.eye(len(chart.low), dtype=bool)
        if self.is_plain.any():
            units = np.full((1 + len(self.free), len(self.free)), 0.382) + 0.2 * np.eye(1 + len(self.free))[:, 1:]
            moved = self.chart.carry(self.block(units, self.free))[0].coordinates
            self.moves[self.is_plain] = (moved[1:] != moved[0])[self.is_plain[self.free]].any(axis=0)
            self.moves[self.is_plain] |= self.is_plain
        self.columns = self.free[self.moves[self.free][:, used].any(axis=1) | is_confined]
        self.is_endless = np.isinf(chart.high - chart.low)[self.columns]
        self._varying_coefficients = self._steep_levels = np.empty(0, dtype=int)

    def survey(self) -> None:
        """Set aside the coefficients and levels that can make no narrow feature."""
        points = self.points(self.near(self.rng.random((_SURVEY_POINTS, len(self.columns)))))[0]
        has_coefficients = not (self.bound.is_known or self.known.follows_fields)
        if has_coefficients:
            coefficients = self.known.coefficients(self.bound, points)
            self._varying_coefficients = np.flatnonzero(np.ptp(coefficients, axis=1) != 0)
        far = self.points(self.rng.random((_SURVEY_POINTS, len(self.columns))))[0]
        watcher = self._watch(points if self.known.follows_fields else far)
        steep: dict[bytes, int] = {}
        for index, (level, has_unit) in enumerate(zip(watcher.levels, watcher.units, strict=True)):
            level = level[np.isfinite(level)]
            if not len(level) or (self.known.follows_fields and np.abs(level).min() > 0.02 * np.ptp(level)):
                continue  # following the fields is dear, and these stay clear of zero
            if np.ptp(level) > (10 if has_unit else 0.5 * np.abs(level).max()):
                steep.setdefault(np.abs(level / np.abs(level).max()).round(12).tobytes(), index)
        self._steep_levels = np.array(list(steep.values()), dtype=int)
        if len(steep) and has_coefficients:  # a narrow coefficient looks constant to the survey
            self._varying_coefficients = np.arange(len(coefficients))

    @property
    def has_levels(self) -> bool:
        return bool(len(self._steep_levels))

    def near(self, units: np.ndarray) -> np.ndarray:
        """Points moved to within about fifty spreads along infinite columns, which is as far as sampling goes."""
        low, high = self.chart.low[self.columns], self.chart.high[self.columns]
        origin = np.where(np.isfinite(low), 0.0, np.where(np.isfinite(high), 1.0, 0.5))
        return np.where(self.is_endless, origin + (units - origin) * _NEAR_REACH / self.reach, units)

    def block(self, units: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The chart's own numbers. Columns that are not given take an ordinary value."""
        block = np.tile(self.chart.low, (len(units), 1))
        for column in self.free.tolist():
            low, high = sorted((self.chart.low[column], self.chart.high[column]))
            given = np.flatnonzero(columns == column)
            if np.isfinite(high - low):
                block[:, column] = low + (high - low) * (units[:, given[0]] if len(given) else 0.382)
                continue
            start, stop = -self.reach * np.isinf(low), self.reach * np.isinf(high)
            reach = start + (stop - start) * units[:, given[0]] if len(given) else np.sign(start + stop + 1)
            block[:, column] = self.origin[column] + self.problem.spread[column] * np.sinh(reach)
        return block

    def units_of(self, index: int, coordinates: np.ndarray) -> np.ndarray:
        """The numbers for some coordinates along one of the `columns`, or NaN for those beyond the chart."""
        column = self.columns[index]
        low, high = self.chart.low[column], self.chart.high[column]
        if self.is_endless[index]:
            coordinates = np.arcsinh((coordinates - self.origin[column]) / self.problem.spread[column])
            low, high = -_NEAR_REACH * np.isinf(low), _NEAR_REACH * np.isinf(high)
            coordinates = np.where((coordinates >= low) & (coordinates <= high), coordinates, np.nan)
            low, high = np.array([low, high]) * self.reach / _NEAR_REACH
        units = (coordinates - low) / (high - low)
        return np.where((units >= 0) & (units <= 1), units.clip(EDGE, 1 - EDGE), np.nan)

    def points(self, units: np.ndarray) -> Carried:
        points, kept = self.chart.carry(self.block(units, self.columns))
        if self.is_confined and not kept.all():
            points = Points.concatenate([points, self._stand_in])[np.where(kept, np.arange(len(kept)), -1)]
        return points, kept

    @cached_property
    def _stand_in(self) -> Points:
        points, kept = self.chart.carry(self.block(self.rng.random((4096, len(self.columns))), self.columns))
        return points[kept][:1]

    @property
    def spans(self) -> np.ndarray:
        """The range of each number that a width is compared with: the whole axis, or a few times the distance out."""
        is_line = (np.isinf(self.chart.low) & np.isinf(self.chart.high))[self.columns]
        return np.where(self.is_endless, 2 / self.reach / (1 + is_line), 1.0)

    def _watch(self, points: Points) -> LevelWatcher:
        watcher = LevelWatcher(len(points), self.known.follows_fields)
        with watcher:
            self.known.sources(self.bound, Points(watcher.watched(points.coordinates), points.normals))
        return watcher

    def levels(self, units: np.ndarray) -> np.ndarray:
        """`(levels, N)`. A function that branches on whole arrays may skip some, which are then NaN."""
        padded = np.resize(units, (max(len(units), _SURVEY_POINTS // 4) | 1, units.shape[1]))
        found = self._watch(self.points(padded)[0]).levels
        missing = np.full(len(padded), np.nan)
        return np.array([found[i] if i < len(found) else missing for i in self._steep_levels])[:, : len(units)]

    def __call__(self, units: np.ndarray) -> np.ndarray:
        """`(signals, N)`: the sources, and the coefficients that vary."""
        points, kept = self.points(units)
        values = self.known.sources(self.bound, points)
        if len(self._varying_coefficients):
            values = np.concatenate([values, self.known.coefficients(self.bound, points)[self._varying_coefficients]])
        return np.where(kept, values, np.nan) if self.is_confined else values
