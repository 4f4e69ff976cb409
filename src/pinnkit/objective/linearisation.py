"""Building an objective's Jacobian in the form that suits its size. The free memory can only refuse it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from pinnkit import memory
from pinnkit.derivatives.jet import Outer
from pinnkit.nn.combined import trained_parameters, working_modules
from pinnkit.objective.penalties import penalty_block
from pinnkit.objective.shards import Piece
from pinnkit.optim.jacobian import Block, Jacobian, StreamedJacobian
from pinnkit.optim.layered import Band, LayeredJacobian

if TYPE_CHECKING:
    from pinnkit.objective.objective import Objective

_MOST_DENSE_BYTES = 10**9
_FEWEST_LAYERED_PARAMETERS = 6000


def _free_bytes(objective: Objective) -> float:
    device = objective.model.branches[0].scale.device
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else memory.free_bytes()
    return objective.team.first(float(free))


class Lineariser:
    """Dense while the matrix is small; streamed in pieces when it is tall or shared; layered when it is wide."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self._buffers: dict[int, Tensor] = {}

    @property
    def is_layered(self) -> bool:
        objective = self.objective
        is_wide = objective.size > max(objective.height, _FEWEST_LAYERED_PARAMETERS)
        return is_wide and objective.prior is None and not objective.penalised

    @property
    def needed_bytes(self) -> float:
        """The Gram matrix, its damped copy and its factor, and the gradients that stay in memory."""
        objective = self.objective
        if not self.is_layered:
            return 8.0 * 4 * objective.size**2
        linear = [module for module in working_modules(objective.model) if type(module) is nn.Linear]
        channels = max(plan.size for piece in objective.pieces for _, plan, _ in piece.batch.evaluations[0].passes)
        saved = sum(layer.weight.numel() - 4 * channels * sum(layer.weight.shape) for layer in linear)
        return 8.0 * objective.height * (5 * objective.height + objective.size - saved)

    @property
    def is_bearable(self) -> bool:
        """Whether default training should use Gauss-Newton."""
        return self.needed_bytes <= 2 * _MOST_DENSE_BYTES

    @property
    def _held_bytes(self) -> float:
        """This rank's share of the Jacobian, if that is small enough to keep."""
        share = 8 * self.objective.height * self.objective.size / self.objective.team.size
        return share if share <= _MOST_DENSE_BYTES and not self.is_layered else 0.0

    def require_fit(self) -> None:
        free = _free_bytes(self.objective) + sum(buffer.nbytes for buffer in self._buffers.values())
        if (needed := self.needed_bytes + self._held_bytes) > free:
            raise ValueError(
                f"Gauss-Newton on {self.objective.height:,} rows and {self.objective.size:,} parameters needs "
                f"{needed / 1e9:,.2f} GB, and {free / 1e9:.2f} GB are free. Use fewer points or a smaller model, or "
                "train with pk.Adam and pk.LBFGS."
            )

    def release(self) -> None:
        self._buffers.clear()

    def best(self) -> tuple[Tensor, Jacobian]:
        objective = self.objective
        if self.is_layered:
            return self._layered()
        is_small = 8 * objective.height * objective.size <= _MOST_DENSE_BYTES * objective.team.size
        if is_small and objective.team.size == 1:
            return self.dense()
        with torch.no_grad():
            residual, start = objective.residual().double(), objective.vector()
        held = list(self._streamed(start)) if is_small else None
        height = objective.height + sum(len(layer.penalty_rows()) for layer in objective.penalised)
        blocks = (lambda: iter(held)) if held is not None else lambda: self._streamed(start)
        return residual, StreamedJacobian(blocks, objective.size, objective.ridge, height, residual, objective.team)

    def dense(self) -> tuple[Tensor, Jacobian]:
        """One block per term, then one per penalty. The next call overwrites them."""
        objective, parts, blocks = self.objective, [], []
        for term in range(len(objective.collocations)):
            pieces = [piece for piece in objective.pieces if piece.term == term]
            rows, reach = slice(pieces[0].rows.start, pieces[-1].rows.stop), self._reach(pieces[0])
            matrix = self._buffer(term, rows, reach)
            for piece in pieces:
                own = matrix[piece.rows.start - rows.start : piece.rows.stop - rows.start]
                parts.append(self._fill(own, piece, reach))
            blocks.append(Block(rows, reach, matrix, self._emphasis(pieces[0])))
        for rows_of_penalty, block in self._penalties():
            parts.append(rows_of_penalty)
            blocks.append(block)
        with torch.no_grad():
            return objective.with_prior(parts).double(), Jacobian(blocks, objective.size, objective.ridge)

    def _penalties(self) -> Iterator[tuple[Tensor, Block]]:
        top = self.objective.height
        for layer in self.objective.penalised:
            rows, block = penalty_block(layer, self.objective.columns, top)
            top += len(rows)
            yield rows, block

    def _streamed(self, vector: Tensor) -> Iterator[Block]:
        """This rank's blocks at `vector`, wherever the parameters have moved since."""
        objective, present = self.objective, self.objective.vector()
        objective.assign(vector)
        try:
            for piece in objective.own_pieces:
                reach = self._reach(piece)
                matrix = vector.new_empty(_length(piece.rows), _length(reach), dtype=torch.float64)
                self._fill(matrix, piece, reach)
                yield Block(piece.rows, reach, matrix, self._emphasis(piece))
            yield from (block for _, block in self._penalties() if not objective.team.rank)
        finally:
            objective.assign(present)

    def _layered(self) -> tuple[Tensor, Jacobian]:
        parts, bands = [], []
        for piece in self.objective.pieces:
            residuals, gradients = piece.batch.gradients(self.objective.columns, piece.factor, factored=True)
            by_component: list[list[tuple[slice, Tensor | Outer]]] = [[] for _ in residuals]
            for component, columns, gradient in gradients:
                by_component[component].append((columns, gradient))
            for top, own in zip(range(piece.rows.start, piece.rows.stop, len(piece.batch)), by_component, strict=True):
                bands.append(Band.of(slice(top, top + len(piece.batch)), own))
            parts.append(residuals.flatten())
        residual = torch.cat(parts).double()
        return residual, LayeredJacobian(bands, self.objective.size, residual)

    def _fill(self, matrix: Tensor, piece: Piece, reach: slice) -> Tensor:
        """Write a piece's rows of the Jacobian, and return its residuals."""
        spans = self.objective.columns
        residuals, gradients = piece.batch.gradients(spans, piece.factor)
        matrix = matrix.view(*residuals.shape, matrix.shape[1])
        unwritten = {(k, columns.start): columns for k in range(len(matrix)) for columns in spans.values()}
        for component, columns, gradient in gradients:
            target = matrix[component, :, columns.start - reach.start : columns.stop - reach.start]
            target.copy_(gradient) if unwritten.pop((component, columns.start), None) else target.add_(gradient)
        for (component, start), columns in unwritten.items():
            if reach.start <= start < reach.stop:
                matrix[component, :, start - reach.start : columns.stop - reach.start] = 0
        return residuals.flatten()

    def _emphasis(self, piece: Piece) -> float:
        return self.objective.weighting.emphasis.get(piece.batch.constraint, 1.0)

    def _reach(self, piece: Piece) -> slice:
        """The span of the parameters that a piece depends on."""
        batch, constants = piece.batch, self.objective.model.constants
        modules: list[nn.Module] = [branch for branch, _, _ in batch.evaluations[0].passes]
        modules += [constants[q.owner] for q in batch.constraint.quantities if q.kind == "constant"]
        spans = [self.objective.columns[id(p)] for module in modules for p in trained_parameters(module)]
        return slice(min((s.start for s in spans), default=0), max((s.stop for s in spans), default=0))

    def _buffer(self, term: int, rows: slice, reach: slice) -> Tensor:
        # Reused between steps: fresh memory of this size costs as much in page faults as filling it.
        shape = _length(rows), _length(reach)
        if term not in self._buffers or self._buffers[term].shape != shape:
            self._buffers[term] = self.objective.pieces[0].factor.new_empty(shape, dtype=torch.float64)
        return self._buffers[term]


def _length(span: slice) -> int:
    return span.stop - span.start
