"""What all default training shares: how a model starts, what a round does, and the accuracy to aim for."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from pinnkit.inference.constants import match_constants
from pinnkit.inference.noise import hold_out
from pinnkit.model import designs
from pinnkit.model.fields import FieldModel
from pinnkit.nn.combined import count_trained
from pinnkit.objective.objective import Objective
from pinnkit.objective.review import Review
from pinnkit.optim.adam import Adam
from pinnkit.optim.gauss_newton import GaussNewton
from pinnkit.optim.lbfgs import LBFGS
from pinnkit.problem.problem import Problem
from pinnkit.training.loop import Run, Track
from pinnkit.training.staged import within_time

# The relative residual at which a network has the solution, unless the problem amplifies it.
SOLVED = 1e-3
MOST_WORK = 120.0
_LEAST_RESIDUAL = 1e-13
_ROWS_PER_PARAMETER = 2.2
MOST_PARAMETERS = 3600
_MOST_PARAMETERS_FOR_GAUSS_NEWTON = 200_000
_DATA_FIRST_STRICTNESS = 1e-4


def rows_for(problem: Problem, parameters: int) -> int:
    """Enough rows to pin the parameters down, as long as a step's Gram product stays bearable."""
    if problem.axes.width == 1:
        return round(np.clip(_ROWS_PER_PARAMETER * parameters, 300, 1500))
    bearable = 8000 if parameters <= MOST_PARAMETERS else max(1000, math.sqrt(3e10 / parameters))
    return round(np.clip(_ROWS_PER_PARAMETER * parameters, 500, bearable))


@dataclass
class Pilot:
    """Makes its choices from residuals and operation counts alone."""

    problem: Problem
    run: Run
    rng: np.random.Generator
    tolerance: float | None = None
    family: str = "mlp"
    # Set when a residual that met the goal left too large an error: a lower goal, the error over the tolerance then,
    # and the work after which the lower goal lapses.
    ceiling: float = math.inf
    shortfall: float = math.inf
    patience: float = MOST_WORK

    def tighten(self, score: float, shortfall: float) -> bool:
        """Lower the goal, unless the last such step did little for the error."""
        if not (shortfall < self.shortfall / 1.5 and score > _LEAST_RESIDUAL):
            return False
        self.ceiling, self.shortfall = max(score / shortfall / 4, _LEAST_RESIDUAL), shortfall
        return True

    def goal(self, track: Track) -> float:
        """The relative residual that ends the run. It loosens as work mounts, so only cheap digits are taken."""
        ceiling = self.ceiling if self.run.work < self.patience or self.run.session.seconds else math.inf
        rounding = 100 * torch.finfo(track.objective.model.branches[0].scale.dtype).eps
        if self.tolerance is not None:
            return min(self.tolerance, max(ceiling, rounding))
        effort = max(1.0, self.run.work / 2.5)
        goal = min(1e-10 * effort**3, 1e-8) if self.run.session.seconds else min(1e-10 * effort**5.5, 1e-4)
        return max(min(goal, ceiling), rounding)

    def objective(self, model: nn.Module, rows: int | None = None) -> Objective:
        session = self.run.session
        return Objective(self.problem, session.place(self.problem, model), seed=self.rng, rows=rows, team=session.team)

    def enter(self, model: FieldModel) -> Track:
        """Start a model. Unknown constants may be far off, so it then fits the readings first."""
        size = count_trained(model)
        objective = self.objective(model, rows_for(self.problem, size))
        hold_out(objective)
        self.resize(objective, objective.rows, adaptations=0)
        is_small = size <= _MOST_PARAMETERS_FOR_GAUSS_NEWTON and objective.lineariser.is_bearable
        track = Track.start(
            objective, GaussNewton() if is_small else within_time([Adam()], self.run.session.seconds)[0]
        )
        if self.run.best is None:
            self.run.review(track)
        if self.problem.observations and self.problem.unknowns:
            objective.weighting.strictness = _DATA_FIRST_STRICTNESS
            objective.balance()
            self.run.round(track, 15 if is_small else 1000)
            match_constants(objective)
            objective.weighting.strictness = 1.0
            objective.balance()
            track.switch(track.stage)
        elif self.problem.unknowns and is_small:
            self._hold_constants(track)
        if not is_small:
            for _ in range(5):
                self.run.round(track)
            track.switch(LBFGS())
        return track

    def _hold_constants(self, track: Track) -> None:
        """With an eigenvalue held at its start, the least residual belongs to the nearest mode: inverse iteration."""
        for is_trained in (False, True):
            for constant in track.objective.model.constants.values():
                constant.requires_grad_(is_trained)
            track.objective.find_parameters()
            track.objective.balance()
            track.switch(track.stage)
            for _ in range(0 if is_trained else 2):
                self.run.round(track)

    def round(self, track: Track) -> Review:
        """One round. Readings of a coefficient that fit better than the physics are kept from being dragged by it."""
        findings = self.run.round(track, adapt=False)
        for constraint in self.problem.observations:
            stated = constraint.parts[0].stated
            if stated and stated.owner in designs.coefficient_fields(self.problem):
                lead = findings.physics / max(findings.findings[constraint].relative, 1e-4)
                track.objective.weighting.emphasis[constraint] = float(np.clip(np.nan_to_num(lead), 1, 100)) ** 2
        for name, constant in track.objective.model.constants.items():
            constant.fit_unit(findings.units[name])
        self.run.adapt(track)
        return findings

    def resize(self, objective: Objective, rows: int, adaptations: int = 2) -> None:
        """New points, drawn as adaptively as the old ones were. Exact readings need not all be used at once."""
        objective.resize(rows, readings=objective.most_readings if objective.prior else max(rows // 2, 500))
        for collocation in objective.collocations * adaptations:
            if collocation.redraw and collocation.adaptive and not collocation.is_complete:
                objective.redraw(collocation)
        objective.balance()
