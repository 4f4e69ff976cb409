"""Pictures of the tables that studies return."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pinnkit.plot.canvas import axes_or_new, label, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rows = Sequence[Mapping[str, Any]]


def error_against(table: Rows, x: str, /, y: str = "error", by: str = "network", ax: Axes | None = None) -> Axes:
    """The median of column `y` at each value of column `x`, with one line for each value of column `by`."""
    ax, lines = axes_or_new(ax), {}
    for group in dict.fromkeys(row[by] for row in table):
        rows = [row for row in table if row[by] == group]
        positions = sorted({row[x] for row in rows})
        medians = [np.median([row[y] for row in rows if row[x] == position]) for position in positions]
        (lines[str(group)],) = ax.semilogy(positions, medians, "o-", markersize=4)
    if max(row[x] for row in table) > 8 * min(row[x] for row in table) > 0:
        ax.set_xscale("log")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
    legend(ax, list(lines.values()), list(lines))
    return label(ax, x, y)


def work_precision(table: Rows, /, ax: Axes | None = None) -> Axes:
    """Error against time for each method of `pk.studies.compare`."""
    ax, lines = axes_or_new(ax), {}
    for method in dict.fromkeys(row["method"] for row in table):
        runs = [(row["seconds"], row["error"]) for row in table if row["method"] == method]
        (lines[method],) = ax.loglog(*zip(*runs, strict=True), "o-", markersize=4)
    legend(ax, list(lines.values()), list(lines))
    return label(ax, "seconds, training included", "relative L2 error")
