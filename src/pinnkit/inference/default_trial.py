"""A trial under default training: how many points it gets, and what it does about constants and readings."""

import math
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from pinnkit.inference.constants import match_constants
from pinnkit.inference.evidence import NoiseFit
from pinnkit.inference.noise import holding_out, most_readings, release_held_out, use_readings
from pinnkit.model import FieldModel, Size, can_widen, coefficient_fields, rescale, scale_outputs, widened
from pinnkit.nn.combined import count_trained
from pinnkit.objective import (
    MOST_HELD_BYTES,
    MOST_JACOBIAN_ENTRIES,
    Collocation,
    Objective,
    Rng,
    default_count,
    field_sizes,
    needed_bytes,
    rows_for,
)
from pinnkit.optim import State
from pinnkit.problem import Problem, ProblemError
from pinnkit.training import LBFGS, Adam, Clock, GaussNewton, Stop, Trial, within_time

_MOST_PARAMETERS_FOR_GAUSS_NEWTON = 200_000
_MOST_EXCESS, _MOST_ENTRIES, _MOST_DENSITY = 3, 5e7, 16  # over the default rows; in the Jacobian; over a term's share
_ADAM_ROUNDS = 5  # before L-BFGS, for a model that is too large for Gauss-Newton
_DATA_FIRST_STRICTNESS = 1e-4
_EXACT_MISFIT = 1e-5  # readings that are met this closely are taken to be exact


