"""The chain rule on jets, and its adjoint."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pinnkit.derivatives.plan import Plan
from pinnkit.derivatives.tracing import is_tracing, stack_points_last

# derivatives(z, order) gives f(z), f′(z), …, up to that order.
Derivatives = Callable[[Tensor, int], Sequence[Tensor]]


class _Channels:
    """The channels of `data` times `factor`, as `rows` that further terms are added to in place."""

    def __init__(self, data: Tensor, factor: Tensor) -> None:
        self._whole = None if is_tracing() else data * factor
        self.rows = [row * factor for row in data] if self._whole is None else self._whole.unbind()

    def stacked(self, shape: Sequence[int] | None = None) -> Tensor:
        """All channels in one tensor, summed to `shape` if one is given."""
        if self._whole is None:
            return stack_points_last([row.sum_to_size(shape[1:]) if shape else row for row in self.rows])
        return self._whole.sum_to_size(shape) if shape else self._whole


def _composed(plan: Plan, z: Tensor, f: Sequence[Tensor]) -> _Channels:
    out = _Channels(z, f[min(plan.order, 1)])
    inner, outer = z.unbind(), out.rows
    outer[0].copy_(f[0])
    for channel, factors, count in plan.chain_terms:
        product = inner[factors[0]]
        for factor in factors[1:]:
            product = product * inner[factor]
        outer[channel].addcmul_(f[len(factors)], product, value=count)
    if plan.laplacian:  # Δf(z) = f′ Δz + f″ |∇z|²
        first, *others = inner[plan.gradient]
        square = first * first
        for slope in others:
            square.addcmul_(slope, slope)
        outer[-1].addcmul_(f[2], square)
    return out


def compose(plan: Plan, z: Tensor, f: Sequence[Tensor]) -> Tensor:
    """The channels of f(z), by Faà di Bruno's formula, from the channels of z and the derivatives of f."""
    return _composed(plan, z, f).stacked()


def _product_adjoint(plan: Plan, p: Sequence[Tensor], cotangent: Tensor) -> _Channels:
    """The transpose of the product rule's linear map from the channels of q to those of p·q."""
    out, given = _Channels(cotangent, p[0]), cotangent.unbind()
    for channel in range(1, plan.size):
        out.rows[0].addcmul_(given[channel], p[channel])
    for channel, left, right, count in plan.product_terms:
        out.rows[right].addcmul_(given[channel], p[left], value=count)
    return out


class ChainRule(torch.autograd.Function):
    """f(z) on channels. A change δz moves it by f′(z)·δz, so its backward is the product rule, transposed."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, plan: Plan, derivatives: Derivatives) -> Tensor:
        f = derivatives(z[0], plan.order + 1)
        ctx.plan = plan
        ctx.save_for_backward(z, *f[1:])
        return compose(plan, z, f)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor, None, None]:
        z, *slopes = ctx.saved_tensors
        return _product_adjoint(ctx.plan, _composed(ctx.plan, z, slopes).rows, cotangent).stacked(z.shape), None, None
