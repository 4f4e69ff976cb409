"""A line or plane through a domain, to draw a field on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pinnkit.geometry.axes import TIME
from pinnkit.geometry.functions import unknown_name
from pinnkit.plot.canvas import label
from pinnkit.problem.problem import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Section:
    """The first one or two columns that a field varies along, with the others held at the middle of their range.

    In `at`, a number holds an axis at that value, and a pair sets the range that is shown.
    """

    def __init__(self, problem: Problem, field: str, at: Mapping[str, Any], resolution: int = 200) -> None:
        axes, domain = problem.axes, problem.domain
        low = np.where(np.isinf(domain.low), problem.centre - 3 * problem.spread, domain.low)
        high = np.where(np.isinf(domain.high), problem.centre + 3 * problem.spread, domain.high)
        varying = problem.names.axes_of(field) if field in problem.fields else list(axes)
        free = [column for axis in varying for column in axes.columns(axis)]
        for name, value in at.items():
            if name not in axes.labels:
                raise ValueError(unknown_name(name, axes.labels, "axis"))
            column = axes.labels.index(name)
            low[column], high[column] = np.broadcast_to(value, 2)
        free = [column for column in free if low[column] < high[column]]
        if not free:
            raise ValueError("Every axis is held fixed. Leave one free to plot along, or use predict.")
        # Time goes on the horizontal axis of a plane, and is held fixed when space needs both.
        space = [column for column in free if axes.labels[column] != TIME]
        self.columns = space[:2] if len(space) > 1 else [c for c in free if c not in space] + space
        self.names = [axes.labels[column] for column in self.columns]
        count = resolution * (4 if len(self.columns) == 1 else 1)
        self.grids = np.meshgrid(*(np.linspace(low[c], high[c], count) for c in self.columns))
        self.points = np.tile((low + high) / 2, (self.grids[0].size, 1))
        self.points[:, self.columns] = np.column_stack([grid.ravel() for grid in self.grids])
        self.coordinates = axes.split(self.points)
        held = [c for axis in varying for c in axes.columns(axis) if c not in self.columns]
        self.held = ", ".join([f"{axes.labels[c]} = {self.points[0, c]:g}" for c in held[:2]] + ["…"] * (len(held) > 2))

    def draw(self, ax: Axes, values: np.ndarray, name: str, signed: bool = False) -> Axes:
        """A curve or a colour map. The map is centred on zero if the values are `signed` or span it evenly."""
        suffix = f" at {self.held}" if self.held else ""
        if len(self.columns) == 1:
            ax.plot(self.grids[0], values)
            return label(ax, self.names[0], name, suffix.strip())
        low, high = np.nanmin(values), np.nanmax(values)
        reach = max(-low, high)
        colours: dict[str, Any] = {"cmap": "viridis"}
        if signed or min(-low, high) > 0.2 * reach:
            colours = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
        mesh = ax.pcolormesh(*self.grids, values.reshape(self.grids[0].shape), rasterized=True, **colours)
        ax.figure.colorbar(mesh, ax=ax)
        return label(ax, self.names[0], self.names[1], name + suffix)
