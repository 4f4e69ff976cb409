"""What limits the accuracy of a solution, where it is, and what would help."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from pinnkit.geometry.axes import TIME
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.problem import Problem
from pinnkit.problem.scan.feature import Feature, position
from pinnkit.problem.scan.grading import local_lengths
from pinnkit.training.batch import Batch

_NEAR = 0.1  # of a column's spread

_SHOCK = (
    "With no diffusion a jump or shock stays sharp, which no smooth network can follow: add a small viscosity, or "
    "smooth the data over a width that you can accept."
)
_REMEDIES = {
    "peak": "Widen it with its integral kept, or give the stretch around it a field of its own with pk.Interface.",
    "jump": "Smooth it over a width that you can accept, or give each side a field of its own with pk.Interface.",
    "corner": "The solution is singular there: round the corner or make the values agree, or accept a larger error.",
    "steep": "Stretch the axis there, or go on from a smoother problem with solve(problem, earlier.model).",
}
_REMEDIES["kink"] = _REMEDIES["jump"]


@dataclass(frozen=True)
class Obstacle:
    """More training can overcome one that `is_smooth`."""

    text: str
    is_smooth: bool


def _has_shocks(problem: Problem) -> bool:
    return problem.axes.width > 1 and TIME in problem.axes and max(map(problem.order, problem.fields)) == 1


def of_features(problem: Problem, features: Sequence[Feature]) -> Obstacle:
    kind = features[0].kind if features[0].term or features[0].kind == "corner" else "steep"
    is_smooth = all(feature.kind == "peak" for feature in features)
    is_shock = _has_shocks(problem) and (kind == "steep" or not is_smooth)
    places = "; ".join(dict.fromkeys(map(str, features[:3])))
    return Obstacle(
        f"The accuracy is limited where {places}. {_SHOCK if is_shock else _REMEDIES[kind]}", is_smooth and not is_shock
    )


def find_obstacle(problem: Problem, pools: Mapping[Constraint, tuple[Batch, Tensor]]) -> Obstacle | None:
    """From each term's points and relative residuals: the features at which those gather, or else the place."""
    rows = []
    for pool, residuals in (pair for constraint, pair in pools.items() if constraint.kind != "integral"):
        weights = np.ones(len(pool)) if pool.weights is None else pool.weights
        sizes = residuals.nan_to_num(0, 0, 0).norm(dim=0).cpu().numpy() / weights**0.5
        rows.append((pool.points.coordinates, weights / len(pool) / len(pools), sizes))
    if not rows:
        return None
    points, volumes, sizes = map(np.concatenate, zip(*rows, strict=True))
    # By the integral of the residual's size, since its square would blame any narrow feature, however weak.
    masses = volumes * sizes / max(volumes @ sizes, 1e-300)
    nears = [local_lengths(problem, [feature], points).min(axis=1) < _NEAR for feature in problem.features]
    shares = [masses[near].sum() * (masses[near].sum() > min(2 * volumes[near].sum(), 0.8)) for near in nears]
    if max(shares, default=0) > 0.25:
        blamed = [feature for feature, share in zip(problem.features, shares, strict=True) if share > max(shares) / 3]
        return of_features(problem, blamed)
    order = np.argsort(-sizes)
    energies = (volumes * sizes**2)[order]
    if problem.axes.width > 3 or not energies[volumes[order].cumsum() < 0.04].sum() > 0.7 * energies.sum():
        return None
    worst, space = points[order[0]], list(problem.axes.space_columns)
    where = position(problem.axes.labels, worst, np.isfinite(worst), problem.spread / 2)
    at_ends = np.minimum(worst - problem.domain.low, problem.domain.high - worst) < _NEAR * problem.spread
    if at_ends[space].sum() > 1:
        return Obstacle(f"The residual gathers in the corner near {where}. {_REMEDIES['corner']}", False)
    if _has_shocks(problem):
        return Obstacle(f"The residual gathers near {where}, as at a shock. {_SHOCK}", False)
    return Obstacle(f"The residual gathers near {where}, as at a thin layer. {_REMEDIES['steep']}", True)
