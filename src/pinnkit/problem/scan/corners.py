"""Features of the statement itself: conditions that disagree where they meet, re-entrant corners and small shapes."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

from pinnkit.geometry import TIME, Domain, Patch, Patches, Place, Points, Selection, as_pairs
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.scan.feature import SHARP, Feature, Kind
from pinnkit.problem.scan.known import KnownPart
from pinnkit.problem.scan.measuring import NARROW
from pinnkit.problem.setting import Setting

_MOST_COLUMNS = 4
_MOST_CORNERS = 32


def _faces(place: Place) -> Sequence[Patch]:
    while isinstance(place, Selection):
        place = place.parent
    return place.patches if isinstance(place, Patches) else ()


def _meetings(problem: Setting, first: Constraint, second: Constraint) -> Iterator[tuple[Points, Points, np.ndarray]]:
    """Points where two places meet, as each of them reaches those, and the columns across the edge."""
    rng = np.random.default_rng(0)
    mine, theirs = _faces(first.place), _faces(second.place)
    for one, other in combinations(mine, 2) if first is second else ((a, b) for a in mine for b in theirs):
        low, high = np.maximum(one.low, other.low), np.minimum(one.high, other.high)
        if (low <= high).all() and (low < high).sum() < first.place.dimension and np.isfinite(low[low == high]).all():
            edge = problem.scatter(8, rng, Patches(problem.axes, [Patch(low, high, 0 * one.normal)], 0 * one.normal))
            inward = [((face.high > high) * 1.0 - (face.low < low)) * 1e-10 * problem.spread for face in (one, other)]
            near = Points(edge.coordinates + inward[0], edge.normals + one.normal)
            far = Points(edge.coordinates + inward[1], edge.normals + other.normal)
            yield near, far, low == high
    if not (mine and theirs) and {first.kind, second.kind} == {"initial", "boundary"}:
        (column,), wall = problem.axes.columns(TIME), first if first.kind == "boundary" else second
        start = problem.domain.low[column]
        edge = problem.scatter(16, rng, wall.place.during(column, start, start))
        yield edge, edge, np.arange(problem.axes.width) == column


def disagreements(known: KnownPart) -> Iterator[Feature]:
    """Where two stated values of a field differ as their places meet."""
    problem = known.problem
    parts = [(c, part) for c in problem.conditions if c.place.dimension for part in c.parts]
    stated = [(c, field, part.target) for c, part in parts if part.target and (field := part.stated_field)]
    pairs = [*combinations(stated, 2), *((own, own) for own in stated if own[2].arguments)]
    for (first, field, mine), (second, other, theirs) in pairs if problem.axes.width <= _MOST_COLUMNS else ():
        for near, far, across in _meetings(problem, first, second) if field == other else ():
            shared = first.place.contains(near.coordinates) & second.place.contains(far.coordinates)
            if not shared.any():
                continue
            gaps = np.abs(mine.at(problem.names, near[shared]) - theirs.at(problem.names, far[shared]))
            values = known.stated[field]
            if gaps.max() > 1e-4 * np.ptp(values) + 1e-9 * np.abs(values).max() + 1e-14:
                fault = "jumps" if first is second else f"and {second.name!r} disagree"
                what = f"{first.name!r} {fault} by {gaps.max():.3g}"
                centre = near.coordinates[shared][gaps.argmax(), None]
                widths = np.where(across, 2 * SHARP * problem.spread, np.inf)
                yield Feature(first.name, "corner", centre, widths, across, problem.axes.labels, what)


def _of_factor(problem: Setting, factor: Domain, kind: Kind, centre: np.ndarray, widths: Any, what: str) -> Feature:
    columns = factor.axes.columns_in(problem.axes)
    centres, lengths = problem.centre.copy(), np.full(problem.axes.width, np.inf)
    centres[columns], lengths[columns] = centre, widths
    is_sharp = np.isfinite(lengths) & (kind == "corner")
    return Feature("", kind, centres[None], lengths, is_sharp, problem.axes.labels, what)


def small_places(problem: Setting) -> Iterator[Feature]:
    """Terms that hold on a small part of a face, or for a short time."""
    for constraint in problem.conditions:
        for chart in (chart for chart in constraint.place.charts if (chart.low <= chart.high).all()):
            halves, pinned = (chart.high - chart.low) / 2, chart.low == chart.high
            if (~pinned & (halves < NARROW * problem.spread)).any() and np.isfinite(chart.low[pinned]).all():
                widths = np.where(~pinned & (halves < problem.spread / 4), halves, np.inf)
                centre, what = np.nan_to_num(chart.low + halves)[None], f"{constraint.name!r} holds on a small patch"
                yield Feature(constraint.name, "peak", centre, widths, widths == 0, problem.axes.labels, what, pinned)


def shapes(problem: Setting) -> Iterator[Feature]:
    """Small holes and parts, and the corners of a plane region that point into it."""
    for factor in dict.fromkeys(f for region in (problem.domain, *problem.supports.values()) for f in region.factors):
        spread = problem.spread[factor.axes.columns_in(problem.axes)]
        for operand in factor.operands[:_MOST_CORNERS]:
            if ((halves := (operand.high - operand.low) / 2) < NARROW * spread).any():
                centre, widths = np.nan_to_num(operand.low + halves), np.where(halves < spread / 4, halves, np.inf)
                yield _of_factor(problem, factor, "peak", centre, widths, "the domain has a small shape")
        if len(factor.axes.space_columns) == factor.axes.width == 2 and (curves := factor.outline):
            ends, starts = as_pairs(curves.point(1)), as_pairs(curves.point(0))
            turns = np.angle(curves.normal(0)[scipy.spatial.KDTree(starts).query(ends)[1]] / curves.normal(1))
            for row in np.argsort(turns)[: min((turns < -0.3).sum(), _MOST_CORNERS)].tolist():
                what = "the domain has a re-entrant corner"
                yield _of_factor(problem, factor, "corner", ends[row], 2 * SHARP * spread, what)
