"""Double precision for the tensors that a user's function makes from numbers and comparisons."""

import numbers
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class _DoublePrecision(TorchFunctionMode):
    """Repeats in float64 any operation that fell back on torch's default dtype, such as `1.38 * (x > 0)`."""

    was_needed = False

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        if not isinstance(result, Tensor) or result.dtype != torch.float32 or _sets_dtype([*args, *kwargs.values()]):
            return result
        self.was_needed = True
        if function is Tensor.float:  # of a mask or of integers
            return args[0].double()
        if not any(isinstance(item, Tensor) for item in (*args, *kwargs.values())):
            return function(*args, **kwargs | {"dtype": torch.float64})

        def widened(item: Any) -> Any:
            if function in (torch.where, Tensor.where):  # its condition must stay a mask
                is_number = isinstance(item, numbers.Real)
                return result.new_full((), item, dtype=torch.float64) if is_number else item
            return item.double() if isinstance(item, Tensor) else item

        return function(*map(widened, args), **{key: widened(item) for key, item in kwargs.items()})


def _sets_dtype(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return any(map(_sets_dtype, item))
    if isinstance(item, Tensor):
        return item.is_floating_point() or item.is_complex()
    return isinstance(item, torch.dtype | str | type)


def try_in_double(call: Callable[[], Any]) -> tuple[Any, bool]:
    """The result of a call as if float64 were torch's default dtype, and whether that changed anything."""
    try:
        with _DoublePrecision() as mode:
            return call(), mode.was_needed
    except RuntimeError:
        if not mode.was_needed:
            raise
    return call(), False  # it feeds those tensors to float32 ones of its own, such as a network's


def call_in_double(function: Callable[..., Any], /, **arguments: Any) -> Any:
    """Call a function in double precision, unless its arguments are in single precision."""
    if any(isinstance(value, Tensor) and value.dtype == torch.float32 for value in arguments.values()):
        return function(**arguments)
    return try_in_double(lambda: function(**arguments))[0]
