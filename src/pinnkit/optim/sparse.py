"""A Jacobian whose parameters fall into many small groups, of which each row touches few. A group is an *element*.

A row that touches two elements, with parts a and b, is split by a new variable λ, its *link*:
(a + b)² = min 2(a + λ)² + 2(b − λ)². One that touches k has a chain of k − 1 links. The parameters of an element then
meet only its own links, and are eliminated for all elements at once. That leaves a matrix in the links alone, which
is far smaller than JᵀJ, and `frontal.py` factors it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its submodules are slow to import, and load on first use
import torch
from torch import Tensor

from pinnkit import memory
from pinnkit.optim.frontal import Dissection, FrontalFactor
from pinnkit.optim.jacobian import Jacobian

_ENTRIES_AT_ONCE = 2**19
_GUARDS = (4e-15, 1e-12, 1e-8)
_MOST_ITERATIONS = 60


@dataclass(frozen=True)
class Entries:
    """A dense `block` whose lines are added at these `rows`, each in the columns of one of `count` equal elements.

    Those start at the column `first`. With no `owners`, the block lies in the `first` columns for all rows.
    """

    rows: np.ndarray
    block: Tensor
    first: int
    owners: np.ndarray | None = None
    count: int = 1


@dataclass(frozen=True)
class _Stack:
    """Elements of one width and of about one height, padded to the same. Padding points one past the last row.

    lines, signs, ranks: for each of an element's links, the line that it enters, its sign there, and its variable.
    """

    elements: np.ndarray
    columns: Tensor
    blocks: Tensor
    rows: Tensor
    scales: Tensor
    common: Tensor  # the rows that bring their common columns here
    lines: Tensor
    signs: Tensor
    ranks: Tensor


class Pattern:
    """Where the entries lie. It serves any Jacobian whose entries differ only in their values.

    The Jacobian's rows are those that the sparse matrix `mixing` makes of the entries' rows. Elements that share
    rows should have near `centres`.
    """

    def __init__(
        self, entries: Sequence[Entries], mixing: "scipy.sparse.csc_array", width: int, centres: np.ndarray
    ) -> None:
        self.mixing, self.height, self.width = mixing, mixing.shape[0], width
        local, height = [own for own in entries if own.owners is not None], self.height
        groups = sorted({(own.first, own.count, own.block.shape[1]) for own in local})
        self.firsts = np.concatenate([first + size * np.arange(count) for first, count, size in groups])
        self.widths = np.concatenate([np.full(count, size) for _, count, size in groups])
        is_local = np.zeros(width, dtype=bool)
        for first, count, size in groups:
            is_local[first : first + count * size] = True
        self.common, count = np.flatnonzero(~is_local), len(self.firsts)

        # A part is one row's line in one element: the sum of some lines of the entries, each with its factor.
        local.sort(key=lambda own: own.block.shape[1])
        owners = np.concatenate([np.searchsorted(self.firsts, own.first) + np.asarray(own.owners) for own in local])
        terms = mixing[:, np.concatenate([own.rows for own in local])].tocoo()
        keys, parts = np.unique(terms.row.astype(np.int64) * count + owners[terms.col], return_inverse=True)
        self.rows, self.elements = np.divmod(keys, count)
        self.touched = np.bincount(self.rows, minlength=height)
        self.heights = np.bincount(self.elements, minlength=count)
        self.lines = _places(self.elements)
        self.linked = np.flatnonzero(self.rows[1:] == self.rows[:-1])  # the parts that have a link to the next
        pairs = np.c_[self.elements[self.linked], self.elements[self.linked + 1]]
        self.dissection, self.links = (
            Dissection(centres, pairs, len(self.common)),
            np.bincount(pairs.ravel(), None, count),
        )
        self.stacks, self.tops, end = list(self._stacked()), np.zeros_like(self.heights), 0
        for elements in self.stacks:
            self.tops[elements] = end + self.height_of(elements) * np.arange(len(elements))
            end += self.height_of(elements) * len(elements)
        places = (self.tops[self.elements] + self.lines)[parts]
        self.sums = scipy.sparse.csr_array((terms.data, (places, terms.col)), shape=(end, len(owners)))

    def height_of(self, stack: np.ndarray) -> int:
        return max(int(self.heights[stack].max()), 1)

    @property
    def operations(self) -> float:
        """Of one factorisation."""
        widths, links = self.widths.astype(float), self.links + len(self.common)
        own = 2 * self.heights * widths**2 + widths**3 / 3 + widths * links * (widths + 2 * links)
        return float(own.sum()) + self.dissection.operations

    @property
    def bytes(self) -> float:
        """For the Jacobian, twice, and its factor."""
        links = self.links + len(self.common)
        own = self.widths * (2.2 * self.heights + self.widths + links) + links**2
        return 8.0 * (own.sum() + self.dissection.entries + 2 * self.height * len(self.common))

    def _stacked(self) -> Iterator[np.ndarray]:
        order = np.lexsort((self.links, self.heights, self.widths))
        heights, widths, start = self.heights[order], self.widths[order], 0
        while start < len(order):
            is_alike = (widths[start:] == widths[start]) & (heights[start:] <= 1.25 * heights[start] + 16)
            count = min(int(is_alike.sum()), 1 + _ENTRIES_AT_ONCE // int(widths[start] * (heights[start] + 1)))
            yield order[start : (start := start + count)]


def _places(groups: np.ndarray) -> np.ndarray:
    """Each item's number within its group."""
    order, places = np.argsort(groups, kind="stable"), np.empty_like(groups)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def _listed(values: np.ndarray, order: np.ndarray, padding: float) -> np.ndarray:
    return np.append(values[order], padding)


