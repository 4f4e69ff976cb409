"""Pictures of a sweep over ξ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pinnkit.geometry.functions import require_names
from pinnkit.plot.canvas import axes_or_new, colour_bar, label, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row = dict[str, Any]
XI_LABEL = "ξ (0 is the MLP, 1 the KAN)"
_MEASURES = {"error": "relative L2 error", "residual": "relative residual at fresh points"}
_MOST_CURVE_POINTS = 400


class SweepResults(Protocol):
    """What `pk.studies.sweep` returns."""

    measure: str

    def __iter__(self) -> Iterator[Row]: ...
    def summary(self) -> Sequence[Row]: ...
    def history(self, row: Row, /) -> Mapping[str, np.ndarray]: ...


def error_against_xi(sweep: SweepResults, /, ax: Axes | None = None) -> Axes:
    """The median error of each architecture, shaded over the seeds' range. Stars are runs that learned ξ.

    Without an exact solution it shows the residual at fresh points.
    """
    summary, ax, handles = sweep.summary(), axes_or_new(ax), {}
    for index, name in enumerate(_architectures(sweep)):
        fixed, learned = _fixed(summary, name), _learned(sweep, name)
        if fixed:
            xi, median, lowest, highest = _columns(fixed, "xi", sweep.measure, "lowest", "highest")
            (handles[name],) = ax.plot(xi, median, "o-", color=f"C{index}", markersize=4)
            ax.fill_between(xi, lowest, highest, color=f"C{index}", alpha=0.2, linewidth=0)
        if learned:
            handles[f"{name}, learned ξ"] = _stars(ax, learned, sweep.measure, f"C{index}")
    title = "median and range over seeds" if any(row["seeds"] > 1 for row in summary) else ""
    return _finish(ax, sweep, handles, _MEASURES[sweep.measure], title)


def loss_against_xi(sweep: SweepResults, /, ax: Axes | None = None) -> Axes:
    """The mean loss over the last 500 steps, or a short run's last tenth, with bars of one standard deviation."""
    summary, ax, handles = sweep.summary(), axes_or_new(ax), dict[str, Any]()
    for index, name in enumerate(_architectures(sweep)):
        fixed, learned = _fixed(summary, name), _learned(sweep, name)
        if fixed:
            xi, mean, spread = _columns(fixed, "xi", "loss mean", "loss spread")
            bars = np.minimum(spread, 0.9 * mean), spread  # a logarithmic axis has no room for a bar that reaches zero
            handles[name] = ax.errorbar(xi, mean, bars, fmt="o-", color=f"C{index}", markersize=4, capsize=3)
        if learned:
            handles[f"{name}, learned ξ"] = _stars(ax, learned, "loss mean", f"C{index}")
    return _finish(ax, sweep, handles, "mean loss", "mean and spread of the last steps")


def loss_by_xi(
    sweep: SweepResults, /, architecture: str | None = None, seed: int | None = None, ax: Axes | None = None
) -> Axes:
    """A loss curve for each ξ, for one architecture and seed: by default the first. Long curves show block medians."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    names = _architectures(sweep)
    architecture = names[0] if architecture is None else architecture
    require_names([architecture], names, "architecture")
    rows = [row for row in sweep if row["architecture"] == architecture]
    seed = rows[0]["seed"] if seed is None else seed
    if seed not in (seeds := sorted({row["seed"] for row in rows})):
        raise ValueError(f"No run has seed {seed!r}. Choose from {seeds}.")
    ax, colours = axes_or_new(ax), ScalarMappable(Normalize(0, 1), "viridis")
    for row in rows:
        if row["seed"] == seed and (history := sweep.history(row)):
            curve = [_block_medians(history[column]) for column in ("step", "loss")]
            if row["xi"] == "learned":
                legend(ax, ax.semilogy(*curve, "--", color="C3", linewidth=1.2, zorder=3), ["learned ξ"])
            else:
                ax.semilogy(*curve, color=colours.cmap(row["xi"]), linewidth=1)
    colour_bar(ax, colours, XI_LABEL)
    return label(ax, "step", "loss", f"{architecture}, seed {seed}")


def _architectures(sweep: SweepResults) -> list[str]:
    if not (names := list(dict.fromkeys(row["architecture"] for row in sweep))):
        raise ValueError("The sweep has no finished run to draw.")
    return names


def _fixed(summary: Sequence[Row], name: str) -> list[Row]:
    rows = [row for row in summary if row["architecture"] == name and row["xi"] != "learned"]
    return sorted(rows, key=lambda row: row["xi"])


def _learned(sweep: SweepResults, name: str) -> list[Row]:
    return [row for row in sweep if row["architecture"] == name and "learned xi" in row and not _is_lost(row)]


def _is_lost(row: Row) -> bool:
    return row["status"] in ("diverged", "failed")


def _columns(rows: Sequence[Row], *names: str) -> np.ndarray:
    """The infinite values of diverged runs leave gaps."""
    return np.nan_to_num([[row[name] for row in rows] for name in names], nan=np.nan, posinf=np.nan)


def _stars(ax: Axes, rows: Sequence[Row], column: str, colour: str) -> Any:
    return ax.plot(*_columns(rows, "learned xi", column), "*", color=colour, markersize=12, markeredgecolor="k")[0]


def _finish(ax: Axes, sweep: SweepResults, handles: Mapping[str, Any], y: str, title: str) -> Axes:
    if lost := sum(map(_is_lost, sweep)):
        title = f"{title}\n{lost} of the runs diverged or failed".strip()
    ax.set(yscale="log", xlim=(-0.04, 1.04))
    legend(ax, list(handles.values()), list(handles))
    return label(ax, XI_LABEL, y, title)


def _block_medians(values: np.ndarray) -> np.ndarray:
    blocks = np.array_split(values, min(len(values), _MOST_CURVE_POINTS))
    return np.array([np.median(block) for block in blocks])
