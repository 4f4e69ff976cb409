"""Noticing that readings are noisy, by holding some of them out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from pinnkit.inference.misfit import Misfit
from pinnkit.objective import MOST_JACOBIAN_ENTRIES, Collocation, Objective, held, weighs_readings
from pinnkit.optim import BlockJacobian, GaussNewtonStepper, most_accurate, normal_equations
from pinnkit.problem import Constraint
from pinnkit.training import Trial

_HELD_OUT_SHARE = 0.15
_FEWEST_TO_HOLD_OUT = 12


def most_readings(objective: Objective) -> int:
    """How many readings of each column a Jacobian has room for, beside the physics."""
    return max(100, MOST_JACOBIAN_ENTRIES // (4 * objective.size * max(len(objective.problem.observations), 1)))


@torch.no_grad()
def loss_shares(objective: Objective) -> tuple[float, dict[Constraint, float]]:
    """The loss of the physics, and of each fitted column of readings."""
    problem = objective.problem
    shares = dict(zip(problem.constraints, objective.system.shares(objective.residual()).tolist(), strict=True))
    return sum(s for c, s in shares.items() if not c.readings), {c: shares[c] for c in problem.observations}


def use_readings(objective: Objective, count: int, change: Callable[[Collocation], Collocation] = replace) -> None:
    """Draw up to `count` readings of each column, after a `change` to which of them may be drawn."""
    points = objective.collocations
    objective.update(change(own).resized(count, objective.rng) if own.constraint.readings else own for own in points)


def holding_out(collocation: Collocation) -> Collocation:
    """With some readings marked to be kept from training, until it is known whether they are noisy."""
    readings, is_weighed = collocation.constraint.readings, weighs_readings(collocation.problem)
    if not (readings and is_weighed and collocation.constraint.term.weight is None):
        return collocation
    # Every model gets the same rows. The outermost stay in, so that none is judged on extrapolation.
    count = len(readings.values)
    inner = np.setdiff1d(np.arange(count), [readings.coordinates.argmin(0), readings.coordinates.argmax(0)])
    size = min(round(_HELD_OUT_SHARE * count), len(inner), 1000) * (count >= _FEWEST_TO_HOLD_OUT)
    return replace(collocation, held_out=tuple(np.random.default_rng(0).choice(inner, size, replace=False).tolist()))


def release_held_out(objective: Objective) -> bool:
    """Return the held-out readings to training, and say whether there were any."""
    points = objective.collocations
    if had_any := any(own.held_out for own in points):
        objective.update(replace(c, held_out=()).resized(c.count, objective.rng) if c.held_out else c for c in points)
    return had_any


def physics_slack(trial: Trial) -> float:
    """By what factor a step would lower the physics' residual if the readings had a hundredth of their weight.

    It is large where the physics bends to fit them, and near one where the network's capacity is the limit.
    """
    objective, stepper = trial.objective, trial.stepper
    if not isinstance(stepper, GaussNewtonStepper) or len(objective.problem.observations) == len(objective.batches):
        return 1.0
    residual, whole = held(objective.system)
    is_physics, bands = torch.zeros_like(residual, dtype=torch.bool), list(whole.bands)
    for constraint, band in zip(objective.problem.constraints, bands, strict=False):
        is_physics[band.rows] = not constraint.readings
        for block in band.blocks.values() if constraint.readings else ():
            block.mul_(0.1)
    ridge = None if whole.ridge is None else 0.1 * whole.ridge
    jacobian = BlockJacobian(bands, whole.columns, whole.height, whole.device, ridge)
    residual, damping = torch.where(is_physics, residual, 0.1 * residual), stepper.damping * jacobian.trace
    step = normal_equations(jacobian, damping)(residual)
    step = step if stepper.damping > 1e-16 and step.isfinite().all() else most_accurate(jacobian, damping)(residual)
    return float(residual[is_physics].norm() / (residual + jacobian.times(step))[is_physics].norm())


def looks_noisy(trial: Trial) -> bool:
    """Whether a column's misfit is down to its stated noise, or has stopped falling for a reason that training
    cannot mend: it outweighs the physics or bends it, or it is far lower at the readings that were trained on.
    """
    objective = trial.objective
    if len(trial.reviews) < 2 or not weighs_readings(objective.problem):
        return False
    physics, shares = loss_shares(objective)
    for constraint, share in shares.items():
        earlier, latest = (review.findings[constraint] for review in trial.reviews[-2:])
        misfit = Misfit.of(objective.problem, objective.model, constraint)
        if misfit.chi_square is not None and misfit.chi_square < 2:
            return True
        if latest.relative < 0.85 * earlier.relative or latest.relative < max(1e-9, 0.03 * trial.reviews[-1].physics):
            continue
        if share > 2 * physics and misfit.roughness > 0.5:
            return True
        uses_all = objective.collocations[objective.problem.constraints.index(constraint)].is_complete
        if uses_all and latest.relative > 3 * max(latest.trained, trial.reviews[-1].physics):
            return True
        least_slack = 5 if latest.relative > 3e-3 else 15  # a small misfit may be the network's own
        if share > 0.05 * physics and latest.relative < 0.3 and physics_slack(trial) > least_slack:
            return True
    return False


def leaves_only_noise(trial: Trial) -> bool:
    """Whether the physics holds and each misfit is small or unstructured, so that no other design would do better."""
    findings, problem = trial.reviews[-1], trial.objective.problem
    return (findings.physics < min(findings.misfit, 0.1) and findings.misfit < 0.9) and all(
        findings.findings[c].relative < 3e-3 or not Misfit.of(problem, trial.objective.model, c).is_structured
        for c in problem.observations
    )
