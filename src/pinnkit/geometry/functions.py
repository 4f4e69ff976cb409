"""Reading a user's function by its parameter names, and calling it on coordinates."""

import difflib
import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from pinnkit.geometry.axes import as_floats
from pinnkit.geometry.precision import call_in_double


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


def call_on_arrays(function: Callable[..., Any], arrays: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    """One value per point from a function that is written with either NumPy or torch."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.filterwarnings("error", message="__array")  # NumPy's complaint on meeting a tensor
            result = call_in_double(function, **{name: array.copy() for name, array in arrays.items()})
    except (TypeError, AttributeError, RuntimeError, DeprecationWarning):  # how torch rejects an array
        with torch.device("cpu"):
            result = call_in_double(
                function, **{name: torch.from_numpy(array.copy()) for name, array in arrays.items()}
            )
    if result is None:
        raise TypeError("The function returned None. Add a return statement.")
    values = as_floats(result)
    if values.shape not in ((), (1,), (count,), (count, 1)):
        raise ValueError(
            f"The function returned shape {values.shape} for {count} points. Return one value per point, shape (N,)."
        )
    return np.broadcast_to(values.reshape(-1), (count,)).copy()
