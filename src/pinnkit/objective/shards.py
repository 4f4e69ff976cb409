"""The rows of the residual vector, cut into pieces that fit in the cache and can be dealt to several processes."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from pinnkit.model.evaluation import run_together
from pinnkit.objective.batch import Batch, chunks
from pinnkit.optim.team import Team

_CPU_POINTS, _GPU_POINTS = 4096, 2**18
_MOST_INPUT_VALUES, _MOST_LAYER_VALUES = 2**23, 2**21


@dataclass(frozen=True)
class Piece:
    """Some points of the `term`-th batch, with the `factor` on their residuals and their `rows` in the vector."""

    term: int
    batch: Batch
    factor: Tensor
    rows: slice
    rank: int


def residuals(pieces: Sequence[Piece]) -> list[Tensor]:
    """The weighted residuals of each piece of one pass."""
    ready = run_together(evaluation for piece in pieces for evaluation in piece.batch.evaluations)
    return [(piece.batch.residuals(ready=ready) * piece.factor).flatten() for piece in pieces]


def cut(batches: Sequence[Batch], factors: Sequence[Tensor], team: Team) -> list[Piece]:
    pieces: list[Piece] = []
    for term, (batch, factor) in enumerate(zip(batches, factors, strict=True)):
        size = min(_points_at_once(batch), -(-len(batch) // team.size))
        for index, points in enumerate(chunks(len(batch), size)):
            part, top = batch.part(points), pieces[-1].rows.stop if pieces else 0
            own = factor if factor.shape[1] == 1 else factor[:, points].contiguous()
            rows = slice(top, top + len(part) * batch.constraint.size)
            pieces.append(Piece(term, part, own, rows, index % team.size))
    return pieces


def passes(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Full pieces go through alone, and what is left of each term together. There are thus few shapes to compile."""
    is_full = [len(piece.batch) == _points_at_once(piece.batch) for piece in pieces]
    rest = [piece for piece, full in zip(pieces, is_full, strict=True) if not full]
    return [[piece] for piece, full in zip(pieces, is_full, strict=True) if full] + [rest] * bool(rest)


def _points_at_once(batch: Batch) -> int:
    if batch.data.is_cuda:
        return _GPU_POINTS
    channels = max((plan.size for _, plan, _ in batch.evaluations[0].passes), default=1)
    width = sum(parameter.numel() for parameter in batch.model.parameters()) ** 0.5  # about that of its layers
    most = min(max(round(_MOST_LAYER_VALUES / (channels * width + 1)), 1024), _CPU_POINTS)
    return max(64, min(most, _MOST_INPUT_VALUES // (channels * batch.constraint.names.axes.width)))
