"""The rows of a problem on pieces: points in each piece for every term and seam, and the weight of each row."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pinnkit.decomposition import Layout, Seam, Spread, pieced_branches, seams, spread_over
from pinnkit.geometry import Points
from pinnkit.model import Branch, FieldModel
from pinnkit.nn import Pieces
from pinnkit.nn.combined import parameter_columns, trained_parameters
from pinnkit.objective import Batch, IntegralBatch, entries_of
from pinnkit.optim import Entries, Pattern, SparseJacobian
from pinnkit.problem import Constraint, Problem

P = lambda n, d: float(os.environ.get(n, d))


def pieces_of(branch: Branch) -> Pieces:
    assert isinstance(branch.network, Pieces)
    return branch.network


@dataclass(frozen=True)
class Group:
    """A constraint at its points, whose residuals fill `rows`, one component after another."""

    batch: Batch
    spread: Spread
    rows: slice

    @property
    def constraint(self) -> Constraint:
        return self.batch.constraint


def _spreads(problem: Problem, model: FieldModel) -> Iterator[tuple[Batch, Spread]]:
    pieced = pieced_branches(model)
    frames = {branch: Layout(problem, branch).physical(pieces_of(branch).partition.frames) for branch in pieced}
    for constraint in (c for c in problem.constraints if c.term.weight != 0 and not c.term.exact):
        if constraint.readings or constraint.kind == "integral":
            batch = Batch.of_readings(model, constraint) if constraint.readings else IntegralBatch(problem, model, constraint)
            yield batch, Spread(batch.points, np.zeros(len(batch), dtype=np.int64), np.full(len(batch), 1 / len(batch)))
            continue
        names = {name for q in constraint.quantities if q.of_field for name in (q.owner, *problem.names.inputs[q.owner])}
        own = [branch for branch in pieced if names.intersection(branch.fields)] or pieced[:1]
        boxes = np.concatenate([frames[branch] for branch in own])
        boxes = boxes if constraint.shift is None else np.concatenate([boxes, boxes - constraint.shift])
        count = 1 + max(pieces_of(branch).layer.degree for branch in own)
        spread = spread_over(constraint.place, boxes, count + int(P("XB", 1)) * (constraint.kind != "equation"))
        if len(spread.boxes):
            yield Batch(model, constraint, spread.points), spread
    for branch in pieced:
        for constraint, spread in seams(problem, branch, pieces_of(branch).layer.degree):
            yield Batch(model, constraint, spread.points), spread


class Rows:
    """The residual vector of a model whose networks are frozen layers on pieces. `weigh` comes before the rest."""

    weights: Tensor
    units: dict[Branch, Tensor]

    def __init__(self, problem: Problem, model: FieldModel) -> None:
        self.problem, self.model, self.groups, self.height = problem, model, list[Group](), 0
        for batch, spread in _spreads(problem, model):
            top, self.height = self.height, self.height + len(batch) * batch.constraint.size
            self.groups.append(Group(batch, spread, slice(top, self.height)))
        self.parameters, self.columns = trained_parameters(model), parameter_columns(model)
        self.size = sum(map(torch.numel, self.parameters))

    def vector(self) -> Tensor:
        return torch.cat([parameter.detach().flatten() for parameter in self.parameters])

    @torch.no_grad()
    def assign(self, vector: Tensor) -> None:
        for parameter in self.parameters:
            parameter.copy_(vector[self.columns[id(parameter)]].view_as(parameter))

    @torch.no_grad()
    def residual(self) -> Tensor:
        return self.weighted(torch.cat([group.batch.residuals().flatten() for group in self.groups]))

    def _entries(self) -> tuple[Tensor, list[list[Entries]]]:
        found = [entries_of(group.batch, group.rows.start, self.columns) for group in self.groups]
        return torch.cat([residuals for residuals, _ in found]), [entries for _, entries in found]

    def linearise(self) -> tuple[Tensor, SparseJacobian]:
        """The first call fixes the weights."""
        residual, by_group = self._entries()
        entries = [own for listed in by_group for own in listed]
        if not hasattr(self, "pattern"):
            self.pattern = Pattern(entries, self.height, self.size)
            self._weigh(by_group)
        W = self.boost
        if W is not None:
            entries = [self._boosted(g, listed) for g, listed in zip(self.groups, by_group)]
            entries = [own for listed in entries for own in listed]
        return self.weighted(residual), SparseJacobian(entries, self.pattern, self.weights)

    boost = None

    def weighted(self, residual: Tensor) -> Tensor:
        return residual * self.weights

    def _weigh(self, by_group: Sequence[list[Entries]]) -> None:
        branches = {self.columns[id(pieces_of(b).weights)].start: b for b in pieced_branches(self.model)}
        responses = [[_response(own, branches.get(own.first)) for own in listed] for listed in by_group]
        self.units = {b: self._units(first, b, by_group, responses) for first, b in branches.items()}
        squares, weights = self.parameters[0].new_zeros(self.height), []
        for listed, own in zip(by_group, responses, strict=True):
            for entries, response in zip(listed, own, strict=True):
                if entries.owners is not None:
                    response = response * self.units[branches[entries.first]][self._tensor(entries.owners)] ** 2
                squares.index_add_(0, self._tensor(entries.rows), response.sum(dim=1))
        for group in self.groups:
            constraint, shares = group.constraint, self._tensor(group.spread.shares)
            boxes, own = self._tensor(group.spread.boxes), squares[group.rows].view(constraint.size, -1)
            masses = boxes.bincount(shares)
            means = own.new_zeros(len(own), len(masses)).index_add_(1, boxes, own * shares) / masses
            means = means[:, boxes].nan_to_num(0, 0, 0)
            if constraint.kind == "equation":
                shares = shares / masses[boxes] * P("WEQ", 5) ** 2
            weights.append(torch.where(means > 0, shares * (constraint.term.weight or 1) / means, 0).sqrt().flatten())
        self.weights = torch.cat(weights)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.parameters[0].device)

    def _units(
        self, first: int, branch: Branch, by_group: Sequence[list[Entries]], responses: list[list[Tensor]]
    ) -> Tensor:
        """`(pieces, fields)`: the change of each field that leads some equation there, as a pressure must grow to."""
        pieces, fields = pieces_of(branch).weights.shape[:2]
        units = self.parameters[0].new_zeros(pieces, fields)
        for group, listed, own in zip(self.groups, by_group, responses, strict=True) if fields > 1 else ():
            totals = units.new_zeros(group.constraint.size, pieces, fields)
            for entries, response in zip(listed, own, strict=True):
                if group.constraint.kind == "equation" and entries.first == first and entries.owners is not None:
                    component = (entries.rows[0] - group.rows.start) // len(group.batch)
                    totals[component].index_add_(0, self._tensor(entries.owners), response)
            units = units.maximum((totals / totals.amax(dim=2, keepdim=True)).nan_to_num(0, 0, 0).amax(dim=0))
        return torch.where(units > 0, units.rsqrt(), 1)


def _response(entries: Entries, branch: Branch | None) -> Tensor:
    """`(lines, fields)`: a row's mean square for a smooth change of each field, whose weights fall with their order."""
    if entries.owners is None or branch is None:
        return entries.block.square().sum(dim=1, keepdim=True)
    layer = pieces_of(branch).layer
    decay = (1 + torch.arange(layer.units).to(entries.block)) ** (-4 * P("DECAY", 2) / layer.inputs)
    return (decay @ entries.block.T.square().unflatten(0, (-1, layer.units))).T
