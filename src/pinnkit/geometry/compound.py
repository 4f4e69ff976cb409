"""Differences, unions and intersections of domains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.boundaries import leaves, trace
from pinnkit.geometry.charts import Carried, Chart, draw_anywhere
from pinnkit.geometry.curves import Curves
from pinnkit.geometry.domain import Domain, Signature
from pinnkit.geometry.places import Place
from pinnkit.geometry.planar import Outline, covered, region_chart
from pinnkit.geometry.points import Points, rounding_margin
from pinnkit.geometry.shapes import Ball


class Compound(Domain):
    """`members` joined from left to right by one operator: "-", "|" or "&"."""

    def __init__(self, operator: str, members: Sequence[Domain]) -> None:
        self.operator, self.members, self.axes = operator, tuple(members), members[0].axes
        self._lows, self._highs = np.array([m.low for m in members]), np.array([m.high for m in members])
        self.low = {"-": self._lows[0], "|": self._lows.min(axis=0), "&": self._lows.max(axis=0)}[operator]
        self.high = {"-": self._highs[0], "|": self._highs.max(axis=0), "&": self._highs.min(axis=0)}[operator]
        start, stop = self.core
        lengths = np.array([operand.high - operand.low for operand in self.operands])
        self.margin = np.minimum(rounding_margin(start, np.where(start < stop, stop, np.inf)), 1e-4 * lengths.min(0))

    def __repr__(self) -> str:
        names = [repr(member) for member in self.members]
        names = names if len(names) <= 5 else [*names[:3], f"{len(names) - 3} more"]
        return f"({f' {self.operator} '.join(names)})"

    @cached_property
    def operands(self) -> list[Domain]:
        return [operand for member in self.members for operand in member.operands]

    @property
    def signatures(self) -> list[Signature]:
        return [signature for member in self.members for signature in member.signatures]

    @cached_property
    def core(self) -> np.ndarray:
        cores = np.concatenate([member.core for member in self.members])
        return np.stack([np.fmin.reduce(cores), np.fmax.reduce(cores)]).clip(self.low, self.high)

    @cached_property
    def boundary(self) -> Place:
        return self.own(trace(self, partial(leaves, self)))

    @property
    def outline(self) -> Curves | None:
        return self.boundary.curves if isinstance(self.boundary, Outline) else None

    @property
    def pieces(self) -> int:
        return 1

    def covers(self, coordinates: np.ndarray) -> np.ndarray:
        if self.operator == "&":
            return np.logical_and.reduce([member.covers(coordinates) for member in self.members])
        if self.operator == "|":
            return self._any_covers(slice(None), coordinates)
        return self.members[0].covers(coordinates) & ~self._any_covers(slice(1, None), coordinates)

    def _any_covers(self, members: slice, coordinates: np.ndarray) -> np.ndarray:
        """Each member tests only the points in its own range of the first column."""
        order = np.argsort(coordinates[:, 0])
        ordered, found = coordinates[order], np.zeros(len(order), dtype=bool)
        starts = np.searchsorted(ordered[:, 0], self._lows[members, 0])
        stops = np.searchsorted(ordered[:, 0], self._highs[members, 0], side="right")
        for member, start, stop in zip(self.members[members], starts, stops, strict=True):
            if start < stop:
                found[order[start:stop]] |= member.covers(ordered[start:stop])
        return found

    def reordered(self, axes: Axes) -> Compound:
        return Compound(self.operator, [member.reordered(axes) for member in self.members])

    @cached_property
    def charts(self) -> list[Chart]:
        if self.is_bounded and (outline := self.outline) is not None:
            return [region_chart(self, outline)] if len(outline) else []
        if self.operator == "|":
            charts = [c.sifted(partial(self._is_new, i)) for i, m in enumerate(self.members) for c in _own_charts(m)]
        else:
            options = [_own_charts(member) for member in self.members[: None if self.operator == "&" else 1]]
            options += [[Chart.block(self.low, self.high)], *self._shells()]
            charts = [covered(chart, self) for chart in min(options, key=lambda o: sum(chart.size for chart in o))]
        return charts + self._neighbourhood()

    def _is_new(self, index: int, points: Points) -> Carried:
        return points, ~self._any_covers(slice(index), points.coordinates)

    def _shells(self) -> list[list[Chart]]:
        """A hollow ball may be far too thin for rejection."""
        outer, holes = self.members[0], [member for member in self.members[1:] if isinstance(member, Ball)]
        if self.operator != "-" or not isinstance(outer, Ball):
            return []
        radii = [hole.radius - float(np.linalg.norm(hole.center - outer.center)) for hole in holes]
        return [[outer.shell(radius)] for radius in radii if 0.8 * outer.radius < radius < outer.radius]

    def _neighbourhood(self) -> list[Chart]:
        """More points around the shapes in an unbounded domain, wherever its focus is."""
        endless, (start, stop) = np.isinf(self.high - self.low), self.core
        shaped = endless & (start < stop)
        if not shaped.any() or (endless & ~shaped)[list(self.axes.space_columns)].any():
            return []
        reach = (stop - start)[shaped].max() / 2
        low = np.where(shaped, np.maximum(start - reach, self.low), self.low)
        high = np.where(shaped, np.minimum(stop + reach, self.high), self.high)
        return [replace(covered(Chart.block(low, high), self), extra=True)]


def _own_charts(domain: Domain) -> list[Chart]:
    return [chart for chart in domain.charts if not chart.extra]


def combine(operator: str, first: Domain, second: Domain) -> Compound:
    """A compound that holds some points. Chains stay flat, so that hundreds of holes make no deep tree."""
    earlier = first.members if isinstance(first, Compound) and first.operator == operator else [first]
    if operator != "&" or (np.maximum(first.low, second.low) < np.minimum(first.high, second.high)).all():
        compound = Compound(operator, [*earlier, second])
        if compound.covers(draw_anywhere(64, compound.low, compound.high)).any() or len(compound.survey):
            return compound
    cause = "The second covers the first: swap them, or shrink it" if operator == "-" else "Make them overlap"
    raise ValueError(f"The domain {first} {operator} {second} is empty. {cause}.")
