"""Jets, the operations on them, and the tape that turns one reverse pass into a Jacobian."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pinnkit.derivatives.chain import ChainRule, Derivatives, compose
from pinnkit.derivatives.plan import VALUE_ONLY, Plan
from pinnkit.derivatives.tracing import is_tracing, matmul_points_last


@dataclass(frozen=True)
class Outer:
    """Each point's gradient in a weight matrix, as the sum over channels of `left` ⊗ `right`."""

    left: Tensor
    right: Tensor

    @property
    def size(self) -> int:
        return self.left.shape[-1] * self.right.shape[-1]

    def dense(self) -> Tensor:
        if len(self.left) == 1:
            return self.left[0, :, :, None] * self.right[0, :, None, :]
        return torch.bmm(self.left.permute(1, 2, 0), self.right.transpose(0, 1))


@dataclass(frozen=True)
class Local:
    """Each point's gradient in one of `count` equal groups of parameters, which is its entry of `owners`.

    The groups follow one another, from the parameter that this is recorded for. The other gradients are zero.
    """

    owners: Tensor
    block: Tensor
    count: int

    @property
    def size(self) -> int:
        return self.count * self.block.shape[1]

    def dense(self) -> Tensor:
        out = self.block.new_zeros(len(self.block), self.count, self.block.shape[1])
        out[torch.arange(len(out), device=out.device), self.owners] = self.block
        return out


Rows = Callable[[Tensor], Sequence[Tensor | Outer | Local]]


@dataclass(frozen=True)
class Record:
    """A layer's output, and how a gradient there becomes each point's gradient in the layer's parameters.

    `rows(cotangent)` gives one `(N, *parameter.shape)` tensor per parameter. That is the layer's block of the
    Jacobian, because a residual at one point depends on no other point.
    """

    output: Tensor
    parameters: Sequence[Tensor]
    rows: Rows


Tape = list[Record]


class _Shift(torch.autograd.Function):
    """Adds to the value channel in place. Autograd's own rule for that would copy every channel."""

    @staticmethod
    def forward(ctx: Any, data: Tensor, offset: Tensor) -> Tensor:
        ctx.mark_dirty(data)
        data[0].add_(offset)
        return data

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor, Tensor | None]:
        return cotangent, cotangent[0].sum(dim=0) if ctx.needs_input_grad[1] else None


def _shift(data: Tensor, offset: Tensor) -> Tensor:
    """Add to the value channel of a tensor that nothing else holds."""
    if data.shape[0] == 1:
        return data + offset
    if is_tracing():
        return data + offset * (torch.arange(len(data), device=data.device) == 0)[:, None, None]
    if torch.is_grad_enabled():
        return _Shift.apply(data, offset)
    data[0].add_(offset)
    return data


@dataclass(slots=True)
class Jet:
    """`data[c]` holds channel `c` of the plan, with shape `(N, width)`."""

    plan: Plan
    data: Tensor
    tape: Tape | None = None

    @staticmethod
    def of_values(values: Tensor) -> Jet:
        return Jet(VALUE_ONLY, values[None])

    @staticmethod
    def of_points(points: Tensor, plan: Plan) -> Jet:
        """The jet of the coordinates themselves."""
        data = points.new_zeros(plan.size, *points.shape)
        data[0] = points
        for index, channel in plan.channel.items():
            if len(index) == 1 and index[0] < points.shape[1]:
                data[channel, :, index[0]] = 1
        return Jet(plan, data)

    @property
    def value(self) -> Tensor:
        return self.data[0]

    def holding(self, data: Tensor) -> Jet:
        return Jet(self.plan, data, self.tape)

    def shifted(self, offset: Tensor) -> Jet:
        """Add a constant, which moves the value alone."""
        return self.holding(_shift(self.data.clone(), offset))

    def affine(self, scale: Tensor, offset: Tensor) -> Jet:
        return self.holding(_shift(self.data * scale, offset))

    def through(self, derivatives: Derivatives) -> Jet:
        """Apply a function of one variable to each entry."""
        if self.plan.size == 1 and not is_tracing():
            return self.holding(derivatives(self.value, 0)[0][None])
        if self.data.requires_grad:
            return self.holding(ChainRule.apply(self.data, self.plan, derivatives))
        return self.holding(compose(self.plan, self.data, derivatives(self.value, self.plan.order)))

    def record(self, parameters: Sequence[Tensor], rows: Rows) -> Jet:
        """Note on the tape, if there is one, that this jet came straight from `parameters`."""
        if self.tape is not None and any(parameter.requires_grad for parameter in parameters):
            self.tape.append(Record(self.data, parameters, rows))
        return self

    def weight_rows(self, cotangent: Tensor) -> Outer:
        """For y = W·(this jet), each point's gradient in W."""
        return Outer(cotangent, self.data.detach())

    def times(self, weight: Tensor) -> Tensor:
        """The channels of W·(this jet)."""
        return matmul_points_last(self.data, weight) if is_tracing() else torch.nn.functional.linear(self.data, weight)

    def linear(self, weight: Tensor, bias: Tensor | None) -> Jet:
        if self.plan.size == 1 and not is_tracing():
            data = torch.nn.functional.linear(self.data, weight, bias)
        else:
            data = self.times(weight) if bias is None else _shift(self.times(weight), bias)
        if bias is None:
            return self.holding(data).record([weight], lambda g: [self.weight_rows(g)])
        return self.holding(data).record([weight, bias], lambda g: [self.weight_rows(g), g[0]])
