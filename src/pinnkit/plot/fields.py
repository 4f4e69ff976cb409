"""Fields and their errors. Keyword arguments name axes: a number holds one fixed, and a pair sets its range."""

from typing import Any

from pinnkit.inference.result import Result
from pinnkit.plot.canvas import Axes, axes_or_new, legend
from pinnkit.plot.subject import Exact, Subject, What


def field(solution: Result, what: What = None, /, ax: Axes | None = None, **at: Any) -> Axes:
    """A field, a name such as "u_x", an expression, or a list of the fields of several materials.

    By default, the first field. Other keywords name axes: a number holds one fixed, and a pair sets its range.
    """
    subject = Subject(solution, what)
    section = subject.section(at)
    values = subject.values(section)
    return section.draw(axes_or_new(ax), values, subject.name)


def error(solution: Result, what: What, exact: Exact, /, ax: Axes | None = None, **at: Any) -> Axes:
    """The signed error against a function of the coordinates, or against a dict of them by field."""
    subject = Subject(solution, what)
    section = subject.section(at)
    errors = subject.errors(exact, section)
    return section.draw(axes_or_new(ax), errors, f"{subject.name} − exact", signed=True)


def recovered(solution: Result, name: str, exact: Exact | None = None, /, ax: Axes | None = None, **at: Any) -> Axes:
    """A field against its truth. With readings, a line has its 95% band and a plane has the truth's contours."""
    subject = Subject(solution, name)
    section = subject.section(at)
    ax = section.draw(axes_or_new(ax), subject.values(section), name)
    is_inverse = bool(solution.problem.observations)
    if len(section.columns) == 2:
        if exact is not None and is_inverse:
            truth = section.on_grid(subject.truth(exact, section))
            ax.clabel(ax.contour(*section.grids, truth, 5, colors="k", linewidths=0.5), fontsize="x-small")
        return ax
    handles: dict[str, Any] = {"found": ax.lines[-1]}
    if is_inverse:
        low, high = map(section.on_grid, solution.band(name, 0.95, **section.coordinates))
        handles["95% band"] = ax.fill_between(section.grids[0], low, high, alpha=0.25)
    if exact is not None:
        truth = section.on_grid(subject.truth(exact, section))
        (handles["exact"],) = ax.plot(section.grids[0], truth, "k--", linewidth=1)
    if len(handles) > 1:
        legend(ax, list(handles.values()), list(handles))
    return ax
