"""Fitting noisy readings down to their noise and no further."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from pinnkit.derivatives import Jet, pointwise_slopes
from pinnkit.inference.misfit import Misfit
from pinnkit.inference.noise import loss_shares, most_readings, physics_slack, use_readings
from pinnkit.model import Branch, coefficient_fields
from pinnkit.nn import MLP
from pinnkit.objective import MOST_JACOBIAN_ENTRIES, Objective, Prior, held
from pinnkit.optim import cholesky
from pinnkit.problem import Constraint
from pinnkit.training import Trial

_MOST_PARAMETERS_WITH_PRIOR = 4000
_MOST_STRICTNESS = 1e8
_MOST_PRECISION = 1e8
_FIRST_PRECISION = 0.3
_FIRST_WEIGHT = "layers.0.weight"


def _slopes(objective: Objective, branch: Branch) -> Tensor:
    """The mean squared slope of a branch's network along each of its inputs."""
    points = objective.model.tensor(objective.problem.sample(512, objective.rng).coordinates)
    inputs = branch.inputs(Jet.of_values(points)).value[:, : branch.width].requires_grad_()
    return pointwise_slopes([branch.network(inputs)], [inputs])[0][0].square().mean(dim=0)


def _weight_groups(objective: Objective) -> dict[tuple[int, str, int], Tensor]:
    """The columns of each weight tensor. An MLP's first layer is split by input, so that one can be switched off."""
    numbers = torch.arange(objective.size, device=objective.vector().device)
    groups: dict[tuple[int, str, int], Tensor] = {}
    for index, branch in enumerate(objective.model.branches):
        for name, parameter in branch.network.named_parameters():
            if id(parameter) in objective.system.columns:
                columns = numbers[objective.system.columns[id(parameter)]]
                is_first = isinstance(branch.network, MLP) and name == _FIRST_WEIGHT
                parts = columns.view_as(parameter).unbind(dim=1) if is_first else [columns]
                groups |= {(index, name, position): part for position, part in enumerate(parts)}
    return groups


