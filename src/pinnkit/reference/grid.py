"""A product of lines."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

from pinnkit.reference.lines import Line, Rule

_ENTRIES_AT_ONCE = 2**19


def as_matrix(rule: Rule, size: int) -> "scipy.sparse.csr_array":
    columns, weights = rule
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return scipy.sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(columns), size))


def along(values: np.ndarray, axis: int, rule: Rule) -> np.ndarray:
    """A line's rule applied along one axis of an array."""
    moved = np.moveaxis(values, axis, 0)
    result = as_matrix(rule, len(moved)) @ moved.reshape(len(moved), -1)
    return np.moveaxis(result.reshape(-1, *moved.shape[1:]), 0, axis)


def roughness(values: np.ndarray) -> float:
    """The largest second difference along any axis but the first, which runs over fields."""
    bends = [np.abs(np.diff(values, 2, axis)).max(initial=0) for axis in range(1, values.ndim)]
    return float(max(bends, default=0))


class Grid:
    """Lines along the listed `columns` of a problem's points. Nodes are numbered in C order."""

    def __init__(self, lines: Sequence[Line], columns: Iterable[int] | None = None) -> None:
        self.lines = list(lines)
        self.columns = list(range(len(lines)) if columns is None else columns)
        self.shape = tuple(line.size for line in lines)
        self.size = math.prod(self.shape)
        self.strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(lines))]
        self.is_dense = all(line.is_dense for line in lines)
        self.is_spectral = all(line.is_spectral for line in lines)

    def indices(self, nodes: np.ndarray) -> Sequence[np.ndarray]:
        """The nodes' positions along each line."""
        return np.unravel_index(nodes, self.shape) if len(self.lines) > 1 else [nodes] * len(self.lines)

    def coordinates(self, nodes: np.ndarray, fill: np.ndarray) -> np.ndarray:
        """`(N, width)` points, which take the columns that the grid lacks from `fill`."""
        points = np.empty((len(nodes), len(fill)))
        for column in set(range(len(fill))) - set(self.columns):
            points[:, column] = fill[column]
        for column, line, index in zip(self.columns, self.lines, self.indices(nodes), strict=True):
            line.sites.take(index, out=points[:, column], mode="clip")
        return points

    def inward(self, points: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Points moved by a small step along each column of the grid."""
        moved = points.copy()
        for column, line in zip(self.columns, self.lines, strict=True):
            moved[:, column] = line.inward(points[:, column], steps[column])
        return moved

    def face(self, axis: int) -> np.ndarray:
        """The nodes at the low end of an axis."""
        stride, block = self.strides[axis], self.strides[axis] * self.shape[axis]
        return (np.arange(0, self.size, block)[:, None] + np.arange(stride)).ravel()

    def derivative(self, orders: Sequence[int], nodes: np.ndarray) -> Rule:
        """The derivative at some nodes, with one order per column of the problem."""
        rules = [
            line.derivative(orders[column], i) if orders[column] else (i[:, None], np.ones((len(i), 1)))
            for column, line, i in zip(self.columns, self.lines, self.indices(nodes), strict=True)
        ]
        return self._product(rules, len(nodes))

    def derivative_between(self, orders: Sequence[int], points: np.ndarray) -> Rule:
        """The same at points that need not be nodes."""
        nodes, shares = self._product(self._interpolants(points), len(points))
        columns, weights = self.derivative(orders, nodes.ravel())
        return columns.reshape(len(points), -1), (weights * shares.reshape(-1, 1)).reshape(len(points), -1)

    def interpolate(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """An array of the grid's shape at any points, a few at a time so that memory stays bounded."""
        if self.is_dense:
            entries = self.strides[0] + sum(self.shape)
        else:
            entries = math.prod(weights.shape[1] for _, weights in self._interpolants(points[:1]))
        result, count = np.empty(len(points)), max(1, _ENTRIES_AT_ONCE // entries)
        values = np.ascontiguousarray(values)
        for start in range(0, len(points), count):
            rules, part = self._interpolants(points[start : start + count]), result[start : start + count]
            if self.is_dense:  # one axis at a time, so that the largest step is a matrix product
                rest = rules[0][1] @ values.reshape(self.shape[0], -1)
                for _, weights in rules[1:]:
                    rest = np.einsum("pi,pij->pj", weights, rest.reshape(*weights.shape, -1))
                part[:] = rest[:, 0]
            else:
                nodes, weights = self._product(rules, len(part))
                part[:] = np.einsum("pi,pi->p", weights, values.take(nodes))
        return result

    def _interpolants(self, points: np.ndarray) -> list[Rule]:
        return [line.interpolant(points[:, c]) for c, line in zip(self.columns, self.lines, strict=True)]

    def _product(self, rules: Sequence[Rule], count: int) -> Rule:
        columns, weights = rules[0] if rules else (np.zeros((count, 1), np.intp), np.ones((count, 1)))
        for size, (more_columns, more_weights) in zip(self.shape[1:], rules[1:], strict=True):
            width = columns.shape[1] * more_columns.shape[1]
            columns = (columns[:, :, None] * size + more_columns[:, None, :]).reshape(count, width)
            weights = (weights[:, :, None] * more_weights[:, None, :]).reshape(count, width)
        return columns, weights
