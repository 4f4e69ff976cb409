"""All that a user stated in a problem, as text and numbers that do not depend on how pinnkit samples or solves it."""

import numbers
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnkit.geometry import Domain, OneDevice, Place, Points
from pinnkit.io.operations import made_up, operations
from pinnkit.io.settings import describe_domain
from pinnkit.problem import Problem, bind, is_symbolic, known_value
from pinnkit.problem.captured import captured, unchanged
from pinnkit.sampling import Sampler

_POINTS = 257
_SIFTED_BY = ("source", "parent", "parts", "places", "domain", "predicate")


def statement(problem: Problem) -> Iterator[str | np.ndarray]:
    fields, unknowns = ({name: _options(own) for name, own in d.items()} for d in (problem.fields, problem.unknowns))
    # Tables and listed points count as they were read, whatever held them.
    terms = [(type(term).__name__, _options(term, "table", "sigma", "points")) for term in problem.terms]
    points = [(c.count, c.fixed and c.fixed.coordinates) for c in problem.constraints if c.count or c.fixed]
    readings = [(c.readings.values, c.readings.sigma) for c in problem.constraints if c.readings]
    return _flattened([problem.domain, problem.zone, fields, unknowns, terms, points, readings], problem)


def _options(item: Any, *but: str) -> dict[str, Any]:
    """Those that are set, so that a release may add one."""
    return {k: v for k, v in sorted(vars(item).items()) if v is not None and v is not False and k not in but}


def _flattened(item: Any, problem: Problem) -> Iterator[str | np.ndarray]:
    if isinstance(item, numbers.Real):
        yield from ("#", np.array(float(item)))
    elif isinstance(item, np.ndarray | np.generic | Tensor):
        array = item.detach().cpu().to_dense().numpy() if isinstance(item, Tensor) else np.asarray(item)
        yield from (f"#{array.shape or ''}", np.stack([array.real, array.imag]) if np.iscomplexobj(array) else array)
    elif isinstance(item, Domain):
        yield from _flattened(describe_domain(item), problem)
    elif isinstance(item, Place):
        # The blocks that its points are drawn from, and the shapes and tests that sift them.
        blocks = [(chart.low, chart.high) for chart in item.charts]
        yield from _flattened([blocks, *(getattr(item, name, None) for name in _SIFTED_BY)], problem)
    elif isinstance(item, Sampler):
        yield from _flattened([type(item).__name__, _options(item)], problem)
    elif is_symbolic(item) or callable(item):
        yield from _flattened(_of_function(item, problem), problem)
    elif isinstance(item, Mapping | list | tuple):
        yield "("
        for part in item.items() if isinstance(item, Mapping) else item:
            yield from _flattened(part, problem)
        yield ")"
    else:
        yield str(item)


def _of_function(function: Any, problem: Problem) -> list[Any]:
    """Its operations or, if it computes outside torch, the numbers that it can reach and some of its values."""
    bound, names, points = bind(function, problem.names), problem.names, _points(problem.domain)
    arrays = {
        q: known_value(q, names, points) if q.is_known else made_up(q.shape(_POINTS), sum(name.encode()))
        for name, q in bound.arguments.items()
    }
    with torch.device("cpu"), torch.no_grad(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        tensors = {quantity: torch.tensor(array) for quantity, array in arrays.items()}
        with OneDevice("cpu"):  # beneath the recorder, so that the steps are the same wherever a tensor lives
            if steps := operations(bound.function, {name: tensors[q] for name, q in bound.arguments.items()}):
                return steps
        before, values, bound.uses_numpy = captured(bound.function), None, True
        with suppress(Exception):  # it may hold only on its own place, as a table does
            values = bound.at(names, points) if bound.is_known else bound(tensors)
    return [list(bound.arguments), unchanged(before, captured(bound.function)), values]


def _points(domain: Domain) -> Points:
    low = np.where(np.isfinite(domain.low), domain.low, np.minimum(domain.high, 1) - 2)
    high = np.where(np.isfinite(domain.high), domain.high, low + 2)
    unit = np.column_stack([made_up((_POINTS,), column) for column in range(domain.axes.width)])
    return Points(low + unit * (high - low), unit[::-1])
