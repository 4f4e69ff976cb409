"""Several solutions side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pinnkit.geometry.functions import unknown_name
from pinnkit.plot.canvas import legend
from pinnkit.plot.fields import Exact, _truth
from pinnkit.plot.section import Section
from pinnkit.training.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def solutions(
    named: Mapping[str, Result],
    exact: Exact | Mapping[str, Exact],
    /,
    field: str | None = None,
    axes: Any = None,
    **at: Any,
) -> np.ndarray:
    """The exact field and each solution in one row, and their absolute errors below. A row shares its scale.

    `axes` has two rows, and one column more than there are solutions. The lower left panel is left hidden, for you
    to use. Other keywords name axes: a number holds one fixed, and a pair sets its range.
    """
    if not isinstance(named, Mapping) or not named:
        raise ValueError('Give the solutions by name, as in {"MLP": first, "hybrid": second}.')
    first = next(iter(named.values()))
    field = field or next(iter(first.problem.fields))
    if isinstance(exact, Mapping) and field not in exact:
        raise ValueError(unknown_name(field, exact, "exact field"))
    section = Section(first.problem, field, at)
    truth = _truth(first, exact[field] if isinstance(exact, Mapping) else exact, section)
    values = {name: solution.evaluate(field, **section.coordinates) for name, solution in named.items()}
    axes = _grid(axes, len(named) + 1)
    axes[1, 0].set_visible(False)
    _panel(section, axes[0, 0], truth, field, "exact")
    for (name, found), upper, lower in zip(values.items(), axes[0, 1:], axes[1, 1:], strict=True):
        _panel(section, upper, found, field, name)
        _panel(section, lower, np.abs(found - truth), "|error|", name)
    largest = float(np.nanmax([np.abs(found - truth) for found in values.values()])) or 1.0
    typical = min(float(np.nanmedian(np.abs(found - truth))) for found in values.values())
    errors = max(min(typical / 10, largest / 100), largest * 1e-16), largest
    if len(section.columns) == 1:
        _share_lines(axes, errors)
    else:
        _share_colours(axes, np.array([truth, *values.values()]), errors)
    return axes


def _grid(axes: Any, columns: int) -> np.ndarray:
    import matplotlib.pyplot as plt  # a slow import

    if axes is None:
        axes = plt.subplots(2, columns, figsize=(3.7 * columns + 0.6, 6.4), layout="constrained")[1]
    if np.shape(axes) != (2, columns):
        raise ValueError(f"axes= needs 2 rows of {columns}, as from plt.subplots(2, {columns}); got {np.shape(axes)}.")
    return np.asarray(axes)


def _panel(section: Section, ax: Axes, values: np.ndarray, quantity: str, name: str) -> None:
    section.draw(ax, values, quantity)
    ax.set_title(f"{name}: {ax.get_title()}".removesuffix(": "), parse_math=False)


def _share_lines(axes: np.ndarray, errors: tuple[float, float]) -> None:
    exact = axes[0, 0].lines[-1]
    exact.set(color="k", linewidth=1)
    for upper, lower in axes[:, 1:].T:
        found = upper.lines[-1]
        legend(upper, [found, *upper.plot(*exact.get_data(), "k--", linewidth=0.7)], ["found", "exact"])
        lower.lines[-1].set(color="C3", linewidth=0.8)
        lower.set(yscale="log", ylim=(errors[0], 2 * errors[1]))
    limits = [ax.get_ylim() for ax in axes[0]]
    for ax in axes[0]:
        ax.set_ylim(np.min(limits), np.max(limits))


def _share_colours(axes: np.ndarray, values: np.ndarray, errors: tuple[float, float]) -> None:
    from matplotlib.colors import LogNorm, Normalize

    exact, low, high = _mesh(axes[0, 0]), np.nanmin(values), np.nanmax(values)
    if exact.norm.vmin == -exact.norm.vmax:  # a diverging map stays centred on zero
        low, high = min(low, -high), max(high, -low)
    _recolour(list(axes[0]), exact.get_cmap(), Normalize(low, high))
    _recolour(list(axes[1, 1:]), "magma", LogNorm(*errors, clip=True))


def _mesh(ax: Axes) -> Any:
    return next(collection for collection in reversed(ax.collections) if collection.colorbar)


def _recolour(row: Sequence[Axes], cmap: Any, norm: Any) -> None:
    """One scale, and one colour bar at the end of the row."""
    for ax in row:
        mesh = _mesh(ax)
        mesh.colorbar.remove()
        mesh.set(cmap=cmap, norm=norm)
    ax.figure.colorbar(mesh, ax=ax)
