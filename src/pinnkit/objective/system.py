"""The residual vector and its gradient for fixed points and weights, in shards that fit in the cache and can be dealt
to several processes.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from pinnkit.model import FieldModel, chunks, run_together
from pinnkit.nn import KANLayer
from pinnkit.nn.combined import parameter_columns, trained_parameters, working_modules
from pinnkit.objective.batch import Batch
from pinnkit.objective.weighting import Weighting
from pinnkit.optim import Compiler, Team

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


def penalised_layers(model: FieldModel) -> list[KANLayer]:
    layers = dict.fromkeys(module for module in working_modules(model) if isinstance(module, KANLayer))
    return [layer for layer in layers if (layer.sparsity or layer.smoothness) and trained_parameters(layer)]


def unpenalised_copy(model: FieldModel) -> FieldModel:
    """A float64 copy, for analyses that concern the problem and not how it was trained."""
    model = copy.deepcopy(model).double()
    for layer in penalised_layers(model):
        layer.sparsity = layer.smoothness = 0.0
    return model


class ResidualSystem:
    """Its rows are those of the terms, which `spans` gives, then those of any penalties and of a prior."""

    def __init__(self, model: FieldModel, batches: Sequence[Batch], weighting: Weighting, team: Team) -> None:
        self.model, self.batches, self.weighting, self.team = model, batches, weighting, team
        self.parameters, self.columns = trained_parameters(model), parameter_columns(model)
        self.size, self.penalised = sum(map(torch.numel, self.parameters)), penalised_layers(model)
        ends = accumulate((len(batch) * batch.constraint.size for batch in batches), initial=0)
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.height = self.spans[-1].stop
        self.shards = cut(batches, [model.tensor(weighting.factors(batch)) for batch in batches], team)
        self._passes = passes([shard for shard in self.shards if shard.rank == team.rank])
        self._tensors = [*model.parameters(), *model.buffers()]
        prior = weighting.prior
        self.ridge = (weighting.chi_square_weight * prior.precision).sqrt().double() if prior else None

    def vector(self) -> Tensor:
        return torch.cat([parameter.detach().reshape(-1) for parameter in self.parameters])

    @torch.no_grad()
    def assign(self, vector: Tensor) -> None:
        for parameter in self.parameters:
            parameter.copy_(vector[self.columns[id(parameter)]].view_as(parameter))

    def residual(self) -> Tensor:
        terms = self._gathered([part for group in self._passes for part in residuals(group)])
        return torch.cat([terms, *self.regularisers()])

    def regularisers(self) -> list[Tensor]:
        """The rows of the penalties and the prior."""
        rows = [layer.penalty_rows() for layer in self.penalised]
        if self.weighting.prior is not None and self.ridge is not None:
            vector = torch.cat([parameter.reshape(-1) for parameter in self.parameters])
            rows.append(self.ridge.to(vector) * (vector - self.weighting.prior.mean))
        return rows

    def shares(self, residual: Tensor) -> Tensor:
        """Each constraint's share of the loss."""
        return torch.stack([residual[span].dot(residual[span]) for span in self.spans])

    def differentiate(self, compiler: Compiler | None = None) -> tuple[Tensor, Tensor]:
        parts, gradient = list[Tensor](), self.parameters[0].new_zeros(self.size)
        for group in self._passes:
            run = partial(self._pass, partial(residuals, group))
            if compiler is None:
                residual, own = run()
            else:
                tensors = [tensor for shard in group for tensor in (shard.factor, *shard.batch.tensors())]
                residual, own = compiler(run, self._tensors + tensors, tuple((s.term, len(s.batch)) for s in group))
            gradient += own
            parts += residual.clone().split([shard.rows.stop - shard.rows.start for shard in group])
        residual, gradient = self._gathered(parts), self.team.sum(gradient)
        if not self.penalised and self.ridge is None:
            return residual, gradient
        rows, own = self._pass(self.regularisers)
        return torch.cat([residual, rows]), gradient + own

    def _gathered(self, parts: Sequence[Tensor]) -> Tensor:
        """The terms' rows, from those of this rank's shards in the order of the passes."""
        shards = [shard for group in self._passes for shard in group]
        if self.team.size == 1:
            return torch.cat([parts[i] for i in sorted(range(len(parts)), key=lambda i: shards[i].rows.start)])
        out = self.parameters[0].new_zeros(self.height)
        for shard, part in zip(shards, parts, strict=True):
            out[shard.rows] = part
        return self.team.sum(out)

    @torch.enable_grad()
    def _pass(self, rows: Callable[[], list[Tensor]]) -> tuple[Tensor, Tensor]:
        residual = torch.cat(rows())
        if not residual.requires_grad:  # these terms reach only frozen parameters
            return residual, residual.new_zeros(self.size)
        gradients = torch.autograd.grad(residual, self.parameters, 2 * residual.detach(), materialize_grads=True)
        return residual.detach(), torch.cat([gradient.reshape(-1) for gradient in gradients])
