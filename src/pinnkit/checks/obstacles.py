"""What limits the accuracy of a solution, where it is, and what would help."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from pinnkit.geometry import TIME
from pinnkit.objective import Batch
from pinnkit.problem import Constraint, Feature, Problem, is_linear, local_lengths, position

_MOST_SUSPECTS = 100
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
    names_features: bool = False


def is_near(problem: Problem, features: Sequence[Feature], points: np.ndarray) -> np.ndarray:
    return local_lengths(problem, features, points).min(axis=1) < _NEAR


def _is_transport(problem: Problem) -> bool:
    return problem.axes.width > 1 and TIME in problem.axes and max(map(problem.order, problem.fields)) == 1


def _has_shocks(problem: Problem) -> bool:
    return _is_transport(problem) and not is_linear(problem)


def of_features(problem: Problem, features: Sequence[Feature], verb: str = "is") -> Obstacle:
    kind = features[0].kind if features[0].term or features[0].kind == "corner" else "steep"
    is_smooth = all(feature.kind == "peak" for feature in features)
    is_shock = _is_transport(problem) if not is_smooth else kind == "steep" and _has_shocks(problem)
    places = "; ".join(dict.fromkeys(map(str, features[:3])))
    remedy = _SHOCK if is_shock else _REMEDIES[kind]
    return Obstacle(f"The accuracy {verb} limited where {places}. {remedy}", is_smooth and not is_shock, True)


def _steepening(problem: Problem, pool: Batch) -> Obstacle | None:
    """A shock, if a field grows far steeper than it starts."""
    (column,), points = problem.axes.columns(TIME), pool.points.coordinates
    is_early = points[:, column] <= np.quantile(points[:, column], 0.1)
    for quantity, (values, _) in pool.sensitivities()[1].items():
        slopes = values.abs().reshape(len(points), -1).amax(dim=1).cpu().numpy()
        if quantity.order() > quantity.order(column) and slopes.max() > 2 * slopes[is_early].max() > 0:
            where = position(problem.axes.labels, points[slopes.argmax()], np.isfinite(points[0]), problem.spread / 2)
            return Obstacle(f"The solution steepens towards a shock near {where}. {_SHOCK}", False)
    return None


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
    # A narrow feature takes most of the residual's square however weak it is, so it must take some of its size too.
    masses, energies = (volumes * sizes**power / max(volumes @ sizes**power, 1e-300) for power in (1, 2))
    suspects = problem.features[:: 1 + len(problem.features) // _MOST_SUSPECTS]
    nears = [is_near(problem, [feature], points) for feature in suspects]
    shares = [np.sqrt(masses[near].sum() * energies[near].sum()) - volumes[near].sum() for near in nears]
    if max(shares, default=0) > 0.15:
        blamed = [feature for feature, share in zip(suspects, shares, strict=True) if share > max(shares) / 3]
        return of_features(problem, blamed)
    if _has_shocks(problem) and (shock := _steepening(problem, pools[problem.equations[0]][0])):
        return shock
    order = np.argsort(-sizes)
    if problem.axes.width > 3 or not energies[order][volumes[order].cumsum() < 0.04].sum() > 0.7:
        return None
    worst, space = points[order[0]], list(problem.axes.space_columns)
    where = position(problem.axes.labels, worst, np.isfinite(worst), problem.spread / 2)
    at_ends = np.minimum(worst - problem.domain.low, problem.domain.high - worst) < _NEAR * problem.spread
    if at_ends[space].sum() > 1:
        return Obstacle(f"The residual gathers in the corner near {where}. {_REMEDIES['corner']}", False)
    return Obstacle(f"The residual gathers near {where}, as at a thin layer. {_REMEDIES['steep']}", True)
