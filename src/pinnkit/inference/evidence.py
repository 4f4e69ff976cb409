"""Fitting noisy readings down to their noise and no further."""

import math

import numpy as np
import torch
from torch import Tensor

from pinnkit.derivatives.jet import Jet
from pinnkit.inference.misfit import Misfit
from pinnkit.inference.noise import physics_slack, release_held_out
from pinnkit.model.designs import coefficient_fields
from pinnkit.model.fields import Branch
from pinnkit.nn import MLP
from pinnkit.objective.objective import Objective
from pinnkit.objective.weighting import Prior
from pinnkit.problem.constraints import Constraint
from pinnkit.training.loop import Track

_MOST_PARAMETERS_WITH_PRIOR = 4000
_MOST_STRICTNESS = 1e8
_MOST_PRECISION = 1e8
_FIRST_PRECISION = 0.3
_FIRST_WEIGHT = "layers.0.weight"


def _slopes(objective: Objective, branch: Branch) -> Tensor:
    """The mean squared slope of a branch's network along each of its inputs."""
    points = objective.model.tensor(objective.problem.sample(512, objective.rng).coordinates)
    inputs = branch.inputs(Jet.of_values(points)).value[:, : branch.width].requires_grad_()
    return torch.autograd.grad(branch.network(inputs).sum(), inputs)[0].square().mean(dim=0)


def _weight_groups(objective: Objective) -> dict[tuple[int, str, int], Tensor]:
    """The columns of each weight tensor. An MLP's first layer is split by input, so that one can be switched off."""
    numbers = torch.arange(objective.size, device=objective.vector().device)
    groups: dict[tuple[int, str, int], Tensor] = {}
    for index, branch in enumerate(objective.model.branches):
        for name, parameter in branch.network.named_parameters():
            if id(parameter) in objective.columns:
                columns = numbers[objective.columns[id(parameter)]]
                is_first = isinstance(branch.network, MLP) and name == _FIRST_WEIGHT
                parts = columns.view_as(parameter).unbind(dim=1) if is_first else [columns]
                groups |= {(index, name, position): part for position, part in enumerate(parts)}
    return groups


