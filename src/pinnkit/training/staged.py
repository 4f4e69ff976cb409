"""Running the stages that a user lists."""

import copy
import math
from dataclasses import replace

import numpy as np

from pinnkit.model import designs
from pinnkit.objective import Objective, estimate_sizes, weighs_readings
from pinnkit.optim import State
from pinnkit.problem import Problem
from pinnkit.training.clock import Clock
from pinnkit.training.decisions import Decisions
from pinnkit.training.marching import March
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.optimisers.stages import Regrid
from pinnkit.training.request import Request
from pinnkit.training.snapshot import Snapshot, Stop
from pinnkit.training.trial import Trial


class Staged:
    """Takes the stages in turn, a round at a time and in each time window. If they finish, the last model is kept."""

    def __init__(self, request: Request, clock: Clock) -> None:
        self.request, self.clock, self.stages = request, clock, request.stages or []
        problem, self.rng = request.problem, np.random.default_rng(request.seed)
        self.starts = request.starting_models(clock.team) or [
            designs.build(problem, designs.GENERAL[request.family or "mlp"], estimate_sizes(problem), self.rng)
        ]
        self.notes = request.notes
        self.march = March(problem) if request.window_ends else None
        self._open()
        self._require_feasible()

    def _problem(self) -> Problem:
        self.window = self.march.window(self.request.window_ends[len(self.march.models)]) if self.march else None
        return self.window.problem if self.window else self.request.problem

    def _open(self) -> None:
        problem, done = self._problem(), self.march.models if self.march else []
        model = self.starts[len(done)] if len(done) < len(self.starts) else done[-1]
        model = self.request.place(problem, self.window.moved_in(model) if self.window else model)
        objective = Objective(problem, model, seed=self.rng, team=self.clock.team)
        self.trial = Trial(objective, next(stage for stage in self.stages if isinstance(stage, Stage)), self.clock)
        self.position, self.causes = 0, list[str]()
        self.first: int | None = None  # the number of steps before the present stage, once that has begun

    def _require_feasible(self) -> None:
        """A faulty schedule or grid should fail now, not after the earlier stages."""
        objective = self.trial.objective
        if any(isinstance(stage, Regrid) for stage in self.stages):
            objective = objective.of_model(copy.deepcopy(objective.model))
        for stage in self.stages:
            if isinstance(stage, Regrid):
                objective = stage.apply(objective)
            else:
                stage.start(objective)

    def snapshot(self) -> Snapshot | None:
        best = self.trial.snapshot()
        best = self.march.snapshot(self.window, best) if self.march else best
        return best and replace(best, decisions=Decisions(notes=self.notes))

    def tighten(self, shortfall: float) -> bool:
        return False

    def advance(self) -> Stop | None:
        trial = self.trial
        if not trial.reviews:
            trial.review()
        elif self.position == len(self.stages):
            return self._finish()
        elif isinstance(stage := self.stages[self.position], Regrid):
            trial.switch(trial.stage, stage.apply(trial.objective))
            trial.review()
            self.position += 1
        elif cause := self._round(stage):
            self.causes.append(f"{type(stage).__name__} {cause}")
            self.position, self.first = self.position + 1, None
        return None

    def _round(self, stage: Stage) -> str | None:
        """Why the stage has ended, if it has."""
        trial, before = self.trial, len(self.trial.history)
        if self.first is None:
            self.first = before
            trial.switch(stage, trial.objective)
            self.clock.bar.set_description(type(stage).__name__, refresh=False)
        if (left := self.first + stage.steps - before) <= 0:
            return f"took all {stage.steps} steps"
        trial.round(min(left, stage.round_steps))
        # New points and weights often free a stuck optimiser. Stuck again at once, it is done.
        if trial.stepper.stuck and len(trial.history) == before + 1:
            return f"stopped after {len(trial.history) - self.first} steps because {trial.stepper.stuck}"
        trial.adapt()
        return None

    def _finish(self) -> Stop | None:
        if self.trial.reviews[-1].score == math.inf:
            return Stop("diverged", "The last model is not finite at fresh points")
        self.trial.keep_present()
        if not (self.march and self.window):
            unfitted = ["stages= fits no noise in the readings"] * weighs_readings(self.request.problem)
            return Stop("finished", "; ".join(self.causes + unfitted))
        self.march.close(self.window, self.trial.best)
        self.clock.windows = len(self.march.models)
        if self.march.is_finished:
            return Stop("finished", f"The stages ran in all {len(self.march.models)} time windows")
        self._open()
        return None

    def state(self) -> State:
        state = {"trial": self.trial.state(), "stage": self.stages.index(self.trial.stage), "starts": self.starts}
        return state | {"march": self.march and self.march.state(), "place": [self.position, self.first, self.causes]}

    def restore(self, state: State) -> None:
        if self.march:
            self.march.restore(state["march"])
        stage = self.stages[state["stage"]]
        assert isinstance(stage, Stage)
        self.trial = Trial.restored(self._problem(), stage, self.clock, state["trial"])
        self.starts, self.rng = state["starts"], self.trial.objective.rng
        self.position, self.first, self.causes = state["place"]
