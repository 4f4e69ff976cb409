"""A field at several values of one axis: slices, snapshots and animations."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pinnkit.geometry import TIME
from pinnkit.inference.result import Result
from pinnkit.plot.canvas import Axes, axes_or_new, colours_for, legend, panels_or_new
from pinnkit.plot.section import Section
from pinnkit.plot.subject import Subject, What
from pinnkit.plot.view import column_of

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation

type Values = int | Sequence[float] | np.ndarray


class _Series:
    """The sections at each value, all on one scale."""

    def __init__(
        self, subject: Subject, along: str | None, values: Values, at: Mapping[str, Any], resolution: int
    ) -> None:
        axes, whole = subject.problem.axes, subject.section(at, resolution=50)
        column = _spare_column(subject, whole) if along is None else column_of(axes, along)
        self.name, self.along = subject.name, axes.labels[column]
        if column not in whole.free:
            raise ValueError(f"{self.along} is held fixed, or {self.name} does not depend on it. Choose another axis.")
        self.positions = _positions(values, whole.low[column], whole.high[column], column in axes.space_columns)
        self.sections = [subject.section({**at, self.along: p}, resolution) for p in self.positions]
        self.values = [subject.values(section) for section in self.sections]
        self.colours = colours_for(np.concatenate(self.values))
        self.is_curves = len(self.sections[0].columns) == 1

    def draw(self, ax: Axes, index: int, has_bar: bool = True) -> Axes:
        return self.sections[index].draw(ax, self.values[index], self.name, has_bar=has_bar, **self.colours)


def _spare_column(subject: Subject, whole: Section) -> int:
    """A parameter, else the first column that a plane leaves out, else time or the last one."""
    axes = subject.problem.axes
    parameters = [column for column in whole.free if column in axes.parameter_columns]
    hidden = [column for column in whole.free if column not in whole.columns]
    return [*parameters, *hidden, *(c for c in whole.free if axes.labels[c] == TIME), whole.free[-1]][0]


def _positions(values: Values, low: float, high: float, is_space: bool) -> np.ndarray:
    if isinstance(values, numbers.Integral) and int(values) > 0:
        # At its very ends a shape may have shrunk to a point.
        count = int(values)
        return np.linspace(low, high, 2 * count + 1)[1::2] if is_space else np.linspace(low, high, count)
    if np.ndim(values) != 1 or not np.size(values):
        raise ValueError(f"Give a count from 1 up, or a list of values such as [0, 0.5, 1]; got {values!r}.")
    return np.asarray(values, dtype=float)


def slices(
    solution: Result, what: What = None, /, along: str | None = None, values: Values = 3, axes: Any = None, **at: Any
) -> list[Axes]:
    """A field at several values of one axis: planes side by side on one scale, or curves together in one panel.

    along: the axis. By default a parameter, or else the first axis that a plane leaves out.
    values: a list of them, or how many to spread evenly.

    Other keywords name axes: a number holds one fixed, and a pair sets its range.
    """
    series = _Series(Subject(solution, what), along, values, at, resolution=150)
    count = len(series.positions)
    if not series.is_curves:
        return [series.draw(ax, index) for index, ax in enumerate(panels_or_new(axes, count))]
    from matplotlib import colormaps

    (ax,) = panels_or_new(axes, 1)
    for index, colour in enumerate(colormaps["viridis"](np.linspace(0, 0.85, count))):
        series.draw(ax, index).lines[-1].set_color(colour)
    legend(ax, ax.lines[-count:], [f"{series.along} = {position:.4g}" for position in series.positions])
    others = [text for text in series.sections[0].held.split(", ") if not text.startswith(f"{series.along} = ")]
    ax.set_title(f"at {', '.join(others)}" if others else "", parse_math=False)
    return [ax]


def snapshots(solution: Result, what: What = None, /, times: Values = 6, axes: Any = None, **at: Any) -> list[Axes]:
    """`slices` along time: at the listed `times`, or at that many from the first to the last."""
    return slices(solution, what, TIME, times, axes, **at)


def animation(
    solution: Result, what: What = None, /, along: str = TIME, frames: Values = 40, ax: Axes | None = None, **at: Any
) -> FuncAnimation:
    """A field as time, or another axis, runs through its range, on a fixed scale.

    Write it with `.save("u.gif")`, or show it in a notebook with `IPython.display.HTML(movie.to_jshtml())`.
    """
    from matplotlib.animation import FuncAnimation

    series, ax = _Series(Subject(solution, what), along, frames, at, resolution=120), axes_or_new(ax)
    earlier = set(ax.get_children())
    series.draw(ax, 0)
    if series.is_curves:
        low, high = series.colours["norm"].vmin, series.colours["norm"].vmax
        ax.set_ylim(*np.array([low, high]) + 0.05 * (high - low or 1) * np.array([-1, 1]))

    def show(index: int) -> list[Any]:
        # All is drawn anew, because the domain itself may change from frame to frame.
        for artist in {*ax.lines, *ax.collections} - earlier:
            artist.remove()
        ax.set_prop_cycle(None)
        return series.draw(ax, index, has_bar=False).get_children()

    return FuncAnimation(ax.figure, show, len(series.positions), interval=80)  # type: ignore[arg-type]