def mixed(matrix: "scipy.sparse.csr_array", lines: Tensor, first: int = 0) -> Tensor:
    """The product, on the device of `lines`. Those are the rows from `first` on, and no others are needed."""
    if not lines.numel():
        return lines.new_zeros(matrix.shape[0], lines.shape[1])
    arrays = matrix.indices.astype(np.int64) - first, matrix.indptr[:-1].astype(np.int64), matrix.data
    indices, starts, factors = (torch.as_tensor(own, device=lines.device) for own in arrays)
    return torch.nn.functional.embedding_bag(indices, lines, starts, mode="sum", per_sample_weights=factors)


class SparseJacobian(Jacobian):
    """The entries are used up, so that they and their sums are not all held at once."""

    def __init__(self, entries: list[Entries], pattern: Pattern) -> None:
        super().__init__(pattern.height, pattern.width, entries[0].block.device)
        self.pattern, common = pattern, self.zeros(pattern.mixing.shape[1], len(pattern.common))
        for own in (own for own in entries if own.owners is None):
            first = int(np.searchsorted(pattern.common, own.first))
            common[:, first : first + own.block.shape[1]].index_add_(0, self._tensor(own.rows), own.block)
        self.common = torch.cat([mixed(pattern.mixing.tocsr(), common), self.zeros(1, len(pattern.common))])
        entries[:] = sorted((own for own in entries if own.owners is not None), key=lambda own: own.block.shape[1])
        blocks, top = [], 0
        while entries:  # those of one width at a time
            width = entries[0].block.shape[1]
            lines, done = (
                memory.zeros(sum(len(own.rows) for own in entries if own.block.shape[1] == width), width, self.device),
                0,
            )
            while done < len(lines):
                block = entries.pop(0).block
                lines[done : (done := done + len(block))] = block
            for elements in (own for own in pattern.stacks if pattern.widths[own[0]] == width):
                start, count = pattern.tops[elements[0]], pattern.height_of(elements) * len(elements)
                blocks.append(mixed(pattern.sums[start : start + count], lines, top).view(len(elements), -1, width))
            top += len(lines)
        self.stacks = list(self._stacks(blocks))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _stacks(self, blocks: list[Tensor]) -> Iterator[_Stack]:
        pattern = self.pattern
        ends = np.concatenate([pattern.linked, pattern.linked + 1])
        ranks, signs = np.tile(pattern.dissection.ranks, 2), np.repeat([1.0, -1.0], len(pattern.linked))
        order = np.lexsort((ranks, pattern.elements[ends]))
        by_link = [_listed(pattern.lines[ends], order, 0), _listed(signs, order, 0), _listed(ranks, order, -1)]
        order = np.argsort(pattern.elements, kind="stable")
        is_first: np.ndarray = np.diff(pattern.rows, prepend=-1) > 0
        bringing: np.ndarray = np.where(is_first, pattern.rows, self.height)
        scales: np.ndarray = np.sqrt(pattern.touched[pattern.rows])
        by_line = [
            _listed(pattern.rows, order, self.height),
            _listed(scales, order, 0),
            _listed(bringing, order, self.height),
        ]

        def padded(counts: np.ndarray, elements: np.ndarray, length: int, arrays: Sequence[np.ndarray]) -> list[Tensor]:
            own, starts = np.arange(length), (np.cumsum(counts) - counts)[elements, None]
            return [self._tensor(array[np.where(own < counts[elements, None], starts + own, -1)]) for array in arrays]

        for elements, own in zip(pattern.stacks, blocks, strict=True):
            yield _Stack(
                elements,
                self._tensor(pattern.firsts[elements, None] + np.arange(own.shape[2])),
                own,
                *padded(pattern.heights, elements, own.shape[1], by_line),
                *padded(pattern.links, elements, int(pattern.links[elements].max()), by_link),
            )

    @cached_property
    def common_columns(self) -> Tensor:
        return self._tensor(self.pattern.common)

    def times(self, step: Tensor) -> Tensor:
        out = self.common @ step[self.common_columns]
        for own in self.stacks:
            out.index_add_(0, own.rows.flatten(), (step[own.columns][:, None] @ own.blocks.mT).flatten())
        return out[:-1]

    def transposed_times(self, residual: Tensor) -> Tensor:
        out, residual = self.zeros(self.width), torch.cat([residual, self.zeros(1)])
        out[self.common_columns] = residual @ self.common
        for own in self.stacks:
            out[own.columns] = (residual[own.rows][:, None] @ own.blocks)[:, 0]
        return out

    @property
    def gram(self) -> Tensor:
        raise NotImplementedError("A sparse Jacobian is solved by a SparseFactor.")

    @cached_property
    def trace(self) -> Tensor:
        return sum((own.blocks.square().sum() for own in self.stacks), self.common.square().sum())


