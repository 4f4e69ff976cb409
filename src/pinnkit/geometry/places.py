"""Places: the parts of a domain where a term holds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.charts import Chart, Draw, draw_anywhere, sample_charts
from pinnkit.geometry.points import Points

if TYPE_CHECKING:
    from pinnkit.geometry.domain import Domain

__all__ = ["Draw", "Place", "Points", "Union"]


class Place(ABC):
    """A set of points that can be sampled. The places that its methods build are subclasses, so imported late."""

    axes: Axes
    source: Domain | None = None  # the domain that it is a face or the boundary of
    by_size = True  # whether its charts share the points by length or area, or equally

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of coordinates that vary within the place."""

    @property
    @abstractmethod
    def charts(self) -> Sequence[Chart]:
        """Charts that cover the place once."""

    @abstractmethod
    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the `(N, width)` points lie in the place, and the outward normals there."""

    @property
    def pieces(self) -> int:
        """The number of smooth pieces: faces, edges or arcs. A selection estimates it."""
        return len(self.charts)

    @cached_property
    def survey(self) -> Points:
        """A few repeatable points, found with little effort. None are found in a part that is next to empty."""
        return self._sample(128, draw_anywhere, most=2**14)

    @property
    def has_normal(self) -> bool:
        """Whether the whole place lies on a boundary, with one outward normal at each point."""
        return bool(self.survey.normals.any(axis=1).all())

    def sample(self, count: int, draw: Draw) -> Points:
        """`count` points, or all of them if the place is a finite set, or none if it is empty."""
        return self._sample(count, draw)

    def _sample(self, count: int, draw: Draw, most: int | None = None) -> Points:
        if self.dimension and self.charts:
            return sample_charts(self.charts, count, draw, self.by_size, most)[0]
        carried = [chart.carry(chart.low[None].copy()) for chart in self.charts]
        none = Points.inside(np.empty((0, self.axes.width)))
        return Points.concatenate([none, *(points[kept] for points, kept in carried)])

    def contains(self, coordinates: np.ndarray) -> np.ndarray:
        return self.locate(coordinates)[0]

    def where(self, predicate: Callable[..., Any]) -> Place:
        """The part where a function of the coordinates is true."""
        from pinnkit.geometry.parts import Selection

        return Selection(self, predicate)

    def within(self, domain: Domain) -> Place:
        """The place's part of a domain or subdomain, on the axes of both. Axes that one lacks run their full range.

        A face or boundary of a compound's operand gives its part of the compound's boundary, with the compound's
        normal. Any other place keeps its own normal.
        """
        from pinnkit.geometry.clipping import clip

        return clip(self, domain)

    def during(self, column: int, start: float, stop: float) -> Place:
        """The part between two values of time or of a parameter, which may be equal."""
        from pinnkit.geometry.parts import Slice

        return Slice(self, column, start, stop)


class Union(Place):
    """Places of one dimension that do not overlap."""

    def __init__(self, axes: Axes, parts: Sequence[Place]) -> None:
        self.axes, self.parts = axes, tuple(parts)

    @property
    def dimension(self) -> int:
        return max((part.dimension for part in self.parts), default=0)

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
