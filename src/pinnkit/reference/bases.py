"""An unknown function as a short series."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from pinnkit.geometry import Domain

DEFAULT_MODES = {"sines": 6, "chebyshev": 8, "fourier": 7}


def _functions(basis: str, count: int, unit: np.ndarray, order: int) -> np.ndarray:
    """`(N, count)`: a derivative of each basis function on [0, 1]."""
    if basis == "chebyshev":
        coefficients = chebyshev.chebder(np.eye(count), order, scl=2)
        return chebyshev.chebvander(2 * unit - 1, len(coefficients) - 1) @ coefficients
    index = np.arange(count)
    if basis == "sines":
        frequencies, phases = np.pi * (index + 1), np.zeros(count)
    else:  # 1, sin 2πs, cos 2πs, sin 4πs, ...
        frequencies, phases = 2 * np.pi * ((index + 1) // 2), np.pi / 2 * (index % 2 == 0)
    return frequencies**order * np.sin(frequencies * unit[:, None] + phases + order * np.pi / 2)


@dataclass(frozen=True)
class Series:
    """Σ coefficient × a product of one basis function per column, or its exponential if `positive`."""

    domain: Domain
    columns: Sequence[int]
    bases: Sequence[str]
    counts: Sequence[int]
    positive: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.counts)

    def constant(self, value: float) -> np.ndarray:
        """The coefficients of a constant, or zeros where the basis holds none."""
        coefficients = np.zeros(self.size)
        if "sines" not in self.bases:
            coefficients[0] = math.log(value) if self.positive else value
        return coefficients

    def at(self, coefficients: np.ndarray, orders: Sequence[int], points: np.ndarray) -> np.ndarray:
        """A derivative at `(N, width)` points."""
        if any(order and column not in self.columns for column, order in enumerate(orders)):
            return np.zeros(len(points))
        if not self.positive:
            return self._sum(coefficients, orders, points)
        if not any(orders):
            return np.exp(self._sum(coefficients, orders, points))
        # k = exp g has k′ = k g′, and Leibniz's rule takes the remaining derivatives of that product.
        rest = np.array(orders)
        rest[np.flatnonzero(rest)[0]] -= 1
        total = np.zeros(len(points))
        for share in product(*(range(order + 1) for order in rest)):
            factor = math.prod(map(math.comb, rest, share))
            slope = self._sum(coefficients, np.subtract(orders, share).tolist(), points)
            total += factor * self.at(coefficients, share, points) * slope
        return total

    def _sum(self, coefficients: np.ndarray, orders: Sequence[int], points: np.ndarray) -> np.ndarray:
        rest = np.broadcast_to(coefficients, (len(points), self.size))
        for column, basis, count in zip(self.columns, self.bases, self.counts, strict=True):
            low, length = self.domain.low[column], self.domain.high[column] - self.domain.low[column]
            functions = _functions(basis, count, (points[:, column] - low) / length, orders[column])
            rest = np.einsum("pi,pij->pj", functions, rest.reshape(len(points), count, -1))
            rest /= length ** orders[column]
        return rest[:, 0].copy()