class SparseFactor:
    """(JᵀJ + damping)⁻¹, to the accuracy that squaring J leaves. Each diagonal entry grows by the share `guard`."""

    def __init__(self, jacobian: SparseJacobian, damping: Tensor | float, guard: float) -> None:
        self.jacobian, self.damping, self.local, pattern = jacobian, damping, [], jacobian.pattern
        shared, elements = len(pattern.common), dict[int, Tensor]()
        for own in jacobian.stacks:
            blocks, count = own.blocks * own.scales[..., None], own.lines.shape[1]
            gram = blocks.mT @ blocks
            gram.diagonal(dim1=1, dim2=2).mul_(1 + guard).add_(damping + 1e-150)
            upper, failure = torch.linalg.cholesky_ex(gram.mT, upper=True)
            upper.diagonal(dim1=1, dim2=2).masked_fill_(failure[:, None] != 0, torch.nan)
            lines = own.lines[..., None]
            coupling = blocks.gather(1, lines.expand(-1, -1, blocks.shape[2])).mul_(own.signs[..., None])
            matrix = (lines == lines.mT) * (own.signs[..., None] * own.signs[:, None])
            if shared:
                common = jacobian.common[own.common] * own.scales[..., None]
                at_links = common.gather(1, lines.expand(-1, -1, shared)) * own.signs[..., None]
                coupling = torch.cat([coupling, common.mT @ blocks], dim=1)
                matrix = torch.cat(
                    [torch.cat([matrix, at_links], 2), torch.cat([at_links.mT, common.mT @ common], 2)], 1
                )
            matrix.diagonal(dim1=1, dim2=2).mul_(1 + guard)
            coupling = torch.linalg.solve_triangular(upper.mT, coupling.mT, upper=False).mT
            matrix.baddbmm_(coupling, coupling.mT, alpha=-1)
            for element, one, links in zip(own.elements.tolist(), matrix, pattern.links[own.elements], strict=True):
                kept = np.r_[:links, count : count + shared]
                elements[element] = one[kept][:, kept] if shared else one[:links, :links]
            last = torch.arange(-shared, 0, device=jacobian.device).expand(len(blocks), -1) + pattern.dissection.size
            self.local.append((upper, coupling, torch.cat([own.ranks % (pattern.dissection.size + 1), last], dim=1)))
        alone = jacobian.common[:-1][torch.as_tensor(pattern.touched == 0, device=jacobian.device)]
        common = alone.T @ alone
        common.diagonal().add_(damping + 1e-150)
        self.links = FrontalFactor(pattern.dissection, [elements.pop(n) for n in range(len(elements))], common, guard)

    def __call__(self, vector: Tensor) -> Tensor:
        jacobian, size, halves = self.jacobian, self.jacobian.pattern.dissection.size, []
        links, out = jacobian.zeros(size + 1, 1), torch.empty_like(vector)
        common = slice(size - len(jacobian.common_columns), size)
        links[common, 0] = vector[jacobian.common_columns]
        for own, (upper, coupling, ranks) in zip(jacobian.stacks, self.local, strict=True):
            halves.append(torch.linalg.solve_triangular(upper.mT, vector[own.columns][..., None], upper=False).mT)
            links.index_add_(0, ranks.flatten(), (halves[-1] @ coupling.mT).view(-1, 1), alpha=-1)
        links = self.links.solve(links)[:, 0]
        out[jacobian.common_columns] = links[common]
        for own, (upper, coupling, ranks), half in zip(jacobian.stacks, self.local, halves, strict=True):
            half = half - links[ranks][:, None] @ coupling
            out[own.columns] = torch.linalg.solve_triangular(upper, half.mT, upper=True)[..., 0]
        return out


