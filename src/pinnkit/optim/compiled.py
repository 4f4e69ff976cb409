"""A forward and backward pass, traced into a single graph and compiled."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

Pass = Callable[[], tuple[Tensor, ...]]
Graph = Callable[..., Sequence[Tensor]]

_MOST_GRAPHS = 6
_CALLS_BETWEEN_CHECKS = 200
_CHECKED_REFRESHES = 3


def _compile(run: Pass, tensors: Sequence[Tensor]) -> Graph:
    """`run` as a function of the `tensors` that it reads, so that new points or weights need no new compilation."""
    from torch._inductor import standalone_compile
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(lambda *_: run())(*tensors)
    for node in graph.graph.nodes:  # the compiler chooses its own strides, under which a view may not exist
        if node.target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default):
            node.target = torch.ops.aten.reshape.default
    graph.recompile()
    options = {"config_patches": {"triton.cudagraphs": tensors[0].is_cuda}}
    with torch.no_grad():
        inputs: list[Any] = [tensor.detach() for tensor in tensors]
        return standalone_compile(graph, inputs, dynamic_shapes="from_example_inputs", options=options)


class Compiler:
    """Runs passes by their compiled graphs, for as long as those agree with running them directly.

    A trace freezes whatever a user's function reads from Python or NumPy, so the two are compared now and then.
    """

    def __init__(self) -> None:
        self._graphs: dict[Hashable, Graph | None] = {}
        self._unchecked_calls: Counter[Hashable] = Counter()
        self._refreshes, self._largest = 0, 0.0

    @property
    def is_in_use(self) -> bool:
        return any(self._graphs.values())

    def refresh(self) -> None:
        """Take up a change of points or weights."""
        self._refreshes += 1
        if self._refreshes <= _CHECKED_REFRESHES:
            self._unchecked_calls.clear()

    def __call__(self, run: Pass, tensors: Sequence[Tensor], key: Hashable) -> Sequence[Tensor]:
        """The results of `run`. Passes with equal keys differ only in the values of their `tensors`."""
        try:
            if key not in self._graphs:
                self._graphs[key] = _compile(run, tensors) if len(self._graphs) < _MOST_GRAPHS else None
            graph = self._graphs[key]
            with torch.no_grad():
                results = graph and graph(*tensors)
        except Exception as error:  # no C++ compiler, or a function that cannot be traced
            logging.getLogger("pinnkit").info("The step is not compiled: %r", error)
            self._graphs[key] = results = None
        if not results:
            return run()
        self._unchecked_calls[key] += 1
        if self._unchecked_calls[key] % _CALLS_BETWEEN_CHECKS == 1 and not self._agree(results[0], direct := run()):
            logging.getLogger("pinnkit").info("The compiled step differs from the direct one, and is dropped.")
            self._graphs[key] = None
            return direct
        return results

    def _agree(self, residual: Tensor, direct: Sequence[Tensor]) -> bool:
        size = float(direct[0].norm())
        self._largest = max(self._largest, size)
        rounding = torch.finfo(residual.dtype).eps
        return float((residual - direct[0]).norm()) <= rounding**0.5 * size + 100 * rounding * self._largest
