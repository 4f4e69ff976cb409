"""Watching a user's function for the operations that can make a narrow feature.

A comparison, a division or an exponential changes fast only where its argument is near zero. That argument, the
*level*, is itself slow: t − 0.005 and −(x − a)²/w² show where they vanish from anywhere, however narrow the feature.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_MOST_LEVELS = 128
_MOST_KNOTS = 16

_COMPARISONS = {"lt", "le", "gt", "ge", "less", "less_equal", "greater", "greater_equal"}
_COMPARISONS |= {"eq", "ne", "equal", "not_equal", "isclose"}
_COMPARISONS |= {"maximum", "minimum", "fmax", "fmin", "max", "min", "clip", "clamp", "clamp_min", "clamp_max"}
_BREAK_AT_ZERO = {"abs", "absolute", "fabs", "sign", "sgn", "heaviside", "relu", "sqrt", "rsqrt", "cbrt", "reciprocal"}
_BREAK_AT_ZERO |= {"log", "log2", "log10", "rdiv", "rtruediv"}
_DIVISIONS = {"div", "divide", "true_divide", "truediv"}
_DISTANCES = {"hypot", "norm", "linalg_norm", "linalg_vector_norm"}
_REMAINDERS = {"remainder", "mod", "fmod", "floor_divide", "floordiv"}
_OF_UNIT_WIDTH = {"exp", "exp2", "expm1", "tanh", "cosh", "sinh", "sigmoid", "expit", "erf", "erfc", "ndtr", "sinc"}
_OF_UNIT_WIDTH |= {"atan", "arctan", "asinh", "arcsinh", "softplus"}
_TABLES = {"interp", "searchsorted", "digitize", "bucketize"}
_OTHERS = {"pow", "power", "float_power", "rpow", "floor", "ceil", "trunc", "frac", "round", "rint"}
_WATCHED = _COMPARISONS | _BREAK_AT_ZERO | _DIVISIONS | _DISTANCES | _REMAINDERS | _OF_UNIT_WIDTH | _TABLES | _OTHERS


def _levels_of(name: str, inputs: list[np.ndarray], result: Any) -> Iterator[np.ndarray]:
    first, second = inputs[0], inputs[min(1, len(inputs) - 1)]
    if name in _COMPARISONS:
        yield from (first - other for other in inputs[1:])
    elif name in _BREAK_AT_ZERO | _OF_UNIT_WIDTH | {"rpow"}:
        yield first
    elif name in _DIVISIONS:
        yield second
    elif name in _DISTANCES:
        yield result
    elif name in _REMAINDERS:
        yield np.sin(np.pi * first / second)
    elif name in _TABLES:
        yield from _distances_to_knots(name, inputs)
    elif "pow" in name:
        if second.size > 1:
            yield second
        elif second < 0 or second % 1 or second > 8:
            yield first - (second > 8)  # a high power rises steeply at one
    else:
        yield np.cos(np.pi * first) if name in ("round", "rint") else np.sin(np.pi * first)


def _distances_to_knots(name: str, inputs: list[np.ndarray]) -> Iterator[np.ndarray]:
    """For a table, the knots at which the slope changes most, or which lie closest together."""
    values, knots = inputs[1::-1] if name == "searchsorted" else inputs[:2]
    slopes = (np.diff(inputs[2]) if name == "interp" else 1) / np.diff(knots).clip(1e-300)
    bends = np.abs(np.diff(slopes, prepend=0, append=0))
    yield from (values - knot for knot in knots[np.argsort(-bends, kind="stable")[:_MOST_KNOTS]])


class LevelWatcher(TorchFunctionMode):
    """Collects the levels of one call on `count` points: from torch while it is entered, and from `watched` arrays.

    `units` says of each whether its function varies over a range of about one, as exp and tanh do. The levels are
    either those `of_fields` or those of the coordinates alone.
    """

    def __init__(self, count: int, of_fields: bool) -> None:
        super().__init__()
        self.count, self.of_fields = count, of_fields
        self.levels: list[np.ndarray] = []
        self.units: list[bool] = []

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        name = getattr(function, "__name__", "").strip("_").removeprefix("special_")
        if name in ("numpy", "array"):
            return self.watched(result)
        self.note(name, [*args, *(kwargs[key] for key in ("min", "max") if key in (kwargs or ()))], result)
        return result

    def watched(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        view = value.view(_WatchedArray)
        view.watcher = self
        return view

    def note(self, name: str, arguments: list[Any], result: Any) -> None:
        if name not in _WATCHED or len(self.levels) >= _MOST_LEVELS:
            return
        deciding = arguments[1:2] if name in _DIVISIONS else arguments
        if any(isinstance(item, Tensor) and item.requires_grad for item in deciding) != self.of_fields:
            return
        kinds = Tensor | np.ndarray | np.number | float | int
        numeric = [item for item in arguments if isinstance(item, kinds)]
        inputs = list(map(_as_array, arguments[: 2 + (name == "interp")] if name in _TABLES else numeric))
        if not inputs or not isinstance(result, Tensor | np.ndarray) or self.count not in result.shape:
            return
        for level in _levels_of(name, inputs, _as_array(result)):
            if self.count in level.shape:
                rows = np.moveaxis(level, level.shape.index(self.count), -1).reshape(-1, self.count)
                rows = rows[: _MOST_LEVELS - len(self.levels)]
                self.levels += list(rows.copy())
                self.units += [name in _OF_UNIT_WIDTH] * len(rows)


def _as_array(value: Any) -> np.ndarray:
    if isinstance(value, Tensor):
        with torch._C.DisableTorchFunction():
            value = value.detach().cpu().numpy()
    return np.real(np.asarray(value)).astype(float, copy=False)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    return value.view(np.ndarray) if isinstance(value, _WatchedArray) else value


class _WatchedArray(np.ndarray):
    """An array that reports NumPy's operations on it, and passes that habit on to their results."""

    watcher: LevelWatcher

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, _WatchedArray):
            self.watcher = source.watcher

    def _apply(self, function: Callable, name: str, arguments: Any, options: dict[str, Any]) -> Any:
        arguments = _plain(arguments)
        result = function(*arguments, **{key: _plain(value) for key, value in options.items()})
        self.watcher.note(name, list(arguments), result)
        return self.watcher.watched(result)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
        return self._apply(getattr(ufunc, method), ufunc.__name__ * (method == "__call__"), arguments, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return self._apply(function, function.__name__, arguments, options)
