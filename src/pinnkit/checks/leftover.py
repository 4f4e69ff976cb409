"""How much of a residual that no correction explains passes into the fields.

Near a feature such a residual varies over a short length, and an equation answers to that only faintly.
"""

from collections.abc import Sequence

import numpy as np

from pinnkit.geometry import TIME
from pinnkit.model import Size
from pinnkit.objective import Batch, unit_size
from pinnkit.problem import Constraint, Problem, Quantity, local_lengths

# The share of an axis's spread below which the error's basis resolves no curved jump.
_UNRESOLVED = 0.2

# For each residual of a term: each derivative's columns, with its signed size for smooth fields.
Parts = list[list[tuple[Quantity, tuple[int, ...], float]]]


def _parts(problem: Problem, batch: Batch, sizes: dict[str, Size]) -> Parts:
    parts: Parts = [[] for _ in range(batch.constraint.size)]
    for quantity, (_, slopes) in batch.thinned(64).sensitivities()[1].items():
        if not quantity.of_field or max(quantity.columns, default=0) >= problem.axes.width:
            continue
        slopes = slopes.reshape(len(parts), -1).nan_to_num(0, 0, 0)
        means = slopes.abs().mean(dim=1) * slopes.sum(dim=1).sign().add(0.5).sign()
        for own, mean in zip(parts, means.tolist(), strict=True):
            for columns in quantity.partials if mean else ():
                size = unit_size(problem, Quantity("derivative", quantity.owner, columns), sizes)
                own.append((quantity, columns, mean * size))
    return parts


def _diffusion_length(problem: Problem, equation: list[tuple[Quantity, tuple[int, ...], float]]) -> float:
    """The share of the spread below which an equation smooths in every direction. It is zero for waves."""
    time = problem.axes.columns(TIME) if TIME in problem.axes else ()
    total, best = sum(abs(size) for *_, size in equation), 0.0
    for field in {quantity.owner for quantity, *_ in equation}:
        own = [(columns, size) for quantity, columns, size in equation if quantity.owner == field]
        order = max(len(columns) for columns, _ in own)
        pure = [sum(size for columns, size in own if columns == (c,) * order) for c in problem.axes.space_columns]
        is_first_in_time = all(sum(map(columns.count, time)) == 1 for columns, _ in own if set(time) & set(columns))
        evolves = not time or any(columns == time for columns, _ in own) or len(own) == len(equation)
        if order in (2, 4) and pure and abs(np.sign(pure).sum()) == len(pure) and is_first_in_time and evolves:
            best = max(best, (np.abs(pure).min() / total) ** (1 / order))
    return best


class Damping:
    """The factor on an unexplained residual at each point, by the local symbol of its term."""

    def __init__(self, problem: Problem, batches: Sequence[Batch], sizes: dict[str, Size]) -> None:
        self.problem = problem
        pointwise = [batch for batch in batches if batch.constraint.kind != "integral"] if problem.features else []
        self.parts = {batch.constraint: _parts(problem, batch, sizes) for batch in pointwise}
        equations = [own for c, parts in self.parts.items() if c.kind == "equation" for own in parts]
        self.diffusion_length = min((_diffusion_length(problem, own) for own in equations), default=0.0)

    def factors(self, constraint: Constraint, coordinates: np.ndarray) -> np.ndarray | float:
        """`(size, N)`."""
        if constraint not in self.parts:
            return 1.0
        lengths = local_lengths(self.problem, self.problem.features, coordinates)
        if any(f.term == constraint.name and f.kind != "peak" and len(f.centres) > 1 for f in self.problem.features):
            lengths = np.minimum(lengths, _UNRESOLVED if self.diffusion_length else 1)
        diffused = np.minimum(1, lengths.min(axis=1) / max(self.diffusion_length, 1e-300))
        rows = []
        for parts in self.parts[constraint]:
            smooth = sum(abs(size) for *_, size in parts)
            fine = sum(abs(size) / lengths[:, list(columns)].prod(axis=1) for _, columns, size in parts)
            ratio = smooth / fine if parts else np.ones(len(lengths))
            # Where waves travel, a fine source feeds a beam along the characteristics, which keeps half of the order.
            ratio = np.where((diffused < 1) | (self.problem.axes.width == 1), ratio, np.sqrt(ratio))
            rows.append(ratio if constraint.kind == "equation" else np.minimum(ratio, np.sqrt(diffused)))
        return np.array(rows)
