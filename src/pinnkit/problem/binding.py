"""Binding a user's function to the quantities that its parameter names ask for."""

import numbers
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from pinnkit.geometry import DeviceGuard, Points, call_on_arrays, parameter_defaults, unknown_name
from pinnkit.problem import symbolic
from pinnkit.problem.names import Names, Quantity

_TORCH_NAMES = {"power": "pow", "equal": "eq"}
Values = Mapping[Quantity, Tensor]

# What torch and NumPy say of common slips, and the remedy.
_SLIPS = (
    (
        "converted to (Python )?[sS]calar",
        "The function gets all points at once: use np.sin or torch.sin, not math.sin.",
    ),
    ("more than one (element|value) is ambiguous", "The function gets all points at once: use where(), not if."),
    ("bitwise_xor", "Write a power as x**2, not x^2."),
)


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


class ProblemError(ValueError):
    """A mistake in the statement of a problem."""


@contextmanager
def blame(term: str) -> Iterator[None]:
    """Make any failure of the user's input name its term."""
    try:
        yield
    except ProblemError:
        raise
    except Exception as error:
        cause = "" if isinstance(error, ValueError | TypeError) else f"{type(error).__name__}: "
        remedy = next((f"{remedy} " for signs, remedy in _SLIPS if re.search(signs, str(error))), "")
        raise ProblemError(f"Term {term!r}: {remedy}{cause}{error}") from error


def identity(value: Tensor) -> Tensor:
    return value


def known_value(quantity: Quantity, names: Names, points: Points) -> np.ndarray:
    """A coordinate or the normal, in the shape that a user's function receives."""
    if quantity.kind == "normal":
        return points.normals[:, list(quantity.columns)]
    return points.coordinates[:, names.axes[quantity.owner]]


@dataclass
class Bound:
    """A function with the quantity behind each of its parameters."""

    function: Callable[..., Any]
    arguments: dict[str, Quantity]
    uses_numpy: bool = False
    guard: DeviceGuard = field(default_factory=DeviceGuard, compare=False, repr=False)

    @property
    def is_known(self) -> bool:
        """Whether it is a function of the point alone."""
        return all(quantity.is_known for quantity in self.arguments.values())

    @property
    def uses_normal(self) -> bool:
        return any(quantity.kind in ("normal", "normal_derivative") for quantity in self.arguments.values())

    def __call__(self, values: Values) -> tuple[Tensor, ...]:
        """The function's results, as a tuple of tensors."""
        arguments = {name: values[quantity] for name, quantity in self.arguments.items()}
        if self.uses_numpy:
            arguments = {name: value.as_subclass(BridgeTensor) for name, value in arguments.items()}
        device = next(iter(arguments.values())).device if arguments else "cpu"
        result = self.guard(device, partial(self.function, **arguments))
        results = tuple(result) if isinstance(result, tuple | list) else (result,)
        for item in results or (result,):
            if not isinstance(item, Tensor):
                raise TypeError(
                    f"The function returned {type(item).__name__}. Return a tensor of shape (N,) that is "
                    "computed from its parameters, or a tuple of them for a system."
                )
        if self.uses_numpy or any(item.device != device for item in results):
            results = tuple(item.as_subclass(Tensor).to(device) for item in results)
        return tuple(item[:, 0] if item.shape[1:] == (1,) else item for item in results)

    def at(self, names: Names, points: Points) -> np.ndarray:
        """The `(N,)` values of a function of the point alone."""
        arrays = {name: known_value(quantity, names, points) for name, quantity in self.arguments.items()}
        return call_on_arrays(self.function, arrays, len(points), self.guard)


def bind(function: Any, names: Names) -> Bound:
    """Bind a function, a number, a SymPy expression, or the name of a quantity."""
    if symbolic.is_symbolic(function):
        function = symbolic.function(function)
    if isinstance(function, str):
        if not function.isidentifier():
            raise ValueError(f"{function!r} is not a name. Write a function, as in lambda u_t, u_xx: u_t - u_xx.")
        if (quantity := names.parse(function)) is None:
            raise ValueError(unknown_name(function, names.offered(), "name"))
        return Bound(identity, {"value": quantity})
    if isinstance(function, numbers.Real) or (isinstance(function, Tensor | np.ndarray) and function.ndim == 0):
        return Bound(partial(float, float(function)), {})
    if not callable(function):
        raise TypeError(
            f"Expected a function or a number; got {type(function).__name__}. "
            "Give values at listed points with pk.Observations."
        )
    symbolic.require_current_point(symbolic.calls_in(function), names)
    arguments = {}
    for name, has_default in parameter_defaults(function).items():
        if (quantity := names.parse(name)) is not None:
            arguments[name] = quantity
        elif not has_default:
            constants = "Give a known constant a default value, and list one that is to be found in unknowns=."
            raise ValueError(f"{unknown_name(name, names.offered())} {constants}")
    return Bound(function, arguments)
