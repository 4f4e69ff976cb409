"""Damped Newton iteration."""

import numpy as np

from pinnkit.reference.errors import Deadline, NotConverged
from pinnkit.reference.system import System

_MOST_ITERATIONS = 60
_LEAST_DAMPING = 1e-5
_QUICK_CONTRACTION = 0.05  # old factors serve while they shrink the correction this fast
_ROUNDING_FLOOR = 1e-6  # a correction this small that no longer shrinks is rounding error


@np.errstate(all="ignore")
def newton(
    system: System, state: np.ndarray, deadline: Deadline, *, tolerance: float = 1e-13, check: bool = True
) -> np.ndarray:
    """The root near `state`, starting with the system's last factors if it has any.

    Progress is the shrinking of the correction J⁻¹R, not of R, so the units of an equation do not matter.
    """
    residuals, factors = system.residuals(state), system.factors
    if system.is_linear:
        return state - (factors or system.factorise(state, check=check)).solve(residuals)
    if not np.isfinite(residuals).all():
        raise NotConverged("The residual is NaN or infinite at the starting values.")

    def sizes(vector: np.ndarray) -> np.ndarray:
        return np.abs(system.fields(vector)).reshape(len(system.statement.fields), -1).max(axis=1)

    floor, step, factoring = 1e-8 * sizes(state).max(), None, 0.0
    for _ in range(_MOST_ITERATIONS):
        is_fresh = factors is None
        if factors is None:
            deadline.require(factoring)  # it cannot be interrupted, and takes as long as the last one
            began = deadline.clock()
            factors = system.factorise(state, check=check)
            factoring = deadline.clock() - began
        step = factors.solve(residuals.copy()) if is_fresh or step is None else step
        scales = np.maximum(sizes(state), lengths := sizes(step))
        scales = np.maximum(scales, max(floor, 1e-8 * scales.max(), 1e-300))
        if (size := (lengths / scales).max()) < tolerance:
            return state - step
        damping = 1.0
        while True:
            deadline.require()
            trial = state - damping * step
            trial_residuals = system.residuals(trial)
            following = factors.solve(trial_residuals.copy())
            remaining = sizes(following)
            if damping == 1:
                # A field that starts at zero may show its size only in the second correction.
                weights = 1 / (np.maximum(scales, remaining) if np.isfinite(remaining).all() else scales)
            contraction = _norm(system, following, weights) / _norm(system, step, weights)
            if (is_better := contraction <= 1 - damping / 4) or not is_fresh:
                break
            if size < _ROUNDING_FLOOR:
                return state
            if (damping := damping / 2) < _LEAST_DAMPING:
                raise NotConverged(f"Newton's method stalled with a relative correction of {size:.1e}.")
        if is_better:
            state, residuals, step = trial, trial_residuals, following
            if damping == 1 and contraction * (remaining / scales).max() < tolerance:
                return state - step
        if not contraction < _QUICK_CONTRACTION:
            factors = None
    raise NotConverged(f"Newton's method did not converge in {_MOST_ITERATIONS} iterations.")


def _norm(system: System, vector: np.ndarray, weights: np.ndarray) -> np.floating:
    return np.linalg.norm(system.fields(vector).reshape(len(weights), -1) * weights[:, None])
