"""A user's function as data: a list of mathematical operations that can be differentiated, saved and loaded."""

import math
import numbers
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

_ARITHMETIC = ("add", "sub", "mul", "truediv", "pow", "mod")
_BINARY = (*_ARITHMETIC, "matmul", "and", "or")
_OTHER_OPERATORS = ("neg", "pos", "invert", "lt", "le", "gt", "ge", "eq", "ne", "getitem")
_FUNCTIONS = (
    "abs sign sqrt square exp expm1 log log1p log2 log10 sin cos tan sinh cosh tanh sinc sigmoid erf erfc hypot "
    "asin acos atan atan2 asinh acosh atanh arcsin arccos arctan arctan2 arcsinh arccosh arctanh "
    "floor ceil logaddexp logical_and logical_or logical_not logical_xor "
    "minimum maximum clamp clip where sum prod mean norm stack ones_like zeros_like full_like"
)
# Nothing else can be called, so a formula from a file runs no code of its own.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, f"__{name}__") for name in (*_BINARY, *_OTHER_OPERATORS)},
    **{name: getattr(torch, name) for name in _FUNCTIONS.split()},
    "softplus": torch.nn.functional.softplus,
}
_SYNONYMS = {
    **{"subtract": "sub", "multiply": "mul", "divide": "truediv", "div": "truediv", "power": "pow", "negative": "neg"},
    **{"absolute": "abs", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"},
    **{"equal": "eq", "not_equal": "ne", "linalg_norm": "norm", "special_erf": "erf", "special_erfc": "erfc"},
}
# These would refuse a number, or take it as float32.
_OF_TENSORS = ("where", "minimum", "maximum", "hypot", "atan2", "arctan2", "logaddexp")
_OPTIONS = {"axis": "dim", "dim": "dim", "min": "min", "max": "max"}


class Symbol:
    """Stands for a tensor, and notes each operation on it in `steps`."""

    def __init__(self, steps: list[list[Any]], index: int) -> None:
        self._steps, self._index = steps, index

    def _apply(self, name: str, *arguments: Any, **options: Any) -> "Symbol":
        name = _SYNONYMS.get(name, name)
        if name not in _OPERATIONS or not set(options) <= set(_OPTIONS):
            raise TypeError(
                f"{name}{tuple(options) or ''} cannot be part of an exact condition or a transform. Use arithmetic "
                "and elementary functions of torch or NumPy, or state the condition without exact=True."
            )
        self._steps.append([name, _encoded(arguments), {_OPTIONS[key]: _encoded(v) for key, v in options.items()}])
        return Symbol(self._steps, len(self._steps) - 1)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._apply, name, self)

    def __bool__(self) -> bool:
        raise TypeError("A formula cannot branch on its values. Use torch.where or numpy.where.")

    def __abs__(self) -> "Symbol":
        return self._apply("abs", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> "Symbol":
        return self._apply(ufunc.__name__ if method == "__call__" else method, *arguments, **options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "Symbol":
        return self._apply(function.__name__, *arguments, **options)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), options: Any = None) -> "Symbol":
        flat = [item for argument in arguments for item in (argument if isinstance(argument, list) else [argument])]
        symbol = next(item for item in flat if isinstance(item, Symbol))
        return symbol._apply(function.__name__.strip("_"), *arguments, **(options or {}))


for _name in (*_BINARY, *_OTHER_OPERATORS):
    setattr(Symbol, f"__{_name}__", lambda self, *others, name=_name: self._apply(name, self, *others))
for _name in _BINARY:
    setattr(Symbol, f"__r{_name}__", lambda self, other, name=_name: self._apply(name, other, self))


def _is_mask(value: Any) -> bool:
    return isinstance(value, Tensor) and not value.is_floating_point()


def _encoded(value: Any) -> Any:
    if isinstance(value, Symbol):
        return {"step": value._index}
    if isinstance(value, list | tuple):
        return [_encoded(item) for item in value]
    if isinstance(value, slice):
        return {"slice": [value.start, value.stop, value.step]}
    if isinstance(value, Tensor | np.ndarray | np.generic):
        return {"array": value.tolist()} if value.ndim else value.item()
    if value is None or isinstance(value, numbers.Real):
        return value
    if value is Ellipsis:
        return {"ellipsis": True}
    raise TypeError(f"A formula takes numbers and arrays; got {value!r}.")


@dataclass(frozen=True)
class Formula:
    """A function of `(N, inputs)` values with `(N,)` results. Its first steps stand for the inputs."""

    inputs: int
    steps: Sequence[Sequence[Any]]

    def __post_init__(self) -> None:
        if strangers := {step[0] for step in self.steps[self.inputs :]} - set(_OPERATIONS):
            raise ValueError(f"A formula holds the unknown operation {min(strangers)!r}.")

    @staticmethod
    def trace(function: Callable[..., Any], inputs: int) -> "Formula":
        steps: list[list[Any]] = [["input", [], {}] for _ in range(inputs)]
        symbols = [Symbol(steps, index) for index in range(inputs)]
        symbols[0].zeros_like() + function(*symbols)  # the last step, which has the shape of a column
        return Formula(inputs, steps)

    def __call__(self, values: Tensor) -> Tensor:
        results = list(values.unbind(dim=-1))

        def decoded(item: Any) -> Any:
            if isinstance(item, list):
                return tuple(map(decoded, item))
            if not isinstance(item, dict):
                return item
            if "step" in item:
                return results[item["step"]]
            if "array" in item:
                return torch.tensor(item["array"], dtype=values.dtype, device=values.device)
            return slice(*item["slice"]) if "slice" in item else ...

        for name, arguments, options in self.steps[self.inputs :]:
            given = decoded(arguments)
            if name in _OF_TENSORS:
                given = [item if isinstance(item, Tensor) else values.new_full((), item) for item in given]
            elif name in _ARITHMETIC and not all(isinstance(item, Tensor) for item in given):
                # A comparison times a number would be float32.
                given = [item.to(values.dtype) if _is_mask(item) else item for item in given]
            results.append(_OPERATIONS[name](*given, **{key: decoded(item) for key, item in options.items()}))
        return results[-1]

    @cached_property
    def is_affine(self) -> bool:
        """Whether it is a + b × its last input, where a and b depend on the others alone."""
        degrees = [0.0] * (self.inputs - 1) + [1.0]

        def degree(item: Any) -> float:
            if isinstance(item, list):
                return max(map(degree, item), default=0)
            return degrees[item["step"]] if isinstance(item, dict) and "step" in item else 0

        for name, arguments, options in self.steps[self.inputs :]:
            own = [degree(item) for item in (*arguments, *options.values())]
            if name == "mul":
                degrees.append(sum(own))
            elif name in ("add", "sub", "neg", "pos") or (name == "truediv" and not own[1]):
                degrees.append(max(own))
            else:
                degrees.append(math.inf if any(own) else 0)
        return degrees[-1] <= 1
