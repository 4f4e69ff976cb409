"""A tensor that NumPy functions accept, for residuals whose sources are written with NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

_TORCH_NAMES = {"power": "pow", "equal": "eq"}


def _convert(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_convert(item, convert) for item in value)
    return convert(value)


class BridgeTensor(torch.Tensor):
    """Runs a NumPy call in NumPy on plain data, and as its torch namesake where a gradient must flow."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        if "out" in options:  # `array += tensor` rebinds the name to the tensor that is returned
            del options["out"]
        return self.__array_function__(function, (), arguments, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        tensors: list[torch.Tensor] = []
        _convert(arguments, lambda item: tensors.append(item) if isinstance(item, torch.Tensor) else None)
        if any(tensor.requires_grad for tensor in tensors):
            name = _TORCH_NAMES.get(function.__name__, function.__name__)
            namesake = getattr(torch, name, None) or getattr(torch.special, name, None)
            if namesake is None:
                raise TypeError(f"NumPy's {name} cannot be applied to a field. Use a torch function instead.")
            return namesake(*_convert(arguments, self._to_tensor), **options)
        arrays = _convert(arguments, lambda item: item.cpu().numpy() if isinstance(item, torch.Tensor) else item)
        return _convert(function(*arrays, **options), self._to_tensor)

    def _to_tensor(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray | np.floating | float):
            return value
        dtype = self.dtype if np.asarray(value).dtype.kind == "f" and self.is_floating_point() else None
        return torch.as_tensor(np.array(value), dtype=dtype, device=self.device).as_subclass(BridgeTensor)
