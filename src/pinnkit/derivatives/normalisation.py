"""Normalisation layers from elementary operations.

torch's own rules hold the mean and variance of a fused layer fixed past the first derivative, so nested
derivatives through one are wrong.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def _standardised(x: Tensor, dimensions: int, eps: float) -> Tensor:
    """With mean 0 and variance 1 over the last dimensions."""
    last = tuple(range(-dimensions, 0))
    centred = x - x.mean(dim=last, keepdim=True)
    return centred * torch.rsqrt((centred * centred).mean(dim=last, keepdim=True) + eps)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    return _affine(_standardised(input, len(normalized_shape), eps), weight, bias)


def _group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    groups = _standardised(input.flatten(1).unflatten(1, (num_groups, -1)), 1, eps)
    return _affine(groups.reshape(input.shape).movedim(1, -1), weight, bias).movedim(-1, 1)


def _instance_norm(input: Tensor, **options: Any) -> Tensor:
    if not options["use_input_stats"]:
        return functional.instance_norm(input, **options)
    return _group_norm(input, input.shape[1], options["weight"], options["bias"], options["eps"])


_ELEMENTARY: dict[Callable, Callable] = {
    functional.layer_norm: _layer_norm,
    torch.layer_norm: _layer_norm,
    functional.group_norm: _group_norm,
    torch.group_norm: _group_norm,
    functional.instance_norm: _instance_norm,
}


class ElementaryNormalisation(TorchFunctionMode):
    """Replaces the fused layers wherever a module calls them."""

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _ELEMENTARY.get(function, function)(*args, **(kwargs or {}))
