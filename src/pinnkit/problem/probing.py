"""Trying a function on made-up values, to catch mistakes before training."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pinnkit.geometry import Points, call_in_double, try_in_double
from pinnkit.problem.binding import Bound, Values, known_value
from pinnkit.problem.names import Names

_COUNT = 23
_SHUFFLED_PART = [7, 2, 19, 11, 0, 16, 5]


class _RefuseAutograd(TorchFunctionMode):
    """Fields reach a function cut loose from the coordinates, so autograd there would give zero or fail."""

    def __init__(self, arguments: dict[str, Tensor]) -> None:
        super().__init__()
        self.names = {id(value): name for name, value in arguments.items()}

    def __torch_function__(self, function: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.autograd.grad:
            field, axis = self.names.get(id(args[0][0]), "u"), self.names.get(id(args[1][0]), "x")
            name = field + axis if "_" in field else f"{field}_{axis}"
            raise ValueError(
                f"torch.autograd.grad is not available inside a function. Add a parameter named {name} "
                "instead, and pinnkit passes that derivative."
            )
        return function(*args, **(kwargs or {}))


def _made_up_values(bound: Bound, names: Names, points: Points) -> Values:
    generator = torch.Generator().manual_seed(0)
    points = points[torch.randperm(_COUNT, generator=generator).numpy() * len(points) // _COUNT]
    values = {}
    for quantity in bound.arguments.values():
        if quantity.is_known:
            values[quantity] = torch.tensor(known_value(quantity, names, points))
        else:
            values[quantity] = 0.3 + 0.6 * torch.rand(quantity.shape(_COUNT), generator=generator, dtype=torch.float64)
            values[quantity] = values[quantity].requires_grad_() * 1  # not a leaf, as in training
    return values


def _first_call(bound: Bound, values: Values) -> tuple[Tensor, ...]:
    """Call the function, and switch it to NumPy-tolerant tensors or a guard on its precision if it needs them."""
    versions = [value._version for value in values.values()]
    arguments = {name: values[quantity] for name, quantity in bound.arguments.items()}
    try:
        with warnings.catch_warnings(), _RefuseAutograd(arguments):
            warnings.filterwarnings("error", message="__array")  # NumPy's complaint on meeting a tensor
            results, needs_double = try_in_double(partial(bound, values))
    except (TypeError, RuntimeError, DeprecationWarning):
        bound.uses_numpy = True
        results, needs_double = try_in_double(partial(bound, values))
    if versions != [value._version for value in values.values()]:
        raise ValueError("The function changes a parameter in place. Write u = u + 1, not u += 1.")
    if needs_double:  # the guard costs time at each operation, so other functions go without
        bound.function = partial(call_in_double, bound.function)
    return results


def probe(bound: Bound, names: Names, points: Points, *, is_residual: bool = True) -> int:
    """Check that a function is pointwise and well shaped, and return how many results it has."""
    with torch.device("cpu"), torch.inference_mode(False), torch.enable_grad():
        values = _made_up_values(bound, names, points)
        results = _first_call(bound, values)
        for result in results:
            if (result.shape if is_residual else result.shape[:1]) != (_COUNT,) or _COUNT in result.shape[1:]:
                shape = str(tuple(result.shape)).replace(str(_COUNT), "N")
                raise ValueError(
                    f"The function returned shape {shape} for N points, and must return (N,). Its "
                    "parameters are (N,) already, so drop any [:, None] or mean(); return a system as a tuple."
                )
            if is_residual and result.dtype == torch.bool:
                raise ValueError("The function returned a comparison. Return the left side minus the right side.")
            if is_residual and (result.is_complex() or not result.requires_grad):
                raise ValueError(
                    "The function's result is not a real, differentiable expression of a field or an unknown. "
                    "Use torch operations, without detach(); state a complex field as two real ones."
                )
        part = bound({quantity: value[_SHUFFLED_PART] for quantity, value in values.items()})
        for whole, again in zip(results, part, strict=True):
            _require_same(again, whole[_SHUFFLED_PART])
    return len(results)


def probe_known(compute: Callable[[Points], np.ndarray], points: Points) -> None:
    """Check that functions of the point alone, which `compute` gives as rows, are pointwise."""
    part = np.argsort(points.coordinates.sum(axis=1))[len(points) // 4 : len(points) // 2]
    whole = torch.from_numpy(compute(points)[:, part])
    if len(part):
        _require_same(torch.from_numpy(compute(points[part])), whole)


def _require_same(again: Tensor, expected: Tensor) -> None:
    again, expected = again.detach().double(), expected.detach().double()
    margin = 1e-12 * float(expected.nan_to_num(0, 0, 0).abs().max())
    if again.shape != expected.shape or not torch.allclose(again, expected, 1e-6, margin, equal_nan=True):
        raise ValueError(
            "The function couples points: its value at one point changes with the others. It must be "
            "pointwise, so remove any mean, sum, shift or random draw over the points."
        )
