"""How pieces are refined: which are split, along which axes, and when all get more units."""

import copy
import math
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from pinnkit.decomposition import Tiling, pieced_branches, pieces_of
from pinnkit.model import FieldModel
from pinnkit.nn import Pieces
from pinnkit.pieces.rows import Rows
from pinnkit.problem import Problem

_NEAR_THE_WORST = 0.02  # in squares
_NEAR_THE_ROUGHEST = 0.15
_QUICK_DECAY = 0.25  # of the weights, over two degrees
_MANY = 0.15  # of the pieces
_MOST_GROWTH = 1.7  # in the number of pieces, for a round that splits more than once
MOST_DEGREE = (0, 24, 18, 12, 8)  # by the number of axes


@dataclass(frozen=True)
class Refinement:
    """For each network of several pieces, `(pieces, axes)` `marks` on where to halve. All gain a `rise` in degree.

    The pieces at each network's `foci`, in its inputs, are then halved along all axes `depth` more times.
    """

    marks: list[np.ndarray]
    rise: int = 0
    foci: list[np.ndarray] = field(default_factory=list)
    depth: int = 0

    @property
    def is_empty(self) -> bool:
        return not (self.rise or any(marks.any() for marks in self.marks))

    def growth(self, model: FieldModel) -> tuple[float, float]:
        """The factors on the number of pieces, and on the units of each."""
        layer = pieces_of(pieced_branches(model)[0]).layer
        pieces = sum((2.0 ** marks.sum(axis=1)).sum() for marks in self.marks)
        pieces += self.depth * (2**layer.inputs - 1) * sum(map(len, self.foci))
        units = math.comb(layer.degree + self.rise + layer.inputs, layer.inputs)
        return float(pieces / sum(map(len, self.marks))), units / layer.units

    def applied(self, problem: Problem, model: FieldModel) -> FieldModel:
        """A copy with the same fields."""
        model = copy.deepcopy(model)
        partitions = {branch: pieces_of(branch).partition for branch in model.branches}
        for number, branch in enumerate(pieced_branches(model)):
            tiling = Tiling(problem, branch)
            own = tiling.split(partitions[branch], self.marks[number])
            for _ in range(self.depth):
                has_focus = np.isin(np.arange(len(own)), own.locate(self.foci[number]))
                own = tiling.split(own, has_focus[:, None] & tiling.can_split(own))
            partitions[branch] = own
        for branch, partition in partitions.items():
            branch.network = pieces_of(branch).on(partition, pieces_of(branch).layer.degree + self.rise)
        return model


def errors_by_piece(rows: Rows, weighted: Tensor) -> list[np.ndarray]:
    """Squares. A piece's size enters, since a jump in the data leaves the same residual in a piece however small."""
    shares = rows.by_piece(weighted)
    sizes = {first: (own.partition.sizes / 2).prod(axis=1) ** (1 / own.inputs) for first, own in rows.networks.items()}
    return [shares[first] * sizes[first] for first in rows.networks]


def _spectra(pieces: Pieces, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each piece: how much of the two highest degrees lies along each axis, and how far they are below the next."""
    orders, degree = pieces.layer.harmonics.cpu().numpy(), pieces.layer.degree
    squares, totals = (pieces.weights.detach().cpu().numpy() ** 2 / units[..., None]).sum(axis=1), orders.sum(axis=0)
    highest, below = squares * (totals >= degree - 1), squares * (totals < degree - 1) * (totals >= degree - 3)
    return highest @ (orders / totals.clip(1)).T ** 2, np.sqrt(highest.sum(axis=1) / (below.sum(axis=1) + 1e-300))


def next_refinement(rows: Rows, weighted: Tensor, errors: list[np.ndarray], may_rise: bool) -> Refinement:
    """Split the pieces near the worst. If those are many and their weights fall quickly, raise the degree instead."""
    tilings = [Tiling(rows.problem, branch) for branch in pieced_branches(rows.model)]
    networks = list(rows.networks.values())
    spectra = [_spectra(pieces, rows.units[first]) for first, pieces in rows.networks.items()]
    axes = [
        (along >= _NEAR_THE_ROUGHEST * along.max(axis=1, keepdims=True)) & tiling.can_split(pieces.partition)
        for (along, _), tiling, pieces in zip(spectra, tilings, networks, strict=True)
    ]
    worst = max((own * free.any(axis=1)).max() for own, free in zip(errors, axes, strict=True))
    marks = [free & (own >= _NEAR_THE_WORST * worst)[:, None] for own, free in zip(errors, axes, strict=True)]
    is_marked, decays = np.concatenate([own.any(axis=1) for own in marks]), [decay for _, decay in spectra]
    is_smooth = [decay < _QUICK_DECAY for decay in decays]
    layer = networks[0].layer
    may_rise &= layer.degree + 2 <= MOST_DEGREE[layer.inputs]
    if may_rise and (is_marked & np.concatenate(is_smooth)).mean() > _MANY:
        return Refinement([own & ~smooth[:, None] for own, smooth in zip(marks, is_smooth, strict=True)], 2)
    foci, peaks = [], rows.worst_points(weighted).values()
    for tiling, pieces, points, own, smooth in zip(tilings, networks, peaks, marks, is_smooth, strict=True):
        (low, high), margin = pieces.partition.frames.transpose(1, 0, 2), 1e-3 * pieces.partition.sizes
        foci.append(tiling.scaled(points).clip(low + margin, high - margin)[own.all(axis=1) & ~smooth])
    # A singular point takes one split after another. While such points are few, several are made at once.
    options = (Refinement(marks, 0, foci, depth) for depth in (3, 2, 1))
    return next((own for own in options if own.growth(rows.model)[0] < _MOST_GROWTH), Refinement(marks))
