"""Which part of a domain a picture shows, and along which columns."""

from collections.abc import Iterable, Sequence

import numpy as np

from pinnkit.geometry import TIME, Axes, Box, Domain, as_declared, require_names
from pinnkit.problem import Setting

_MOST_ELONGATION = 8


def column_of(axes: Axes, name: str) -> int:
    name = as_declared(name, axes.labels)
    require_names([name], axes.labels, "axis")
    return axes.labels.index(name)


def window(problem: Setting, regions: Sequence[Domain]) -> tuple[np.ndarray, np.ndarray]:
    """The corners around the regions. An infinite axis ends three spreads from where the problem lives."""
    low, high = np.min([r.low for r in regions], axis=0), np.max([r.high for r in regions], axis=0)
    middle, reach = problem.centre.clip(low, high), 3 * problem.spread
    return np.where(np.isinf(low), middle - reach, low), np.where(np.isinf(high), middle + reach, high)


def shown_columns(axes: Axes, free: Iterable[int], count: int) -> list[int]:
    """Space is preferred to time, and time to parameters. In a plane, time runs across."""
    ranked = sorted(free, key=lambda c: (c not in axes.space_columns, c in axes.parameter_columns))[:count]
    return sorted(ranked, key=lambda c: len(ranked) != 2 or axes.labels[c] != TIME)


def is_to_scale(problem: Setting, columns: Sequence[int], lengths: np.ndarray) -> bool:
    """Shapes keep their proportions, unless that leaves a sliver. The axes of a box may differ in their units."""
    has_shape = not all(isinstance(region, Box) for region in (problem.domain, *problem.supports.values()))
    is_space = set(columns) <= set(problem.axes.space_columns)
    return has_shape and is_space and bool(lengths.max() <= _MOST_ELONGATION * lengths.min())
