"""Places made of axis-aligned blocks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pinnkit.geometry.axes import TIME, Axes
from pinnkit.geometry.charts import Chart, Draw
from pinnkit.geometry.places import Place
from pinnkit.geometry.points import Points, rounding_margin


@dataclass(frozen=True)
class Patch:
    """An axis-aligned block, flat in the columns where `low == high`."""

    low: np.ndarray
    high: np.ndarray
    normal: np.ndarray


class Patches(Place):
    """A union of axis-aligned blocks: a box, its boundary, a face or a slice."""

    by_size = False  # the axes may be in different units

    def __init__(self, axes: Axes, patches: Sequence[Patch], margin: np.ndarray) -> None:
        self.axes, self.patches, self.margin = axes, tuple(patches), margin
        self.dimension = max((int((patch.low < patch.high).sum()) for patch in patches), default=0)

    @property
    def charts(self) -> list[Chart]:
        return [Chart.block(patch.low, patch.high, patch.normal) for patch in self.patches]

    def sample(self, count: int, draw: Draw) -> Points:
        """The points of one patch after another's."""
        parts = [Points.inside(np.empty((0, self.axes.width)))]
        for index, patch in enumerate(self.patches):
            share = len(range(index, count, len(self.patches)))
            is_point = (patch.low == patch.high).all()
            coordinates = patch.low[None] if is_point else draw(share, patch.low, patch.high)
            parts.append(Points(coordinates, np.broadcast_to(patch.normal, coordinates.shape)))
        return Points.concatenate(parts)

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, normals = np.zeros(len(coordinates), dtype=bool), np.zeros_like(coordinates)
        for patch in self.patches:
            inside = (coordinates >= patch.low - self.margin) & (coordinates <= patch.high + self.margin)
            fresh = inside.all(axis=1) & ~found
            normals[fresh] = patch.normal
            found |= fresh
        return found, normals

    def during(self, column: int, start: float, stop: float) -> Patches:
        along = np.arange(self.axes.width) == column
        margin = np.where(along & (start < stop), np.minimum(self.margin, 1e-4 * (stop - start)), self.margin)
        return self.between(self.axes, np.where(along, start, -np.inf), np.where(along, stop, np.inf), margin)

    def between(self, axes: Axes, low: np.ndarray, high: np.ndarray, margin: np.ndarray) -> Patches:
        """The part between two corners on `axes`, which include the place's own."""
        columns, patches = self.axes.columns_in(axes), []
        for patch in self.patches:
            start, stop, normal = low.copy(), high.copy(), np.zeros_like(low)
            start[columns], stop[columns], normal[columns] = patch.low, patch.high, patch.normal
            if (start <= high + margin).all() and (stop >= low - margin).all():
                patches.append(Patch(start.clip(low, high), stop.clip(low, high), normal))
        # A face that only touches the block along an edge is no part of the faces that lie in it.
        widest = Patches(axes, patches, margin).dimension
        return Patches(axes, [patch for patch in patches if (patch.low < patch.high).sum() == widest], margin)


class Cuboid(Patches):
    """The whole block between two corners."""

    def __init__(self, axes: Axes, low: np.ndarray, high: np.ndarray) -> None:
        super().__init__(axes, [Patch(low, high, np.zeros(axes.width))], rounding_margin(low, high))
        self.low, self.high = low, high

    def section(self, values: Mapping[int, float]) -> Patches:
        # A face outside the box is empty, so that the error can name the term that uses it.
        plane = Patches(self.axes, [self._pinned(values)], self.margin)
        return plane.between(self.axes, self.low, self.high, self.margin)

    def _pinned(self, values: Mapping[int, float]) -> Patch:
        low, high, normal = self.low.copy(), self.high.copy(), np.zeros(self.axes.width)
        for column, value in values.items():
            for sign, end in ((-1, self.low[column]), (1, self.high[column])):
                if np.isclose(value, end, rtol=0, atol=self.margin[column]):
                    value, normal[column] = end, sign
            low[column] = high[column] = value
        normal[list(self.axes.parameter_columns)] = 0
        # Time has no normal where a space boundary meets it, and an edge in space has none at all.
        if normal[list(self.axes.space_columns)].any() and TIME in self.axes:
            normal[self.axes[TIME]] = 0
        return Patch(low, high, normal * (np.count_nonzero(normal) == 1))
