"""Pictures of the tables that studies return."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from pinnkit.plot.canvas import Axes, axes_or_new, label, legend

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


def error_against_noise(table: Rows, /, ax: Axes | None = None) -> Axes:
    """The table of `pk.studies.input_noise`. The dashed line is the error that the exact solution has too."""
    ax = error_against([row for row in table if row["network"] != "exact"], "noise", ax=ax)
    names = list(dict.fromkeys(row["network"] for row in table if row["network"] != "exact"))
    floor = sorted((row["noise"], row["error"]) for row in table if row["network"] == "exact" and row["error"] > 0)
    levels = sorted({row["noise"] for row in table})
    if floor:
        ax.plot(*zip(*floor, strict=True), "k--", linewidth=1)
        legend(ax, ax.lines[-len(names) - 1 :], [*names, "exact solution"])
    if len(levels) > 2 and levels[0] == 0 and levels[-1] > 20 * levels[1]:
        ax.set_xscale("symlog", linthresh=levels[1], linscale=0.4)
        ax.set_xlim(-0.2 * levels[1], 1.3 * levels[-1])
    return label(ax, "standard deviation of the input noise", "relative L2 error")


def spectra(tables: Rows | Mapping[str, Rows], /, highest: float | None = None, ax: Axes | None = None) -> Axes:
    """A table of `pk.studies.spectrum`, or several by name, over the exact spectrum, up to the `highest` frequency."""
    named = tables if isinstance(tables, Mapping) else {"fit": tables}
    if not named:
        raise ValueError('Give a table of pk.studies.spectrum, or several by name, as in {"hybrid": table}.')
    ax, lines, peak = axes_or_new(ax), [], 0.0
    curves: list[tuple[str, Rows, str, dict[str, Any]]]
    dashes = cycle(["-", "--", ":"])  # good fits lie on top of one another
    curves = [(name, table, "fit", {"linewidth": 1.2, "linestyle": next(dashes)}) for name, table in named.items()]
    if "exact" in curves[0][1][0]:
        curves.append(("exact", curves[0][1], "exact", {"linewidth": 3, "color": "0.75", "zorder": 1}))
    if highest is None:  # three times as far as any wave of note, the first four among them
        _, table, column, _ = curves[-1]
        tallest = max(row[column] for row in table)
        highest = 3 * max(row["frequency"] for i, row in enumerate(table) if i < 4 or row[column] >= 0.01 * tallest)
    for _, table, column, style in curves:
        rows = [row for row in table if row["frequency"] <= highest]
        lines += ax.semilogy([row["frequency"] for row in rows], [row[column] for row in rows], **style)
        peak = max([peak, *(row[column] for row in rows)])
    if peak:
        ax.set_ylim(max(ax.get_ylim()[0], 1e-8 * peak), 3 * peak)  # a pure sine has only rounding beside its peak
    legend(ax, lines, [name for name, *_ in curves])
    return label(ax, "frequency, cycles per unit", "amplitude")
