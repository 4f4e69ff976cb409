"""Domains and their algebra. Every domain can make a compound or a product, which is a domain in turn."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.boundaries import boundary_sign, interface, trace
from pinnkit.geometry.charts import Carried, Chart, draw_anywhere
from pinnkit.geometry.crossed import Crossed
from pinnkit.geometry.curves import Curves
from pinnkit.geometry.places import Place, Union
from pinnkit.geometry.planar import Outline, covered, region_chart
from pinnkit.geometry.points import Points, rounding_margin
from pinnkit.geometry.region import Region

# What identifies a primitive shape in space, with one entry per column so that the order of the axes is no matter.
Signature = frozenset[tuple[Any, ...]]


class Domain(Region):
    """A closed region between the corners `low` and `high`. Combine domains with `-`, `|`, `&` and `*`.

    A point that misses it by no more than `margin` counts as inside.
    """

    @property
    @abstractmethod
    def signatures(self) -> list[Signature]:
        """The primitive shapes that the domain is made of."""

    @abstractmethod
    def reordered(self, axes: Axes) -> Domain:
        """The same set with its columns in the order of `axes`."""

    @cached_property
    def factors(self) -> Sequence[Domain]:
        return [self]

    def merge_factors(self, factors: Sequence[Domain], axes: Axes) -> Sequence[Domain]:
        """The factors of a product on `axes`, with those of this domain's kind as one, if that is of its kind too."""
        return factors

    def charts_outside(self, holes: Sequence[Domain]) -> list[list[Chart]]:
        """Ways to cover what is left around the holes that waste fewer points than the domain's own charts."""
        return []

    def interface(self, other: Domain) -> Place:
        """Where this domain's boundary touches `other`, with the normal pointing out of this one."""
        return interface(self, self.aligned(other))

    def aligned(self, other: Domain) -> Domain:
        """`other` with its columns in this domain's order."""
        if not isinstance(other, Domain):
            raise TypeError(f"Only domains combine, such as pk.Box or pk.Disk; got {other!r}. Cut a place with where.")
        if (other.axes.sizes, other.axes.parameters) != (self.axes.sizes, self.axes.parameters):
            raise ValueError(
                f"{self} and {other} lie on different axes, {self.axes.labels} and {other.axes.labels}. "
                "Rename them with axes=, or add the missing ones with a product such as shape * pk.Box(t=(0, 1))."
            )
        return other if list(other.axes) == list(self.axes) else other.reordered(self.axes)

    def __sub__(self, other: Domain) -> Domain:
        return _combine("-", self, self.aligned(other))

    def __or__(self, other: Domain) -> Domain:
        return _combine("|", self, self.aligned(other))

    def __and__(self, other: Domain) -> Domain:
        return _combine("&", self, self.aligned(other))

    def __mul__(self, other: Domain) -> Domain:
        if not isinstance(other, Domain):
            raise TypeError(f"A domain is multiplied by another, as in shape * pk.Box(t=(0, 1)); got {other!r}.")
        if shared := set(self.axes) & set(other.axes):
            raise ValueError(f"Both factors have the axis {min(shared)}. Rename it in one of them.")
        return multiply([self, other], self.axes.merged(other.axes))


class Compound(Domain):
    """`members` joined from left to right by one operator: "-", "|" or "&"."""

    pieces = 1

    def __init__(self, operator: str, members: Sequence[Domain]) -> None:
        self.operator, self.members, self.axes = operator, tuple(members), members[0].axes
        self.dimension = self.axes.width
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
    def operands(self) -> list[Region]:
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
        return self.own(trace(self, partial(boundary_sign, self)))

    @property
    def outline(self) -> Curves | None:
        return self.boundary.curves if isinstance(self.boundary, Outline) else None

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
            charts = [c.sifted(partial(self._is_new, i)) for i, m in enumerate(self.members) for c in m.own_charts]
        else:
            options = [member.own_charts for member in self.members[: None if self.operator == "&" else 1]]
            options += [[Chart.block(self.low, self.high)]]
            options += self.members[0].charts_outside(self.members[1:]) if self.operator == "-" else []
            charts = [covered(chart, self) for chart in min(options, key=lambda o: sum(chart.size for chart in o))]
        return charts + self._neighbourhood()

    def _is_new(self, index: int, points: Points) -> Carried:
        return points, ~self._any_covers(slice(index), points.coordinates)

    def _neighbourhood(self) -> list[Chart]:
        """More points around the shapes in an unbounded domain, wherever its focus is."""
        endless, (start, stop) = self.is_endless, self.core
        shaped = endless & (start < stop)
        if not shaped.any() or (endless & ~shaped)[list(self.axes.space_columns)].any():
            return []
        reach = (stop - start)[shaped].max() / 2
        low = np.where(shaped, np.maximum(start - reach, self.low), self.low)
        high = np.where(shaped, np.minimum(stop + reach, self.high), self.high)
        return [replace(covered(Chart.block(low, high), self), extra=True)]


def _combine(operator: str, first: Domain, second: Domain) -> Compound:
    """A compound that holds some points. Chains stay flat, so that hundreds of holes make no deep tree."""
    earlier = first.members if isinstance(first, Compound) and first.operator == operator else [first]
    if operator != "&" or (np.maximum(first.low, second.low) < np.minimum(first.high, second.high)).all():
        compound = Compound(operator, [*earlier, second])
        if compound.covers(draw_anywhere(64, compound.low, compound.high)).any() or len(compound.survey):
            return compound
    cause = "The second covers the first: swap them, or shrink it" if operator == "-" else "Make them overlap"
    raise ValueError(f"The domain {first} {operator} {second} is empty. {cause}.")


class Product(Crossed, Domain):
    """A product of domains, such as a shape in time or a cylinder."""

    def __init__(self, factors: Sequence[Domain], axes: Axes) -> None:
        super().__init__(factors, axes)
        self.factors = tuple(factors)
        self.low, self.high = self.joined([f.low for f in factors]), self.joined([f.high for f in factors])
        self.margin = self.joined([factor.margin for factor in factors])

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.factors))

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
    factors: Sequence[Domain] = [factor for domain in domains for factor in domain.factors]
    for factor in tuple(factors):
        factors = factor.merge_factors(factors, axes)
    return Product(factors, axes) if len(factors) > 1 else factors[0].reordered(axes)
