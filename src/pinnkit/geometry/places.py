"""Places: the parts of a domain where a term holds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.functions import call_on_arrays, parameter_defaults, unknown_name

# draw(count, low, high) gives (count, width) points between two corners; low == high pins a column.
Draw = Callable[[int, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Points:
    """`(N, width)` coordinates with their outward normals, which are zero away from a boundary."""

    coordinates: np.ndarray
    normals: np.ndarray

    @staticmethod
    def inside(coordinates: np.ndarray) -> Points:
        return Points(coordinates, np.zeros_like(coordinates))

    @staticmethod
    def concatenate(parts: Sequence[Points]) -> Points:
        return Points(
            np.concatenate([part.coordinates for part in parts]),
            np.concatenate([part.normals for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.coordinates)

    def __getitem__(self, rows: np.ndarray | slice) -> Points:
        return Points(self.coordinates[rows], self.normals[rows])


def rounding_margin(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far a coordinate may miss a bound and still count as on it: single-precision rounding."""
    ends = np.nan_to_num(np.stack([low, high]), posinf=0.0, neginf=0.0)
    length = np.where(np.isfinite(high - low), high - low, 1.0)
    return np.minimum(2e-7 * np.maximum(np.abs(ends).max(axis=0), length), 1e-4 * length)


class Place(ABC):
    """A set of points that can be sampled."""

    axes: Axes

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of coordinates that vary within the place."""

    @property
    @abstractmethod
    def has_normal(self) -> bool:
        """Whether the whole place lies on a boundary, with one outward normal at each point."""

    @abstractmethod
    def sample(self, count: int, draw: Draw) -> Points:
        """`count` points, or all of them if the place is a finite set, or none if it is empty."""

    @abstractmethod
    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the `(N, width)` points lie in the place, and the outward normals there."""

    @abstractmethod
    def within(self, axes: Axes, low: np.ndarray, high: np.ndarray) -> Place:
        """The place's part of a domain with these axes and bounds. Axes that it lacks run their full range."""

    def contains(self, coordinates: np.ndarray) -> np.ndarray:
        return self.locate(coordinates)[0]

    def where(self, predicate: Callable[..., Any]) -> Place:
        """The part where a function of the coordinates is true."""
        return Selection(self, predicate)


@dataclass(frozen=True)
class Patch:
    """An axis-aligned block, flat in the columns where `low == high`."""

    low: np.ndarray
    high: np.ndarray
    normal: np.ndarray


class Patches(Place):
    """A union of axis-aligned blocks: a box, its boundary, a face or a slice."""

    def __init__(self, axes: Axes, patches: Sequence[Patch], margin: np.ndarray) -> None:
        self.axes, self.patches, self.margin = axes, tuple(patches), margin

    @property
    def dimension(self) -> int:
        return max((int((patch.low < patch.high).sum()) for patch in self.patches), default=0)

    @property
    def has_normal(self) -> bool:
        return all(patch.normal.any() for patch in self.patches)

    def sample(self, count: int, draw: Draw) -> Points:
        parts = [Points.inside(np.empty((0, self.axes.width)))]
        for index, patch in enumerate(self.patches):
            # Equal shares, not shares by area: the axes may be in different units.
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

    def within(self, axes: Axes, low: np.ndarray, high: np.ndarray) -> Place:
        for name in self.axes:
            if name not in axes or len(axes.columns(name)) != len(self.axes.columns(name)):
                raise ValueError(unknown_name(name, axes, "axis"))
        columns = [column for name in self.axes for column in axes.columns(name)]
        margin, patches = rounding_margin(low, high), []
        for patch in self.patches:
            start, stop, normal = low.copy(), high.copy(), np.zeros_like(low)
            start[columns], stop[columns], normal[columns] = patch.low, patch.high, patch.normal
            if (start <= high + margin).all() and (stop >= low - margin).all():
                patches.append(Patch(start.clip(low, high), stop.clip(low, high), normal))
        return Patches(axes, patches, margin)


class Selection(Place):
    """The part of a place where a predicate holds, sampled by rejection."""

    MOST_CANDIDATES = 2**20

    def __init__(self, parent: Place, predicate: Callable[..., Any]) -> None:
        self.axes, self.parent, self.predicate = parent.axes, parent, predicate

    @property
    def dimension(self) -> int:
        return self.parent.dimension

    @property
    def has_normal(self) -> bool:
        return self.parent.has_normal

    def _holds(self, coordinates: np.ndarray) -> np.ndarray:
        offered, arguments = self.axes.split(coordinates), {}
        for name, has_default in parameter_defaults(self.predicate).items():
            if name in offered:
                arguments[name] = offered[name]
            elif not has_default:
                raise ValueError(unknown_name(name, offered))
        return call_on_arrays(self.predicate, arguments, len(coordinates)) != 0

    def sample(self, count: int, draw: Draw) -> Points:
        candidates = max(2 * count, 64)
        while True:
            points = self.parent.sample(candidates, draw)
            points = points[self._holds(points.coordinates)]
            if self.dimension == 0:
                return points
            if len(points) >= count:
                # A golden-ratio order thins every face alike without aliasing with a Sobol sequence.
                order = np.argsort(np.arange(len(points)) * (5**0.5 - 1) / 2 % 1)
                return points[np.sort(order[:count])]
            if candidates >= max(self.MOST_CANDIDATES, 8 * count):
                return points
            candidates *= 4

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, normals = self.parent.locate(coordinates)
        return found & self._holds(coordinates), normals

    def within(self, axes: Axes, low: np.ndarray, high: np.ndarray) -> Place:
        return Selection(self.parent.within(axes, low, high), self.predicate)
