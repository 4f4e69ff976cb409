"""One constraint at one set of points."""

import copy
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from pinnkit.derivatives import Local, Outer, Tape, pointwise_slopes
from pinnkit.geometry import Points
from pinnkit.geometry.quadrature import ROUGH_POINTS, quadrature
from pinnkit.model import Evaluation, FieldModel, Outputs
from pinnkit.nn.combined import count_trained, parameter_columns
from pinnkit.problem import Bound, Constraint, Integral, Mean, Part, Problem, Quantity

_MOST_STRETCH = 300.0
_MOST_RADIAL_STRETCH = 1e8

Sensitivities = dict[Quantity, tuple[Tensor, Tensor]]


def _far_field_stretch(model: FieldModel, constraint: Constraint, points: Points) -> Tensor | None:
    """A factor on an equation that fades towards infinity, as u″ = f does, which restores its hold there.

    Far out, a derivative of the network is the compressed axis's slope to the power of its order.
    """
    quantities = [quantity for quantity in constraint.quantities if quantity.of_field]
    if constraint.kind != "equation" or constraint.term.weight is not None or not quantities:
        return None
    branch = max(model.branches, key=lambda branch: len(branch.columns))
    if branch.input_map.is_linear or len(branch.columns) < constraint.names.axes.width:
        return None
    slopes = pad(branch.input_map.slopes(model.tensor(points.coordinates)), (0, len(model.fields)), value=1.0)
    sizes = [
        slopes[:, q.columns].prod(dim=1) if q.kind == "derivative" else slopes[:, q.columns].amax(dim=1) ** q.order()
        for q in quantities
    ]
    most = _MOST_RADIAL_STRETCH if branch.input_map.radial else _MOST_STRETCH
    return torch.stack(sizes).amax(dim=0).reciprocal().clamp(max=most)


