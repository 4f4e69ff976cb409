"""Points and weights that integrate over a place."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from pinnkit.geometry.charts import Chart
from pinnkit.geometry.crossed import Crossed
from pinnkit.geometry.curves import as_pairs
from pinnkit.geometry.domain import Domain
from pinnkit.geometry.places import Place, Union
from pinnkit.geometry.planar import Cells, Outline
from pinnkit.geometry.points import Points
from pinnkit.geometry.shapes import Ball
from pinnkit.sampling.drawing import unit_points

Rule = tuple[Points, np.ndarray]

ROUGH_POINTS = 8192


def quadrature(place: Place, nodes: int, centre: np.ndarray, spread: np.ndarray, rough: int = ROUGH_POINTS) -> Rule:
    """A Gauss rule with about `nodes` points along each direction, or `rough` Sobol points where the place allows none.

    `centre` and `spread` say where an infinite axis matters.
    """
    if isinstance(place, Union):
        return _joined([quadrature(part, nodes, centre, spread, rough) for part in place.parts])
    if isinstance(place, Crossed) and place.dimension <= 3:
        pairs = zip(place.places, place.columns, strict=True)
        rules = [quadrature(part, nodes, centre[own], spread[own], rough) for part, own in pairs]
        rows = np.indices([len(weights) for _, weights in rules]).reshape(len(rules), -1)
        parts = [(points[own], weights[own]) for (points, weights), own in zip(rules, rows, strict=True)]
        return place.paired([points for points, _ in parts]), np.prod([weights for _, weights in parts], axis=0)
    if isinstance(place, Outline):
        s, weights = _gauss(max(4, 2 * nodes // len(place.curves)))
        points, normals = (as_pairs(at(s[:, None]).ravel()) for at in (place.curves.point, place.curves.normal))
        return Points(points, normals), np.outer(weights, place.curves.lengths).ravel()
    if isinstance(place, Ball) and place.dimension == 3:
        (surface, areas), (s, weights) = quadrature(place.boundary, nodes, centre, spread), _gauss(nodes)
        inside = place.center + place.radius * s[:, None, None] * surface.normals
        return Points.inside(inside.reshape(-1, 3)), np.outer(place.radius * weights * s**2, areas).ravel()
    is_planar = isinstance(place, Domain) and place.is_bounded and place.axes.space_columns == (0, 1)
    if isinstance(place, Domain) and is_planar and place.dimension == 2 and (outline := place.outline) is not None:
        return _over_cells(Cells.within(outline, place.rounding_step.max()), nodes)
    return _joined([_over_chart(chart, nodes, centre, spread, rough) for chart in place.own_charts])


def _gauss(count: int) -> tuple[np.ndarray, np.ndarray]:
    """On (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def _joined(rules: Sequence[Rule]) -> Rule:
    return Points.concatenate([points for points, _ in rules]), np.concatenate([weights for _, weights in rules])


def _over_cells(cells: Cells, nodes: int) -> Rule:
    s, weights = _gauss(max(3, round(nodes / len(cells.left) ** 0.5)))
    rows = np.arange(len(cells.left))[:, None]
    # x = sin² removes the square root that an arc has where it turns.
    width = (cells.right - cells.left)[rows]
    x, dx = cells.left[rows] + width * np.sin(np.pi * s / 2) ** 2, width * np.pi / 2 * np.sin(np.pi * s) * weights
    bottom, height = cells.span(rows, x)
    points = np.stack(np.broadcast_arrays(x[..., None], bottom[..., None] + height[..., None] * s), axis=-1)
    return Points.inside(points.reshape(-1, 2)), ((dx * height)[..., None] * weights).ravel()


def _over_chart(chart: Chart, nodes: int, centre: np.ndarray, spread: np.ndarray, rough: int) -> Rule:
    free = np.flatnonzero(chart.low != chart.high)
    if len(free) <= 3 and chart.acceptance == 1:
        s, line = _gauss(nodes)
        indices = np.array(list(product(range(nodes), repeat=len(free))), dtype=int)
        unit, weights = s[indices], line[indices].prod(axis=1)
    else:
        unit = unit_points("sobol", rough, len(free), np.random.default_rng(nodes))
        weights = np.full(len(unit), 1 / len(unit))
    block, size = np.tile(chart.low, (len(unit), 1)), chart.size
    for column, s in zip(free, unit.T, strict=True):
        low, high = sorted((chart.low[column], chart.high[column]))
        if np.isinf(size):
            start, stop = np.arctan((np.array([low, high]) - centre[column]) / spread[column])
            tangent = np.tan(start + (stop - start) * s)
            block[:, column] = centre[column] + spread[column] * tangent
            weights = weights * spread[column] * (stop - start) * (1 + tangent**2)
        else:
            block[:, column] = low + (high - low) * s
    points, kept = chart.carry(block)
    return points[kept], weights[kept] * (size if np.isfinite(size) else 1)
