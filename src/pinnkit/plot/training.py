"""The course of training, and the fit to the readings."""

import numpy as np

from pinnkit.geometry import require_names
from pinnkit.inference.result import Result
from pinnkit.plot.canvas import Axes, axes_or_new, label, legend


def loss(solution: Result, /, ax: Axes | None = None) -> Axes:
    """Each term's share of the loss, by step. Time windows follow one another, and every second one is shaded."""
    ax, history, lines = axes_or_new(ax), solution.history, {}
    steps, starts = history["step"], np.flatnonzero(np.diff([record.get("window", 1) for record in history])) + 1
    # A later window may have a term that the first lacks.
    for key in dict.fromkeys(key for record in history for key in record if key.startswith("loss: ")):
        if (shown := history[key] > 0).any():  # an exact condition has no loss, and a logarithm no zero
            curve = [np.insert(np.where(shown, row, np.nan), starts, np.nan) for row in (steps, history[key])]
            (lines[key.removeprefix("loss: ")],) = ax.semilogy(*curve, linewidth=1)
    ax.locator_params(axis="x", integer=True)
    edges = [*(steps[starts] - 0.5), *steps[-1:]]
    for start, stop in zip(edges[::2], edges[1::2], strict=False):
        ax.axvspan(start, stop, color="0.93", linewidth=0, zorder=0)
    if lines:
        legend(ax, list(lines.values()), list(lines))
    return label(ax, "step", "weighted loss", "loss by term" + f", in {len(edges)} time windows" * (len(edges) > 1))


def unknown(solution: Result, name: str, /, exact: float | None = None, ax: Axes | None = None) -> Axes:
    """A constant's path from its starting value."""
    require_names([name], solution.unknowns, "constant")
    ax = axes_or_new(ax)
    path = np.array([solution.problem.unknowns[name].initial, *solution.history[f"unknown: {name}"]])
    ax.plot(path)
    if exact is not None:
        ax.axhline(exact, color="k", linestyle="--", linewidth=1)
    if path.max() > 8 * path.min() > 0:
        ax.set_yscale("log")
    return label(ax, "step", name, f"{name} = {solution.unknowns[name].value:.6g}")


def fit(solution: Result, column: str | None = None, /, ax: Axes | None = None) -> Axes:
    """A column of readings and its fit: along the axis if only one varies, else one against the other."""
    if not solution.problem.observations:
        raise ValueError("The solution holds no readings. State pk.Observations, or pass problem= to pk.load.")
    misfits = {c.readings.label: m for c, m in solution.posterior.misfits.items() if c.readings}
    column = next(iter(misfits)) if column is None else column
    require_names([column], misfits, "observed column")
    ax, misfit = axes_or_new(ax), misfits[column]
    readings = misfit.constraint.readings
    assert readings is not None
    varying, title = np.flatnonzero(np.ptp(readings.coordinates, axis=0)), f"misfit {misfit.rms:.2g} rms"
    if len(varying) != 1:
        ax.plot(readings.values, misfit.fitted, ".", markersize=3)
        ax.axline((readings.values[0],) * 2, slope=1, color="k", linewidth=0.5)
        return label(ax, f"{column} read", f"{column} fitted", title)
    position = readings.coordinates[:, varying[0]]
    order = np.argsort(position)
    lines = ax.plot(position, readings.values, ".", position[order], misfit.fitted[order], "-", markersize=4)
    legend(ax, lines, ["readings", "fit"])
    return label(ax, solution.problem.axes.labels[varying[0]], column, title)