class Batch:
    """The residuals of a constraint at `points`, which for observations are the readings numbered in `rows`.

    Where points crowd around a feature, `weights` say how much of the place each stands for. Residuals are multiplied
    by their roots, so that a mean square is still that over the place.
    """

    def __init__(
        self,
        model: FieldModel,
        constraint: Constraint,
        points: Points,
        rows: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        self.model, self.constraint, self.points, self.rows = model, constraint, points, rows
        self.weights = None if weights is None or (weights == 1).all() else weights
        self.data = model.tensor(constraint.data(points))
        if constraint.readings:
            self.data[0] = model.tensor(constraint.readings.values[rows])
        self.stretch = _far_field_stretch(model, constraint, points)
        self.factor = self.stretch
        if self.weights is not None:
            self.factor = model.tensor(self.weights**0.5) * (1 if self.stretch is None else self.stretch)
        sides = [points]
        if constraint.shift is not None:
            sides.append(Points.inside(points.coordinates + constraint.shift))
        self.evaluations = [Evaluation(model, constraint.names, constraint.quantities, side) for side in sides]

    @staticmethod
    def of_readings(model: FieldModel, constraint: Constraint, rows: np.ndarray | None = None) -> "Batch":
        assert constraint.fixed is not None
        rows = np.arange(len(constraint.fixed)) if rows is None else rows
        return Batch(model, constraint, constraint.fixed[rows], rows)

    def of_model(self, model: FieldModel) -> "Batch":
        """The same points for a copy of the model with other networks, with nothing computed again."""
        other = copy.copy(self)
        other.model, other.evaluations = model, [evaluation.of_model(model) for evaluation in self.evaluations]
        return other

    def __len__(self) -> int:
        return len(self.points)

    @property
    def channels(self) -> int:
        """How many derivatives of a network it needs, counting the value."""
        return max((plan.size for _, plan, _ in self.evaluations[0].passes), default=1)

    def part(self, rows: slice) -> "Batch":
        """Some of the points, with nothing computed again."""
        if len(range(len(self))[rows]) == len(self):
            return self
        part = copy.copy(self)
        part.points, part.data = self.points[rows], self.data[:, rows].contiguous()
        part.rows = None if self.rows is None else self.rows[rows]
        part.weights = None if self.weights is None else self.weights[rows]
        part.stretch, part.factor = (None if own is None else own[rows].clone() for own in (self.stretch, self.factor))
        part.evaluations = [evaluation.part(rows) for evaluation in self.evaluations]
        return part

    def tensors(self) -> Iterator[Tensor]:
        """All that depends on the points."""
        yield from [self.data] if self.factor is None else [self.data, self.factor]
        for evaluation in self.evaluations:
            yield from (evaluation.normals, *evaluation.known.values())
            yield from (inputs.data for _, _, inputs in evaluation.passes if inputs)

    def thinned(self, count: int) -> "Batch":
        """At most `count` of the points, from all parts of the batch."""
        if len(self) <= count:
            return self
        chosen = np.random.default_rng(0).choice(len(self), count, replace=False)
        rows, weights = (None if own is None else own[chosen] for own in (self.rows, self.weights))
        return Batch(self.model, self.constraint, self.points[chosen], rows, weights)

    def combine(self, values: Mapping[Quantity, Tensor]) -> Tensor:
        residuals = self.constraint.residuals(values, self.data)
        return residuals if self.factor is None else residuals * self.factor

    def residuals(self, tape: Tape | None = None, ready: Outputs | None = None) -> Tensor:
        """Shape `(size, N)`."""
        near, *far = (self.combine(evaluate(tape, ready)) for evaluate in self.evaluations)
        return near - far[0] if far else near

    def gradients(
        self, parameters: Mapping[int, slice], factor: Tensor | float = 1.0, *, factored: bool = False
    ) -> tuple[Tensor, Iterator[tuple[int, slice, Any]]]:
        """The residuals times `factor`, and their Jacobian as (component, columns, block) items to be summed.

        `parameters` gives the columns of each trained parameter, by its id. If `factored`, a weight matrix's block
        is left as an `Outer`, and that of pieces as a `Local`.
        """
        tape: Tape = []
        with torch.enable_grad():
            residuals = self.residuals(tape) * factor
            totals = residuals.sum(dim=1).unbind()

        def items() -> Iterator[tuple[int, slice, Any]]:
            outputs = [record.output for record in tape]
            for component, total in enumerate(totals if tape else ()):
                cotangents = torch.autograd.grad(total, outputs, retain_graph=True, allow_unused=True)
                for record, cotangent in zip(tape, cotangents, strict=True):
                    if cotangent is None:
                        continue
                    with torch.no_grad():
                        blocks = record.rows(cotangent)
                    for parameter, block in zip(record.parameters, blocks, strict=True):
                        if id(parameter) in parameters:
                            columns = parameters[id(parameter)]
                            if isinstance(block, Local):
                                columns = slice(columns.start, columns.start + block.size)
                            yield component, columns, self._by_row(block, factored)

        return residuals.detach(), items()

    def _by_row(self, block: Tensor | Outer | Local, factored: bool) -> Tensor | Outer | Local:
        if isinstance(block, Outer | Local):
            return block if factored else block.dense().flatten(1)
        return block.reshape(len(self.points), -1)

    def sensitivities(self) -> tuple[Tensor, Sensitivities]:
        """The residuals, and for each unknown quantity its values with the residuals' slopes in it.

        The slopes have a leading axis of length `size`.
        """
        with torch.no_grad():
            values, *far = (evaluate() for evaluate in self.evaluations)
        leaves = {q: value.clone().requires_grad_() for q, value in values.items() if not q.is_known}
        with torch.enable_grad():
            residuals = self.combine(values | leaves)
            slopes = pointwise_slopes(residuals, list(leaves.values()))
        residuals = residuals.detach() - (self.combine(far[0]) if far else 0)
        return residuals, {quantity: (values[quantity], own) for quantity, own in zip(leaves, slopes, strict=True)}


class IntegralBatch(Batch):
    """One row, which sums over the points of a quadrature rule. A `finer` rule shows that rule's own error."""

    def __init__(self, problem: Problem, model: FieldModel, constraint: Constraint, finer: bool = False) -> None:
        assert isinstance(constraint.term, Integral)
        nodes = (192, 192, 40, 14)[min(constraint.place.dimension, 3)] * (2 + finer) // 2
        rough = round(ROUGH_POINTS * (math.e if finer else 1))  # a multiple could miss by just the same share
        points, weights = quadrature(constraint.place, nodes, problem.centre, problem.spread, rough)
        super().__init__(model, constraint, points)
        self.value = float(constraint.term.value)
        self.rule = model.tensor(weights / weights.sum() if isinstance(constraint.term, Mean) else weights)

    def __len__(self) -> int:
        return 1

    def combine(self, values: Mapping[Quantity, Tensor]) -> Tensor:
        return super().combine(values) @ self.rule[:, None] - self.value

    def _by_row(self, block: Tensor | Outer | Local, factored: bool) -> Tensor | Outer | Local:
        if isinstance(block, Local):  # it then has a line for each piece, and all belong to the one row
            total = block.block.new_zeros(block.count, block.block.shape[1]).index_add_(0, block.owners, block.block)
            return (
                Local(torch.arange(len(total), device=total.device), total, len(total))
                if factored
                else total.view(1, -1)
            )
        if isinstance(block, Outer):
            total = Outer(block.left.flatten(0, 1)[:, None], block.right.flatten(0, 1)[:, None]).dense()
            identity = torch.eye(total.shape[2], dtype=total.dtype, device=total.device)
            return Outer(total.movedim(2, 0), identity[:, None]) if factored else total.flatten(1)
        return block.reshape(len(self.points), -1).sum(dim=0, keepdim=True)


def expression_batch(problem: Problem, model: FieldModel, expression: Bound, points: Points) -> Batch:
    """A batch whose residual is any scalar expression."""
    parts = [Part([expression])]
    constraint = replace(problem.constraints[0], kind="boundary", parts=parts, readings=None, shift=None)
    return Batch(model, constraint, points)


def expression_gradients(problem: Problem, model: FieldModel, expression: Bound, points: Points) -> Tensor:
    """The `(N, parameters)` Jacobian of a scalar expression."""
    batch = expression_batch(problem, model, expression, points)
    gradients = batch.data.new_zeros(len(batch), count_trained(model))
    for _, columns, block in batch.gradients(parameter_columns(model))[1]:
        gradients[:, columns] += block
    return gradients
