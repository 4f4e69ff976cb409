"""The two branches of a hybrid, and the ξ that mixes them."""

from typing import Any

from pinnkit.geometry import require_names
from pinnkit.inference.result import Result
from pinnkit.model import Coverage, hybrid_shares
from pinnkit.plot.canvas import Axes, axes_or_new, label, panels_or_new
from pinnkit.plot.section import Section
from pinnkit.plot.sweeps import XI_LABEL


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
