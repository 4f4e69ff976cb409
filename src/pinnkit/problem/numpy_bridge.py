"""What lets a user's function mix its arguments with NumPy, and with tensors that live on other devices."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

_TORCH_NAMES = {"power": "pow", "equal": "eq"}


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


class BridgeTensor(torch.Tensor):
    """Runs a NumPy call in NumPy on plain data, and as its torch namesake where a gradient must flow."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        options.pop("out", None)  # `array += tensor` rebinds the name to the tensor that is returned
        return self.__array_function__(function, (), arguments, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if any(isinstance(item, torch.Tensor) and item.requires_grad for item in tree_leaves(arguments)):
            name = _TORCH_NAMES.get(function.__name__, function.__name__)
            namesake = getattr(torch, name, None) or getattr(torch.special, name, None)
            if namesake is None:
                raise TypeError(f"NumPy's {name} cannot be applied to a field. Use a torch function instead.")
            return namesake(*tree_map(self._to_tensor, arguments), **options)
        arrays = tree_map_only(torch.Tensor, lambda item: item.cpu().numpy(), arguments)
        return tree_map(self._to_tensor, function(*arrays, **options))

    def _to_tensor(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray | np.floating | float):
            return value
        dtype = self.dtype if np.asarray(value).dtype.kind == "f" and self.is_floating_point() else None
        return torch.as_tensor(np.array(value), dtype=dtype, device=self.device).as_subclass(BridgeTensor)
