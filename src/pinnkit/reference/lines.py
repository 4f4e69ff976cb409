"""The nodes along one axis, whole or in pieces, with their rules for derivatives, interpolation and integration."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

# Row i of a rule is Σ_j weights[i, j] × value[columns[i, j]]. Both arrays are (rows, width).
Rule = tuple[np.ndarray, np.ndarray]

_CUBIC = 4  # nodes per local interpolant: its h⁴ error also suits extrapolated results


class Line(ABC):
    """`n` interior nodes and both ends or, on an axis that `wraps` round, `n` cell centres.

    Cell centres keep second order where a coefficient or a source jumps at the seam.
    """

    is_dense = is_spectral = False
    pieces = 1

    def __init__(self, low: float, high: float, n: int, wraps: bool = False) -> None:
        self.low, self.high, self.length, self.n, self.wraps = low, high, high - low, n, wraps
        self.size = n if wraps else n + 2
        self.spacing = self.length / (n if wraps else n + 1)

    @cached_property
    def nodes(self) -> np.ndarray:
        inset = self.spacing / 2 * self.wraps
        return np.linspace(self.low + inset, self.high - inset, self.size)

    @cached_property
    def sites(self) -> np.ndarray:
        """Where each node reads the data."""
        return self.nodes

    @property
    def quadrature(self) -> np.ndarray:
        """Trapezoidal weights that sum to 1."""
        edges = np.concatenate([[self.low], (self.nodes[1:] + self.nodes[:-1]) / 2, [self.high]])
        return np.diff(edges) / self.length

    @abstractmethod
    def derivative(self, order: int, index: np.ndarray) -> Rule:
        """The derivative of order 1 or more at the listed nodes."""

    @abstractmethod
    def interpolant(self, x: np.ndarray) -> Rule:
        """The value at any points."""

    def inward(self, x: np.ndarray, step: float) -> np.ndarray:
        """Points moved by a small step that leaves neither the line nor their piece of it."""
        return np.where(x + step < self.high, x + step, x - step)

    def gaps_at(self, x: np.ndarray) -> np.ndarray:
        """The distance between the nodes on either side of each point."""
        if self.wraps or not (self.is_spectral or self.pieces > 1):
            return np.full(len(x), self.spacing)
        after = np.searchsorted(self.nodes, x).clip(1, self.size - 1)
        return self.nodes[after] - self.nodes[after - 1]

    def onto(self, other: "Line") -> Rule:
        """The value at the nodes of another line."""
        return self.interpolant(other.nodes)


@cache
def difference_weights(order: int, width: int) -> np.ndarray:
    """Second-order weights at unit spacing for each position in a window: central wherever that fits."""
    reach, table = (order + 1) // 2, np.zeros((width, width))
    for position in range(width):
        is_central = reach <= position < width - reach
        used = np.arange(position - reach, position + reach + 1) if is_central else np.arange(width)
        # Exact on 1, x, x², ...: Σ w_j (j − position)^p = order! for p = order, and 0 otherwise.
        powers = np.vander(used - position, increasing=True).T
        table[position, used] = np.linalg.solve(powers, math.factorial(order) * np.eye(len(used))[order])
    return np.round(2 * table) / 2  # all are whole halves, and exact weights keep constants in the null space


class UniformLine(Line):
    """Equal spacing and second-order differences."""

    def derivative(self, order: int, index: np.ndarray) -> Rule:
        reach = (order + 1) // 2
        is_central = self.wraps or (index.min() >= reach and index.max() < self.size - reach)
        width = 2 * reach + 1 if is_central else order + 2
        start, columns = self._window(index - reach, width)
        return columns, (difference_weights(order, width) / self.spacing**order)[index - start]

    def interpolant(self, x: np.ndarray) -> Rule:
        width = min(_CUBIC, self.size)
        position = (x - self.nodes[0]) / self.spacing
        start, columns = self._window(np.floor(position).astype(np.intp) - (width - 1) // 2, width)
        gaps = [position - start - j for j in range(width)]
        lagrange = [math.prod(gaps[j] / (i - j) for j in range(width) if j != i) for i in range(width)]
        return columns, np.stack(lagrange, axis=1)

    def _window(self, start: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        if self.wraps:
            return start, (start[:, None] + np.arange(width)) % self.size
        start = start.clip(0, self.size - width)
        return start, start[:, None] + np.arange(width)


class SpectralLine(Line):
    """One polynomial through Chebyshev points or, on an axis that wraps round, one Fourier series."""

    is_dense = is_spectral = True

    @cached_property
    def nodes(self) -> np.ndarray:
        if self.wraps:
            return super().nodes
        # −cos(πj/m) written as a sine is symmetric to the last bit.
        unit = np.sin(np.pi * np.arange(-self.n - 1, self.n + 2, 2) / (2 * self.n + 2))
        nodes = self.low + self.length * (unit + 1) / 2
        nodes[-1] = self.high
        return nodes

    @cached_property
    def _barycentric(self) -> np.ndarray:
        weights = (-1.0) ** np.arange(self.size)
        if not self.wraps:
            weights[[0, -1]] /= 2
        return weights

    @cached_property
    def _matrices(self) -> list[np.ndarray]:
        return [np.eye(self.size)]

    def derivative(self, order: int, index: np.ndarray) -> Rule:
        while len(self._matrices) <= order:
            self._matrices.append(self._next_matrix())
        return self._full(self._matrices[order][index])

    def _next_matrix(self) -> np.ndarray:
        order, lower, index = len(self._matrices), self._matrices[-1], np.arange(self.size)
        if self.wraps:
            symbol = (2j * np.pi * np.fft.rfftfreq(self.size, self.spacing)) ** order
            matrix = np.fft.irfft(symbol, self.size)[index[:, None] - index]
        else:
            # Differentiating the barycentric formula gives each order from the one below.
            angles = np.pi * index / (2 * self.n + 2)
            gaps = self.length * np.sin(angles[:, None] + angles) * np.sin(angles[:, None] - angles)
            gaps[index, index] = 1
            ratios = self._barycentric / self._barycentric[:, None]
            matrix = order * (ratios * lower.diagonal()[:, None] - lower) / gaps
        matrix[index, index] = 0
        matrix[index, index] = -matrix.sum(axis=1)  # a constant then has no derivative, to rounding
        return matrix

    def interpolant(self, x: np.ndarray) -> Rule:
        gaps = (x[:, None] - self.nodes) / self.length
        if self.wraps:
            gaps = (np.sin if self.size % 2 else np.tan)(np.pi * gaps)
        gaps[gaps == 0] = 1e-200  # on a node, that node takes all the weight
        weights = self._barycentric / gaps
        return self._full(weights / weights.sum(axis=1, keepdims=True))

    def _full(self, weights: np.ndarray) -> Rule:
        return np.broadcast_to(np.arange(self.size), weights.shape), weights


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
