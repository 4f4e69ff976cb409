"""A binary tree of boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

MOST_IN_A_GRID = 100_000
_LEVELS_AT_ONCE = 6  # of a descent, before the points that have reached a leaf are set aside


def lowered(axes: Any, cuts: Any, children: Any, nodes: Any, starts: Any, points: Any, levels: int) -> Any:
    """The nodes that points reach some levels further down, for arrays or tensors. A leaf is its own child.

    `points` is flat, and each begins at its entry of `starts`.
    """
    for _ in range(levels):
        nodes = children[2 * nodes + (points[starts + axes[nodes]] > cuts[nodes])]
    return nodes


@dataclass(frozen=True, eq=False, repr=False)
class Partition:
    """Pieces of a box. Each node of the tree `cuts` its cell across one of the `axes`, into its two `children`.

    leaves: the node of each piece.
    cells: `(pieces, 2, axes)`, the two corners of each piece's cell. The cells fill the box.
    frames: the part of each cell that its network sees as [−1, 1]. It fits the domain, where that fills less.
    """

    axes: np.ndarray
    cuts: np.ndarray
    children: np.ndarray
    leaves: np.ndarray
    cells: np.ndarray
    frames: np.ndarray

    @staticmethod
    def grid(counts: Sequence[int]) -> "Partition":
        """Equal pieces of [−1, 1] along each axis."""
        if not (np.ndim(counts) == 1 and len(counts) and all(isinstance(n, Integral) and n > 0 for n in counts)):
            raise ValueError(f"Give the number of pieces along each axis, as in (3, 2); got {counts!r}.")
        if math.prod(counts) > MOST_IN_A_GRID:
            raise ValueError(f"A grid has at most {MOST_IN_A_GRID:,} pieces; got {counts!r}. Use fewer.")
        box, root = np.outer([-1.0, 1.0], np.ones(len(counts)))[None], np.zeros(1, dtype=np.int64)
        partition = Partition(root, np.zeros(1), np.zeros((1, 2), dtype=np.int64), root, box, box)
        for axis, count in enumerate(counts):
            while True:
                low, high = np.rint((partition.cells[:, :, axis].T + 1) * count / 2)
                if not len(wide := np.flatnonzero(high - low > 1)):
                    break
                partition = partition.split(wide, axis, (low + high)[wide] // 2 * 2 / count - 1)
        return partition

    def __len__(self) -> int:
        return len(self.leaves)

    def __repr__(self) -> str:
        return f"Partition({len(self)} pieces of {self.cells.shape[2]} axes)"

    @property
    def sizes(self) -> np.ndarray:
        """`(pieces, axes)`: the lengths of the frames."""
        return self.frames[:, 1] - self.frames[:, 0]

    @property
    def is_sound(self) -> bool:
        """Whether the arrays match, and every descent ends at a piece."""
        nodes, width = np.arange(len(self.axes)), self.cells.shape[-1]
        shapes = self.cuts.shape, self.children.shape, self.cells.shape, self.frames.shape
        if shapes != (nodes.shape, (len(nodes), 2), *2 * [(len(self), 2, width)]):
            return False
        is_leaf = (self.children == nodes[:, None]).all(axis=1)
        is_tree = np.array_equal(np.sort(self.children[~is_leaf], axis=None), nodes[1:])
        is_tree &= np.array_equal(np.sort(self.leaves), nodes[is_leaf])
        return bool(is_tree and ((self.axes >= 0) & (self.axes < width)).all() and (self.sizes > 0).all())

    @cached_property
    def numbers(self) -> np.ndarray:
        """The piece of each node that is a leaf."""
        numbers = np.zeros_like(self.axes)
        numbers[self.leaves] = np.arange(len(self))
        return numbers

    @cached_property
    def depth(self) -> int:
        nodes, depth = np.zeros(1, dtype=np.int64), 0
        while len(nodes := self.children[nodes[self.children[nodes, 0] != nodes]].ravel()):
            depth += 1
        return depth

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The piece of each point. One outside the box has that of the nearest point inside."""
        nodes, rows, flat = np.zeros(len(points), dtype=np.int64), np.arange(len(points)), points.ravel()
        while len(rows):
            tree = self.axes, self.cuts, self.children.ravel()
            nodes[rows] = reached = lowered(*tree, nodes[rows], rows * points.shape[1], flat, _LEVELS_AT_ONCE)
            rows = rows[self.children[reached, 0] != reached]
        return self.numbers[nodes]

    def split(self, pieces: np.ndarray, axis: np.ndarray | int, positions: np.ndarray) -> "Partition":
        """Cut some pieces in two. The lower parts keep their numbers, and the upper ones come last, in order."""
        nodes, new = self.leaves[pieces], len(self.axes) + np.arange(2 * len(pieces))
        axes, cuts = np.append(self.axes, 0 * new), np.append(self.cuts, 0.0 * new)
        children, leaves = np.concatenate([self.children, np.c_[new, new]]), np.append(self.leaves, new[1::2])
        axes[nodes], cuts[nodes], children[nodes], leaves[pieces] = axis, positions, new.reshape(-1, 2), new[::2]
        cells, frames = (np.concatenate([boxes, boxes[pieces]]) for boxes in (self.cells, self.frames))
        for boxes in (cells, frames):
            boxes[pieces, 1, axis] = boxes[len(self) + np.arange(len(pieces)), 0, axis] = positions
        return Partition(axes, cuts, children, leaves, cells, frames)

    def framed(self, frames: np.ndarray) -> "Partition":
        return replace(self, frames=frames)

    def neighbours(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of pieces whose cells share a face across an axis: the lower ones, and the upper ones."""
        others = np.arange(self.cells.shape[2]) != axis
        lower = np.flatnonzero(self.cells[:, 1, axis] < self.cells[:, 1, axis].max())
        nodes, found = np.zeros_like(lower), [np.empty((2, 0), dtype=np.int64)]
        while len(lower):  # each upper face goes down the tree, to both sides of any cut that it spans
            is_leaf = self.children[nodes, 0] == nodes
            found.append(np.stack([lower[is_leaf], self.numbers[nodes[is_leaf]]]))
            lower, nodes = lower[~is_leaf], nodes[~is_leaf]
            across, cuts = self.axes[nodes], self.cuts[nodes]
            low, high = self.cells[lower, 0, across], self.cells[lower, 1, across]
            sides = np.where(others[across], [low < cuts, high > cuts], [high < cuts, high >= cuts])
            side, rows = np.nonzero(sides)
            lower, nodes = lower[rows], self.children[nodes[rows], side]
        first, second = np.concatenate(found, axis=1)
        return first, second
