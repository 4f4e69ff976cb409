"""Pictures of a sweep over ξ."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from pinnkit.geometry import require_names
from pinnkit.plot.canvas import Axes, axes_or_new, colour_bar, label, legend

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

    def draw(ax: Axes, rows: Sequence[Row], colour: str) -> Any:
        xi, median, lowest, highest = _columns(rows, "xi", sweep.measure, "lowest", "highest")
        ax.fill_between(xi, lowest, highest, color=colour, alpha=0.2, linewidth=0)
        return ax.plot(xi, median, "o-", color=colour, markersize=4)[0]

    title = "median and range over seeds" if any(row["seeds"] > 1 for row in sweep.summary()) else ""
    return _against_xi(axes_or_new(ax), sweep, sweep.measure, draw, _MEASURES[sweep.measure], title)


def loss_against_xi(sweep: SweepResults, /, ax: Axes | None = None) -> Axes:
    """The mean loss over the last 500 steps, or a short run's last tenth, with bars of one standard deviation."""

    def draw(ax: Axes, rows: Sequence[Row], colour: str) -> Any:
        xi, mean, spread = _columns(rows, "xi", "loss mean", "loss spread")
        bars = np.minimum(spread, 0.9 * mean), spread  # a logarithmic axis has no room for a bar that reaches zero
        return ax.errorbar(xi, mean, bars, fmt="o-", color=colour, markersize=4, capsize=3)

    return _against_xi(axes_or_new(ax), sweep, "loss mean", draw, "mean loss", "mean and spread of the last steps")


def _against_xi(ax: Axes, sweep: SweepResults, column: str, draw: Callable[..., Any], y: str, title: str) -> Axes:
    """For each architecture, what `draw` makes of its summary at fixed ξ, and a star for each run that learned ξ."""
    summary, handles = sweep.summary(), {}
    for index, name in enumerate(_architectures(sweep)):
        if fixed := [row for row in summary if row["architecture"] == name and row["xi"] != "learned"]:
            handles[name] = draw(ax, sorted(fixed, key=lambda row: row["xi"]), f"C{index}")
        if learned := [r for r in sweep if r["architecture"] == name and "learned xi" in r and not _is_lost(r)]:
            style: dict[str, Any] = {"color": f"C{index}", "markersize": 12, "markeredgecolor": "k"}
            (handles[f"{name}, learned ξ"],) = ax.plot(*_columns(learned, "learned xi", column), "*", **style)
    if lost := sum(map(_is_lost, sweep)):
        title = f"{title}\n{lost} of the runs diverged or failed".strip()
    ax.set(yscale="log", xlim=(-0.04, 1.04))
    legend(ax, list(handles.values()), list(handles))
    return label(ax, XI_LABEL, y, title)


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


def _is_lost(row: Row) -> bool:
    return row["status"] in ("diverged", "failed")


def _columns(rows: Sequence[Row], *names: str) -> np.ndarray:
    """The infinite values of diverged runs leave gaps."""
    return np.nan_to_num([[row[name] for row in rows] for name in names], nan=np.nan, posinf=np.nan)


def _block_medians(values: np.ndarray) -> np.ndarray:
    blocks = np.array_split(values, min(len(values), _MOST_CURVE_POINTS))
    return np.array([np.median(block) for block in blocks])
