"""The rows of the residual vector, cut into shards that fit in the cache and can be dealt to several processes."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from pinnkit.model import chunks, run_together
from pinnkit.objective.batch import Batch
from pinnkit.optim import Team

# On the CPU and on a GPU: the most points at once, and the most values in a network's input and in one layer.
_CPU_LIMITS, _GPU_LIMITS = (4096, 2**23, 2**21), (2**18, 2**26, 2**24)


@dataclass(frozen=True)
class Shard:
    """Some points of the `term`-th batch, with the `factor` on their residuals and their `rows` in the vector."""

    term: int
    batch: Batch
    factor: Tensor
    rows: slice
    rank: int


def residuals(shards: Sequence[Shard]) -> list[Tensor]:
    """The weighted residuals of each shard of one pass."""
    ready = run_together(evaluation for shard in shards for evaluation in shard.batch.evaluations)
    return [(shard.batch.residuals(ready=ready) * shard.factor).flatten() for shard in shards]


def cut(batches: Sequence[Batch], factors: Sequence[Tensor], team: Team) -> list[Shard]:
    shards: list[Shard] = []
    for term, (batch, factor) in enumerate(zip(batches, factors, strict=True)):
        size = min(_points_at_once(batch), -(-len(batch) // team.size))
        for index, points in enumerate(chunks(len(batch), size)):
            part, top = batch.part(points), shards[-1].rows.stop if shards else 0
            own = factor if factor.shape[1] == 1 else factor[:, points].contiguous()
            rows = slice(top, top + len(part) * batch.constraint.size)
            shards.append(Shard(term, part, own, rows, index % team.size))
    return shards


def passes(shards: Sequence[Shard]) -> list[list[Shard]]:
    """Full shards go through alone, and what is left of each term together. There are thus few shapes to compile."""
    is_full = [len(shard.batch) == _points_at_once(shard.batch) for shard in shards]
    rest = [shard for shard, full in zip(shards, is_full, strict=True) if not full]
    return [[shard] for shard, full in zip(shards, is_full, strict=True) if full] + [rest] * bool(rest)


def _points_at_once(batch: Batch) -> int:
    points, input_values, layer_values = _GPU_LIMITS if batch.data.is_cuda else _CPU_LIMITS
    width = sum(parameter.numel() for parameter in batch.model.parameters()) ** 0.5  # about that of its layers
    most = min(max(round(layer_values / (batch.channels * width + 1)), 1024), points)
    return max(64, min(most, input_values // (batch.channels * batch.constraint.names.axes.width)))