class DefaultTrial(Trial):
    """`noise` is set once the readings have been found to be noisy.

    `curves` has a list for each change of the model: the `residual` before it, and after each round since.
    """

    noise: NoiseFit | None = None
    curves: tuple[list[float], ...] = ()

    @property
    def is_noisy(self) -> bool:  # type: ignore[override]
        return self.noise is not None

    @property
    def residual(self) -> float:
        """The best model's. Each column of readings counts beside the physics, so that a noisy one hides no other."""
        if self.best is None or (review := self.best.review) is None:
            return math.inf
        misfits = [] if self.noise else [review.findings[c].relative for c in self.objective.problem.observations]
        values = np.maximum([review.physics, *misfits], 0.1 * review.score * bool(misfits) + 1e-300)
        return float(np.nan_to_num(np.exp(np.log(values).mean()), nan=math.inf, posinf=math.inf))

    @property
    def round_work(self) -> float:
        return self.stage.round_steps * self.stepper.work(self.objective.height, self.objective.size)

    @classmethod
    def of(cls, problem: Problem, model: FieldModel, clock: Clock, sizes: dict[str, Size], rng: Rng) -> Self:
        """Gauss-Newton if its memory is bearable. Exact readings need not all be used at once."""
        rows = rows_for(problem, count_trained(model))
        make = partial(Objective, problem, model, seed=rng, rows=rows, sizes=sizes, team=clock.team)
        try:
            objective = make()
        except ProblemError:  # as for √u: a residual may be finite only near the fields' means
            for branch in model.branches if model.is_default else ():
                scale_outputs(branch.network, 1e-3)
            objective = make()
        use_readings(objective, max(objective.rows // 2, 500), holding_out)
        is_small = objective.size <= _MOST_PARAMETERS_FOR_GAUSS_NEWTON
        is_small = is_small and needed_bytes(objective.system) <= 2 * MOST_HELD_BYTES
        return cls(objective, GaussNewton() if is_small else within_time(Adam(), clock.seconds), clock)

    def meets(self, goal: float) -> bool:
        """Only with all of the readings in use."""
        is_whole = not any(own.held_out for own in self.objective.collocations)
        return bool(is_whole and self.best and self.best.review and self.best.review.score <= goal)

    def finish(self) -> None:
        """Before training ends short of its goal, any readings that are still held out get a round."""
        if release_held_out(self.objective):
            self.round()

    @property
    def needs_points(self) -> bool:
        """Whether both of the last reviews were far worse at fresh points, and there is room for more."""
        objective = self.objective
        has_room = objective.rows < _MOST_EXCESS * rows_for(objective.problem, objective.size)
        has_room &= objective.height * objective.size < _MOST_ENTRIES
        return has_room and all(review.is_overfitted for review in self.reviews)

    def add_points(self, factor: float) -> None:
        objective, term = self.objective, self.reviews[-1].worst_of_physics
        worst = objective.collocations[objective.problem.constraints.index(term)]
        is_minor = 4 * len(worst.batch) < objective.rows and worst.density < _MOST_DENSITY
        self.resize(objective.rows, worst) if is_minor else self.resize(round(factor * objective.rows))

    def resize(self, rows: int, denser: Collocation | None = None) -> None:
        """New points for about `rows` rows, drawn as adaptively as the old ones. The `denser` term's share doubles."""
        objective, points = self.objective, []
        for own in objective.collocations:
            own = replace(own, density=2 * own.density) if own is denser else own
            readings = most_readings(objective) if self.noise else max(rows // 2, 500)
            count = own.density * default_count(objective.problem, own.constraint, rows)
            points.append(own.resized(readings if own.constraint.readings else count, objective.rng))
            for _ in range(2 * bool(points[-1].period and own.adaptive)):
                points[-1] = points[-1].redrawn(objective.rng)
        objective.update(points, rows=rows)

    def can_widen(self, factor: float, most: int) -> bool:
        size, height = factor * self.objective.size, factor * self.objective.height
        return can_widen(self.objective.model) and size <= min(most, MOST_JACOBIAN_ENTRIES / height)

    def widen(self, factor: float) -> None:
        """Go on with more parameters and the same fields. The damping restarts a little above where it was."""
        old, stepper = self.objective, self.stepper.state()
        model = widened(old.model, factor, old.coordinates, old.rng)
        if model.is_default:
            rescale(model, field_sizes(old.problem, old.model, old.rng))
        self.switch(self.stage, old.of_model(model))
        self.resize(max(rows_for(old.problem, self.objective.size), round(1.2 * old.rows)))
        if "damping" in stepper:
            self.stepper.restore(stepper | {"damping": max(100 * stepper["damping"], 1e-15)})
        if self.noise:
            self.noise.adopt(self.objective, misfit=self.reviews[-1].misfit)

    def advance(self, goal: float) -> Stop | None:
        """One round and all that follows it. Held-out readings that are met to the `goal` come back for one more."""
        if not self.history:
            self._warm_up()
        objective, findings = self.objective, self.round()
        emphasis = {}
        # Readings of a coefficient that fit better than the physics are kept from being dragged by it.
        for constraint in objective.problem.observations:
            if (stated := constraint.parts[0].stated) and stated.owner in coefficient_fields(objective.problem):
                lead = findings.physics / max(findings.findings[constraint].relative, 1e-4)
                emphasis[constraint] = float(np.clip(np.nan_to_num(lead), 1, 100)) ** 2
        for name, constant in objective.model.constants.items():
            constant.fit_unit(findings.units[name])
        if objective.model.is_default and not self.noise and isinstance(self.stage, GaussNewton):
            rescale(objective.model, findings.sizes)
        objective.update(emphasis=emphasis)
        self.adapt()
        if findings.misfit < max(_EXACT_MISFIT, goal) and release_held_out(objective):
            return DefaultTrial.advance(self, goal)
        if self.noise:
            self.noise.update(self)
            if self.noise.is_settled and not self.noise.needs_width(findings.misfit):
                return Stop("converged", "The readings are fitted as far as they allow")
        return None

    def _warm_up(self) -> None:
        objective, problem, is_small = self.objective, self.objective.problem, isinstance(self.stage, GaussNewton)
        if problem.observations and problem.unknowns:  # constants may be far off, so the fields fit the readings first
            objective.update(strictness=_DATA_FIRST_STRICTNESS)
            self._rounds(1, 15 if is_small else 1000)
            match_constants(objective)
            objective.update(strictness=1.0)
            self.switch(self.stage, objective)
        elif problem.unknowns and is_small:
            # With an eigenvalue held at its start, the least residual belongs to the nearest mode: inverse iteration.
            for is_trained in (False, True):
                for constant in objective.model.constants.values():
                    constant.requires_grad_(is_trained)
                self.switch(self.stage, self.objective.of_model(objective.model))
                self._rounds(0 if is_trained else 2)
        if not is_small:
            self._rounds(_ADAM_ROUNDS)
            self.switch(LBFGS(), objective)

    def _rounds(self, count: int, steps: int | None = None) -> None:
        for _ in range(count):
            self.round(steps)
            self.adapt()

    def state(self) -> State:
        own = {"noise": self.noise and vars(self.noise), "curves": self.curves, "stage": type(self.stage).__name__}
        return super().state() | own

    @classmethod
    def resumed(cls, problem: Problem, clock: Clock, state: State) -> Self:
        stage = {"Adam": Adam, "LBFGS": LBFGS, "GaussNewton": GaussNewton}[state["stage"]]()
        trial = cls.restored(problem, stage, clock, state)
        trial.noise, trial.curves = state["noise"] and NoiseFit(**state["noise"]), state["curves"]
        return trial
