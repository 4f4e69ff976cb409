"""Cholesky by fronts, for a matrix that is a sum of dense elements which share some of their variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pinnkit import memory

_SMALL_FRONT = 200  # below this size, the calls cost more than the arithmetic
_STRIP = 256
_BALANCE = 1.0  # how strongly halves of equal size are preferred


@dataclass(frozen=True)
class Front:
    """It sums some elements and earlier fronts, and eliminates the variables from `start` to `stop`.

    Those are coupled to the later ones of its `rim`. Each of its `parts` has a number, and its places in the front.
    """

    start: int
    stop: int
    rim: np.ndarray
    parts: list[tuple[int, np.ndarray]]


def _merges(centres: np.ndarray, pairs: np.ndarray) -> list[tuple[int, int]]:
    """Nested dissection: halve the elements along one coordinate of their `centres`, where few variables are cut.

    Each of the `(variables, 2)` pairs holds the two elements of a variable. A joined pair takes the next number.
    """
    count, merges = len(centres), list[tuple[int, int]]()
    keys, sizes = np.unique(pairs.min(axis=1) * count + pairs.max(axis=1), return_counts=True)

    def joined(elements: np.ndarray, ends: np.ndarray, sizes: np.ndarray) -> int:
        """`ends` are `(2, edges)` positions in `elements`."""
        if len(elements) <= 2:
            halves = elements.tolist()
        else:
            length, width = len(elements), centres.shape[1]
            turns = centres[elements].T.argsort(axis=1, kind="stable").argsort(axis=1)
            first, last = np.sort(turns[:, ends], axis=1).transpose(1, 0, 2) + length * np.arange(width)[:, None]
            opened, closed = (np.bincount(own.ravel(), np.tile(sizes, width), width * length) for own in (first, last))
            cut = (opened - closed).reshape(width, length).cumsum(axis=1)[:, :-1] + 1
            counts = np.arange(1, length)
            axis, turn = divmod(int((cut / (counts * (length - counts)) ** _BALANCE).argmin()), length - 1)
            halves = []
            for side in (turns[axis] <= turn, turns[axis] > turn):
                is_kept = side[ends].all(axis=0)
                halves.append(joined(elements[side], side.cumsum()[ends[:, is_kept]] - 1, sizes[is_kept]))
        if len(halves) == 1:
            return int(halves[0])
        merges.append((halves[0], halves[1]))
        return count + len(merges) - 1

    joined(np.arange(count), np.stack(np.divmod(keys, count)), sizes)
    return merges


class Dissection:
    """An order of elimination for variables that each belong to one of the `pairs` of elements.

    All elements also have the same `common` variables, which come last. `ranks` gives each variable's turn, and
    `variables` those of each element in rising order. The fronts are numbered after the elements.
    """

    def __init__(self, centres: np.ndarray, pairs: np.ndarray, common: int) -> None:
        merges, count = _merges(centres, pairs), len(centres)
        self.count, self.size = count, len(pairs) + common
        owners, order = pairs.ravel(), np.argsort(pairs.ravel(), kind="stable")
        own = np.split(order // 2, np.searchsorted(owners[order], np.arange(1, count)))
        rims, members, eliminated = list(own), [[element] for element in range(count)], [order[:0]] * count
        for number, pair in enumerate(merges, count):
            variables, times = np.unique(np.concatenate([rims[own] for own in pair]), return_counts=True)
            rims.append(variables[times == 1]), members.append([]), eliminated.append(variables[times == 2])  # type: ignore[func-returns-value]
            for child in pair:
                size, extra = len(rims[number]) + len(eliminated[number]), len(eliminated[child])
                if child >= count and (size + extra < _SMALL_FRONT or size < 1.15 * len(rims[child])):
                    members[number] += members[child]
                    eliminated[number] = np.concatenate([eliminated[child], eliminated[number]])
                else:
                    members[number].append(child)
        turns, waiting = [], [len(members) - 1]
        while waiting:  # depth first, so that few fronts wait for their parent at a time
            turns.append(node := waiting.pop())
            waiting += [member for member in members[node] if member >= count]
        turns.reverse()
        self.ranks = np.argsort(np.concatenate([eliminated[node] for node in turns]))
        last = np.arange(len(pairs), self.size)
        ranked = {node: np.append(np.sort(self.ranks[rims[node]]), last) for node in {*range(count), *turns}}
        self.variables = [ranked[element] for element in range(count)]
        self.fronts, numbers, start = list[Front](), {element: element for element in range(count)}, 0
        for node in turns:
            is_root = node == turns[-1]
            stop, rim = (self.size, last[:0]) if is_root else (start + len(eliminated[node]), ranked[node])
            listed = np.append(np.arange(start, stop), rim)
            parts = [(numbers[member], np.searchsorted(listed, ranked[member])) for member in members[node]]
            numbers[node] = count + len(self.fronts)
            self.fronts.append(Front(start, start := stop, rim, parts))

    @property
    def operations(self) -> float:
        sizes = [(front.stop - front.start, len(front.rim)) for front in self.fronts]
        return sum(own**3 / 3 + own * rim * (own + rim) for own, rim in sizes)

    @property
    def entries(self) -> int:
        """Those of the factor, and of the largest front with its parts."""
        sizes = [(front.stop - front.start, len(front.rim)) for front in self.fronts]
        return sum(own * (own + rim) for own, rim in sizes) + 3 * max(own + rim for own, rim in sizes) ** 2


class FrontalFactor:
    """Of the sum of the `elements`, and of `common` on the common variables. Only lower triangles are read.

    Each diagonal entry grows by the share `guard`, against rounding. If that is too little, solutions are NaN.
    """

    def __init__(self, dissection: Dissection, elements: Sequence[Tensor], common: Tensor, guard: float) -> None:
        waiting, self.fronts = dict(enumerate(elements)), []
        for number, front in enumerate(dissection.fronts, dissection.count):
            own, size = front.stop - front.start, front.stop - front.start + len(front.rim)
            matrix = memory.zeros(size, size, common.device)
            for part, places in front.parts:
                _add_at(matrix, places, waiting.pop(part))
            if front is dissection.fronts[-1]:
                matrix[size - len(common) :, size - len(common) :] += common
            matrix.diagonal()[:own].mul_(1 + guard)
            upper, failure = torch.linalg.cholesky_ex(matrix[:own, :own].T, upper=True)
            upper.diagonal().masked_fill_(failure != 0, torch.nan)
            coupling = torch.linalg.solve_triangular(upper.T, matrix[own:, :own].T, upper=False).T
            waiting[number] = rest = matrix[own:, own:]
            for start in range(0, len(rest), _STRIP):
                strip = slice(start, start + _STRIP)
                rest[strip, : strip.stop].addmm_(coupling[strip], coupling[: strip.stop].T, alpha=-1)
            rim = torch.as_tensor(front.rim, device=common.device)
            self.fronts.append((slice(front.start, front.stop), rim, upper, coupling))

    def solve(self, vectors: Tensor) -> Tensor:
        """For `(variables, columns)` right sides, by rank. They are overwritten."""
        for own, rim, upper, coupling in self.fronts:
            vectors[own] = half = torch.linalg.solve_triangular(upper.T, vectors[own], upper=False)
            vectors.index_add_(0, rim, coupling @ half, alpha=-1)
        for own, rim, upper, coupling in reversed(self.fronts):
            half = torch.addmm(vectors[own], coupling.T, vectors.index_select(0, rim), alpha=-1)
            vectors[own] = torch.linalg.solve_triangular(upper, half, upper=True)
        return vectors


def _add_at(matrix: Tensor, places: np.ndarray, part: Tensor) -> None:
    """Add a part's lower triangle at rising places. Long runs of neighbouring places are added as blocks."""
    starts = np.flatnonzero(np.diff(places, prepend=-2) != 1)
    if len(places) < 50 * len(starts):
        at = torch.as_tensor(places, device=matrix.device)
        matrix.view(-1).scatter_add_(0, (at[:, None] * len(matrix) + at).view(-1), part.reshape(-1))
        return
    bounds = zip(starts.tolist(), [*starts[1:].tolist(), len(places)], places[starts].tolist(), strict=False)
    runs = [(slice(start, stop), slice(first, first + stop - start)) for start, stop, first in bounds]
    for number, (rows, to_rows) in enumerate(runs):
        for columns, to_columns in runs[: number + 1]:
            matrix[to_rows, to_columns].add_(part[rows, columns])
