"""A model in the operations that ONNX runtimes have, at full double precision.

ONNX has no search of a sorted list, onnxruntime lacks many functions in float64, and torch's exporter rounds
Python's numbers to float32.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_ARITHMETIC = "add radd sub rsub mul rmul div truediv rdiv rtruediv pow rpow mod remainder lt le gt ge clamp clip where"


def _atan(x: Tensor) -> Tensor:
    """Single precision, plus the tangent of what that misses."""
    x, rough = x.clamp(-1e30, 1e30), x.float().atan().to(x.dtype)
    return rough + (x * rough.cos() - rough.sin()) / (rough.cos() + x * rough.sin())


def _erf(x: Tensor) -> Tensor:
    """By Gauss's rule. Past 6 it is 1 to rounding."""
    (nodes, weights), x = np.polynomial.legendre.leggauss(32), x.clamp(-6, 6)
    heights = (-(x[..., None] * x.new_tensor((nodes + 1) / 2)).square()).exp()
    return x * (heights * x.new_tensor(weights / math.sqrt(math.pi))).sum(dim=-1)


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    turn = torch.where(x < 0, (1 - 2 * (y < 0).to(x.dtype)) * x.new_tensor(math.pi), 0)
    return _atan(torch.where(y == 0, y, y / x)) + turn


def _logaddexp(a: Tensor, b: Tensor) -> Tensor:
    return torch.maximum(a, b) + (1 + (-(a - b).abs()).exp()).log()


def _softplus(x: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    steep = x * x.new_tensor(beta)
    return torch.where(steep > threshold, x, _logaddexp(steep, torch.zeros_like(x)) / x.new_tensor(beta))


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    root, cubic = x.new_tensor(math.sqrt(2 / math.pi)), x.new_tensor(0.044715) * x**3
    step = _erf(x / x.new_tensor(math.sqrt(2))) if approximate == "none" else (root * (x + cubic)).tanh()
    return x * (1 + step) / 2


def _searchsorted(knots: Tensor, values: Tensor, right: bool = False) -> Tensor:
    knots, values = knots[..., None, :], values[..., None]
    return (knots <= values if right else knots < values).long().sum(dim=-1)


_REWRITES: dict[str, Callable[..., Tensor]] = {
    "searchsorted": _searchsorted,
    "atan": _atan,
    "atan2": _atan2,
    "asin": lambda x: _atan(x / (1 - x * x).sqrt()),
    "acos": lambda x: 2 * _atan(((1 - x) / (1 + x)).sqrt()),
    "tan": lambda x: x.sin() / x.cos(),
    "sinh": lambda x: x.tanh() * (x.exp() + (-x).exp()) / 2,
    "cosh": lambda x: (x.exp() + (-x).exp()) / 2,
    "asinh": lambda x: x.sign() * (x.abs() + (x * x + 1).sqrt()).log(),
    "acosh": lambda x: (x + (x * x - 1).sqrt()).log(),
    "atanh": lambda x: ((1 + x) / (1 - x)).log() / 2,
    "hypot": lambda x, y: (x * x + y * y).sqrt(),
    "sinc": lambda x: torch.where(x == 0, 1, (angle := x * x.new_tensor(math.pi)).sin() / angle),
    "log2": lambda x: x.log() / x.new_tensor(math.log(2)),
    "log10": lambda x: x.log() / x.new_tensor(math.log(10)),
    "erf": _erf,
    "erfc": lambda x: 1 - _erf(x),
    "logaddexp": _logaddexp,
    "softplus": _softplus,
    "gelu": _gelu,
    "mish": lambda x, inplace=False: x * _softplus(x).tanh(),
    "elu": lambda x, alpha=1.0, inplace=False: torch.where(x > 0, x, x.new_tensor(alpha) * (x.exp() - 1)),
    "full_like": lambda x, value: torch.zeros_like(x) + x.new_tensor(value),
    "new_full": lambda x, shape, value: x.new_zeros(shape) + x.new_tensor(value),
}


class _Rewriting(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        name, options = getattr(function, "__name__", "").strip("_"), options or {}
        name = f"a{name[3:]}" if name.startswith("arc") else name
        like = next((a for a in arguments if isinstance(a, Tensor) and a.is_floating_point()), None)
        if like is None:
            return function(*arguments, **options)
        if name in _REWRITES and not {"dtype", "device"} & set(options):
            return _REWRITES[name](*arguments, **options)
        if name in _ARITHMETIC.split():
            is_clamp = name in ("clamp", "clip")  # it takes two numbers or two tensors

            def exact(value: Any) -> Any:
                return like.new_tensor(value) if isinstance(value, float | int if is_clamp else float) else value

            arguments = list(map(exact, arguments))
            options = {key: exact(value) if is_clamp else value for key, value in options.items()}
        return function(*arguments, **options)


class Portable(nn.Module):
    """Computes what `model` does, in other operations."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, points: Tensor) -> Tensor:
        with _Rewriting():
            return self.model(points)
