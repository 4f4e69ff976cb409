"""An axis cut into pieces, each with nodes of its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinnkit.reference.lines import Line, Rule


@dataclass(frozen=True, eq=False)
class Cuts:
    """The `edges` of the pieces of an axis, ends included.

    insets: how far from each edge the data must be read to lie on one side of it. It is above zero just
        where the data break.
    """

    edges: np.ndarray
    insets: np.ndarray

    @property
    def pieces(self) -> int:
        return len(self.edges) - 1


class PiecewiseLine(Line):
    """A line of one `kind` with `n` interior nodes on every piece. Each cut has two nodes, one for each side.

    No rule reaches across a cut, so a break in the data costs no accuracy. `Seam` rows join the pieces.
    """

    def __init__(self, kind: type[Line], cuts: Cuts, n: int) -> None:
        super().__init__(cuts.edges[0], cuts.edges[-1], n)
        self.cuts, self.unit, self.lengths = cuts, kind(0.0, 1.0, n), np.diff(cuts.edges)
        self.pieces, self.is_spectral = cuts.pieces, kind.is_spectral
        self.size, self.spacing = self.pieces * self.unit.size, self.lengths.max() * self.unit.spacing

    @cached_property
    def nodes(self) -> np.ndarray:
        nodes = self.cuts.edges[:-1, None] + self.lengths[:, None] * self.unit.nodes
        nodes[:, -1] = self.cuts.edges[1:]
        return nodes.ravel()

    @cached_property
    def sites(self) -> np.ndarray:
        edges, insets = self.cuts.edges[:, None], self.cuts.insets[:, None]
        return self.nodes.reshape(self.pieces, -1).clip((edges + insets)[:-1], (edges - insets)[1:]).ravel()

    def derivative(self, order: int, index: np.ndarray) -> Rule:
        piece, local = np.divmod(index, self.unit.size)
        columns, weights = self.unit.derivative(order, local)
        return columns + self.unit.size * piece[:, None], weights / self.lengths[piece, None] ** order

    def interpolant(self, x: np.ndarray) -> Rule:
        piece = np.searchsorted(self.cuts.edges[1:-1], x, side="right")
        columns, weights = self.unit.interpolant((x - self.cuts.edges[piece]) / self.lengths[piece])
        return columns + self.unit.size * piece[:, None], weights

    def inward(self, x: np.ndarray, step: float) -> np.ndarray:
        piece = np.searchsorted(self.cuts.edges[1:-1], x, side="right")
        moved = np.where(x < self.cuts.edges[piece] + self.lengths[piece] / 2, x + step, x - step)
        return moved.clip(self.low + step, self.high - step)  # a piece may be shorter than the step

    def onto(self, other: Line) -> Rule:
        if not (isinstance(other, PiecewiseLine) and other.cuts is self.cuts):
            return super().onto(other)
        # Piece by piece, since a coordinate cannot tell the two nodes of a cut apart.
        columns, weights = self.unit.onto(other.unit)
        starts = self.unit.size * np.arange(self.pieces).repeat(other.unit.size)
        return np.tile(columns, (self.pieces, 1)) + starts[:, None], np.tile(weights, (self.pieces, 1))
