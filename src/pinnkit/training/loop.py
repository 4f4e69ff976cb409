"""The one training loop: rounds of steps, each followed by a review at fresh points."""

import copy
import math
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from pinnkit.nn import HPKM
from pinnkit.problem.constraints import Constraint
from pinnkit.sampling import Adaptive
from pinnkit.training.batch import Batch
from pinnkit.training.history import History, Reason
from pinnkit.training.model import FieldModel
from pinnkit.training.objective import Objective
from pinnkit.training.optimisers.contract import Stage, Stepper
from pinnkit.training.regrid import Regrid
from pinnkit.training.review import Review, review
from pinnkit.training.weighting import Prior, Weighting

_DIVERGENCE_FACTOR = 1e6


class Stop(Exception):
    """Ends a run from any depth."""

    def __init__(self, reason: Reason, cause: str) -> None:
        self.reason, self.cause = reason, cause


@dataclass
class Track:
    """One model in training. `lowest` is its least loss since its last review, with the parameters there."""

    objective: Objective
    stage: Stage
    stepper: Stepper
    history: History = field(default_factory=History)
    reviews: list[Review] = field(default_factory=list)
    lowest: tuple[float, Tensor] | None = None
    is_noisy: bool = False  # once noise is being fitted, a lower misfit no longer means a better model

    @staticmethod
    def start(objective: Objective, stage: Stage) -> "Track":
        return Track(objective, stage, stage.start(objective))

    def switch(self, stage: Stage) -> None:
        self.stage, self.stepper = stage, stage.start(self.objective)

    @cached_property
    def hybrids(self) -> list[HPKM]:
        """Those whose ξ is learned."""
        return [module for module in self.objective.model.modules() if isinstance(module, HPKM) and module.learn_xi]

    @property
    def score(self) -> float:
        """The better of the last two reviews: one alone can be unlucky."""
        return min(review.score for review in self.reviews[-2:])


@dataclass(frozen=True)
class Snapshot:
    """A model with what is needed to rebuild its objective. One caught between reviews has none."""

    model: FieldModel
    review: Review | None
    history: History
    weighting: Weighting
    prior: Prior | None
    rows: int
    is_noisy: bool
    points: dict[Constraint, np.ndarray]

    @staticmethod
    def of(track: Track) -> "Snapshot":
        objective, last = track.objective, track.reviews[-1] if track.reviews else None
        model = copy.deepcopy(objective.model)
        points = {batch.constraint: batch.points.coordinates for batch in objective.batches}
        return Snapshot(
            model,
            last,
            track.history,
            objective.weighting.copy(),
            objective.prior,
            objective.rows,
            track.is_noisy,
            points,
        )


