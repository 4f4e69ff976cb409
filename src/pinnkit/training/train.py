"""Training from start to finish: advancing a trainer until its judge is content or nothing helps."""

import math
import traceback
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Protocol

import torch

from pinnkit.display import progress_bar
from pinnkit.optim import ALONE, State, Team
from pinnkit.training.clock import Clock
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.request import Request
from pinnkit.training.snapshot import Snapshot, Stop


class Trainer(Protocol):
    """A way to train: the user's stages, or the scheduler."""

    def advance(self) -> Stop | None:
        """Do about a round of the work, and say why it has ended if it has."""

    def snapshot(self) -> Snapshot | None:
        """The best model so far."""

    def tighten(self, shortfall: float) -> bool:
        """After it has met its goal: aim for a residual that is lower by more than this factor, if that may help."""

    def state(self) -> State:
        """All that a new trainer of the same request needs in order to go on from this advance."""

    def restore(self, state: State) -> None: ...


class Keeper(Protocol):
    """Keeps the state of a run, so that it can be resumed. `keep` follows each advance."""

    def resume(self, clock: Clock, trainer: Trainer) -> None: ...
    def keep(self, clock: Clock, trainer: Trainer, stop: Stop | None) -> None: ...


def train(
    request: Request,
    make_trainer: Callable[[Request, Clock], Trainer],
    judge: Callable[[Snapshot], float],
    watch: Callable[[Snapshot], bool] | None = None,
    keeper: Keeper | None = None,
) -> Snapshot:
    """`judge` sees the result at each stop, and gives its error over the tolerance. While that is above one, a run
    that has met its goal for the residual goes on to a lower one.

    `watch` sees the best model after each round, and ends the run by returning true.
    """
    team = Team.join(request.device) if request.distributed else ALONE
    steps = sum(stage.steps for stage in request.stages or () if isinstance(stage, Stage)) * (request.windows or 1)
    bar = progress_bar(total=steps or None, disable=not request.progress or team.rank > 0, unit=" steps")
    clock = Clock(request.seconds, bar, team)
    trainer: Trainer | None = None

    def after_review() -> None:
        snapshot = trainer.snapshot() if trainer else None
        if watch and snapshot and team.first(watch(replace(snapshot, seconds=clock.elapsed))):
            raise Stop("stopped", "A callback stopped training")

    def stopped(stop: Stop) -> Snapshot:
        snapshot = trainer.snapshot() if trainer else None
        assert snapshot is not None
        snapshot.model.zero_grad()
        return replace(snapshot, reason=stop.reason, cause=stop.cause, seconds=clock.elapsed)

    clock.after_review = after_review if watch else clock.after_review
    gpu = torch.cuda.device(request.device) if request.device.type == "cuda" else nullcontext()
    try:
        with torch.inference_mode(False), torch.enable_grad(), gpu:
            trainer = make_trainer(request, clock)
            if keeper:
                keeper.resume(clock, trainer)
            while True:
                try:
                    stop, is_resumable = trainer.advance(), True
                except Stop as early:
                    stop, is_resumable = early, False
                if stop is not None:
                    result = stopped(stop)
                    shortfall = math.inf if stop.reason == "diverged" else team.first(judge(result))
                    if stop.reason == "converged" and 1 < shortfall < math.inf and trainer.tighten(shortfall):
                        stop = None
                if keeper and is_resumable:
                    keeper.keep(clock, trainer, stop)
                if stop is not None:
                    return replace(result, seconds=clock.elapsed)
    except KeyboardInterrupt:
        if trainer is None or trainer.snapshot() is None:
            raise
        return stopped(Stop("interrupted", "Training was interrupted"))
    except Exception as error:
        if not clock.has_trained or team.size > 1:
            raise
        warnings.warn(f"{traceback.format_exc()}Training stopped, and the best model so far is returned.", stacklevel=6)
        return stopped(Stop("failed", f"Training raised {error!r}"))
    finally:
        bar.close()
