"""Points on a place within each of many boxes, spaced to suit each box however small it is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

from pinnkit.geometry import Chart, Domain, Patches, Place, Points

_EXCESS = 2.2  # irregular points, over the units that they must pin down
_POOLS = (2, 8, 64)  # in multiples of the points that are wanted
_FINEST_CELL = 1e-13  # of a chart; one that is still large then lies across a break in that chart


@dataclass(frozen=True)
class Spread:
    """`points`, each with the number of its box, and the share of that box or of a face of it that it stands for.

    Its entry of `masses` is proportional to its share of the whole place.
    """

    points: Points
    boxes: np.ndarray
    shares: np.ndarray
    volumes: np.ndarray | None = None  # of the boxes, in the place's dimension

    @property
    def masses(self) -> np.ndarray:
        return self.shares if self.volumes is None else self.shares * self.volumes[self.boxes]

    @staticmethod
    def joined(parts: list["Spread"], width: int) -> "Spread":
        parts = parts or [Spread(Points.inside(np.empty((0, width))), np.empty(0, dtype=np.int64), np.empty(0))]
        boxes, shares = (np.concatenate([getattr(part, name) for part in parts]) for name in ("boxes", "shares"))
        return Spread(Points.concatenate([part.points for part in parts]), boxes, shares)

    def __getitem__(self, rows: np.ndarray) -> "Spread":
        return Spread(self.points[rows], self.boxes[rows], self.shares[rows])


@cache
def gauss_grid(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` points along each side of the unit cube, with weights whose sum is one."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    indices = np.array(list(product(range(count), repeat=width)), dtype=int).reshape(count**width, width)
    return (nodes[indices] + 1) / 2, (weights[indices] / 2).prod(axis=1)


@cache
def pool(count: int, width: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Points of the unit cube that crowd at its faces as Gauss points do, in any prefix, and their mean weights."""
    unit = scipy.stats.qmc.Sobol(width, rng=count + seed).random_base2((count - 1).bit_length())[:count]
    return (1 - np.cos(np.pi * unit)) / 2, (np.pi / 2 * np.sin(np.pi * unit)).prod(axis=1)


