"""The slopes of a pointwise function in its arguments."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor


def sparse_slopes(result: Tensor, arguments: Sequence[Tensor], *, again: bool = False) -> Sequence[Tensor | None]:
    """The slope of one `(N,)` result in each argument, or None in one that it does not use.

    No point depends on another, so the gradient of the result's sum holds each point's own slope. With `again` the
    slopes can be differentiated in turn.
    """
    if not result.requires_grad:
        return [None] * len(arguments)
    return torch.autograd.grad(result.sum(), arguments, retain_graph=True, create_graph=again, allow_unused=True)


def pointwise_slopes(results: Iterable[Tensor], arguments: Sequence[Tensor]) -> list[Tensor]:
    """For each argument, the slopes of all `(N,)` results in it, as `(results, *argument.shape)`. Unused gives zero."""
    columns = zip(*(sparse_slopes(result, arguments) for result in results), strict=True)
    return [
        torch.stack([torch.zeros_like(argument) if slope is None else slope for slope in column])
        for argument, column in zip(arguments, columns, strict=False)  # no results give no columns
    ]
