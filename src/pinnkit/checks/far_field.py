"""Whether a solution holds far out on an unbounded axis, where its fields have levelled off.

The error equation reaches some way. Beyond it, a smooth change of a field by its spread has derivatives of about
spread / dⁿ at a distance d. A residual over the terms that those would give is the relative error that it causes.
"""

from collections.abc import Iterator

import numpy as np
import torch

from pinnkit.checks.estimates import ErrorEstimate
from pinnkit.checks.measure import Measure, reaches
from pinnkit.geometry import Points
from pinnkit.model import FieldModel, Model
from pinnkit.objective import Batch
from pinnkit.problem import Constraint, Feature, Problem, bind, position, quietly

# In spreads: how far a feature can be followed, how far the error equation is read, and the decades beyond that.
_FURTHEST_FEATURE, _END_OF_ESTIMATE = 10.0, 30.0
_DISTANCES = 10.0 ** np.arange(1.5, 8)
_POINTS = 24

Shell = tuple[np.ndarray, np.ndarray]  # points, and the relative errors there


def feature_too_far(problem: Problem) -> Feature | None:
    for feature in problem.features:
        centres = np.where(np.isfinite(feature.widths), feature.centres, problem.centre)
        if reaches(problem, centres).min() > _FURTHEST_FEATURE:
            return feature
    return None


def _relative_residuals(
    problem: Problem, model: FieldModel, constraint: Constraint, points: Points, spreads: dict[str, float]
) -> np.ndarray:
    residuals, sensitivities = Batch(model, constraint, points).sensitivities()
    lengths = np.maximum(np.abs(points.coordinates - problem.centre), problem.spread) / 2
    terms = torch.zeros_like(residuals)
    for quantity, (_, slopes) in sensitivities.items():
        if quantity.of_field and max(quantity.columns, default=0) < problem.axes.width:
            own = lengths[:, list(quantity.columns)]
            length = own.prod(axis=1) if quantity.kind == "derivative" else own.min(axis=1) ** quantity.order()
            terms += slopes.abs().reshape(*terms.shape, -1).sum(dim=-1) * model.tensor(spreads[quantity.owner] / length)
    return (residuals / terms).nan_to_num(0, 0, 0).abs().amax(dim=0).cpu().numpy()


def _by_residuals(
    problem: Problem, model: Model, spreads: dict[str, float], rng: np.random.Generator
) -> Iterator[Shell]:
    endless = problem.domain.is_endless
    for constraint in (c for c in problem.constraints if c.kind in ("equation", "boundary", "initial")):
        points = problem.sample(_POINTS, rng, constraint.place)
        varies = endless & (points.coordinates != points.coordinates[:1]).any(axis=0)
        if constraint.term.weight == 0 or not (varies.any() and np.isfinite(points.coordinates).all()):
            continue
        offsets = (points.coordinates - problem.centre) * varies
        reach = np.abs(offsets / problem.spread).max(axis=1, keepdims=True)
        for distance in _DISTANCES:
            moved = points.coordinates + offsets * (distance * 10 ** rng.uniform(-0.5, 0.5, reach.shape) / reach - 1)
            if not len(shell := Points(moved, points.normals)[constraint.place.contains(moved)]):
                continue
            try:
                with quietly():
                    errors = np.zeros(len(shell))
                    for window, rows in model.owners(shell.coordinates):
                        errors[rows] = _relative_residuals(problem, window, constraint, shell[rows], spreads)
            except ValueError:  # the user's function is not defined so far out
                break
            yield shell.coordinates, errors


def _by_estimate(
    measure: Measure, estimate: ErrorEstimate, spreads: dict[str, float], rng: np.random.Generator
) -> Iterator[Shell]:
    problem = measure.problem
    for field in problem.fields:
        points = problem.sample(512, rng, problem.region(field))
        distances = reaches(problem, points.coordinates)
        if len(outer := points[(distances > measure.reach) & (distances < _END_OF_ESTIMATE)]):
            errors = estimate.at(bind(field, problem.names), outer)[0] / spreads[field]
            yield outer.coordinates, np.abs(np.nan_to_num(errors))


def far_error(measure: Measure, estimate: ErrorEstimate, rng: np.random.Generator) -> tuple[float, str]:
    """The largest relative error in any shell beyond the measured range, and where it first comes near that."""
    problem, result = measure.problem, measure.result
    spreads = {f: max(result.review.sizes[f].spread, own.variation(own.values)) for f, own in measure.samples.items()}
    shells = [*_by_estimate(measure, estimate, spreads, rng), *_by_residuals(problem, result.model, spreads, rng)]
    sizes = [float(np.mean(errors**2) ** 0.5) for _, errors in shells]
    if not (largest := max(sizes, default=0.0)):
        return 0.0, ""
    points, errors = next(shell for shell, size in zip(shells, sizes, strict=True) if size >= largest / 3)
    worst, endless = points[errors.argmax()], problem.domain.is_endless
    return largest, (
        f"Far out, as at {position(problem.axes.labels, worst, endless, np.abs(worst))}, the error is about "
        f"{largest:.0e}. A network levels off far out: solve for a field that does, cut the axis short, or set zone=."
    )
