"""Exact boundaries and interiors of regions in the plane."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pinnkit.geometry.axes import Axes
from pinnkit.geometry.charts import Carried, Chart, all_kept
from pinnkit.geometry.curves import Curves, as_complex, as_pairs, spanned
from pinnkit.geometry.places import Place
from pinnkit.geometry.points import Points
from pinnkit.geometry.region import Region

# Where along a piece to test it: away from the middle, where symmetric shapes touch.
OFF_CENTRE = 0.381966
# A region that fills less of its bounding box is sampled cell by cell.
_LEAST_FILL = 0.2


class Outline(Place):
    """Curves as a place, sampled by length."""

    dimension = 1

    def __init__(self, axes: Axes, curves: Curves, margin: np.ndarray) -> None:
        self.axes, self.curves, self.margin = axes, curves, margin

    @property
    def pieces(self) -> int:
        return len(self.curves)

    @property
    def charts(self) -> list[Chart]:
        if not len(self.curves):
            return []
        stops = np.cumsum(self.curves.lengths)
        return [replace(Chart.unit(1, 2, self.curves.lengths.sum(), self._carry), breaks={0: stops[:-1] / stops[-1]})]

    def _carry(self, block: np.ndarray) -> Carried:
        rows, s = _pick(self.curves.lengths, block[:, 0])
        curves = self.curves[rows]
        return all_kept(Points(as_pairs(curves.point(s)), as_pairs(curves.normal(s))))

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, normals = np.zeros(len(coordinates), dtype=bool), np.zeros_like(coordinates)
        (low, high), reach = self.curves.corners, self.margin.max()
        points, rows = spanned(coordinates[:, 0], low[:, 0] - reach, high[:, 0] + reach)
        near = (coordinates[points, 1] >= low[rows, 1] - reach) & (coordinates[points, 1] <= high[rows, 1] + reach)
        points, curves = points[near], self.curves[rows[near]]
        s, distance = curves.nearest(as_complex(coordinates[points]))
        miss = as_pairs(curves.point(s)) - coordinates[points]
        on = np.flatnonzero((np.abs(miss) <= self.margin).all(axis=1))
        on = on[np.argsort(-distance[on])]  # the nearest curve writes last
        found[points[on]], normals[points[on]] = True, as_pairs(curves[on].normal(s[on]))
        return found, normals


def _pick(sizes: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay the sizes end to end over (0, 1): which one each number falls in, and how far along it."""
    stops = np.cumsum(sizes)
    rows = np.searchsorted(stops[:-1], unit * stops[-1], side="right")
    return rows, (1 + (unit * stops[-1] - stops[rows]) / sizes[rows]).clip(0, 1)


def _height(curves: Curves, x: np.ndarray) -> np.ndarray:
    """y on curves that never turn back in x."""
    offset, radius = x - curves.origin.real, np.abs(curves.arm)
    half = np.sign((curves.arm * np.exp(0.5j * curves.sweep)).imag)
    slope = curves.step.imag / np.where(curves.sweep != 0, 1, curves.step.real)
    return curves.origin.imag + slope * offset + half * np.sqrt(((radius - offset) * (radius + offset)).clip(0))


@dataclass(frozen=True)
class Cells:
    """A region cut into cells, each between two values of x and between a floor and a roof curve."""

    left: np.ndarray
    right: np.ndarray
    floor: Curves
    roof: Curves

    @staticmethod
    def within(curves: Curves, tolerance: float) -> Cells:
        arcs = np.repeat(np.flatnonzero(curves.sweep), 2)
        extremes = curves.origin[arcs] + np.abs(curves.arm[arcs]) * (-1) ** np.arange(len(arcs))
        curves = curves.split(arcs, curves[arcs].nearest(extremes)[0], tolerance)[0]
        ends = np.sort([curves.point(0).real, curves.point(1).real], axis=0)
        cuts = np.unique(ends)
        wide = np.diff(cuts) > 4 * tolerance
        left, right = cuts[:-1][wide], cuts[1:][wide]
        probes = left + OFF_CENTRE * (right - left)
        slabs, rows = spanned(probes, *ends)
        # Going up a slab, the curves let in and out by turns.
        order = np.lexsort((_height(curves[rows], probes[slabs]), slabs))
        slabs, floors, roofs = slabs[order][::2], rows[order][::2], rows[order][1::2]
        # Neighbours with the same floor and roof make one cell.
        order = np.lexsort((slabs, roofs, floors))
        slabs, floors, roofs = slabs[order], floors[order], roofs[order]
        first = np.r_[True, (np.diff(slabs) != 1) | (np.diff(floors) != 0) | (np.diff(roofs) != 0)]
        return Cells(left[slabs[first]], right[slabs[np.roll(first, -1)]], curves[floors[first]], curves[roofs[first]])

    def span(self, rows: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The floor of some cells at x, and the height of the roof above it."""
        bottom = _height(self.floor[rows], x)
        return bottom, _height(self.roof[rows], x) - bottom

    @cached_property
    def strips(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Narrow strips of the cells: the cell, left end and width of each, and a height that it does not exceed."""
        rows = np.arange(len(self.left))[:, None]
        x = self.left[rows] + (self.right - self.left)[rows] * np.sin(np.linspace(0, np.pi / 2, 65)) ** 2
        heights = self.span(rows, x)[1]
        tallest = 1.01 * np.maximum.reduce([heights[:, :-1:2], heights[:, 1::2], heights[:, 2::2]]).clip(1e-300)
        return np.repeat(rows, 32), x[:, :-1:2].ravel(), np.diff(x[:, ::2]).ravel(), tallest.ravel()

    def carry(self, block: np.ndarray) -> Carried:
        rows, left, width, tallest = self.strips
        strip, along = _pick(width * tallest, block[:, 0])
        x, rise = left[strip] + along * width[strip], block[:, 1] * tallest[strip]
        bottom, height = self.span(rows[strip], x)
        return Points.inside(np.column_stack([x, bottom + rise])), rise <= height


def _covered(domain: Region, points: Points) -> Carried:
    return points, domain.covers(points.coordinates)


def covered(chart: Chart, domain: Region, share: float = 0.8) -> Chart:
    """The part of a chart that a domain covers."""
    return chart.sifted(partial(_covered, domain), share)


def region_chart(domain: Region, curves: Curves) -> Chart:
    """A chart of the bounded region inside the curves. Samplers' laws apply to it unless it is thin."""
    cells, box = Cells.within(curves, domain.rounding_step.max()), Chart.block(domain.low, domain.high)
    size = float(cells.strips[2] @ cells.strips[3])
    if size > _LEAST_FILL * box.size:
        return covered(box, domain, min(0.9 * size / box.size, 0.95))
    return Chart.unit(2, 2, size, cells.carry, 0.85)