class Run:
    """Advances tracks against one clock, and keeps the best model that any of them has reached.

    `work` is a count of operations, in nominal seconds. Decisions use it in place of the clock, so that
    a seed fixes the result.
    """

    def __init__(self, seconds: float | None, progress: bool, steps: int | None) -> None:
        self.started, self.seconds = time.perf_counter(), seconds
        self.bar = tqdm(total=steps, disable=not progress, unit="step", dynamic_ncols=True)
        self.work = 0.0
        self.track: Track | None = None
        self.best: Snapshot | None = None
        self._record = math.inf
        self._pools: dict[Constraint, tuple[Batch, Tensor]] = {}
        self._step_seconds = self._review_seconds = 0.0

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def round(self, track: Track, steps: int | None = None, *, adapt: bool = True) -> Review:
        """Take a round of steps, review the model, then update the points and weights."""
        self.track = track
        for _ in range(track.stage.round_steps if steps is None else steps):
            if self.seconds is not None and self.elapsed + self._step_seconds + self._review_seconds > self.seconds:
                self.review(track)
                raise Stop("time limit", f"The {self.seconds:g} s ran out")
            self._step(track)
            if track.stepper.stuck:
                break
        findings = self.review(track)
        if adapt:
            self.adapt(track)
        return findings

    def review(self, track: Track) -> Review:
        before = time.perf_counter()
        findings, self._pools = review(track.objective)
        track.reviews.append(findings)
        track.lowest = None
        if track.history:
            track.history[-1]["fresh"] = findings.score
        # Fresh points differ between reviews, so a later model that is nearly as good is preferred.
        self._record = min(findings.score, self._record)
        if self.best is None or findings.score <= 1.3 * self._record or (track.is_noisy and findings.score < math.inf):
            self.best = Snapshot.of(track)
        self.bar.set_postfix_str(f"residual {findings.score:.1e}, {track.objective.size} parameters", refresh=False)
        self._review_seconds = time.perf_counter() - before
        return findings

    def adapt(self, track: Track) -> None:
        """Update the points and weights of the track that was reviewed last."""
        objective = track.objective
        for collocation in objective.collocations:
            constraint = collocation.constraint
            if collocation.redraw is not True or collocation.is_complete:
                continue
            if not constraint.readings and all(isinstance(sampler, Adaptive) for sampler in constraint.samplers):
                collocation.adapt(*self._pools[constraint])
            else:
                objective.redraw(collocation)
        objective.balance()
        track.stepper.refresh()

    def _step(self, track: Track) -> None:
        before, objective, number = time.perf_counter(), track.objective, len(track.history)
        for collocation in objective.collocations:
            period = collocation.redraw
            if period is not True and period and number and number % period == 0 and not collocation.is_complete:
                objective.redraw(collocation)
                track.stepper.refresh()
        start = objective.vector()
        shares = objective.shares(track.stepper.step()).tolist()
        loss = sum(shares)
        record: dict[str, Any] = {"step": number + 1, "stage": type(track.stage).__name__, "seconds": self.elapsed}
        record |= {"parameters": objective.size, "loss": loss}
        for constraint, share in zip(objective.problem.constraints, shares, strict=True):
            record[f"loss: {constraint.name}"] = record.get(f"loss: {constraint.name}", 0.0) + share
        with torch.no_grad():
            record |= {f"unknown: {name}": float(constant()) for name, constant in objective.model.constants.items()}
        record |= {f"xi {i + 1}" if i else "xi": hybrid.xi for i, hybrid in enumerate(track.hybrids)}
        track.history.append(record)
        self.bar.update()
        if not loss <= _DIVERGENCE_FACTOR * max(track.history[0]["loss"], 1.0):
            raise Stop("diverged", f"The loss reached {loss:.1e} at step {number + 1} of {record['stage']}")
        if track.lowest is None or loss < track.lowest[0]:
            track.lowest = loss, start
        self.work += track.stepper.work(objective.height, objective.size)
        self._step_seconds = time.perf_counter() - before

    def outcome(self) -> Snapshot | None:
        """The best model so far. No user function runs here, so it is safe after an interrupt or a failure."""
        track = self.track
        if track is None:
            return self.best
        is_leading = self.best is None or (track.reviews and self.best.review is track.reviews[-1])
        if is_leading and track.lowest is not None:
            track.objective.assign(track.lowest[1])
            return replace(Snapshot.of(track), review=None)
        return self.best


def require_feasible(objective: Objective, stages: list[Stage | Regrid]) -> None:
    """A faulty schedule or grid should fail now, not after the earlier stages."""
    if any(isinstance(stage, Regrid) for stage in stages):
        objective = objective.successor(copy.deepcopy(objective.model), objective.rows)
    for stage in stages:
        if isinstance(stage, Regrid):
            stage.apply(objective)
        else:
            stage.start(objective)


def run_stages(run: Run, objective: Objective, stages: list[Stage | Regrid]) -> Stop:
    """Run the user's stages in turn. If they all finish, the last model is the result, as in a plain loop."""
    require_feasible(objective, stages)
    track, causes = Track.start(objective, next(stage for stage in stages if isinstance(stage, Stage))), []
    run.review(track)
    for stage in stages:
        if isinstance(stage, Regrid):
            stage.apply(objective)
            run.review(track)
            continue
        track.switch(stage)
        run.bar.set_description(type(stage).__name__, refresh=False)
        first, cause = len(track.history), f"took all {stage.steps} steps"
        while (left := first + stage.steps - len(track.history)) > 0:
            before = len(track.history)
            run.round(track, min(left, stage.round_steps), adapt=False)
            # New points and weights often free a stuck optimiser. Stuck again at once, it is done.
            if track.stepper.stuck and len(track.history) == before + 1:
                cause = f"stopped after {len(track.history) - first} steps because {track.stepper.stuck}"
                break
            run.adapt(track)
        causes.append(f"{type(stage).__name__} {cause}")
    if track.reviews[-1].score == math.inf:
        return Stop("diverged", "The last model is not finite at fresh points")
    run.best = Snapshot.of(track)
    return Stop("finished", "; ".join(causes))
