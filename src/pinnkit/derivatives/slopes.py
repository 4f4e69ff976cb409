"""The slopes of a pointwise function in its arguments."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor


def pointwise_slopes(results: Iterable[Tensor], arguments: Sequence[Tensor], *, again: bool = False) -> list[Tensor]:
    """For each argument, the slopes of all `(N,)` results in it, as `(results, *argument.shape)`.

    No point depends on another, so the gradient of a result's sum holds each point's own slope. It is zero for an
    argument that the result does not use. With `again` the slopes can be differentiated in turn.
    """
    rows = [
        torch.autograd.grad(result.sum(), arguments, retain_graph=True, create_graph=again, materialize_grads=True)
        if result.requires_grad
        else [torch.zeros_like(argument) for argument in arguments]
        for result in results
    ]
    return [torch.stack(slopes) for slopes in zip(*rows, strict=True)]