@dataclass
class NoiseFit:
    """Minimises χ² plus a Gaussian prior on the weights, with the physics held ever more strictly.

    The noise levels and the prior's widths maximise the evidence, by MacKay's updates. A group of weights that
    the data do not call for shrinks to nothing, which leaves the network no freedom to follow the noise.

    Its fields are plain data. The lists have an entry for each fitted column of readings.
    """

    most_residual: float  # of the physics
    precisions: dict[tuple[int, str, int], float]
    freedom: list[float]  # the degrees of freedom that the fit takes from the misfit
    fitted: list[np.ndarray] = field(default_factory=list)
    leaves_structure: bool = False  # whether a misfit is more than noise
    is_resolved: bool = False  # whether the physics held far more closely than the readings in the last round
    tightened_at: float = math.inf  # the physics' residual when the prior last held it back
    widened_at: float = math.inf  # the misfit then
    centred_rounds: int = 0  # those left in which the prior is centred on the present weights, and not on zero
    quiet_rounds: int = 0
    resolved_rounds: int = 0

    @staticmethod
    def begin(trial: Trial, tolerance: float | None) -> "NoiseFit":
        objective, columns = trial.objective, trial.objective.problem.observations
        precisions = dict.fromkeys(_weight_groups(objective), _FIRST_PRECISION)
        fit = NoiseFit(min(3e-4, tolerance or math.inf), precisions, [0.0] * len(columns))
        sigma = fit._noise_levels(objective)
        for constraint in columns:  # readings that were trained on understate the noise
            finding = trial.reviews[-1].findings[constraint]
            if constraint.readings and constraint.readings.sigma is None and finding.relative > finding.trained:
                sigma[constraint] = sigma[constraint] * min(finding.relative / max(finding.trained, 1e-300), 2.5)
        objective.update(sigma=sigma)
        fit.adopt(objective)
        return fit

    def adopt(self, objective: Objective, misfit: float = math.inf) -> None:
        """Take over a model, which was widened at this `misfit` if it is finite.

        New units get two rounds to find a use, before the prior pulls them to zero.
        """
        # Choosing readings by their misfit would choose noise.
        use_readings(objective, most_readings(objective), lambda own: replace(own, held_out=(), is_pinned=True))
        self.tightened_at, self.widened_at, self.centred_rounds = math.inf, misfit, 2 * (misfit < math.inf)
        self.quiet_rounds = self.resolved_rounds = 0
        self._set_prior(objective)

    @property
    def is_settled(self) -> bool:
        """Whether the physics holds far more closely than the readings, and the fit has stopped moving."""
        return (self.resolved_rounds >= 2 and self.quiet_rounds >= 2) or self.resolved_rounds >= 10

    def needs_width(self, misfit: float) -> bool:
        """Whether a misfit is more than noise, and the last widening lowered it."""
        return self.leaves_structure and misfit < 0.9 * self.widened_at

    def update(self, trial: Trial) -> None:
        """After a round: re-estimate the prior and the noise, and tighten the physics while that pays."""
        objective, review, columns = trial.objective, trial.reviews[-1], trial.objective.problem.observations
        physics, shares = loss_shares(objective)
        ratio, before = physics / max(sum(shares.values()), 1e-300), self.fitted
        self.centred_rounds = max(self.centred_rounds - 1, 0)
        if objective.weighting.prior is not None and not self.centred_rounds:
            self._update_prior(objective)
            self._shrink_idle_inputs(objective)
        sigma, strictness = self._noise_levels(objective), objective.weighting.strictness
        moved = sum(np.sum(((a - b) / sigma[c]) ** 2) for c, a, b in zip(columns, self.fitted, before, strict=True))
        self.quiet_rounds = (self.quiet_rounds + 1) * int(moved < max(0.1, 0.02 * sum(self.freedom)))
        enough = min(self.most_residual, *(0.01 * review.findings[c].relative for c in columns))
        self.is_resolved = is_resolved = review.physics <= enough
        self.resolved_rounds = (self.resolved_rounds + 1) * (is_resolved and not self.centred_rounds)
        is_small = ratio < max(0.02, 3 / sum(map(len, self.fitted)))
        if not ((is_resolved and is_small) or review.physics < 0.02 * enough):
            strictness = self._next_strictness(trial, ratio)
        objective.update(sigma=sigma, strictness=strictness)
        self._set_prior(objective)

    def _next_strictness(self, trial: Trial, ratio: float) -> float:
        """`ratio` is the physics' loss over the readings'. At the network's limit, more weight only biases the fit."""
        strictness, physics = trial.objective.weighting.strictness, trial.reviews[-1].physics
        # With few readings the prior limits the physics. Its weight rises while that helps and the misfit stays noise.
        is_held_back = self.most_residual < physics < self.tightened_at / 1.3 and not self.leaves_structure
        self.tightened_at = physics if is_held_back else self.tightened_at
        slack = math.inf if ratio < 0.002 or is_held_back else physics_slack(trial)
        if slack > (1.5 if ratio < 0.005 else 3 if ratio < 0.3 else 10) and not trial.reviews[-1].is_overfitted:
            self.resolved_rounds = 0
            return min(10 * strictness, _MOST_STRICTNESS)
        is_too_strict = ratio > (0.05 if slack < 2 else 1) and (physics < self.most_residual or self.leaves_structure)
        return max(strictness / 3, 1) if is_too_strict else strictness

    def _noise_levels(self, objective: Objective) -> dict[Constraint, np.ndarray]:
        misfits = [Misfit.of(objective.problem, objective.model, c) for c in objective.problem.observations]
        self.fitted = [misfit.fitted for misfit in misfits]
        self.leaves_structure = any(misfit.is_structured or (misfit.chi_square or 0) > 4 for misfit in misfits)
        return {misfit.constraint: misfit.sigma(own) for misfit, own in zip(misfits, self.freedom, strict=True)}

    def _update_prior(self, objective: Objective) -> None:
        """precision = γ / |weights|², where γ counts the weights of the group that the terms determine."""
        jacobian, weights, problem = held(objective.system)[1], objective.vector().double(), objective.problem
        upper = cholesky(jacobian, 1e-15 * jacobian.trace)
        if jacobian.ridge is None or not upper.isfinite().all():
            return
        covariance = torch.cholesky_inverse(upper, upper=True)
        determined = (1 - jacobian.ridge.square() * covariance.diagonal()).clamp(min=0)
        for index, columns in _weight_groups(objective).items():
            old = self.precisions[index]
            new = float(determined[columns].sum() + 1e-3) / (float(weights[columns].square().sum()) + 1e-30)
            self.precisions[index] = float(np.clip(new, max(old / 10, 1e-4), min(old * 30, _MOST_PRECISION)))
        bands = dict(zip(problem.constraints, jacobian.bands, strict=False))
        for position, constraint in enumerate(problem.observations):  # the sum of the leverages, from a sample of rows
            matrix = jacobian.filled(bands[constraint])
            rows = matrix[:: 1 + len(matrix) // 1000]
            self.freedom[position] = float((rows @ covariance * rows).sum(dim=1).clamp(0, 1).mean()) * len(matrix)

    def _shrink_idle_inputs(self, objective: Objective) -> None:
        """An input along which a coefficient hardly varies needs only small weights.

        MacKay's update misses this, because large weights that cancel each other look well determined.
        """
        for index, branch in enumerate(objective.model.branches):
            is_coefficient = branch.fields[0] in coefficient_fields(objective.problem)
            if is_coefficient and len(branch.columns) > 1 and (index, _FIRST_WEIGHT, 1) in self.precisions:
                slopes = _slopes(objective, branch).clamp(min=1e-30)
                leading = self.precisions[index, _FIRST_WEIGHT, int(slopes.argmax())]
                for position, ratio in enumerate((slopes.max() / slopes).tolist()):
                    key = index, _FIRST_WEIGHT, position
                    self.precisions[key] = max(self.precisions[key], min(0.3 * leading * ratio, _MOST_PRECISION))

    def _set_prior(self, objective: Objective) -> None:
        if objective.size <= min(_MOST_PARAMETERS_WITH_PRIOR, MOST_JACOBIAN_ENTRIES / objective.height):
            precision = torch.zeros_like(objective.vector())
            for key, columns in _weight_groups(objective).items():
                precision[columns] = self.precisions[key]
            objective.update(prior=Prior(precision, objective.vector() if self.centred_rounds else 0.0))
