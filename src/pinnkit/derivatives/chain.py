"""The chain rule on jets, and its adjoint."""

from collections.abc import Callable, Iterator, Sequence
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

    def __init__(self, data: Tensor, factor: Tensor, in_place: bool = False) -> None:
        self._whole = None if is_tracing() else data.mul_(factor) if in_place else data * factor
        self.rows = [row * factor for row in data] if self._whole is None else self._whole.unbind()

    def stacked(self, shape: Sequence[int] | None = None) -> Tensor:
        """All channels in one tensor, summed to `shape` if one is given."""
        if self._whole is None:
            return stack_points_last([row.sum_to_size(shape[1:]) if shape else row for row in self.rows])
        return self._whole.sum_to_size(shape) if shape else self._whole


def _nonlinear_terms(plan: Plan, inner: Sequence[Tensor]) -> Iterator[tuple[int, int, Tensor, int]]:
    """The terms of Faà di Bruno's formula past f′·z: a channel, the order of f's derivative, its factor and count."""
    for channel, factors, count in plan.chain_terms:
        product = inner[factors[0]]
        for factor in factors[1:]:
            product = product * inner[factor]
        yield channel, len(factors), product, count
    if plan.laplacian:  # Δf(z) = f′ Δz + f″ |∇z|²
        first, *others = inner[plan.gradient]
        square = first * first
        for slope in others:
            square.addcmul_(slope, slope)
        yield plan.size - 1, 2, square, 1


def _composed(plan: Plan, z: Tensor, f: Sequence[Tensor]) -> _Channels:
    out = _Channels(z, f[min(plan.order, 1)])
    out.rows[0].copy_(f[0])
    for channel, order, product, count in _nonlinear_terms(plan, z.unbind()):
        out.rows[channel].addcmul_(f[order], product, value=count)
    return out


def compose_and_sum(plan: Plan, z: Tensor, f: Tensor) -> Tensor:
    """The channels of Σᵢ fᵢ(zᵢ), for `(channels, N, i)` fixed inputs and `(derivatives, N, i, outputs)` functions."""
    out = [f[0].sum(dim=1), *torch.bmm(z[1:].transpose(0, 1), f[1]).unbind(dim=1)]
    for channel, order, product, count in _nonlinear_terms(plan, z.unbind()):
        out[channel] = out[channel] + count * (product[..., None] * f[order]).sum(dim=1)
    return torch.stack(out)


def multiply(plan: Plan, p: Tensor, q: Tensor) -> Tensor:
    """The channels of p·q, by the product rule."""
    out = [p[0] * q[0], *(p[0] * q[1:] + p[1:] * q[0]).unbind()]
    for channel, left, right, count in plan.product_terms:
        out[channel] = out[channel] + count * p[left] * q[right]
    return torch.stack(out)


def compose(plan: Plan, z: Tensor, f: Sequence[Tensor]) -> Tensor:
    """The channels of f(z), by Faà di Bruno's formula, from the channels of z and the derivatives of f."""
    return _composed(plan, z, f).stacked()


def compose_adjoint(plan: Plan, z: Tensor, slopes: Sequence[Tensor], cotangent: Tensor, reuse: bool = False) -> Tensor:
    """A change δz moves f(z) by f′(z)·δz, so this is the product rule, transposed. `slopes` are f′, f″, ….

    With `reuse`, the result overwrites the cotangent.
    """
    p, given = _composed(plan, z, slopes).rows, cotangent.unbind()
    value = given[0] * p[0]
    for channel in range(1, plan.size):
        value.addcmul_(given[channel], p[channel])
    crossed = [(right, given[channel] * p[left], count) for channel, left, right, count in plan.product_terms]
    out = _Channels(cotangent, p[0], reuse)
    out.rows[0].copy_(value)
    for right, term, count in crossed:
        out.rows[right].add_(term, alpha=count)
    return out.stacked(z.shape)


class ChainRule(torch.autograd.Function):
    """f(z) on channels."""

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
        return compose_adjoint(ctx.plan, z, slopes, cotangent), None, None
