"""Default training of one model: when to stop, and when to add points or capacity."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from pinnkit.nn.combined import count_trained
from pinnkit.problem.problem import Problem
from pinnkit.training.automatic import designs
from pinnkit.training.automatic.constants import match_constants
from pinnkit.training.automatic.designs import Design
from pinnkit.training.automatic.evidence import NoiseFit
from pinnkit.training.automatic.noise import hold_out, looks_noisy, release_held_out
from pinnkit.training.loop import Run, Stop, Track
from pinnkit.training.model import FieldModel
from pinnkit.training.objective import MOST_JACOBIAN_ENTRIES, Objective
from pinnkit.training.optimisers.adam import Adam
from pinnkit.training.optimisers.gauss_newton import GaussNewton, GaussNewtonStepper
from pinnkit.training.optimisers.lbfgs import LBFGS
from pinnkit.training.review import Review, field_sizes

_ROWS_PER_PARAMETER = 2.2
_GROWTH = 1.7
_MOST_PARAMETERS = 3600
_MOST_PARAMETERS_FOR_GAUSS_NEWTON = 60_000
_MOST_WORK = 120.0
_EXACT_MISFIT = 1e-5
_DATA_FIRST_STRICTNESS = 1e-4


def rows_for(problem: Problem, parameters: int) -> int:
    """Enough rows to pin the parameters down, as long as a step's Gram product stays bearable."""
    if problem.axes.width == 1:
        return round(np.clip(_ROWS_PER_PARAMETER * parameters, 300, 1500))
    bearable = 8000 if parameters <= _MOST_PARAMETERS else max(1000, math.sqrt(3e10 / parameters))
    return round(np.clip(_ROWS_PER_PARAMETER * parameters, 500, bearable))


@dataclass
class Pilot:
    """Makes its choices from residuals and operation counts alone. `place` moves a model to the run's device."""

    run: Run
    problem: Problem
    rng: np.random.Generator
    place: Callable[[FieldModel], FieldModel]
    tolerance: float | None = None
    family: str = "mlp"

    def goal(self, track: Track) -> float:
        """The relative residual that ends the run. It loosens as work mounts, so only cheap digits are taken."""
        if self.tolerance is not None:
            return self.tolerance
        effort = max(1.0, self.run.work / 2.5)
        goal = min(1e-10 * effort**3, 1e-8) if self.run.seconds else min(1e-10 * effort**5.5, 1e-4)
        return max(goal, 100 * torch.finfo(track.objective.model.branches[0].scale.dtype).eps)

    def enter(self, model: FieldModel) -> Track:
        """Start a model. Unknown constants may be far off, so it then fits the readings first."""
        size = count_trained(model)
        objective = Objective(self.problem, self.place(model), seed=self.rng, rows=rows_for(self.problem, size))
        hold_out(objective)
        self._resize(objective, objective.rows, adaptations=0)
        is_small = objective.jacobian_fits and size <= _MOST_PARAMETERS_FOR_GAUSS_NEWTON
        track = Track.start(objective, GaussNewton() if is_small else Adam())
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
        if not is_small:
            for _ in range(5):
                self.run.round(track)
            track.switch(LBFGS())
        return track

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

    def climb(self, track: Track, design: Design | None) -> Stop:
        """Train until the goal is met or nothing helps. With no `design` the model is the user's, and cannot grow."""
        noise: NoiseFit | None = None
        scores: list[float] = []  # since the last change of capacity
        plateaus: list[float] = []
        misfit_before_growth = math.inf
        while True:
            if noise is None and looks_noisy(track):
                noise, scores, plateaus = NoiseFit(track, self.tolerance), [], []
            findings = self.round(track)
            if findings.misfit < max(_EXACT_MISFIT, self.goal(track)) and release_held_out(track.objective):
                continue
            if findings.score <= self.goal(track):
                return Stop("converged", "The goal was reached")
            if self.run.seconds is None and self.run.work > _MOST_WORK:
                return Stop("time limit", "The default effort was spent")
            can_grow = design is not None and _has_room_to_grow(track)
            if noise is not None:
                noise.update(track)
            if noise is not None and noise.is_settled:
                if not (can_grow and noise.leaves_structure and findings.misfit < 0.9 * misfit_before_growth):
                    return Stop("converged", "The readings are fitted as far as they allow")
            else:
                scores.append(findings.physics if noise else findings.score)
                if self._added_points(track) or _is_falling(scores, can_grow) or (noise and noise.resolved_rounds):
                    continue
                plateaus.append(min(scores))
                if not can_grow or (len(plateaus) > 2 and plateaus[-1] * 1.5 > plateaus[-3]):
                    if release_held_out(track.objective):
                        self.run.round(track)
                    return Stop("stalled", "More steps, points and capacity stopped helping")
            assert design is not None
            track, scores, misfit_before_growth = self._grow(track, design), [], findings.misfit
            if noise is not None:
                noise.adopt(track, grown=True)

    def _resize(self, objective: Objective, rows: int, adaptations: int = 2) -> None:
        """New points, drawn as adaptively as the old ones were. Exact readings need not all be used at once."""
        objective.resize(rows, readings=objective.most_readings if objective.prior else max(rows // 2, 500))
        for collocation in objective.collocations * adaptations:
            if collocation.redraw and collocation.adaptive and not collocation.is_complete:
                objective.redraw(collocation)
        objective.balance()

    def _added_points(self, track: Track) -> bool:
        objective = track.objective
        has_room = (
            objective.rows < 3 * rows_for(self.problem, objective.size) and objective.height * objective.size < 5e7
        )
        if not (has_room and all(review.lags for review in track.reviews[-2:])):
            return False
        worst = objective.collocations[self.problem.constraints.index(track.reviews[-1].worst_of_physics)]
        is_minor = 4 * len(worst.batch) < objective.rows and worst.density < 16
        worst.density *= 2 if is_minor else 1
        self._resize(objective, objective.rows if is_minor else round(1.5 * objective.rows))
        track.stepper.refresh()
        return True

    def _grow(self, track: Track, design: Design) -> Track:
        old = track.objective
        model = designs.grown(old, design, _GROWTH)
        designs.rescale(model, field_sizes(old))
        old.release()
        rows = max(rows_for(self.problem, round(_GROWTH * old.size)), round(1.2 * old.rows))
        objective = old.successor(model, rows)
        self._resize(objective, rows)
        assert isinstance(track.stepper, GaussNewtonStepper)
        stepper = GaussNewtonStepper(objective, max(100 * track.stepper.damping, 1e-15))
        return Track(objective, track.stage, stepper, track.history, track.reviews)


def _has_room_to_grow(track: Track) -> bool:
    size = track.objective.size * _GROWTH
    fits = _GROWTH * track.objective.height * size < MOST_JACOBIAN_ENTRIES
    return isinstance(track.stepper, GaussNewtonStepper) and size < _MOST_PARAMETERS and fits


def _is_falling(scores: list[float], can_grow: bool) -> bool:
    """Whether the last rounds gained enough. With no way to grow, slower progress is still worth having."""
    window, gain = (3, 1.8) if can_grow else (10, 1.15)
    return len(scores) <= window or min(scores[-window:]) * gain < min(scores[:-window])