class NoiseFit:
    """Minimises χ² plus a Gaussian prior on the weights, with the physics held ever more strictly.

    The noise levels and the prior's widths maximise the evidence, by MacKay's updates. A group of weights that
    the data do not call for shrinks to nothing, which leaves the network no freedom to follow the noise.
    """

    def __init__(self, track: Track, tolerance: float | None) -> None:
        objective = track.objective
        self.problem, self.most_residual = objective.problem, min(3e-4, tolerance or math.inf)
        self.freedom = dict.fromkeys(self.problem.observations, 0.0)
        self.misfits: dict[Constraint, Misfit] = {}
        self.precisions = dict.fromkeys(_weight_groups(objective), _FIRST_PRECISION)
        self._estimate_noise(objective)
        for constraint in self.problem.observations:  # readings that were trained on understate the noise
            finding = track.reviews[-1].findings[constraint]
            if self.misfits[constraint].chi_square is None and finding.relative > finding.trained:
                objective.weighting.sigma[constraint] *= min(finding.relative / max(finding.trained, 1e-300), 2.5)
        release_held_out(objective)
        self.adopt(track, grown=False)

    def adopt(self, track: Track, *, grown: bool) -> None:
        """Take over a track. New units get two rounds to find a use, before the prior pulls them to zero."""
        track.is_noisy, objective = True, track.objective
        for collocation in objective.collocations:
            if collocation.constraint.readings:
                collocation.resize(objective.most_readings)
                collocation.redraw = False  # choosing readings by their misfit would choose noise
        self.groups, self.last_pressed = _weight_groups(objective), math.inf
        self.grace, self.quiet_rounds, self.resolved_rounds = 2 * grown, 0, 0
        self._apply(track)

    @property
    def is_settled(self) -> bool:
        """Whether the physics holds far more closely than the readings, and the fit has stopped moving."""
        return (self.resolved_rounds >= 2 and self.quiet_rounds >= 2) or self.resolved_rounds >= 10

    @property
    def leaves_structure(self) -> bool:
        return any(misfit.is_structured or (misfit.chi_square or 0) > 4 for misfit in self.misfits.values())

    def update(self, track: Track) -> None:
        """After a round: re-estimate the prior and the noise, and tighten the physics while that pays."""
        objective, review = track.objective, track.reviews[-1]
        physics, shares = objective.loss_shares()
        ratio = physics / max(sum(shares.values()), 1e-300)
        self.grace = max(self.grace - 1, 0)
        if objective.prior is not None and not self.grace:
            self._update_prior(objective)
            self._shrink_idle_inputs(objective)
        before = dict(self.misfits)
        self._estimate_noise(objective)
        sigma = objective.weighting.sigma
        moved = sum(np.sum(((m.fitted - before[c].fitted) / sigma[c]) ** 2) for c, m in self.misfits.items())
        self.quiet_rounds = (self.quiet_rounds + 1) * (moved < max(0.1, 0.02 * sum(self.freedom.values())))
        enough = min(self.most_residual, *(0.01 * review.findings[c].relative for c in self.misfits))
        is_resolved = review.physics <= enough
        self.resolved_rounds = (self.resolved_rounds + 1) * (is_resolved and not self.grace)
        is_small = ratio < max(0.02, 3 / sum(len(misfit.errors) for misfit in self.misfits.values()))
        if not ((is_resolved and is_small) or review.physics < 0.02 * enough):
            self._adjust_strictness(track, ratio)
        self._apply(track)

    def _adjust_strictness(self, track: Track, ratio: float) -> None:
        """`ratio` is the physics' loss over the readings'. At the network's limit, more weight only biases the fit."""
        weighting, physics = track.objective.weighting, track.reviews[-1].physics
        # With few readings it is the prior that holds the physics back. Press on while the readings do not mind.
        is_held_back = self.most_residual < physics < self.last_pressed / 1.3 and not self.leaves_structure
        self.last_pressed = physics if is_held_back else self.last_pressed
        slack = math.inf if ratio < 0.002 or is_held_back else physics_slack(track)
        if slack > (1.5 if ratio < 0.005 else 3 if ratio < 0.3 else 10) and not track.reviews[-1].lags:
            weighting.strictness, self.resolved_rounds = min(10 * weighting.strictness, _MOST_STRICTNESS), 0
        elif ratio > (0.05 if slack < 2 else 1) and (physics < self.most_residual or self.leaves_structure):
            weighting.strictness = max(weighting.strictness / 3, 1)

    def _estimate_noise(self, objective: Objective) -> None:
        for constraint, freedom in self.freedom.items():
            self.misfits[constraint] = Misfit.of(self.problem, objective.model, constraint)
            objective.weighting.sigma[constraint] = self.misfits[constraint].sigma(freedom)

    def _update_prior(self, objective: Objective) -> None:
        """precision = γ / |weights|², where γ counts the weights of the group that the terms determine."""
        jacobian, weights = objective.linearise()[1], objective.vector().double()
        upper = jacobian.cholesky(1e-15 * jacobian.trace)
        if upper is None or jacobian.ridge is None:
            return
        covariance = torch.cholesky_inverse(upper, upper=True)
        determined = (1 - jacobian.ridge.square() * covariance.diagonal()).clamp(min=0)
        for index, columns in self.groups.items():
            old = self.precisions[index]
            new = float(determined[columns].sum() + 1e-3) / (float(weights[columns].square().sum()) + 1e-30)
            self.precisions[index] = float(np.clip(new, max(old / 10, 1e-4), min(old * 30, _MOST_PRECISION)))
        for constraint, block in zip(self.problem.constraints, jacobian.blocks, strict=False):
            if constraint in self.freedom:  # the sum of the leverages, from a sample of the rows
                rows = block.matrix[:: 1 + len(block.matrix) // 1000]
                leverages = (rows @ covariance[block.columns, block.columns] * rows).sum(dim=1)
                self.freedom[constraint] = float(leverages.clamp(0, 1).mean()) * len(block.matrix)

    def _shrink_idle_inputs(self, objective: Objective) -> None:
        """An input along which a coefficient hardly varies needs only small weights.

        MacKay's update misses this, because large weights that cancel each other look well determined.
        """
        for index, branch in enumerate(objective.model.branches):
            is_coefficient = branch.fields[0] in coefficient_fields(self.problem)
            if is_coefficient and len(branch.columns) > 1 and (index, _FIRST_WEIGHT, 1) in self.precisions:
                slopes = _slopes(objective, branch).clamp(min=1e-30)
                leading = self.precisions[index, _FIRST_WEIGHT, int(slopes.argmax())]
                for position, ratio in enumerate((slopes.max() / slopes).tolist()):
                    key = index, _FIRST_WEIGHT, position
                    self.precisions[key] = max(self.precisions[key], min(0.3 * leading * ratio, _MOST_PRECISION))

    def _apply(self, track: Track) -> None:
        objective = track.objective
        if objective.size <= _MOST_PARAMETERS_WITH_PRIOR and objective.jacobian_fits:
            precision = torch.zeros_like(objective.vector())
            for key, columns in self.groups.items():
                precision[columns] = self.precisions[key]
            objective.prior = Prior(precision, objective.vector() if self.grace else 0.0)
        objective.balance()
        track.stepper.refresh()
