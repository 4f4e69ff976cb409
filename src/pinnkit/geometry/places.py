"""Places: the parts of a domain where a term holds."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.charts import Carried, Chart, Draw, draw_anywhere, sample_charts
from pinnkit.geometry.functions import call_on_arrays, parameter_defaults, unknown_name
from pinnkit.geometry.points import Points


class Place(ABC):
    """A set of points that can be sampled."""

    axes: Axes
    dimension: int  # the number of coordinates that vary within it
    source: Place | None = None  # the domain that it is a face or the boundary of
    by_size = True  # whether its charts share the points by length or area, or equally

    @property
    @abstractmethod
    def charts(self) -> Sequence[Chart]:
        """Charts that cover the place once."""

    @abstractmethod
    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the `(N, width)` points lie in the place, and the outward normals there."""

    @property
    def own_charts(self) -> list[Chart]:
        """Without those that only add points."""
        return [chart for chart in self.charts if not chart.extra]

    @property
    def pieces(self) -> int:
        """The number of smooth pieces: faces, edges or arcs. A selection estimates it."""
        return len(self.charts)

    @cached_property
    def survey(self) -> Points:
        """A few repeatable points, found with little effort. None are found in a part that is next to empty."""
        return self._sample(128, draw_anywhere, most=2**14)

    def sample(self, count: int, draw: Draw) -> Points:
        """`count` points, or all of them if the place is a finite set, or none if it is empty."""
        return self._sample(count, draw)

    def _sample(self, count: int, draw: Draw, most: int | None = None) -> Points:
        if self.dimension and self.charts:
            return sample_charts(self.charts, count, draw, self.by_size, most)
        carried = [chart.carry(chart.low[None].copy()) for chart in self.charts]
        none = Points.inside(np.empty((0, self.axes.width)))
        return Points.concatenate([none, *(points[kept] for points, kept in carried)])

    def contains(self, coordinates: np.ndarray) -> np.ndarray:
        return self.locate(coordinates)[0]

    def where(self, predicate: Callable[..., Any]) -> Place:
        """The part where a function of the coordinates is true."""
        return Selection(self, predicate)

    def during(self, column: int, start: float, stop: float) -> Place:
        """The part between two values of time or of a parameter, which may be equal."""
        return Slice(self, column, start, stop)


class Union(Place):
    """Places of one dimension that do not overlap."""

    def __init__(self, axes: Axes, parts: Sequence[Place]) -> None:
        self.axes, self.parts = axes, tuple(parts)
        self.dimension = max((part.dimension for part in parts), default=0)

    @property
    def pieces(self) -> int:
        return sum(part.pieces for part in self.parts)

    @cached_property
    def charts(self) -> list[Chart]:
        return [chart for part in self.parts for chart in part.charts]

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, normals = np.zeros(len(coordinates), dtype=bool), np.zeros_like(coordinates)
        for part in reversed(self.parts):
            here, own = part.locate(coordinates)
            normals[here] = own[here]
            found |= here
        return found, normals


class Subset(Place):
    """A part of `parent` of the same dimension, sampled by rejection."""

    def __init__(self, parent: Place) -> None:
        self.axes, self.dimension, self.parent = parent.axes, parent.dimension, parent

    @abstractmethod
    def sift(self, points: Points) -> Carried:
        """Points of the parent with the part's normals, and which of them are in the part."""

    @cached_property
    def pieces(self) -> int:
        points = self.parent.survey
        return math.ceil(self.parent.pieces * self.sift(points)[1].sum() / max(len(points), 1))

    @cached_property
    def charts(self) -> list[Chart]:
        return [chart.sifted(self.sift) for chart in self.parent.charts]

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, normals = self.parent.locate(coordinates)
        if found.any():
            points, kept = self._sift_loosely(Points(coordinates, normals)[found])
            normals[found] = points.normals
            found[found.copy()] = kept
        return found, normals

    def _sift_loosely(self, points: Points) -> Carried:
        """`sift` for points that may be off by a margin."""
        return self.sift(points)


class Selection(Subset):
    """Where a predicate of the coordinates holds."""

    def __init__(self, parent: Place, predicate: Callable[..., Any]) -> None:
        super().__init__(parent)
        self.predicate, self.by_size = predicate, parent.by_size

    def sift(self, points: Points) -> Carried:
        offered, arguments = self.axes.split(points.coordinates), {}
        for name, has_default in parameter_defaults(self.predicate).items():
            if name in offered:
                arguments[name] = offered[name]
            elif not has_default:
                raise ValueError(unknown_name(name, offered))
        return points, call_on_arrays(self.predicate, arguments, len(points)) != 0

    def during(self, column: int, start: float, stop: float) -> Place:
        return Selection(self.parent.during(column, start, stop), self.predicate)


class Slice(Place):
    """A place between two values of time or of a parameter. No shape bends those axes, so the charts can be cut."""

    def __init__(self, parent: Place, column: int, start: float, stop: float) -> None:
        self.axes, self.parent, self.column, self.start, self.stop = parent.axes, parent, column, start, stop
        varied = any(chart.low[column] < chart.high[column] for chart in parent.charts)
        self.dimension = parent.dimension - (varied and start == stop)

    @property
    def pieces(self) -> int:
        return self.parent.pieces

    @cached_property
    def charts(self) -> list[Chart]:
        charts, pinned = [], np.arange(self.axes.width) == self.column
        for chart in self.parent.charts:
            start, stop = max(chart.low[self.column], self.start), min(chart.high[self.column], self.stop)
            if start <= stop:
                low, high = np.where(pinned, start, chart.low), np.where(pinned, stop, chart.high)
                length = float(np.ptp([chart.low[self.column], chart.high[self.column]])) or 1.0
                size = chart.size * (stop - start or 1.0) / length if length < np.inf else 1.0
                charts.append(replace(chart, low=low, high=high, size=size))
        return charts

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, normals = self.parent.locate(coordinates)
        values = self.parent.survey.coordinates[:, self.column]
        margin = 2e-7 * np.median(np.abs(values)) if len(values) else 0.0
        own = coordinates[:, self.column]
        return found & np.isclose(own, own.clip(self.start, self.stop), rtol=2e-7, atol=margin), normals
