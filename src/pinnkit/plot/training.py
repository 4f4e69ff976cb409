"""The course of training, its points, and the fit to the readings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pinnkit.geometry.functions import unknown_name
from pinnkit.plot.canvas import axes_or_new, label, legend
from pinnkit.training.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def loss(solution: Result, /, ax: Axes | None = None) -> Axes:
    """Each term's share of the loss, by step."""
    ax, terms = axes_or_new(ax), solution.history.terms
    lines = [ax.semilogy(solution.history["step"], values, linewidth=1)[0] for values in terms.values()]
    if lines:
        legend(ax, lines, list(terms))
    return label(ax, "step", "weighted loss", "loss by term")


def unknown(solution: Result, name: str, /, exact: float | None = None, ax: Axes | None = None) -> Axes:
    """A constant's path from its starting value."""
    if name not in solution.unknowns:
        raise ValueError(unknown_name(name, solution.unknowns, "constant"))
    ax = axes_or_new(ax)
    path = np.array([solution.problem.unknowns[name].initial, *solution.history[f"unknown: {name}"]])
    ax.plot(path)
    if exact is not None:
        ax.axhline(exact, color="k", linestyle="--", linewidth=1)
    if path.max() > 8 * path.min() > 0:
        ax.set_yscale("log")
    return label(ax, "step", name, f"{name} = {solution.unknowns[name].value:.6g}")


def points(solution: Result, /, ax: Axes | None = None) -> Axes:
    """The last training points of each term, in the first two columns."""
    ax, problem, dots = axes_or_new(ax), solution.problem, []
    for row, (constraint, located) in enumerate(solution.snapshot.points.items()):
        located = constraint.readings.coordinates if constraint.readings else located
        height = located[:, 1] if problem.axes.width > 1 else np.full(len(located), row)
        size = np.clip(3000 / len(located), 1, 12)
        dots.append(ax.scatter(located[:, 0], height, s=size, linewidths=0, zorder=2 + 1 / len(located)))
    for column, limits in zip(range(problem.axes.width), ("xlim", "ylim"), strict=False):
        ends = np.array([problem.domain.low[column], problem.domain.high[column]])
        if np.isinf(ends).any():  # the far tail would squeeze the rest to a dot
            ax.set(**{limits: (problem.centre[column] + np.array([-5, 5]) * problem.spread[column]).clip(*ends)})
    legend(ax, dots, [constraint.label for constraint in solution.snapshot.points])
    if problem.axes.width == 1:
        ax.set_yticks([])
    return label(ax, *[*problem.axes.labels, ""][:2], "training points")  # type: ignore[call-arg]


def fit(solution: Result, column: str | None = None, /, ax: Axes | None = None) -> Axes:
    """A column of readings and its fit: along the axis if only one varies, else one against the other."""
    misfits = {c.readings.label: m for c, m in solution.posterior.misfits.items() if c.readings}
    if not misfits or (column is not None and column not in misfits):
        raise ValueError(unknown_name(str(column), misfits, "observed column"))
    column = column or next(iter(misfits))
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
