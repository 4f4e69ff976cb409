"""The Jacobian of a residual system: held while it is small, streamed when tall or shared, by layers when wide,
and sparse for pieces.

The sizes alone choose the form. The free memory can only refuse it.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import scipy  # its submodules are slow to import, and load on first use
import torch
from torch import Tensor, nn

from pinnkit import memory
from pinnkit.decomposition import centres_of, pieced_branches, pieces_of
from pinnkit.derivatives import Outer
from pinnkit.model import chunks
from pinnkit.nn.combined import count_trained, trained_parameters, working_modules
from pinnkit.objective.batch import Batch
from pinnkit.objective.entries import entries_of
from pinnkit.objective.system import ResidualSystem
from pinnkit.optim import Band, BlockJacobian, FactoredBand, Jacobian, LayeredJacobian, Pattern, SparseJacobian

MOST_JACOBIAN_ENTRIES = 250_000_000
MOST_HELD_BYTES = 10**9
_BAND_ENTRIES = 2**25
_FEWEST_LAYERED_PARAMETERS = 6000


def _is_layered(system: ResidualSystem) -> bool:
    is_wide = system.size > max(system.height, _FEWEST_LAYERED_PARAMETERS)
    return is_wide and system.ridge is None and not system.penalised


def _is_small(system: ResidualSystem) -> bool:
    return 8 * system.height * system.size <= MOST_HELD_BYTES * system.team.size


def _is_sparse(system: ResidualSystem) -> bool:
    is_plain = system.ridge is None and not system.penalised and system.team.size == 1
    pieced = pieced_branches(system.model)
    return is_plain and bool(pieced) and all(trained_parameters(branch.network) for branch in pieced)


def needed_bytes(system: ResidualSystem) -> float:
    """For the Gram matrix, its damped copy and its factor, and the gradients of a Jacobian by layers."""
    if _is_sparse(system):
        networks = [pieces_of(branch) for branch in pieced_branches(system.model)]
        widest = max(count_trained(own) / len(own.partition) for own in networks)
        return 8.0 * 4 * (system.height + system.size) * widest
    if not _is_layered(system):
        return 8.0 * 4 * system.size**2
    linear = [module for module in working_modules(system.model) if type(module) is nn.Linear]
    channels = max(batch.channels for batch in system.batches)
    saved = sum(layer.weight.numel() - 4 * channels * sum(layer.weight.shape) for layer in linear)
    return 8.0 * system.height * (5 * system.height + system.size - saved)


def require_memory(system: ResidualSystem) -> None:
    free = system.team.first(memory.free_on(system.parameters[0].device))
    entries = system.height * system.size / system.team.size if _is_small(system) else 2 * _BAND_ENTRIES
    if (needed := needed_bytes(system) + 8 * entries * (not _is_layered(system) and not _is_sparse(system))) > free:
        raise ValueError(
            f"Gauss-Newton on {system.height:,} rows and {system.size:,} parameters needs {needed / 1e9:,.2f} GB, and "
            f"{free / 1e9:.2f} GB are free. Use fewer points or a smaller model, or train with pk.Adam and pk.LBFGS."
        )


def _sparse(system: ResidualSystem) -> tuple[Tensor, Jacobian]:
    found = [entries_of(shard.batch, shard.rows.start, system.columns, shard.factor) for shard in system.shards]
    entries, identity = (
        [own for _, listed in found for own in listed],
        scipy.sparse.eye_array(system.height, format="csc"),
    )
    pattern = Pattern(entries, identity, system.size, centres_of(system.model))
    return torch.cat([residuals for residuals, _ in found]), SparseJacobian(entries, pattern)


def linearise(system: ResidualSystem) -> tuple[Tensor, Jacobian]:
    if _is_sparse(system):
        return _sparse(system)
    if _is_layered(system):
        return _layered(system)
    if _is_small(system) and system.team.size == 1:
        return held(system)
    blocks, start = _Blocks(system), system.vector()
    with torch.no_grad():
        residual = system.residual().double()
    kept = list(blocks.streamed(start)) if _is_small(system) else None
    height = len(residual) - system.size * (system.ridge is not None)
    bands = partial(blocks.streamed, start) if kept is None else kept.copy
    return residual, BlockJacobian(bands, blocks.columns, height, residual.device, system.ridge, system.team)


def held(system: ResidualSystem) -> tuple[Tensor, BlockJacobian]:
    """The residual vector, and the whole Jacobian with one band for each term and then for each penalty."""
    if system.height * system.size > MOST_JACOBIAN_ENTRIES:
        raise ValueError(
            f"The Jacobian of {system.height:,} rows by {system.size:,} parameters needs "
            f"{8e-9 * system.height * system.size:.1f} GB, and the limit is {8e-9 * MOST_JACOBIAN_ENTRIES:.1f} GB. "
            "Use fewer points or a smaller model."
        )
    blocks, parts = _Blocks(system), []
    bands = [
        blocks.empty(b, span, span.stop - span.start) for b, span in zip(system.batches, system.spans, strict=True)
    ]
    for shard in system.shards:
        rows = slice(*(end - system.spans[shard.term].start for end in (shard.rows.start, shard.rows.stop)))
        parts.append(blocks.fill({n: b[rows] for n, b in bands[shard.term].blocks.items()}, shard.batch, shard.factor))
    with torch.no_grad():
        residual = torch.cat([*parts, *system.regularisers()]).double()
    height = len(residual) - system.size * (system.ridge is not None)
    return residual, BlockJacobian([*bands, *blocks.penalties()], blocks.columns, height, residual.device, system.ridge)


class _Blocks:
    """Computes bands. Each branch is a network, and the constants count as one. A shared weight goes with its first."""

    def __init__(self, system: ResidualSystem) -> None:
        self.system = system
        spans = [[system.columns[id(p)].stop for p in trained_parameters(branch)] for branch in system.model.branches]
        ends = sorted({0, system.size, *(max(own, default=0) for own in spans)})
        self.columns = [slice(*pair) for pair in pairwise(ends)]

    def _place(self, columns: slice) -> tuple[int, slice]:
        """A parameter's network, and its columns there."""
        network, own = next((n, own) for n, own in enumerate(self.columns) if columns.stop <= own.stop)
        return network, slice(columns.start - own.start, columns.stop - own.start)

    def _zeros(self, modules: list[nn.Module], count: int) -> dict[int, Tensor]:
        networks = {self._place(self.system.columns[id(p)])[0] for own in modules for p in trained_parameters(own)}
        like, widths = self.system.parameters[0], [columns.stop - columns.start for columns in self.columns]
        return {n: like.new_zeros(count, widths[n], dtype=torch.float64) for n in sorted(networks)}

    def empty(self, batch: Batch, rows: slice | Tensor, count: int) -> Band:
        modules: list[nn.Module] = [branch for branch, _, _ in batch.evaluations[0].passes]
        modules += [batch.model.constants[q.owner] for q in batch.constraint.quantities if q.kind == "constant"]
        return Band(rows, self._zeros(modules, count), self.system.weighting.emphasis.get(batch.constraint, 1.0))

    def fill(self, blocks: dict[int, Tensor], batch: Batch, factor: Tensor) -> Tensor:
        """Write a batch's rows of the Jacobian, and return its residuals."""
        residuals, gradients = batch.gradients(self.system.columns, factor)
        for component, columns, gradient in gradients:
            network, own = self._place(columns)
            blocks[network][component * len(batch) : (component + 1) * len(batch), own].add_(gradient)
        return residuals.flatten()

    @torch.enable_grad()
    def penalties(self) -> list[Band]:
        """They play no part in the scale of the damping."""
        top, bands = self.system.height, []
        for layer in self.system.penalised:
            rows, parameters = layer.penalty_rows(), trained_parameters(layer)
            picks = torch.eye(len(rows), dtype=rows.dtype, device=rows.device)
            bands.append(Band(slice(top, top := top + len(rows)), self._zeros([layer], len(rows)), math.inf))
            gradients = torch.autograd.grad(rows, parameters, picks, is_grads_batched=True)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                network, own = self._place(self.system.columns[id(parameter)])
                bands[-1].blocks[network][:, own] = gradient.flatten(1)
        return bands

    def streamed(self, vector: Tensor) -> Iterator[Band]:
        """This rank's bands at `vector`, wherever the parameters have moved since."""
        system, present = self.system, self.system.vector()
        system.assign(vector)
        try:
            for shard in (shard for shard in system.shards if shard.rank == system.team.rank):
                rows = torch.arange(shard.rows.start, shard.rows.stop, device=vector.device).view(-1, len(shard.batch))
                for points in chunks(len(shard.batch), max(1, _BAND_ENTRIES // (system.size * len(rows)))):
                    band = self.empty(shard.batch, rows[:, points].flatten(), rows[:, points].numel())
                    self.fill(band.blocks, shard.batch.part(points), shard.factor.expand_as(rows)[:, points])
                    yield band
            yield from () if system.team.rank else self.penalties()
        finally:
            system.assign(present)


def _layered(system: ResidualSystem) -> tuple[Tensor, Jacobian]:
    parts, bands = [], []
    for shard in system.shards:
        residuals, gradients = shard.batch.gradients(system.columns, shard.factor, factored=True)
        by_component: list[list[tuple[slice, Tensor | Outer]]] = [[] for _ in residuals]
        for component, columns, gradient in gradients:
            by_component[component].append((columns, gradient))
        for top, own in zip(range(shard.rows.start, shard.rows.stop, len(shard.batch)), by_component, strict=True):
            bands.append(FactoredBand.of(slice(top, top + len(shard.batch)), own))
        parts.append(residuals.flatten())
    residual = torch.cat(parts).double()
    return residual, LayeredJacobian(bands, system.size, residual.device)
