"""Fields and their errors. Keyword arguments name axes: a number holds one fixed, and a pair sets its range."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pinnkit.geometry.places import Points
from pinnkit.plot.canvas import axes_or_new, legend
from pinnkit.plot.section import Section
from pinnkit.problem.binding import bind
from pinnkit.training.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Exact = Callable[..., Any]


def _truth(solution: Result, exact: Exact, section: Section) -> np.ndarray:
    bound = bind(exact, solution.problem.names)
    if not bound.is_known:
        raise ValueError("The exact solution must be a function of the coordinates alone.")
    return bound.at(solution.problem.names, Points.inside(section.points))


def field(solution: Result, what: str | Exact | None = None, /, ax: Axes | None = None, **at: Any) -> Axes:
    """A field, a name such as "u_x", or an expression. By default, the first field."""
    what = next(iter(solution.problem.fields)) if what is None else what
    name = what if isinstance(what, str) else getattr(what, "__name__", "").replace("<lambda>", "expression")
    section = Section(solution.problem, name, at)
    return section.draw(axes_or_new(ax), solution.evaluate(what, **section.coordinates), name)


def error(solution: Result, name: str, exact: Exact, /, ax: Axes | None = None, **at: Any) -> Axes:
    """The signed error of a field against a function of the coordinates."""
    section = Section(solution.problem, name, at)
    errors = solution.evaluate(name, **section.coordinates) - _truth(solution, exact, section)
    return section.draw(axes_or_new(ax), errors, f"{name} − exact", signed=True)


def recovered(solution: Result, name: str, exact: Exact | None = None, /, ax: Axes | None = None, **at: Any) -> Axes:
    """A field against its truth: along a line with its 95% band, or on a plane with the truth's contours."""
    section, ax = Section(solution.problem, name, at), axes_or_new(ax)
    section.draw(ax, solution.evaluate(name, **section.coordinates), name)
    truth = None if exact is None else _truth(solution, exact, section)
    if len(section.columns) == 2:
        if truth is not None:
            contours = ax.contour(*section.grids, truth.reshape(section.grids[0].shape), 5, colors="k", linewidths=0.5)
            ax.clabel(contours, fontsize="x-small")
        return ax
    handles: dict[str, Any] = {"found": ax.lines[-1]}
    if solution.problem.observations:
        handles["95% band"] = ax.fill_between(
            section.grids[0], *solution.band(name, 0.95, **section.coordinates), alpha=0.25
        )
    if truth is not None:
        (handles["exact"],) = ax.plot(section.grids[0], truth, "k--", linewidth=1)
    if len(handles) > 1:
        legend(ax, list(handles.values()), list(handles))
    return ax
