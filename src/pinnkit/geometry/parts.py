"""Parts of a place: the points of a parent that pass a test."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pinnkit.geometry.charts import Carried, Chart
from pinnkit.geometry.domain import Domain
from pinnkit.geometry.functions import call_on_arrays, parameter_defaults, unknown_name
from pinnkit.geometry.places import Place
from pinnkit.geometry.points import Points


class Part(Place):
    """A part of `parent` of the same dimension, sampled by rejection."""

    def __init__(self, parent: Place) -> None:
        self.axes, self.parent = parent.axes, parent

    @abstractmethod
    def sift(self, points: Points) -> Carried:
        """Points of the parent with the part's normals, and which of them are in the part."""

    @property
    def dimension(self) -> int:
        return self.parent.dimension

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


class Selection(Part):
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

    def within(self, domain: Domain) -> Place:
        return Selection(self.parent.within(domain), self.predicate)

    def during(self, column: int, start: float, stop: float) -> Place:
        return Selection(self.parent.during(column, start, stop), self.predicate)


class Inside(Part):
    """The part in a domain. Points with no normal of their own take the domain's where they are on its boundary."""

    def __init__(self, parent: Place, domain: Domain) -> None:
        super().__init__(parent)
        self.domain = domain

    def sift(self, points: Points) -> Carried:
        if self.dimension == self.domain.dimension:
            return points, self.domain.covers(points.coordinates)
        return self._sift_loosely(points)

    def _sift_loosely(self, points: Points) -> Carried:
        normals, bare = points.normals.copy(), ~points.normals[:, self.axes.space_columns].any(axis=1)
        if self.dimension < self.domain.dimension:
            on_boundary, outward = self.domain.boundary.locate(points.coordinates[bare])
            normals[np.flatnonzero(bare)[on_boundary]] = outward[on_boundary]
        return Points(points.coordinates, normals), self.domain.contains(points.coordinates)


class Sides(Part):
    """A domain's boundary without the flat ends across some columns."""

    def __init__(self, domain: Domain, columns: Sequence[int]) -> None:
        super().__init__(domain.boundary)
        self.domain, self.columns = domain, list(columns)

    def sift(self, points: Points) -> Carried:
        ends = np.where(points.normals > 0, self.domain.high, self.domain.low)
        at_end = (np.abs(points.coordinates - ends) <= self.domain.margin) & (np.abs(points.normals) > 1 - 1e-14)
        return points, ~at_end[:, self.columns].any(axis=1)


class Slice(Place):
    """A place between two values of time or of a parameter. No shape bends those axes, so the charts can be cut."""

    def __init__(self, parent: Place, column: int, start: float, stop: float) -> None:
        self.axes, self.parent, self.column, self.start, self.stop = parent.axes, parent, column, start, stop

    @property
    def dimension(self) -> int:
        varied = any(chart.low[self.column] < chart.high[self.column] for chart in self.parent.charts)
        return self.parent.dimension - (varied and self.start == self.stop)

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
