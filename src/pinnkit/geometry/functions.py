"""Reading a user's function by its parameter names, and calling it in double precision and on one device."""

import difflib
import inspect
import numbers
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from pinnkit.geometry.axes import as_floats


def parameter_defaults(function: Callable[..., Any]) -> dict[str, bool]:
    """Each parameter's name, and whether it has a default value. One that a `partial` fixes is left out."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    if isinstance(function, np.ufunc) or inspect.isbuiltin(function) or (parameters and not named):
        raise TypeError(
            f"{getattr(function, '__name__', function)} has no named parameters, and pinnkit passes values "
            "by name. Wrap it, as in lambda x: f(x)."
        )
    return {p.name: p.default is not p.empty for p in named if p.name not in _fixed_keywords(function)}


def _fixed_keywords(function: Callable[..., Any]) -> set[str]:
    function = inspect.unwrap(function, stop=lambda wrapper: isinstance(wrapper, partial))
    return set(function.keywords) | _fixed_keywords(function.func) if isinstance(function, partial) else set()


def unknown_name(name: str, offered: Iterable[str], role: str = "parameter") -> str:
    """An error message that lists the names on offer and the nearest match."""
    offered = list(offered)
    nearest = difflib.get_close_matches(name.lower(), offered, n=1, cutoff=0.4)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {role} {name!r}.{hint} The names on offer are: {', '.join(offered)}."


def require_names(names: Iterable[Any], offered: Collection[str], role: str) -> None:
    for name in names:
        if name not in offered:
            raise ValueError(unknown_name(str(name), offered, role))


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


class OneDevice(TorchFunctionMode):
    """Copies the operands of any operation that mixes devices to `device`, and what NumPy reads to the CPU."""

    def __init__(self, device: torch.device | str) -> None:
        self.device = device

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name in ("numpy", "__array__"):
            args = (args[0].cpu(), *args[1:])
        elif len({item.device for item in tree_leaves((args, kwargs)) if isinstance(item, torch.Tensor)}) > 1:
            written = args[0] if re.fullmatch(".*[^_]_|__(i|set).*", name) else kwargs.get("out")
            device = getattr(written, "device", self.device)  # what is written to a copy would be lost
            args, kwargs = tree_map_only(torch.Tensor, lambda item: item.to(device), (args, kwargs))
        return function(*args, **kwargs)


class DeviceGuard:
    """`OneDevice` costs time at each operation, so only a function that has failed for want of it gets it."""

    is_needed = False

    def __call__(self, device: torch.device | str, call: Callable[[], Any]) -> Any:
        try:
            with OneDevice(device) if self.is_needed else nullcontext():
                return call()
        except (RuntimeError, TypeError) as error:
            if self.is_needed or not re.search("(?i)device|cuda|gpu", str(error)):
                raise
        self.is_needed = True
        return self(device, call)


def _call_with_either(function: Callable[..., Any], arrays: Mapping[str, np.ndarray]) -> Any:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.filterwarnings("error", message="__array")  # NumPy's complaint on meeting a tensor
            return call_in_double(function, **{name: array.copy() for name, array in arrays.items()})
    except (TypeError, AttributeError, RuntimeError, DeprecationWarning):  # how torch rejects an array
        with torch.device("cpu"):
            return call_in_double(function, **{name: torch.from_numpy(array.copy()) for name, array in arrays.items()})


def call_on_arrays(
    function: Callable[..., Any], arrays: Mapping[str, np.ndarray], count: int, guard: DeviceGuard | None = None
) -> np.ndarray:
    """One value per point from a function that is written with either NumPy or torch."""
    result = (guard or DeviceGuard())("cpu", partial(_call_with_either, function, arrays))
    if result is None:
        raise TypeError("The function returned None. Add a return statement.")
    values = as_floats(result)
    if values.shape not in ((), (1,), (count,), (count, 1)):
        raise ValueError(
            f"The function returned shape {values.shape} for {count} points. Return one value per point, shape (N,)."
        )
    return np.broadcast_to(values.reshape(-1), (count,)).copy()
