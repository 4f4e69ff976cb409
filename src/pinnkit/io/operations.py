"""What a function computes: the torch operations of one call, and the numbers that enter them.

Unlike its values at some points, these show a change that matters only in a narrow pulse or at large field values.
"""

import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode

_QUESTIONS = ("get", "len", "size", "dim", "numel", "is_floating_point")  # about a tensor's kind, not its values
_COMMUTING = ("add", "mul")


class _LeftTorch(BaseException):
    """Values went where the recorder cannot follow. It is no Exception, so that the function does not catch it."""


class _Recorder(TorchFunctionMode):
    def __init__(self, arguments: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.steps: list[Any] = []
        # The tensors are kept, so that no id is used twice.
        self.known = {id(tensor): (name, tensor) for name, tensor in arguments.items()}

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        name, constants = function.__name__.strip("_"), list[Any]()
        operands = [self._operand(item, constants) for item in arguments]
        operands = sorted(operands) if name in _COMMUTING else operands
        operands += [f"{key}={self._operand(item, constants)}" for key, item in sorted((options or {}).items())]
        result = function(*arguments, **(options or {}))
        outputs = result if isinstance(result, tuple | list) else [result]
        if name == "setitem" or all(isinstance(output, Tensor) for output in outputs):
            for index, output in enumerate(outputs):
                self.known[id(output)] = f"{len(self.steps)}.{index}", output
            self.steps.append([f"{name}({', '.join(operands)})", constants])
        elif name not in _QUESTIONS:
            raise _LeftTorch
        return result

    def _operand(self, item: Any, constants: list[Any]) -> str:
        if isinstance(item, Tensor) and id(item) in self.known:
            return self.known[id(item)][0]
        if isinstance(item, Tensor | np.ndarray | np.generic | numbers.Number):
            constants.append(item.detach().clone() if isinstance(item, Tensor) else np.array(item))
            return "#"
        if isinstance(item, tuple | list):
            return f"[{', '.join(self._operand(part, constants) for part in item)}]"
        if callable(item):
            raise _LeftTorch
        return repr(item)


def operations(function: Callable[..., Any], arguments: Mapping[str, Tensor]) -> list[Any] | None:
    """Each step's text and constants. None if the function computes outside torch, as with NumPy or SciPy."""
    try:
        for _ in range(2):  # whatever the first call computes and keeps is a constant of the second
            with _Recorder(arguments) as recorder:
                result = function(**arguments)
    except (_LeftTorch, Exception):
        return None
    results = result if isinstance(result, tuple | list) else [result]
    if not all(isinstance(item, Tensor) and id(item) in recorder.known for item in results):
        return None
    return [recorder.steps, [recorder.known[id(item)][0] for item in results]]


def made_up(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Values in (0, 1) that owe nothing to a library's random generator."""
    return (np.sqrt(2.0 + seed) * np.pi * np.arange(1, 1 + np.prod(shape))).reshape(shape) % 1
