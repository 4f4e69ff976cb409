"""Products of places and domains on different axes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.box import Box
from pinnkit.geometry.charts import Carried, Chart
from pinnkit.geometry.domain import Domain, Signature
from pinnkit.geometry.places import Place, Union
from pinnkit.geometry.points import Points


class Crossed(Place):
    """Every combination of a point from each of `places`, with the columns in the order of `axes`."""

    def __init__(self, places: Sequence[Place], axes: Axes) -> None:
        self.places, self.axes = tuple(places), axes
        self.columns = [place.axes.columns_in(axes) for place in places]

    @property
    def dimension(self) -> int:
        return sum(place.dimension for place in self.places)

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
            )
            for charts in itertools.product(*(place.charts for place in self.places))
        ]

    def _carry(self, charts: Sequence[Chart], block: np.ndarray) -> Carried:
        parts, kept = zip(
            *(chart.carry(block[:, c]) for chart, c in zip(charts, self.columns, strict=True)), strict=True
        )
        return self.paired(parts), np.logical_and.reduce(kept)

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        located = [place.locate(coordinates[:, c]) for place, c in zip(self.places, self.columns, strict=True)]
        parts = [Points(coordinates[:, c], normals) for c, (_, normals) in zip(self.columns, located, strict=True)]
        return np.logical_and.reduce([found for found, _ in located]), self.paired(parts).normals

    def during(self, column: int, start: float, stop: float) -> Place:
        pairs = zip(self.places, self.columns, strict=True)
        return Crossed([p.during(c.index(column), start, stop) if column in c else p for p, c in pairs], self.axes)


class Product(Crossed, Domain):
    """A product of domains, such as a shape in time or a cylinder."""

    def __init__(self, factors: Sequence[Domain], axes: Axes) -> None:
        super().__init__(factors, axes)
        self._factors = tuple(factors)
        self.low, self.high = self.joined([f.low for f in factors]), self.joined([f.high for f in factors])
        self.margin = self.joined([factor.margin for factor in factors])

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.factors))

    @property
    def factors(self) -> Sequence[Domain]:
        return self._factors

    @property
    def signatures(self) -> list[Signature]:
        return [signature for factor in self.factors for signature in factor.signatures]

    @property
    def core(self) -> np.ndarray:
        return self.joined([factor.core for factor in self.factors])

    def covers(self, coordinates: np.ndarray) -> np.ndarray:
        pairs = zip(self.factors, self.columns, strict=True)
        return np.logical_and.reduce([factor.covers(coordinates[:, columns]) for factor, columns in pairs])

    def reordered(self, axes: Axes) -> Product:
        return Product(self.factors, axes)

    @cached_property
    def boundary(self) -> Place:
        return self.sides(self.axes.space_columns)

    def sides(self, columns: Iterable[int]) -> Place:
        across, parts = set(columns), []
        for index, own in enumerate(self.columns):
            if wanted := [own.index(column) for column in own if column in across]:
                places = [f.sides(wanted) if i == index else f for i, f in enumerate(self.factors)]
                parts.append(Crossed(places, self.axes))
        return self.own(Union(self.axes, parts))

    def section(self, values: Mapping[int, float]) -> Place:
        pinned = [{own.index(c): value for c, value in values.items() if c in own} for own in self.columns]
        return Crossed([f.section(own) if own else f for f, own in zip(self.factors, pinned, strict=True)], self.axes)


def multiply(domains: Sequence[Domain], axes: Axes) -> Domain:
    """The product on `axes`. All of its boxes merge into one."""
    factors = [factor for domain in domains for factor in domain.factors]
    shapes = [factor for factor in factors if not isinstance(factor, Box)]
    bounds = {name: ends for factor in factors if isinstance(factor, Box) for name, ends in factor.bounds.items()}
    boxes = [Box.on(axes, bounds)] if bounds else []
    return Product([*shapes, *boxes], axes) if shapes else boxes[0]
