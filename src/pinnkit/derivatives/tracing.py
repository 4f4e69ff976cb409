"""While a step is traced for the compiler, jets are laid out differently.

Run directly, work in place on few large tensors is fastest. The compiler fuses separate expressions better, and
vectorises them only if the points lie next to each other in memory.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode


def is_tracing() -> bool:
    return get_proxy_mode() is not None


def stack_points_last(channels: Sequence[Tensor]) -> Tensor:
    """`torch.stack` of `(N, ...)` channels, with N as the fastest axis in memory."""
    joined = torch.cat([channel.movedim(0, -1) for channel in channels], dim=-1)
    return joined.unflatten(-1, (len(channels), -1)).movedim((-2, -1), (0, 1))


def matmul_points_last(data: Tensor, weight: Tensor) -> Tensor:
    """`data @ weight.T` for `(channels, N, inputs)` data, with N as the fastest axis in memory."""
    return (weight @ data.permute(2, 0, 1).flatten(1)).unflatten(1, data.shape[:2]).permute(1, 2, 0)
