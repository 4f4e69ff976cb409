"""One forward and backward pass, traced into a single graph and compiled."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Pass = Callable[[], tuple[Tensor, ...]]


def compiled(run: Pass, tensors: Sequence[Tensor]) -> Callable[..., tuple[Tensor, ...]]:
    """`run` as a function of the `tensors` that it reads, so that new points or weights need no new compilation."""
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(lambda *_: run())(*tensors)
    return torch.compile(graph, dynamic=False, fullgraph=True)
