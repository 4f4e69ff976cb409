"""What all domains share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.functions import unknown_name
from pinnkit.geometry.places import Place
from pinnkit.geometry.points import magnitude

if TYPE_CHECKING:
    from pinnkit.geometry.box import Box
    from pinnkit.geometry.curves import Curves

# What identifies a primitive shape in space, with one entry per column so that the order of the axes is no matter.
Signature = frozenset[tuple[Any, ...]]
SomePlace = TypeVar("SomePlace", bound=Place)


class Domain(Place):
    """A closed region between the corners `low` and `high`. Combine domains with `-`, `|`, `&` and `*`.

    A point that misses it by no more than `margin` counts as inside.
    """

    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray

    @property
    @abstractmethod
    def boundary(self) -> Place:
        """The finite boundary in space, with outward normals."""

    @property
    @abstractmethod
    def signatures(self) -> list[Signature]:
        """The primitive shapes that the domain is made of."""

    @abstractmethod
    def covers(self, coordinates: np.ndarray) -> np.ndarray:
        """A quick `contains` with no margin. Points right on a boundary may go either way."""

    @abstractmethod
    def reordered(self, axes: Axes) -> Domain:
        """The same set with its columns in the order of `axes`."""

    @property
    def dimension(self) -> int:
        return self.axes.width

    @property
    def bounds(self) -> dict[str, np.ndarray]:
        """`(low, high)` by axis."""
        return {name: np.stack([self.low[index], self.high[index]], axis=-1) for name, index in self.axes.items()}

    @property
    def bounding_box(self) -> Box:
        from pinnkit.geometry.box import Box

        return Box.on(self.axes, self.bounds)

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
    def hair(self) -> np.ndarray:
        """A step that clears double-precision rounding and crosses no feature."""
        return np.maximum(1e-3 * self.margin, 1e-14 * magnitude(*self.core))

    @property
    def operands(self) -> Sequence[Domain]:
        """The domains, none of them compound, whose boundaries make up this one's."""
        return [self]

    @property
    def factors(self) -> Sequence[Domain]:
        return [self]

    @property
    def outline(self) -> Curves | None:
        """The boundary of a domain in two space axes as segments and arcs, if it is finite."""
        return None

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A step askew leaves any seam between operands, where `covers` is unreliable.
        askew = self.hair * np.sqrt(np.arange(2, 2 + self.axes.width))
        space = np.isin(range(self.axes.width), self.axes.space_columns)
        moved = np.where(space, coordinates + askew, coordinates.clip(self.low, self.high))
        found = self.covers(moved)
        found[~found] = self.boundary.contains(coordinates[~found])
        return found & self.bounding_box.contains(coordinates), np.zeros_like(coordinates)

    def own(self, place: SomePlace) -> SomePlace:
        """Mark a new place as taken from this domain."""
        place.source = self
        return place

    def sides(self, columns: Iterable[int]) -> Place:
        """The boundary without its flat ends across the columns that are left out."""
        from pinnkit.geometry.parts import Sides

        others = sorted(set(self.axes.space_columns) - set(columns))
        return self.own(Sides(self, others)) if others else self.boundary

    def face(self, **values: float) -> Place:
        """Where the named axes take these values: a face, an edge, a point, a slice or infinity."""
        if not values:
            raise ValueError("Name the face by its coordinate, as in domain.face(x=0).")
        pinned: dict[int, float] = {}
        for name, value in values.items():
            if name not in self.axes:
                raise ValueError(unknown_name(name, self.axes, "axis"))
            columns = self.axes.columns(name)
            if np.shape(value) not in ((), (len(columns),)):
                raise ValueError(f"A face has one value of {name}; got {value!r}. Use one term per face.")
            pinned.update(zip(columns, np.broadcast_to(value, len(columns)), strict=True))
        return self.own(self.section(pinned))

    def section(self, values: Mapping[int, float]) -> Place:
        """A face by column."""
        from pinnkit.geometry.parts import Inside

        if set(values) & set(self.axes.space_columns):
            return Inside(self.bounding_box.section(values), self)
        place: Place = self
        for column, value in values.items():
            place = place.during(column, value, value)
        return place

    def interface(self, other: Domain) -> Place:
        """Where this domain's boundary touches `other`, with the normal pointing out of this one."""
        from pinnkit.geometry.boundaries import interface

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

    def _combined(self, operator: str, other: Domain) -> Domain:
        from pinnkit.geometry.compound import combine

        return combine(operator, self, self.aligned(other))

    def __sub__(self, other: Domain) -> Domain:
        return self._combined("-", other)

    def __or__(self, other: Domain) -> Domain:
        return self._combined("|", other)

    def __and__(self, other: Domain) -> Domain:
        return self._combined("&", other)

    def __mul__(self, other: Domain) -> Domain:
        from pinnkit.geometry.product import multiply

        if not isinstance(other, Domain):
            raise TypeError(f"A domain is multiplied by another, as in shape * pk.Box(t=(0, 1)); got {other!r}.")
        if shared := set(self.axes) & set(other.axes):
            raise ValueError(f"Both factors have the axis {min(shared)}. Rename it in one of them.")
        return multiply([self, other], self.axes.merged(other.axes))
