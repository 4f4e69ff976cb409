"""Running the stages that a user lists."""

import copy
import math
from dataclasses import replace
from typing import TypeVar

from pinnkit.objective.objective import Objective
from pinnkit.optim.adam import Adam
from pinnkit.training.loop import Run, Snapshot, Stop, Track
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.optimisers.regrid import Regrid

_FEWEST_SECONDS_TO_COMPILE = 60

Listed = TypeVar("Listed", bound=Stage | Regrid)


def _require_feasible(objective: Objective, stages: list[Stage | Regrid]) -> None:
    """A faulty schedule or grid should fail now, not after the earlier stages."""
    if any(isinstance(stage, Regrid) for stage in stages):
        objective = objective.successor(copy.deepcopy(objective.model), objective.rows)
    for stage in stages:
        if isinstance(stage, Regrid):
            stage.apply(objective)
        else:
            stage.start(objective)


class Staged:
    """Takes the stages in turn, a round at a time. If they all finish, the last model is the result."""

    def __init__(self, run: Run, objective: Objective, stages: list[Stage | Regrid]) -> None:
        _require_feasible(objective, stages)
        self.run, self.waiting, self.causes = run, list(stages), list[str]()
        self.track = Track.start(objective, next(stage for stage in stages if isinstance(stage, Stage)))
        self.first: int | None = None  # the number of steps before the present stage, once that has begun

    def snapshot(self) -> Snapshot | None:
        return self.run.outcome()

    def tightened(self, shortfall: float) -> None:
        return None

    def advance(self) -> Stop | None:
        run, track = self.run, self.track
        if not track.reviews:
            run.review(track)
        elif not self.waiting:
            if track.reviews[-1].score == math.inf:
                return Stop("diverged", "The last model is not finite at fresh points")
            run.best = Snapshot.of(track)
            return Stop("finished", "; ".join(self.causes))
        elif isinstance(stage := self.waiting[0], Regrid):
            stage.apply(track.objective)
            track.switch(track.stage)
            run.review(track)
            del self.waiting[0]
        elif cause := self._round(stage):
            self.causes.append(f"{type(stage).__name__} {cause}")
            self.waiting, self.first = self.waiting[1:], None
        return None

    def _round(self, stage: Stage) -> str | None:
        """Why the stage has ended, if it has."""
        run, track, before = self.run, self.track, len(self.track.history)
        if self.first is None:
            self.first = before
            track.switch(stage)
            run.session.bar.set_description(type(stage).__name__, refresh=False)
        if (left := self.first + stage.steps - before) <= 0:
            return f"took all {stage.steps} steps"
        run.round(track, min(left, stage.round_steps), adapt=False)
        # New points and weights often free a stuck optimiser. Stuck again at once, it is done.
        if track.stepper.stuck and len(track.history) == before + 1:
            return f"stopped after {len(track.history) - self.first} steps because {track.stepper.stuck}"
        run.adapt(track)
        return None


def within_time(stages: list[Listed], seconds: float | None) -> list[Listed]:
    """The stages, told not to compile by themselves if the time limit would not repay it."""
    is_short = seconds is not None and seconds < _FEWEST_SECONDS_TO_COMPILE
    return [replace(s, compile=False) if is_short and isinstance(s, Adam) and s.compile is None else s for s in stages]
