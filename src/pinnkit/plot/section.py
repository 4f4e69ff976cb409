"""A line or plane through a domain, to draw a field on."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pinnkit.geometry import Domain
from pinnkit.model import Coverage
from pinnkit.plot.canvas import Axes, colour_bar, colours_for, label
from pinnkit.plot.view import column_of, is_to_scale, shown_columns, window
from pinnkit.problem import Setting

_BISECTIONS = 6


class Section:
    """One or two columns that some fields vary along, with the others held at the middle of their range.

    In `at`, a number holds an axis at that value, and a pair sets the range that is shown. A name that is no field
    stands for an expression over the whole domain.
    """

    def __init__(
        self, problem: Setting, fields: str | Sequence[str], at: Mapping[str, Any], resolution: int = 200
    ) -> None:
        axes, names = problem.axes, [fields] if isinstance(fields, str) else fields
        inputs = {axis for name in names for axis in (problem.names.axes_of(name) if name in problem.fields else axes)}
        varying = [column for axis in axes if axis in inputs for column in axes.columns(axis)]
        regions = list(dict.fromkeys(map(problem.region, names)))
        self.low, self.high = low, high = window(problem, regions)
        for name, value in at.items():
            column = column_of(axes, name)
            low[column], high[column] = _ends(name, value)
        self.free = [column for column in varying if low[column] < high[column]]
        if not self.free:
            raise ValueError("Every axis is held fixed. Leave one free to plot along, or use predict.")
        self.columns = shown_columns(axes, self.free, 2)
        self.names = [axes.labels[column] for column in self.columns]
        self.is_to_scale = is_to_scale(problem, self.columns, (high - low)[self.columns])
        # The user's choices come first, because only two fit in a title.
        held = sorted((c for c in varying if c not in self.columns), key=lambda c: c in self.free)
        texts = [f"{axes.labels[c]} = {(low[c] + high[c]) / 2:.4g}" for c in held]
        self.held = ", ".join(texts[:2] + ["…"] * (len(held) > 2))

        count = resolution * (4 if len(self.columns) == 1 else 1)
        self.grids = np.meshgrid(*(np.linspace(low[c], high[c], count) for c in self.columns))
        self._axes, self._nodes = axes, self._lifted(np.column_stack([grid.ravel() for grid in self.grids]))
        # A field that ignores an axis of space has the same value beside a hole as in it.
        self._masks = {r: r.contains(self._nodes) for r in regions if set(axes.space_columns) <= set(varying)}
        masks = [*self._masks.values()] or [~Coverage(problem, self._nodes).beyond(name) for name in names]
        self.inside, self._regions = np.any(masks, axis=0), regions

    @cached_property
    def points(self) -> np.ndarray:
        """The grid's nodes that lie where the fields live."""
        if not self.inside.any():
            raise ValueError(
                f"The picture{self.held and ' at '}{self.held} misses {' and '.join(map(str, self._regions))}. "
                "Hold the axes at values inside it."
            )
        return self._nodes[self.inside]

    @property
    def coordinates(self) -> dict[str, np.ndarray]:
        return self._axes.split(self.points)

    def _lifted(self, shown: np.ndarray) -> np.ndarray:
        points = np.tile((self.low + self.high) / 2, (len(shown), 1))
        points[:, self.columns] = shown
        return points

    def on_grid(self, values: np.ndarray) -> np.ndarray:
        """Values at `points` in the grid's shape, with NaN outside."""
        filled = np.full(len(self.inside), np.nan)
        filled[self.inside] = values
        return filled.reshape(self.grids[0].shape)

    def draw(
        self, ax: Axes, values: np.ndarray, name: str, signed: bool = False, has_bar: bool = True, **colours: Any
    ) -> Axes:
        """A curve or a colour map of values at `points`. `colours` give a scale that other panels share."""
        suffix = f" at {self.held}" if self.held else ""
        if len(self.columns) == 1:
            ax.plot(self.grids[0], self.on_grid(values))
            ax.locator_params(axis="x", nbins=6)  # the default crowds long labels
            return label(ax, self.names[0], name, suffix.strip())
        style = colours or colours_for(values, signed)
        mesh = ax.pcolormesh(*self.grids, self.on_grid(values), rasterized=True, **style)
        self.outline(ax)
        if has_bar:
            colour_bar(ax, mesh)
        return label(ax, self.names[0], self.names[1], name + suffix)

    def outline(self, ax: Axes) -> None:
        """Where the plane cuts the boundary of each region."""
        for region, mask in self._masks.items():
            for curve in self._cuts(region, mask.reshape(self.grids[0].shape)):
                ax.plot(*curve.T, color="0.15", linewidth=1, gid="outline", scalex=False, scaley=False)
        if self.is_to_scale:
            ax.set_aspect("equal")

    def _cuts(self, region: Domain, mask: np.ndarray) -> list[np.ndarray]:
        """The mask's contours pass midway between two nodes. Bisection moves them onto the boundary."""
        from contourpy import contour_generator  # comes with matplotlib

        if not (curves := contour_generator(z=mask.astype(float)).lines(0.5)):
            return []
        start, stop = self.low[self.columns], self.high[self.columns]
        step, midway = (stop - start) / (len(mask) - 1), np.concatenate(curves)  # type: ignore[arg-type]
        below, above = np.floor(midway + 0.25), np.ceil(midway - 0.25)
        is_below_inside = mask[tuple(below.astype(int).T[::-1])][:, None]
        for _ in range(_BISECTIONS):
            is_like_below = region.contains(self._lifted(start + step * midway))[:, None] == is_below_inside
            below, above = np.where(is_like_below, midway, below), np.where(is_like_below, above, midway)
            midway = (below + above) / 2
        return np.split(start + step * midway, np.cumsum([len(curve) for curve in curves])[:-1])


def _ends(name: str, value: Any) -> np.ndarray:
    ends = np.ravel(value)
    if ends.dtype.kind not in "iuf" or len(ends) not in (1, 2) or not np.isfinite(ends).all() or ends[0] > ends[-1]:
        raise ValueError(
            f"{name}= needs a finite number to hold it at, or a range (low, high); got {value!r}. "
            "For several values, use pk.plot.slices."
        )
    return ends[[0, -1]]
