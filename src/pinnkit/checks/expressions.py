"""The error of any expression that `evaluate` takes, entry by entry."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnkit.checks.estimates import ErrorEstimate
from pinnkit.geometry import Points
from pinnkit.problem import Bound


def _entry(function: Callable[..., Any], index: int, /, **arguments: Tensor) -> Tensor:
    result = function(**arguments)
    results = result if isinstance(result, tuple | list) else [result]
    entry = torch.cat([part.reshape(len(part), -1) for part in results], dim=1)[:, index]
    if not entry.is_floating_point():
        raise TypeError("A comparison or a count has no error estimate. Ask for that of the quantity in it.")
    return entry


def errors_of(estimate: ErrorEstimate, expression: Bound, points: Points, values: np.ndarray) -> np.ndarray:
    """`(2, N, entries)`: the signed error and the size of the rest, for `(N, entries)` values. NaN where those are."""
    errors, rows = np.full((2, *values.shape), np.nan), ~np.isnan(values).all(axis=1)
    if expression.is_known or not rows.any():
        return 0 * values + np.zeros((2, 1, 1))
    for index in range(values.shape[1]):
        entry = replace(expression, function=partial(_entry, expression.function, index))
        errors[:, rows, index] = estimate.at(entry, points[rows])
    errors[1] = np.hypot(errors[1], np.finfo(float).eps * values)
    return errors
