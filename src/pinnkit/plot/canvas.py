"""Figures, labels and colours. Users' names are drawn as typed, never read as mathematics."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure
else:  # matplotlib is slow to import, so annotations do without it
    Axes = Figure = Any

BESIDE = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}


def new_figure(width: float, height: float) -> Figure:
    import matplotlib.pyplot as plt  # a slow import, so it waits until something is drawn

    return plt.figure(figsize=(width, height), layout="constrained")


def panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = count if count <= 3 else math.ceil(count / math.ceil(count / 3))
    rows = math.ceil(count / columns)
    figure = new_figure(4.8 * columns, 3.7 * rows)
    figure.set_layout_engine("constrained", w_pad=0.08)  # room between a colour bar and the next panel's label
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def axes_or_new(ax: Axes | None) -> Axes:
    return panels(1)[1][0] if ax is None else ax


def panels_or_new(axes: Any, count: int) -> list[Axes]:
    listed = panels(count)[1] if axes is None else list(np.ravel(axes))
    if len(listed) != count:
        raise ValueError(f"axes= needs {count} in all, as from plt.subplots(1, {count}); got {len(listed)}.")
    return listed


def label(ax: Axes, x: str, y: str, title: str = "") -> Axes:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.set_title(title, parse_math=False)
    return ax


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], **options: Any) -> None:
    # Names are set afterwards, because matplotlib drops an entry whose label starts with an underscore.
    box = ax.legend(handles, ["-"] * len(names), fontsize="small", **options)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)


def colours_for(values: np.ndarray, signed: bool = False) -> dict[str, Any]:
    """A colour map and its scale, centred on zero if the values are `signed` or span it evenly."""
    from matplotlib.colors import Normalize

    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    reach = max(-low, high)
    if signed or min(-low, high) > 0.2 * reach:
        return {"cmap": "RdBu_r", "norm": Normalize(-(reach or 1), reach or 1)}
    return {"cmap": "viridis", "norm": Normalize(low, high)}


def colour_bar(ax: Axes, colours: ScalarMappable, name: str = "") -> None:
    """An inset, so that it keeps the height of axes with a fixed aspect."""
    from matplotlib.ticker import ScalarFormatter

    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.04, 0, 0.045, 1)), label=name)
    if isinstance(bar.formatter, ScalarFormatter):
        bar.formatter.set_useOffset(False)
        bar.formatter.set_powerlimits((-3, 5))
        bar.ax.yaxis.set_offset_position("left")
