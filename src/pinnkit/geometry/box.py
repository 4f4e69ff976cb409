"""Boxes of any dimension, bounded or not."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from pinnkit.geometry.axes import TIME, Axes, as_floats
from pinnkit.geometry.functions import unknown_name
from pinnkit.geometry.places import Patch, Patches, rounding_margin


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


class Box(Patches):
    """A product of intervals, such as `Box(x=(0, 1), y=(0, inf), t=(0, 1))`.

    The axis named `t` is time. A list of intervals makes a vector axis: `Box(x=[(0, 1)] * 10)`.
    """

    def __init__(self, **bounds: Any) -> None:
        if not bounds:
            raise ValueError("A Box needs at least one axis, as in Box(x=(0, 1)).")
        self.bounds = {name: _read_bounds(name, ends) for name, ends in bounds.items()}
        axes = Axes({name: len(ends) if ends.ndim == 2 else None for name, ends in self.bounds.items()})
        self.low, self.high = np.vstack(list(self.bounds.values())).T.copy()
        whole = Patch(self.low, self.high, np.zeros(axes.width))
        super().__init__(axes, [whole], rounding_margin(self.low, self.high))

    def __repr__(self) -> str:
        return f"Box({', '.join(f'{name}={ends.tolist()}' for name, ends in self.bounds.items())})"

    def __mul__(self, other: Box) -> Box:
        if shared := set(self.bounds) & set(other.bounds):
            raise ValueError(f"Both factors have the axis {shared.pop()}. Rename it in one of them.")
        return Box(**self.bounds, **other.bounds)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.high - self.low).all())

    @property
    def boundary(self) -> Patches:
        """Every finite face across a space axis."""
        return self.sides(self.axes.space_columns)

    def sides(self, columns: Iterable[int]) -> Patches:
        """The finite faces across the given columns."""
        ends = [(c, end[c]) for c in columns for end in (self.low, self.high) if np.isfinite(end[c])]
        return Patches(self.axes, [self._pinned({column: value}) for column, value in ends], self.margin)

    def face(self, **values: float) -> Patches:
        """Where the named axes take these values: a face, an edge, a corner, a slice or infinity."""
        if not values:
            raise ValueError("Name the face by its coordinate, as in box.face(x=0).")
        pinned: dict[int, float] = {}
        for name, value in values.items():
            if name not in self.axes:
                raise ValueError(unknown_name(name, self.axes, "axis"))
            columns = self.axes.columns(name)
            if np.shape(value) not in ((), (len(columns),)):
                raise ValueError(f"A face has one value of {name}; got {value!r}. Use one term per face.")
            pinned.update(zip(columns, np.broadcast_to(value, len(columns)), strict=True))
        # A face outside the box is empty, so that the error can name the term that uses it.
        return Patches(self.axes, [self._pinned(pinned)], self.margin).within(  # type: ignore[return-value]
            self.axes, self.low, self.high
        )

    def _pinned(self, values: dict[int, float]) -> Patch:
        low, high, normal = self.low.copy(), self.high.copy(), np.zeros(self.axes.width)
        for column, value in values.items():
            for sign, end in ((-1, self.low[column]), (1, self.high[column])):
                if np.isclose(value, end, rtol=0, atol=self.margin[column]):
                    value, normal[column] = end, sign
            low[column] = high[column] = value
        # Time has no normal where a space boundary meets it, and an edge in space has none at all.
        if normal[list(self.axes.space_columns)].any() and TIME in self.axes:
            normal[self.axes[TIME]] = 0
        return Patch(low, high, normal * (np.count_nonzero(normal) == 1))
