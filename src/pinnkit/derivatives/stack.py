"""A stack of linear layers and activations as one autograd node, which spares a node and a copy per operation."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pinnkit.derivatives.chain import Derivatives, compose, compose_adjoint
from pinnkit.derivatives.plan import Plan


class DenseStack(torch.autograd.Function):
    """`parameters` are each layer's weight and bias in turn. The last layer has no activation."""

    @staticmethod
    def forward(ctx: Any, data: Tensor, plan: Plan, activations: Sequence[Derivatives], *parameters: Tensor) -> Tensor:
        ctx.plan, ctx.inputs, ctx.hidden = plan, [], []
        ctx.save_for_backward(*parameters)
        for weight, bias, derivatives in zip(parameters[::2], parameters[1::2], [*activations, None], strict=True):
            ctx.inputs.append(data.flatten(0, 1))
            data = torch.nn.functional.linear(data, weight)
            value = data[0].add_(bias)
            if derivatives is not None:
                f = derivatives(value, plan.order + 1)
                ctx.hidden.append((data, f[1:]))
                data = compose(plan, data, f)
        return data

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        weights, gradients = ctx.saved_tensors[::2], list[Tensor]()
        for index in reversed(range(len(weights))):
            gradients = [cotangent.flatten(0, 1).T.mm(ctx.inputs[index]), cotangent[0].sum(dim=0), *gradients]
            if index:
                z, slopes = ctx.hidden[index - 1]
                cotangent = compose_adjoint(ctx.plan, z, slopes, cotangent @ weights[index], reuse=True)
        return cotangent @ weights[0] if ctx.needs_input_grad[0] else None, None, None, *gradients
