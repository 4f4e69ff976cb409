"""The error of any scalar expression at any points: from the error equation, or from the posterior of a fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnkit.checks.enrichment import enrichment
from pinnkit.checks.error_equation import Correction, ErrorEquation
from pinnkit.geometry import Points
from pinnkit.inference.posterior import Posterior
from pinnkit.model import FieldModel, Model, Size, Window, chunks
from pinnkit.objective import expression_batch, unit_size
from pinnkit.pieces import has_pieces, obstacle_to_pieces
from pinnkit.problem import Bound, Constraint, Part, Problem


def corrections_by_window(
    problem: Problem, model: Model, rng: np.random.Generator, richness: float
) -> Iterator[Correction]:
    previous, earlier = None, None
    spreads = {field: 0.1 * float(b.scale[i]) for b in model.windows[0].branches for i, field in enumerate(b.fields)}
    for own, (start, stop) in zip(model.windows, pairwise(model.edges), strict=True):
        window = Window(problem, start, stop, previous, spreads).problem
        if earlier is not None:
            window.constraints = tuple(_corrected(problem, c, earlier) for c in window.constraints)
        correction = ErrorEquation(window, own, rng, richness).correction()
        if earlier is not None:  # what an earlier window hides stays in the later ones
            hidden = {field: max(size, earlier.hidden[field]) for field, size in correction.hidden.items()}
            correction = replace(correction, hidden=hidden)
        previous, earlier = own, correction
        yield correction


def _target(problem: Problem, part: Part, earlier: Correction, **coordinates: np.ndarray) -> np.ndarray:
    assert part.target is not None
    error = earlier.at(part.expressions[0], Points.inside(problem.axes.join(coordinates)[0]))[:, 0]
    return part.target.function(**coordinates).cpu().numpy() - error


def _corrected(problem: Problem, constraint: Constraint, earlier: Correction) -> Constraint:
    """A window starts from the values of the one before. The truth is those less their error."""
    if constraint.kind != "initial":
        return constraint
    parts = [
        replace(part, target=Bound(partial(_target, problem, part, earlier), part.target.arguments))
        for part in constraint.parts
        if part.target
    ]
    return replace(constraint, parts=parts)


def with_gradients[Function: Callable](function: Function) -> Function:
    """Lets a function differentiate, even when the user calls it under `no_grad` or in inference mode."""
    return torch.inference_mode(False)(torch.enable_grad()(function))


@dataclass(frozen=True)
class FromResiduals:
    """One correction for the model, or for each of its time windows."""

    model: Model
    corrections: list[Correction]
    method = "the linearised error equation"

    @staticmethod
    def of(problem: Problem, model: Model, rng: np.random.Generator, richness: float) -> "FromResiduals":
        if model.edges:
            return FromResiduals(model, list(corrections_by_window(problem, model, rng, richness)))
        if has_pieces(model.windows[0]) and not obstacle_to_pieces(problem):
            return FromResiduals(model, [enrichment(problem, model.windows[0], rng, richness)])
        return FromResiduals(model, [ErrorEquation(problem, model.windows[0], rng, richness).correction()])

    @with_gradients
    def at(self, expression: Bound, points: Points) -> tuple[np.ndarray, np.ndarray]:
        signed, rest = np.full((2, len(points)), np.nan)
        for model, rows in self.model.owners(points.coordinates):
            correction = self.corrections[self.model.windows.index(model)]
            for own in (rows[chunk] for chunk in chunks(len(rows))):
                draws = correction.at(expression, points[own])
                signed[own] = draws[:, 0]
                noise = np.sqrt(np.mean(draws[:, 1:] ** 2, axis=1))
                rest[own] = np.hypot(noise, _hidden_in(correction, model, expression, points[own]))
        return signed, rest


def _hidden_in(correction: Correction, model: FieldModel, expression: Bound, points: Points) -> np.ndarray:
    """What the unexplained residual may do to an expression. A derivative of the equations' order gets all of it."""
    problem, total = correction.problem, np.zeros(len(points))
    for quantity, (_, slopes) in expression_batch(problem, model, expression, points).sensitivities()[1].items():
        if quantity.of_field:
            field, share = quantity.owner, min(quantity.order() / max(problem.order(quantity.owner), 1), 1)
            whole = max(correction.unexplained * correction.sizes[field].spread, correction.hidden[field])
            sizes = correction.sizes | {field: Size(0.0, correction.hidden[field] ** (1 - share) * whole**share)}
            slope = slopes.abs().reshape(len(points), -1).sum(dim=1).cpu().numpy()
            total += slope * unit_size(problem, quantity, sizes)
    return total


@dataclass(frozen=True)
class FromReadings:
    posterior: Posterior
    method = "the spread of the smooth fields that fit the readings equally well"

    @with_gradients
    def at(self, expression: Bound, points: Points) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(len(points)), self.posterior.std(expression, points)


# `at` gives the part of the error whose sign is known, and the size of the rest.
ErrorEstimate = FromResiduals | FromReadings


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
