"""Boxes of any dimension, bounded or not."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pinnkit.geometry.axes import TIME, Axes, as_floats
from pinnkit.geometry.curves import Curves
from pinnkit.geometry.domain import Domain, Signature
from pinnkit.geometry.patches import Cuboid, Patches


def _read_bounds(name: str, bounds: Any) -> np.ndarray:
    try:
        ends = as_floats(bounds)
    except (TypeError, ValueError):
        ends = np.empty(0)
    if ends.ndim not in (1, 2) or ends.shape[-1] != 2 or ends.size == 0 or (ends.ndim == 2 and name == TIME):
        raise ValueError(
            f"Axis {name} needs (low, high), or a list of such pairs for a vector of space; got {bounds!r}."
        )
    if not (ends[..., 0] < ends[..., 1]).all():
        raise ValueError(
            f"The bounds of axis {name} are reversed or empty: {bounds!r}. Write (low, high) with low < high."
        )
    return ends


class Box(Cuboid, Domain):
    """A product of intervals, such as `Box(x=(0, 1), y=(0, inf), t=(0, 1))`.

    The axis named `t` is time. A list of intervals makes a vector axis: `Box(x=[(0, 1)] * 10)`.
    """

    def __init__(self, **bounds: Any) -> None:
        self._span(bounds, ())

    @staticmethod
    def on(axes: Axes, bounds: Mapping[str, Any]) -> Box:
        """A box in the order of `axes`, and with their parameters, on those of them that have bounds."""
        box = Box.__new__(Box)
        box._span({name: bounds[name] for name in axes if name in bounds}, axes.parameters)
        return box

    @staticmethod
    def around(domain: Domain) -> Box:
        return Box.on(domain.axes, domain.bounds)

    def _span(self, bounds: Mapping[str, Any], parameters: Iterable[str]) -> None:
        if not bounds:
            raise ValueError(f"{type(self).__name__} needs at least one axis, as in {type(self).__name__}(x=(0, 1)).")
        read = {name: _read_bounds(name, ends) for name, ends in bounds.items()}
        axes = Axes({name: len(ends) if ends.ndim == 2 else None for name, ends in read.items()}, parameters)
        super().__init__(axes, *np.vstack(list(read.values())).T.copy())

    def __repr__(self) -> str:
        factors: dict[str, list[str]] = {}
        for name, ends in self.bounds.items():
            kind = "Parameters" if name in self.axes.parameters else "Box"
            factors.setdefault(kind, []).append(f"{name}={ends.tolist()}")
        return " * ".join(f"{kind}({', '.join(axes)})" for kind, axes in factors.items())

    @property
    def signatures(self) -> list[Signature]:
        return [frozenset((self.axes.labels[c], self.low[c], self.high[c]) for c in self.axes.space_columns)]

    @property
    def outline(self) -> Curves | None:
        if self.is_bounded:
            (left, bottom), (right, top) = self.low, self.high
            return Curves.polygon(np.array([(left, bottom), (right, bottom), (right, top), (left, top)]))
        return None if self.boundary.patches else Curves.polygon(np.empty((0, 2)))

    def covers(self, coordinates: np.ndarray) -> np.ndarray:
        return np.asarray(((coordinates >= self.low) & (coordinates <= self.high)).all(axis=1))

    def reordered(self, axes: Axes) -> Box:
        return Box.on(axes, self.bounds)

    def merge_factors(self, factors: Sequence[Domain], axes: Axes) -> Sequence[Domain]:
        bounds = {name: ends for factor in factors if isinstance(factor, Box) for name, ends in factor.bounds.items()}
        return [*(factor for factor in factors if not isinstance(factor, Box)), Box.on(axes, bounds)]

    @property
    def boundary(self) -> Patches:
        """Every finite face across a space axis."""
        return self.sides(self.axes.space_columns)

    def sides(self, columns: Iterable[int]) -> Patches:
        """The finite faces across the given columns."""
        ends = [(c, end[c]) for c in columns for end in (self.low, self.high) if np.isfinite(end[c])]
        return self.own(Patches(self.axes, [self._pinned({column: value}) for column, value in ends], self.margin))


class Parameters(Box):
    """Ranges of coefficients, as a factor of a domain: `Box(x=(0, 1)) * Parameters(nu=(0.01, 0.1))`.

    They are inputs of the solution like any axis, but are not space: they have no boundary and no normal.
    """

    def __init__(self, **bounds: Any) -> None:
        self._span(bounds, bounds)
        if TIME in bounds or not self.is_bounded:
            raise ValueError(f"Parameters need finite ranges, and a name other than t, which is time; got {bounds}.")
