"""The error of any scalar expression at any points: from the error equation, or from the posterior of a fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from pinnkit.checks.error_equation import Correction, ErrorEquation
from pinnkit.checks.windows import corrections_by_window
from pinnkit.geometry import Points
from pinnkit.inference.posterior import Posterior
from pinnkit.model import FieldModel, Model, Size, chunks
from pinnkit.objective import expression_batch, unit_size
from pinnkit.problem import Bound, Problem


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
