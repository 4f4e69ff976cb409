"""Default training: race a few small networks, then train the winner, adding points and capacity as it needs."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from pinnkit.problem.problem import Problem
from pinnkit.training.automatic import designs
from pinnkit.training.automatic.constants import match_constants
from pinnkit.training.automatic.designs import Design
from pinnkit.training.automatic.noise import NoiseFit, hold_out, looks_noisy, release_held_out
from pinnkit.training.loop import Run, Stop, Track
from pinnkit.training.model import FieldModel
from pinnkit.training.objective import Objective
from pinnkit.training.optimisers.adam import Adam
from pinnkit.training.optimisers.gauss_newton import GaussNewton, GaussNewtonStepper
from pinnkit.training.optimisers.lbfgs import LBFGS
from pinnkit.training.review import field_sizes
from pinnkit.training.scaling import Size

_ROWS_PER_PARAMETER = 2.2
_GROWTH = 1.7
_MOST_PARAMETERS = 3600
_MOST_PARAMETERS_FOR_GAUSS_NEWTON = 60_000
_MOST_WORK = 90.0
_DATA_FIRST_STRICTNESS = 1e-4


def rows_for(problem: Problem, parameters: int) -> int:
    """Enough rows to pin the parameters down, within a bearable cost per step."""
    affordable = max(1000, min(3e10 / parameters, 8000**2) ** 0.5, 3e10 / parameters**2)
    return round(min(max(_ROWS_PER_PARAMETER * parameters, 300), 800 if problem.axes.width == 1 and parameters > 1500 else affordable))


@dataclass
class Pilot:
    """Makes every choice of a default run, from residuals and operation counts alone."""

    run: Run
    problem: Problem
    rng: np.random.Generator
    place: Callable[[FieldModel], FieldModel]
    tolerance: float | None = None

    def goal(self, track: Track) -> float:
        """The relative residual that ends the run. It loosens as work mounts: digits that come cheaply are taken."""
        if self.tolerance is not None:
            return self.tolerance
        effort = max(1.0, self.run.work / 2.5)
        goal = min(1e-10 * effort**2, 1e-8) if self.run.seconds else min(1e-10 * effort**5.5, 1e-4)
        return max(goal, 30 * torch.finfo(track.objective.model.branches[0].scale.dtype).eps)

    def enter(self, model: FieldModel) -> Track:
        """Start a model. With readings it fits them first, since the equation may still have wrong constants."""
        size = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
        objective = Objective(self.problem, self.place(model), seed=self.rng, rows=rows_for(self.problem, max(size, 1)))
        hold_out(objective)
        self._resize(objective, objective.rows)
        fits = objective.jacobian_fits and size <= _MOST_PARAMETERS_FOR_GAUSS_NEWTON
        if not fits:
            self._resize(objective, 2500)
        track = Track.start(objective, GaussNewton() if fits else Adam())
        if self.run.best is None:
            self.run.review(track)
        if not fits:
            for _ in range(5):
                self.run.round(track)
            track.switch(LBFGS())
        if self.problem.observations and self.problem.unknowns:
            self._weigh_physics(track, _DATA_FIRST_STRICTNESS)
            self.run.round(track, 2 * track.stage.round_steps)
            match_constants(objective)
            self._weigh_physics(track, 1.0)
            track.switch(track.stage)
        return track

    def race(self, sizes: dict[str, Size]) -> tuple[Track, Design]:
        """Give each design a short trial, and the leaders a longer one."""
        field: dict[Design, Track] = {}
        heats = [(designs.SMOOTH, designs.WAVES, designs.FRONTS, designs.RIPPLES), *designs.FINER]
        for heat in heats:
            for design in heat:
                field[design] = track = self.enter(designs.build(self.problem, design, sizes, self.rng))
                self._rounds(track, 2)
                if track.score < 1e-2:
                    sizes = track.reviews[-1].sizes
                if track.score < 1e-6:
                    return track, design
            for margin, places in ((30, 3), (5, 2), (2, 2)):
                ranking = sorted(field, key=lambda design: field[design].score)
                leaders = [d for d in ranking[:places] if field[d].score < margin * field[ranking[0]].score]
                for design in leaders if len(leaders) > 1 else ():
                    if len(field[design].reviews) < 9:
                        self._rounds(field[design], 2)
            winner = min(field, key=lambda design: field[design].score)
            if field[winner].score > 1e-2:
                self._rounds(field[winner], 2)
            if field[winner].score < 1e-2 or looks_noisy(field[winner], only_white=True):
                break
        if os.environ.get("V"): print({(d.activation,d.depth,d.frequency): f"{t.score:.0e}/{len(t.reviews)}" for d,t in field.items()}, f"{self.run.elapsed:.1f}")
        return field[winner], winner

    def climb(self, track: Track, design: Design | None) -> Stop:
        """Train until the goal is met or nothing helps. Without a `design` the model is the user's, and cannot grow."""
        noise: NoiseFit | None = None
        scores: list[float] = []  # since the last change of capacity
        plateaus: list[float] = []
        while True:
            findings = self.run.round(track)
            if os.environ.get("V") == "2": print(f"{self.run.elapsed:.1f} w{self.run.work:.1f} P{track.objective.size} N{track.objective.height} lam{getattr(track.stepper,'damping',0):.0e} s{track.objective.weighting.strictness:.0e}", {c.label: f"{f.relative:.1e}/{f.trained:.1e}" for c, f in findings.findings.items()}, {k:v for k,v in track.history[-1].items() if k.startswith("unk")})
            if noise is None and looks_noisy(track):
                noise, scores, plateaus = NoiseFit(self.run, track), [], []
                continue
            if noise is None and release_held_out(track):
                continue
            if noise is not None and noise.update(track):
                return Stop("converged", "The readings are fitted down to their noise")
            if findings.score <= self.goal(track):
                return Stop("converged", "The goal was reached")
            if self.run.seconds is None and self.run.work > _MOST_WORK:
                return Stop("time limit", "The default effort was spent")
            scores.append(findings.score if noise is None else noise.progress(findings))
            if findings.lags and self._add_points(track):
                continue
            # With no way to grow, slower progress is still worth having.
            can_grow = design is not None and track.objective.size * _GROWTH < _MOST_PARAMETERS
            window, gain = (3, 1.8) if can_grow else (8, 1.15)
            if len(scores) <= window or min(scores[-window:]) * gain < min(scores[:-window]):
                continue
            plateaus.append(min(scores))
            if not can_grow or (len(plateaus) > 2 and plateaus[-1] * 1.5 > plateaus[-3]):
                return Stop("stalled", "More steps, points and capacity stopped helping")
            assert design is not None
            track, scores = self._grow(track, design), []
            if noise is not None:
                noise.adopt(track)

    def _rounds(self, track: Track, count: int) -> None:
        for _ in range(count):
            findings = self.run.round(track)
            if findings.score <= self.goal(track):
                break
            for branch in track.objective.model.branches:
                designs.rescale(branch, findings.sizes)
            track.objective.balance()
        track.objective.release()

    def _weigh_physics(self, track: Track, strictness: float) -> None:
        track.objective.weighting.strictness = strictness
        track.objective.balance()

    def _resize(self, objective: Objective, rows: int) -> None:
        """New points, drawn as adaptively as the old ones were."""
        objective.resize(rows, readings=None if objective.ridge is not None else max(rows // 2, 500))
        for collocation in objective.collocations * 2 if self.run.best and objective.model is not None else ():
            if collocation.adaptive and not collocation.is_complete:
                objective.redraw(collocation)
        objective.balance()

    def _add_points(self, track: Track) -> bool:
        objective = track.objective
        if objective.rows > 3 * rows_for(self.problem, objective.size) or not all(r.lags for r in track.reviews[-2:]):
            return False
        if 2 * objective.height * objective.size > 1e8 and isinstance(track.stage, GaussNewton):
            return False
        self._resize(objective, round(1.5 * objective.rows))
        track.stepper.refresh()
        return True

    def _grow(self, track: Track, design: Design) -> Track:
        old = track.objective
        model = designs.grown(self.problem, old.model, design, _GROWTH, self.rng)
        sizes = field_sizes(old)
        for branch in model.branches:
            designs.rescale(branch, sizes)
        old.release()
        rows = max(rows_for(self.problem, round(_GROWTH * old.size)), round(1.2 * old.rows))
        objective = old.successor(model, rows)
        self._resize(objective, rows)
        assert isinstance(track.stepper, GaussNewtonStepper)
        stepper = GaussNewtonStepper(objective, max(100 * track.stepper.damping, 1e-15))
        return Track(objective, track.stage, stepper, track.history, track.reviews)
