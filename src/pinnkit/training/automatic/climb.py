"""Default training of one model: when to stop, and when to add points or capacity."""

import math
from dataclasses import dataclass, field

from pinnkit.inference.evidence import NoiseFit
from pinnkit.inference.noise import looks_noisy, release_held_out
from pinnkit.model import designs
from pinnkit.model.designs import Design
from pinnkit.objective.objective import MOST_JACOBIAN_ENTRIES
from pinnkit.objective.review import field_sizes
from pinnkit.optim.gauss_newton import GaussNewtonStepper
from pinnkit.training.automatic.pilot import MOST_PARAMETERS, MOST_WORK, Pilot, rows_for
from pinnkit.training.loop import Stop, Track

_GROWTH = 1.7
_NEAR_ROUNDING = 2e-9
_EXACT_MISFIT = 1e-5


@dataclass
class Climb:
    """Trains until the goal is met or nothing helps. With no `design` the model is the user's, and cannot grow."""

    pilot: Pilot
    track: Track
    design: Design | None
    noise: NoiseFit | None = None
    scores: list[float] = field(default_factory=list)  # since the last change of capacity
    plateaus: list[float] = field(default_factory=list)
    misfit_before_growth: float = math.inf

    def advance(self) -> Stop | None:
        pilot, track = self.pilot, self.track
        if self.noise is None and looks_noisy(track):
            self.noise, self.scores, self.plateaus = NoiseFit(track, pilot.tolerance), [], []
        noise, findings = self.noise, pilot.round(track)
        if findings.misfit < max(_EXACT_MISFIT, pilot.goal(track)) and release_held_out(track.objective):
            return None
        # Near the goal, a round that gains little shows that rounding is close.
        is_slow = pilot.tolerance is None and len(track.reviews) > 1 and 2 * findings.score > track.reviews[-2].score
        if findings.score <= max(pilot.goal(track), is_slow * min(_NEAR_ROUNDING, pilot.ceiling)):
            return Stop("converged", "The goal was reached")
        if pilot.run.session.seconds is None and pilot.run.work > MOST_WORK:
            return Stop("time limit", "The default effort was spent")
        can_grow = self.design is not None and _has_room_to_grow(track)
        if noise is not None:
            noise.update(track)
        if noise is not None and noise.is_settled:
            if not (can_grow and noise.leaves_structure and findings.misfit < 0.9 * self.misfit_before_growth):
                return Stop("converged", "The readings are fitted as far as they allow")
        else:
            self.scores.append(findings.physics if noise else findings.score)
            if self._added_points(track) or _is_falling(self.scores, can_grow) or (noise and noise.resolved_rounds):
                return None
            self.plateaus.append(min(self.scores))
            is_level = len(self.plateaus) > 2 and self.plateaus[-1] * 1.5 > self.plateaus[-3]
            # A singular corner keeps the residual level while the error still falls, so given time is used.
            presses_on = pilot.run.session.seconds is not None and not noise and 1e-4 < self.plateaus[-1] < 0.05
            if not can_grow or (is_level and not presses_on):
                if release_held_out(track.objective):
                    pilot.run.round(track)
                return Stop("stalled", "More steps, points and capacity stopped helping")
        assert self.design is not None
        self.track, self.scores, self.misfit_before_growth = self._grow(track, self.design), [], findings.misfit
        if noise is not None:
            noise.adopt(self.track, grown=True)
        return None

    def _added_points(self, track: Track) -> bool:
        objective = track.objective
        has_room = (
            objective.rows < 3 * rows_for(self.pilot.problem, objective.size)
            and objective.height * objective.size < 5e7
        )
        if not (has_room and all(review.lags for review in track.reviews[-2:])):
            return False
        worst = objective.collocations[self.pilot.problem.constraints.index(track.reviews[-1].worst_of_physics)]
        is_minor = 4 * len(worst.batch) < objective.rows and worst.density < 16
        worst.density *= 2 if is_minor else 1
        self.pilot.resize(objective, objective.rows if is_minor else round(1.5 * objective.rows))
        track.stepper.refresh()
        return True

    def _grow(self, track: Track, design: Design) -> Track:
        old = track.objective
        model = designs.grown(old, design, _GROWTH)
        designs.rescale(model, field_sizes(old.problem, old.model, old.rng))
        old.release()
        rows = max(rows_for(self.pilot.problem, round(_GROWTH * old.size)), round(1.2 * old.rows))
        objective = old.successor(model, rows)
        self.pilot.resize(objective, rows)
        assert isinstance(track.stepper, GaussNewtonStepper)
        stepper = GaussNewtonStepper(objective, max(100 * track.stepper.damping, 1e-15))
        return Track(objective, track.stage, stepper, track.history, track.reviews)


def _has_room_to_grow(track: Track) -> bool:
    size = track.objective.size * _GROWTH
    fits = _GROWTH * track.objective.height * size < MOST_JACOBIAN_ENTRIES
    return isinstance(track.stepper, GaussNewtonStepper) and size < MOST_PARAMETERS and fits


def _is_falling(scores: list[float], can_grow: bool) -> bool:
    """Whether the last rounds gained enough. With no way to grow, slower progress is still worth having."""
    window, gain = (3, 1.8) if can_grow else (10, 1.15)
    return len(scores) <= window or min(scores[-window:]) * gain < min(scores[:-window])
