"""Where a solution has values: in its domain, and beyond the ends of a periodic axis."""

import warnings
from collections.abc import Iterable

import numpy as np

from pinnkit.geometry import Box
from pinnkit.model.evaluation import chunks
from pinnkit.problem import Setting


class ExtrapolationWarning(UserWarning):
    """A solution was asked for values outside its domain, and gave NaN there."""


class Coverage:
    """Which of the `given` points each field has a value at. `points` holds them wrapped round the periodic axes."""

    def __init__(self, setting: Setting, given: np.ndarray) -> None:
        self.setting, self.given, self.points = setting, given, given
        domain = setting.domain
        self._past_ends = ~((given >= domain.low - domain.margin) & (given <= domain.high + domain.margin))
        self._beyond: dict[tuple[frozenset[int], frozenset[int]], np.ndarray] = {}
        for column in {column for columns in setting.periodic.values() for column in columns}:
            if (rows := self._past_ends[:, column] & np.isfinite(given[:, column])).any():
                low, high = domain.low[column], domain.high[column]
                self.points = self.points.copy()
                self.points[rows, column] = low + (given[rows, column] - low) % (high - low)

    def beyond(self, field: str) -> np.ndarray:
        """The points outside the domain, along the axes that the field depends on."""
        setting = self.setting
        columns = frozenset(c for axis in setting.names.axes_of(field) for c in setting.axes.columns(axis))
        periodic = columns & frozenset(setting.periodic.get(field, ()))
        if (columns, periodic) not in self._beyond:
            beyond = np.zeros(len(self.given), dtype=bool)
            for column in columns:
                beyond |= ~np.isfinite(self.given[:, column]) if column in periodic else self._past_ends[:, column]
            for factor in setting.domain.factors:
                # A field that ignores one of a shape's axes has the same value in a hole as beside it.
                if not isinstance(factor, Box) and columns.issuperset(own := factor.axes.columns_in(setting.axes)):
                    for rows in chunks(len(beyond), 16_384):  # which stay in the cache
                        points = self.points[rows][:, own]
                        # The quick test settles all but the points outside and those on the boundary.
                        if (unsure := ~(beyond[rows] | factor.covers(points))).any():
                            beyond[rows][unsure] = ~factor.contains(points[unsure])
            self._beyond[columns, periodic] = beyond
        return self._beyond[columns, periodic]

    def missing(self, fields: Iterable[str]) -> np.ndarray:
        """The points where any of the fields has no value: outside the domain, or outside its own subdomain."""
        missing = np.zeros(len(self.given), dtype=bool)
        for field in fields:
            missing |= self.beyond(field)
            if field in self.setting.supports:
                missing[~missing] = ~self.setting.supports[field].contains(self.points[~missing])
        return missing

    def warn(self, fields: Iterable[str], stacklevel: int = 3) -> None:
        """One warning for all points outside the domain. A NaN coordinate gives NaN, and needs none."""
        strays = {field: rows for field in fields if (rows := self.beyond(field)).any()}
        if not strays or not (rows := np.any([*strays.values()], axis=0) & ~np.isnan(self.given).any(axis=1)).any():
            return
        first = ", ".join(f"{a}={v:.9g}" for a, v in zip(self.setting.axes.labels, self.given[rows][0], strict=True))
        domain = self.setting.domain
        past = np.flatnonzero(self._past_ends[rows][0] & (self.given == self.points)[rows][0])
        ranges = [f"{self.setting.axes.labels[c]} = ({domain.low[c]:g}, {domain.high[c]:g})" for c in past]
        warnings.warn(
            f"{rows.sum():,} of {len(rows):,} points lie outside {' and '.join(ranges) or domain}, first at {first}. "
            f"Nothing was solved there, so the values of {', '.join(strays)} are NaN. Check the points and their "
            "units, or solve on a larger domain. To extrapolate, call solution.model on a tensor of points.",
            ExtrapolationWarning,
            stacklevel=stacklevel,
        )
