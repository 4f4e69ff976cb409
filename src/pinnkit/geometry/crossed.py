"""Products of places on different axes."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.charts import Carried, Chart
from pinnkit.geometry.places import Place
from pinnkit.geometry.points import Points


class Crossed(Place):
    """Every combination of a point from each of `places`, with the columns in the order of `axes`."""

    def __init__(self, places: Sequence[Place], axes: Axes) -> None:
        self.places, self.axes = tuple(places), axes
        self.columns = [place.axes.columns_in(axes) for place in places]
        self.dimension = sum(place.dimension for place in places)

    @property
    def pieces(self) -> int:
        return math.prod(place.pieces for place in self.places)

    def joined(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """The places' columns side by side, in the order of the axes."""
        return np.concatenate(blocks, axis=-1)[..., np.argsort(np.concatenate(self.columns))]

    def paired(self, parts: Sequence[Points]) -> Points:
        normals = self.joined([part.normals for part in parts])
        # As on a box, time has no normal where a space boundary meets it, and an edge in space has none at all.
        space = np.isin(range(self.axes.width), self.axes.space_columns)
        walls = sum(normals[:, c][:, space[c]].any(axis=1).astype(int) for c in self.columns)
        walls = np.reshape(walls, (-1, 1))
        return Points(self.joined([part.coordinates for part in parts]), normals * (walls == space))

    @cached_property
    def charts(self) -> list[Chart]:
        # One draw serves all factors: separate low-discrepancy sequences would be correlated.
        return [
            Chart(
                self.joined([chart.low for chart in charts]),
                self.joined([chart.high for chart in charts]),
                math.prod(chart.size for chart in charts),
                partial(self._carry, charts),
                math.prod(chart.acceptance for chart in charts),
                any(chart.extra for chart in charts),
                {own[c]: at for chart, own in zip(charts, self.columns, strict=True) for c, at in chart.breaks.items()},
                tuple(own[c] for chart, own in zip(charts, self.columns, strict=True) for c in chart.heights),
            )
            for charts in itertools.product(*(place.charts for place in self.places))
        ]

    def _carry(self, charts: Sequence[Chart], block: np.ndarray) -> Carried:
        carried = [chart.carry(block[:, c]) for chart, c in zip(charts, self.columns, strict=True)]
        parts, kept = zip(*carried, strict=True)
        return self.paired(parts), np.logical_and.reduce(kept)

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        located = [place.locate(coordinates[:, c]) for place, c in zip(self.places, self.columns, strict=True)]
        parts = [Points(coordinates[:, c], normals) for c, (_, normals) in zip(self.columns, located, strict=True)]
        return np.logical_and.reduce([found for found, _ in located]), self.paired(parts).normals

    def during(self, column: int, start: float, stop: float) -> Place:
        pairs = zip(self.places, self.columns, strict=True)
        return Crossed([p.during(c.index(column), start, stop) if column in c else p for p, c in pairs], self.axes)