def conjugate_gradients(factor: SparseFactor, residual: Tensor, enough: float = 1e-3) -> tuple[Tensor, Tensor]:
    """The step to the least |r + Js|² + damping |s|², and the residual that it leaves.

    The iterations win back the digits that JᵀJ loses. They end when one would gain less than the share `enough`.
    """
    jacobian, damping = factor.jacobian, factor.damping
    step, direction, gain = jacobian.zeros(jacobian.width), jacobian.zeros(jacobian.width), residual.new_ones(())
    for iteration in range(_MOST_ITERATIONS):
        gradient = jacobian.transposed_times(residual) + damping * step
        descent, last = factor(gradient), gain
        gain = gradient.dot(descent)
        if not gain > bool(iteration) * enough * residual.dot(residual):
            return step + 0 * gain, residual  # NaN if the factor failed
        direction = descent + gain / last * direction
        change = jacobian.times(direction)
        length = direction.dot(gradient) / (change.dot(change) + damping * direction.dot(direction))
        step, residual = step - length * direction, residual - length * change
    return step, residual


def sparse_step(
    jacobian: SparseJacobian, residual: Tensor, damping: float = 0.0
) -> tuple[SparseFactor, Tensor, Tensor]:
    """A factor with the least guard that rounding allows, and what `conjugate_gradients` gives with it."""
    for guard in _GUARDS:
        factor = SparseFactor(jacobian, damping, guard)
        step, left = conjugate_gradients(factor, residual)
        if step.isfinite().all():
            break
    return factor, step, left
