"""What a domain is as a set of points: its extent, boundary and faces."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from pinnkit.geometry.charts import Carried
from pinnkit.geometry.curves import Curves
from pinnkit.geometry.functions import require_names
from pinnkit.geometry.patches import Cuboid
from pinnkit.geometry.places import Place, Subset
from pinnkit.geometry.points import Points, magnitude


class Region(Place):
    """A closed set between the corners `low` and `high`, to within `margin`. `Domain` adds the operators."""

    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray

    @property
    @abstractmethod
    def boundary(self) -> Place:
        """The finite boundary in space, with outward normals."""

    @abstractmethod
    def covers(self, coordinates: np.ndarray) -> np.ndarray:
        """A quick `contains` with no margin. Points right on a boundary may go either way."""

    @property
    def bounds(self) -> dict[str, np.ndarray]:
        """`(low, high)` by axis."""
        return {name: np.stack([self.low[index], self.high[index]], axis=-1) for name, index in self.axes.items()}

    @property
    def is_endless(self) -> np.ndarray:
        """For each column, whether the domain is infinite along it."""
        return np.isinf(self.high - self.low)

    @property
    def is_bounded(self) -> bool:
        return not self.is_endless.any()

    @property
    def core(self) -> np.ndarray:
        """The two corners around all finite features, such as the hole of an exterior. NaN where there are none."""
        ends = np.stack([self.low, self.high])
        ends[np.isinf(ends)] = np.nan
        return np.stack([np.fmin(*ends), np.fmax(*ends)])

    @cached_property
    def rounding_step(self) -> np.ndarray:
        """A step that clears double-precision rounding and crosses no feature."""
        return np.maximum(1e-3 * self.margin, 1e-14 * magnitude(*self.core))

    @property
    def operands(self) -> Sequence[Region]:
        """The domains, none of them compound, whose boundaries make up this one's."""
        return [self]

    @property
    def outline(self) -> Curves | None:
        """The boundary of a domain in two space axes as segments and arcs, if it is finite."""
        return None

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # An oblique step leaves any seam between operands, where `covers` is unreliable.
        offset = self.rounding_step * np.sqrt(np.arange(2, 2 + self.axes.width))
        space = np.isin(range(self.axes.width), self.axes.space_columns)
        moved = np.where(space, coordinates + offset, coordinates.clip(self.low, self.high))
        found = self.covers(moved)
        found[~found] = self.boundary.contains(coordinates[~found])
        return found & Cuboid(self.axes, self.low, self.high).contains(coordinates), np.zeros_like(coordinates)

    def own[SomePlace: Place](self, place: SomePlace) -> SomePlace:
        """Mark a new place as taken from this domain."""
        place.source = self
        return place

    def sides(self, columns: Iterable[int]) -> Place:
        """The boundary without its flat ends across the columns that are left out."""
        others = sorted(set(self.axes.space_columns) - set(columns))
        return self.own(Sides(self, others)) if others else self.boundary

    def face(self, **values: float) -> Place:
        """Where the named axes take these values: a face, an edge, a point, a slice or infinity."""
        if not values:
            raise ValueError("Name the face by its coordinate, as in domain.face(x=0).")
        pinned: dict[int, float] = {}
        for name, value in values.items():
            require_names([name], self.axes, "axis")
            columns = self.axes.columns(name)
            if np.shape(value) not in ((), (len(columns),)):
                raise ValueError(f"A face has one value of {name}; got {value!r}. Use one term per face.")
            pinned.update(zip(columns, np.broadcast_to(value, len(columns)), strict=True))
        return self.own(self.section(pinned))

    def section(self, values: Mapping[int, float]) -> Place:
        """A face by column."""
        if set(values) & set(self.axes.space_columns):
            return Inside(Cuboid(self.axes, self.low, self.high).section(values), self)
        place: Place = self
        for column, value in values.items():
            place = place.during(column, value, value)
        return place


class Inside(Subset):
    """The part in a domain. Points with no normal of their own take the domain's where they are on its boundary."""

    def __init__(self, parent: Place, domain: Region) -> None:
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


class Sides(Subset):
    """A domain's boundary without the flat ends across some columns."""

    def __init__(self, domain: Region, columns: Sequence[int]) -> None:
        super().__init__(domain.boundary)
        self.domain, self.columns = domain, list(columns)

    def sift(self, points: Points) -> Carried:
        ends = np.where(points.normals > 0, self.domain.high, self.domain.low)
        at_end = (np.abs(points.coordinates - ends) <= self.domain.margin) & (np.abs(points.normals) > 1 - 1e-14)
        return points, ~at_end[:, self.columns].any(axis=1)
