"""The chain rule on jets, and its adjoint."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pinnkit.derivatives.plan import Plan

# derivatives(z, order) gives f(z), f′(z), …, up to that order.
Derivatives = Callable[[Tensor, int], Sequence[Tensor]]


def compose(plan: Plan, z: Tensor, f: Sequence[Tensor]) -> Tensor:
    """The channels of f(z), by Faà di Bruno's formula, from the channels of z and the derivatives of f."""
    out = z * f[1]
    inner, outer = z.unbind(), out.unbind()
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


def _product_adjoint(plan: Plan, p: Tensor, cotangent: Tensor) -> Tensor:
    """The transpose of the product rule's linear map from the channels of q to those of p·q."""
    out = cotangent * p[0]
    for channel in range(1, plan.size):
        out[0].addcmul_(cotangent[channel], p[channel])
    for channel, left, right, count in plan.product_terms:
        out[right].addcmul_(cotangent[channel], p[left], value=count)
    if plan.laplacian:  # Δ(pq) = pΔq + 2∇p·∇q + qΔp
        out[plan.gradient].addcmul_(cotangent[-1], p[plan.gradient], value=2)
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
        gradient = _product_adjoint(ctx.plan, compose(ctx.plan, z, slopes), cotangent)
        return gradient.sum_to_size(z.shape), None, None
