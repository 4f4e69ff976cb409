"""The residual vector of a problem on pieces: every term and seam, at points that suit each piece."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pinnkit import memory
from pinnkit.decomposition import SeamTerm, Spread, Tiling, centres_of, pieced_branches, pieces_of, seams, spread_over
from pinnkit.model import FieldModel, Size
from pinnkit.nn.combined import parameter_columns, trained_parameters
from pinnkit.objective import Batch, IntegralBatch, entries_of, unit_size
from pinnkit.optim import Pattern, SparseJacobian, mixed
from pinnkit.pieces.responses import Group
from pinnkit.pieces.sources import has_curved_jump, missed_means
from pinnkit.pieces.weights import mixing
from pinnkit.problem import Problem

_SCALE_POINTS = 256
_MOST_STRICT_SHARE = 0.02


def _spreads(problem: Problem, model: FieldModel, finer: bool) -> Iterator[tuple[Batch, Spread, np.ndarray | float]]:
    """Each with what is to be added to its residuals."""
    pieced = pieced_branches(model)
    frames = {branch: Tiling(problem, branch).physical(pieces_of(branch).partition.frames) for branch in pieced}
    for constraint in (c for c in problem.constraints if c.term.weight != 0 and not c.term.exact):
        if constraint.readings or constraint.kind == "integral":
            is_read = bool(constraint.readings)
            batch = (
                Batch.of_readings(model, constraint) if is_read else IntegralBatch(problem, model, constraint, finer)
            )
            count = len(batch)
            yield batch, Spread(batch.points[:count], np.zeros(count, dtype=np.int64), np.full(count, 1 / count)), 0.0
            continue
        names = {n for q in constraint.quantities if q.of_field for n in (q.owner, *problem.names.inputs[q.owner])}
        own = [branch for branch in pieced if names.intersection(branch.fields)] or pieced[:1]
        boxes = np.concatenate([frames[branch] for branch in own])
        boxes = boxes if constraint.shift is None else np.concatenate([boxes, boxes - constraint.shift])
        count = 1 + max(pieces_of(branch).layer.degree for branch in own) + (constraint.kind != "equation")
        spread = spread_over(constraint.place, boxes, count)
        if len(spread.boxes):
            jumps = has_curved_jump(problem, constraint)
            missed = missed_means(problem, constraint, spread, boxes, count) if jumps else 0.0
            yield Batch(model, constraint, spread.points), spread, missed
    for branch in pieced:
        for constraint, spread in seams(problem, branch, pieces_of(branch).layer.degree):
            yield Batch(model, constraint, spread.points), spread, 0.0


class Rows:
    """For a model whose networks are frozen layers on pieces. The first `linearise` fixes the weights.

    `raw` residuals have `height` rows, and weighted ones have those of the moments as well. Integrals may take a
    `finer` rule, and `trust` is a factor on the weight of readings.
    """

    pattern: Pattern
    is_strict: Tensor
    units: dict[int, np.ndarray]

    def __init__(
        self, problem: Problem, model: FieldModel, strictness: float, finer: bool = False, trust: float = 1.0
    ) -> None:
        self.strictness = strictness
        memory.keep_freed_blocks()
        self.problem, self.model, self.groups, self.height = problem, model, list[Group](), 0
        additions = []
        for batch, spread, missed in _spreads(problem, model, finer):
            additions.append(np.broadcast_to(missed, (batch.constraint.size, len(batch))).ravel())
            spread = replace(spread, shares=spread.shares * trust**2) if batch.constraint.readings else spread
            top, self.height = self.height, self.height + len(batch) * batch.constraint.size
            self.groups.append(Group(batch, spread, slice(top, self.height)))
        self._missed = model.tensor(np.concatenate(additions))
        self.parameters, self.columns = trained_parameters(model), parameter_columns(model)
        self.size = sum(map(torch.numel, self.parameters))
        self._branches = {self.columns[id(pieces_of(own).weights)].start: own for own in pieced_branches(model)}
        self.networks = {first: pieces_of(own) for first, own in self._branches.items()}

    def vector(self) -> Tensor:
        return torch.cat([parameter.detach().flatten() for parameter in self.parameters])

    @torch.no_grad()
    def assign(self, vector: Tensor) -> None:
        for parameter in self.parameters:
            parameter.copy_(vector[self.columns[id(parameter)]].view_as(parameter))

    @torch.no_grad()
    def raw(self) -> Tensor:
        return torch.cat([group.batch.residuals().flatten() for group in self.groups]) + self._missed

    def weighted(self, raw: Tensor) -> Tensor:
        return mixed(self._mixing, raw[:, None])[:, 0]

    def linearise(self) -> tuple[Tensor, SparseJacobian]:
        """The raw residuals, and the Jacobian of the weighted ones."""
        raw, by_group = zip(*(entries_of(g.batch, g.rows.start, self.columns) for g in self.groups), strict=True)
        entries = [own for listed in by_group for own in listed]
        if not hasattr(self, "pattern"):
            matrix, strict, self.units = mixing(self.problem, self.groups, by_group, self._branches, self.strictness)
            self.is_strict = torch.as_tensor(strict, device=raw[0].device)
            self.pattern, self._mixing = Pattern(entries, matrix, self.size, centres_of(self.model)), matrix.tocsr()
        del by_group
        return torch.cat(raw) + self._missed, SparseJacobian(entries, self.pattern)

    def strict_share(self, weighted: Tensor) -> float:
        """Of the loss. Where a load is partly dropped to spare the other rows, this is about the part that is."""
        return float((weighted[self.is_strict].square().sum() / weighted.square().sum()).nan_to_num(0))

    def gives_way(self, weighted: Tensor) -> bool:
        return self.strict_share(weighted) > _MOST_STRICT_SHARE

    def by_piece(self, weighted: Tensor) -> dict[int, np.ndarray]:
        """Each piece's share of the loss, keyed as `networks` are. Readings are left out: finer pieces fit noise."""
        pattern = self.pattern
        squares = weighted.square().cpu().numpy() / pattern.touched.clip(1)
        for group in (group for group in self.groups if group.constraint.readings):
            squares[group.rows] = 0
        return self._by_network(np.bincount(pattern.elements, squares[pattern.rows], len(pattern.firsts)))

    def worst_points(self, weighted: Tensor) -> dict[int, np.ndarray]:
        """Where in each piece the weighted residual is largest for a point's share."""
        groups, pattern = self.groups, self.pattern
        points = np.concatenate([np.tile(g.spread.points.coordinates, (g.constraint.size, 1)) for g in groups])
        shares = np.concatenate([np.tile(g.spread.shares, g.constraint.size) for g in groups])
        densities = np.append(weighted[: self.height].square().cpu().numpy() / shares, -1)  # moments have no point
        sizes = densities[pattern.rows.clip(max=self.height)]
        largest, rows = np.zeros(len(pattern.firsts)), np.zeros(len(pattern.firsts), dtype=np.int64)
        np.maximum.at(largest, pattern.elements, sizes)
        is_largest = sizes == largest[pattern.elements]
        rows[pattern.elements[is_largest]] = pattern.rows[is_largest]
        return self._by_network(points[rows])

    def _by_network(self, values: np.ndarray) -> dict[int, np.ndarray]:
        starts = {first: np.searchsorted(self.pattern.firsts, first) for first in self.networks}
        return {first: values[start:][: len(self.networks[first].partition)] for first, start in starts.items()}

    def by_term(self, weighted: Tensor) -> dict[str, float]:
        """Each term's share of the loss, by its name."""
        sources = self._mixing.indices[self._mixing.indptr[:-1]]
        terms = np.searchsorted([group.rows.stop for group in self.groups], sources, side="right")
        shares = dict.fromkeys((group.constraint.name for group in self.groups), 0.0)
        for group, share in zip(self.groups, np.bincount(terms, weighted.square().cpu().numpy()), strict=True):
            shares[group.constraint.name] += float(share)
        return shares

    def has_dead_rows(self, raw: Tensor) -> bool:
        """Whether a residual is left in a row that had no slope, and so no weight, as |∇u|² = 1 has none at rest."""
        return bool(((self._mixing.diagonal() == 0) & (raw != 0).cpu().numpy()).any())

    def imbalance(self, raw: Tensor, sizes: dict[str, Size]) -> float:
        """The largest relative residual of any term, where each piece counts by its mean.

        Weights shrink with the pieces, so terms that contradict each other would fade from the loss. Here they stay.
        """
        found, rng = [0.0], np.random.default_rng(0)
        for group in (g for g in self.groups if not (isinstance(g.constraint.term, SeamTerm) or g.constraint.readings)):
            batch, spread = group.batch, group.spread
            residuals = raw[group.rows].view(group.constraint.size, -1).cpu().numpy()
            masses = spread.masses / spread.masses.sum()
            if len(batch) > _SCALE_POINTS:
                chosen = rng.choice(len(batch), _SCALE_POINTS, p=masses)
                batch = Batch(self.model, group.constraint, spread.points[chosen])
            parts = np.full(len(residuals), 1e-300)
            for quantity, (values, slopes) in batch.sensitivities()[1].items():
                if quantity.of_field:
                    size = unit_size(self.problem, quantity, sizes) + values.abs() * bool(quantity.order())
                    parts += (slopes.abs() * size).reshape(len(parts), len(batch), -1).sum(2).mean(1).cpu().numpy()
            means = np.array([np.abs(np.bincount(spread.boxes, masses * own)).sum() for own in residuals])
            found.append((means / np.maximum(parts, means)).max())
        return float(np.nan_to_num(np.max(found), nan=np.inf))
