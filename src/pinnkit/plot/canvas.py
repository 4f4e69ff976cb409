"""Figures and labels. Users' names are drawn as typed, never read as mathematics."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def panels(count: int) -> tuple[Figure, list[Axes]]:
    import matplotlib.pyplot as plt  # a slow import, so it waits until something is drawn

    columns = count if count <= 3 else math.ceil(count / math.ceil(count / 3))
    rows = math.ceil(count / columns)
    figure = plt.figure(figsize=(4.8 * columns, 3.7 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def axes_or_new(ax: Axes | None) -> Axes:
    return panels(1)[1][0] if ax is None else ax


def label(ax: Axes, x: str, y: str, title: str = "") -> Axes:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.set_title(title, parse_math=False)
    return ax


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    # Names are set afterwards, because matplotlib drops an entry whose label starts with an underscore.
    for text, name in zip(ax.legend(handles, ["-"] * len(names), fontsize="small").get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
