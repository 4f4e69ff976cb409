"""Noticing that readings are noisy, by holding some of them out."""

import numpy as np
import torch

from pinnkit.inference.misfit import Misfit
from pinnkit.objective.objective import Objective
from pinnkit.optim.gauss_newton import GaussNewtonStepper
from pinnkit.problem.problem import Problem
from pinnkit.training.loop import Track

_HELD_OUT_SHARE = 0.15
_FEWEST_TO_HOLD_OUT = 12


def weighs_readings(problem: Problem) -> bool:
    """Whether there are readings and the user has left their weight open."""
    return bool(problem.observations) and all(c.term.weight is None for c in problem.observations)


def hold_out(objective: Objective) -> None:
    """Keep some readings from training, until it is known whether they are noisy."""
    for collocation in objective.collocations if weighs_readings(objective.problem) else ():
        readings = collocation.constraint.readings
        if (
            readings
            and collocation.constraint.term.weight is None
            and (count := len(readings.values)) >= _FEWEST_TO_HOLD_OUT
        ):
            # Every model gets the same rows. The outermost stay in, so that none is judged on extrapolation.
            inner = np.setdiff1d(np.arange(count), [readings.coordinates.argmin(0), readings.coordinates.argmax(0)])
            size = min(round(_HELD_OUT_SHARE * count), len(inner), 1000)
            collocation.held_out = np.random.default_rng(0).choice(inner, size, replace=False)


def release_held_out(objective: Objective) -> bool:
    """Return the held-out readings to training, and say whether there were any."""
    holders = [collocation for collocation in objective.collocations if len(collocation.held_out)]
    for collocation in holders:
        collocation.held_out = collocation.held_out[:0]
        collocation.resize(collocation.count)
    objective.refresh()
    return bool(holders)


def physics_slack(track: Track) -> float:
    """By what factor a step would lower the physics' residual if the readings had a hundredth of their weight.

    It is large where the physics bends to fit them, and near one where the network's capacity is the limit.
    """
    objective, stepper = track.objective, track.stepper
    if not isinstance(stepper, GaussNewtonStepper) or len(objective.problem.observations) == len(objective.batches):
        return 1.0
    residual, jacobian = objective.linearise()
    is_physics = torch.zeros_like(residual, dtype=torch.bool)
    for constraint, block in zip(objective.problem.constraints, jacobian.blocks, strict=False):
        if constraint.readings:
            block.matrix.mul_(0.1)
        else:
            is_physics[block.rows] = True
    jacobian.ridge = None if jacobian.ridge is None else 0.1 * jacobian.ridge
    residual = torch.where(is_physics, residual, 0.1 * residual)
    reached = residual + jacobian.times(stepper.solver(jacobian)(residual))
    return float(residual[is_physics].norm() / reached[is_physics].norm())


def looks_noisy(track: Track) -> bool:
    """Whether a column's misfit is down to its stated noise, or has stopped falling for a reason that training
    cannot mend: it outweighs the physics or bends it, or it is far lower at the readings that were trained on.
    """
    objective = track.objective
    if len(track.reviews) < 2 or not weighs_readings(objective.problem):
        return False
    physics, shares = objective.loss_shares()
    for constraint, share in shares.items():
        earlier, latest = (review.findings[constraint] for review in track.reviews[-2:])
        misfit = Misfit.of(objective.problem, objective.model, constraint)
        if misfit.chi_square is not None and misfit.chi_square < 2:
            return True
        if latest.relative < 0.85 * earlier.relative or latest.relative < max(1e-9, 0.03 * track.reviews[-1].physics):
            continue
        if share > 2 * physics and misfit.roughness > 0.5:
            return True
        uses_all = objective.collocations[objective.problem.constraints.index(constraint)].is_complete
        if uses_all and latest.relative > 3 * max(latest.trained, track.reviews[-1].physics):
            return True
        least_slack = 5 if latest.relative > 3e-3 else 15  # a small misfit may be the network's own
        if share > 0.05 * physics and latest.relative < 0.3 and physics_slack(track) > least_slack:
            return True
    return False