def in_blocks(blocks: np.ndarray, free: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """`(blocks, points, columns)`, from points of the unit cube in the `free` columns."""
    offsets = np.zeros((len(unit), len(free)))
    offsets[:, free] = unit
    return blocks[:, :1] + (blocks[:, 1:] - blocks[:, :1]) * offsets


def spread_over(place: Place, boxes: np.ndarray, count: int, sizes: np.ndarray | None = None) -> Spread:
    """About `count` points along each side of each of `(boxes, 2, columns)`, or of `sizes` if those are given."""
    width, sizes = boxes.shape[2], boxes[:, 1] - boxes[:, 0] if sizes is None else sizes
    charts, parts = place.own_charts, list[Spread]()
    if place.dimension == width and not isinstance(place, Patches):
        inside = place.covers if isinstance(place, Domain) else place.contains
        everywhere = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
        charts = [Chart(*everywhere, 1.0, lambda block: (Points.inside(block), inside(block)))]
    for chart in charts:
        is_flat = (chart.low <= chart.high).all()
        parts += _on_block(chart, boxes, sizes, count) if is_flat else _on_curved(chart.smooth(), boxes, sizes, count)
    return replace(
        Spread.joined(parts, width), volumes=(sizes / sizes.max(axis=0)).prod(axis=1) ** (place.dimension / width)
    )


def _slack(boxes: np.ndarray) -> np.ndarray:
    """How far rounding may leave a box from a face that it should reach."""
    return 1e-9 * (boxes[:, 1] - boxes[:, 0]) + 4e-15 * np.abs(boxes).max(axis=(0, 1))


def _on_block(chart: Chart, boxes: np.ndarray, sizes: np.ndarray, count: int) -> Iterator[Spread]:
    """A Gauss grid where the chart keeps all of it, and elsewhere the first points of a pool that it keeps."""
    free, slack = chart.low < chart.high, _slack(boxes)
    blocks = np.stack([np.maximum(chart.low, boxes[:, 0]), np.minimum(chart.high, boxes[:, 1])], axis=1)
    lengths, dimension = blocks[:, 1] - blocks[:, 0], int(free.sum())
    left = np.flatnonzero(np.where(free, lengths > slack, lengths >= -slack).all(axis=1))
    blocks[:, :, ~free], masses = chart.low[~free], (lengths / sizes)[:, free].prod(axis=1).clip(max=1)
    wanted = round(_EXCESS * math.comb(count - 1 + dimension, dimension))
    for multiple in (0, *_POOLS) if dimension else (0,):
        if not len(left):
            return
        unit, weights = pool(multiple * wanted, dimension) if multiple else gauss_grid(count, dimension)
        points, kept = chart.carry(in_blocks(blocks[left], free, unit).reshape(-1, len(free)))
        kept = kept.reshape(len(left), len(unit))
        found = kept.cumsum(axis=1)
        is_done = (found[:, -1] >= (wanted if multiple else len(unit))) | (multiple == _POOLS[-1])
        tried = (found < wanted).sum(axis=1) + 1 if multiple else np.ones(len(left))
        rows, own = np.nonzero(kept & is_done[:, None] & ((found <= wanted) | (not multiple)))
        yield Spread(points[rows * len(unit) + own], left[rows], masses[left[rows]] * weights[own] / tried[rows])
        left = left[~is_done & ((found[:, -1] > 0) | (multiple < _POOLS[1]))]


def _on_curved(chart: Chart, boxes: np.ndarray, sizes: np.ndarray, count: int) -> Iterator[Spread]:
    """The chart is cut into cells until each is small beside every box that it meets. Their centres are the points."""
    free, slack = chart.low != chart.high, _slack(boxes)
    dimension, whole = int(free.sum()), np.sort([chart.low, chart.high], axis=0)
    most = 1 / count / (1.0, 2.5, 1.0, 0.7)[dimension]  # a cell's extent, as a share of a box
    probes = np.r_[np.full((1, dimension), 0.4987), 0.5 + np.r_[np.eye(dimension), -np.eye(dimension)] * 0.499]
    cells = whole[None]
    for axis, breaks in chart.breaks.items():
        cells = np.repeat(cells, len(breaks) + 1, axis=0)
        cells[:, :, axis] = np.resize(np.c_[np.r_[0, breaks], np.r_[breaks, 1]], (len(cells), 2))
    for axis in np.flatnonzero(chart.low > chart.high).tolist():  # a closed curve's ends say nothing of its size
        cells = _cut(cells, np.full(len(cells), axis), np.full(len(cells), 6))[0]
    pairs = np.indices((len(cells), len(boxes))).reshape(2, -1)
    while len(cells):
        points, kept = chart.carry(in_blocks(cells, free, probes).reshape(-1, len(free)))
        images = points.coordinates.reshape(len(cells), len(probes), -1)
        centres, points, kept = images[:, 0], points[:: len(probes)], kept[:: len(probes)]
        arms = np.abs(images[:, 1:] - images[:, :1]).reshape(len(cells), 2, dimension, -1).max(axis=1, initial=0)
        reach = 1.3 * arms.sum(axis=1) + 0.2 * arms.max(axis=(1, 2), initial=0)[:, None] * (arms.sum(axis=1) > 0)
        cell, box = pairs
        gaps = np.maximum(boxes[box, 0] - centres[cell], centres[cell] - boxes[box, 1]) - slack[box]
        is_near = (gaps <= reach[cell]).all(axis=1)
        cell, box, is_in = cell[is_near], box[is_near], (gaps[is_near] <= 0).all(axis=1)
        extents, need = 2 * np.linalg.norm(arms[cell] / sizes[box, None], axis=2), np.zeros((len(cells), dimension))
        np.maximum.at(need, cell, extents / most)
        is_fine = need.max(axis=1, initial=0) <= 1.4
        rows = is_fine[cell] & is_in & kept[cell]
        yield Spread(points[cell[rows]], box[rows], extents[rows].prod(axis=1))
        if not dimension:
            return
        axes = np.flatnonzero(free)[need.argmax(axis=1)]
        widths = ((cells[:, 1] - cells[:, 0]) / np.where(free, whole[1] - whole[0], 1))[np.arange(len(cells)), axes]
        parts = np.where(is_fine | (widths < _FINEST_CELL), 0, np.rint(need.max(axis=1)).clip(2, 16)).astype(int)
        cells, starts = _cut(cells, axes, parts)
        copies = parts[cell]
        offsets = np.arange(copies.sum()) - np.repeat(copies.cumsum() - copies, copies)
        pairs = np.stack([np.repeat(starts[cell], copies) + offsets, np.repeat(box, copies)])


def _cut(cells: np.ndarray, axes: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell in equal parts along its axis, and the number of its first part."""
    starts, parents = parts.cumsum() - parts, np.repeat(np.arange(len(cells)), parts)
    new, rows, own = cells[parents], np.arange(len(parents)), axes[parents]
    fractions = ((rows - starts[parents])[:, None] + [0, 1]) / parts[parents, None]
    new[rows, :, own] = new[rows, :1, own] + (new[rows, 1:, own] - new[rows, :1, own]) * fractions
    return new, starts
