"""The borders of conditions that hold on a part of a face. To a grid they are jumps in the data."""

from collections.abc import Iterator

import numpy as np

from pinnkit.geometry.box import Box
from pinnkit.geometry.domain import Domain
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.problem import Problem
from pinnkit.problem.scan.feature import SHARP, Feature


def borders(problem: Problem) -> Iterator[Feature]:
    """Those of boxes and shapes. The scan finds those of predicates."""
    for constraint in problem.constraints:
        if constraint.kind not in ("boundary", "initial") or constraint.fixed is not None:
            continue
        low, high, margin = problem.domain.low, problem.domain.high, problem.domain.margin
        for chart in constraint.place.charts:
            pinned = chart.low == chart.high
            for ends in (chart.low, chart.high):
                is_border = (chart.low < chart.high) & (ends > low + margin) & (ends < high - margin)
                for column in np.flatnonzero(is_border).tolist():
                    yield _jump(problem, constraint, ends.clip(low, high)[None], [column], pinned)
        if isinstance(shape := constraint.term.on, Domain) and not isinstance(shape, Box):
            # Points across its bounding box stand for an outline that no cut can follow.
            columns, centres = shape.axes.columns_in(problem.axes), np.array([low] * 3)
            start, stop = shape.low.clip(low[columns]), shape.high.clip(max=high[columns])
            centres[:, columns] = start + np.outer([0, 0.382, 1], stop - start)
            yield _jump(problem, constraint, centres, columns, False)


def _jump(
    problem: Problem, constraint: Constraint, centres: np.ndarray, across: list[int], pinned: np.ndarray | bool
) -> Feature:
    widths = np.full(problem.axes.width, np.inf)
    widths[across] = SHARP * (problem.domain.high - problem.domain.low)[across]
    is_sharp = np.isfinite(widths)
    return Feature(
        constraint.name, "jump", centres, widths, is_sharp, problem.axes.labels, f"{constraint.name!r} ends", pinned
    )
