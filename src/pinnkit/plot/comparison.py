"""Several solutions side by side, or the two branches of a hybrid with the ξ that mixes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pinnkit.geometry import require_names
from pinnkit.inference.result import Result
from pinnkit.model import Coverage, hybrid_shares
from pinnkit.plot.canvas import Axes, axes_or_new, colours_for, label, legend, new_figure, panels_or_new
from pinnkit.plot.section import Section
from pinnkit.plot.subject import Exact, Subject
from pinnkit.plot.sweeps import XI_LABEL


def solutions(
    named: Mapping[str, Result], exact: Exact, /, field: str | None = None, axes: Any = None, **at: Any
) -> np.ndarray:
    """The exact field and each solution in one row, and their absolute errors below. A row shares its scale.

    `axes` has two rows, and one column more than there are solutions. The lower left panel is left hidden, for you
    to use. Other keywords name axes: a number holds one fixed, and a pair sets its range.
    """
    if not isinstance(named, Mapping) or not named:
        raise ValueError('Give the solutions by name, as in {"MLP": first, "hybrid": second}.')
    from matplotlib.colors import LogNorm

    first = Subject(next(iter(named.values())), field)
    section = first.section(at)
    truth = first.truth(exact, section)
    values = [Subject(solution, first.name).values(section) for solution in named.values()]
    errors = np.abs(np.array(values) - truth)
    largest = float(np.nanmax(errors)) or 1.0
    least = max(min(np.nanmedian(errors, axis=1).min() / 10, largest / 100), largest * 1e-16)
    axes = _grid(axes, len(named) + 1)
    axes[1, 0].set_visible(False)
    rows = (
        (axes[0], ["exact", *named], [truth, *values], first.name, colours_for(np.array([truth, *values]))),
        (axes[1, 1:], named, errors, "|error|", {"cmap": "magma", "norm": LogNorm(least, largest, clip=True)}),
    )
    for row, names, arrays, quantity, colours in rows:
        for ax, name, array in zip(row, names, arrays, strict=True):
            section.draw(ax, array, quantity, has_bar=ax is row[-1], **colours)
            ax.set_title(f"{name}: {ax.get_title()}".removesuffix(": "), parse_math=False)
    if len(section.columns) == 1:
        _share_lines(axes, (least, largest))
    return axes


def _grid(axes: Any, columns: int) -> np.ndarray:
    if axes is None:
        axes = new_figure(3.7 * columns + 0.6, 6.4).subplots(2, columns)
    if np.shape(axes) != (2, columns):
        raise ValueError(f"axes= needs 2 rows of {columns}, as from plt.subplots(2, {columns}); got {np.shape(axes)}.")
    return np.asarray(axes)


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


def contributions(solution: Result, field: str | None = None, /, axes: Any = None, **at: Any) -> list[Axes]:
    """Three panels: what the MLP adds to a field, what the KAN adds, and their sum. Each has its own scale.

    Other keywords name axes: a number holds one fixed, and a pair sets its range.
    """
    field = field or next(iter(solution.problem.fields))
    section = Section(solution.problem, field, at)
    shares = hybrid_shares(solution.model, Coverage(solution.problem, section.points))
    require_names([field], shares["mlp"], "field of a hybrid")
    axes = panels_or_new(axes, 3)
    name = f"log {field}" if solution.problem.fields[field].positive else field
    mlp, kan = shares["mlp"][field], shares["kan"][field]
    parts = {f"the MLP's share of {name}": mlp, f"the KAN's share of {name}": kan, f"their sum, {name}": mlp + kan}
    return [section.draw(ax, values, title) for ax, (title, values) in zip(axes, parts.items(), strict=True)]


def learned_xi(solution: Result, /, ax: Axes | None = None) -> Axes:
    """The path of a learned ξ."""
    if not any("xi" in step for step in solution.history):
        raise ValueError("This solution did not learn ξ. Train a pk.nn.HPKM(mlp, kan, learn_xi=True).")
    ax, path = axes_or_new(ax), solution.history["xi"]
    ax.plot(solution.history["step"], path)
    ax.set_ylim(-0.02, 1.02)
    return label(ax, "step", XI_LABEL, f"ξ ends at {path[-1]:.3g}")
