"""The one training loop: rounds of steps, each followed by a review at fresh points."""

import copy
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from pinnkit.model.fields import FieldModel
from pinnkit.nn import HPKM
from pinnkit.objective.batch import Batch
from pinnkit.objective.objective import Objective
from pinnkit.objective.review import Review, review
from pinnkit.objective.weighting import Prior, Weighting
from pinnkit.problem.constraints import Constraint
from pinnkit.sampling import Adaptive
from pinnkit.training.history import History, Reason
from pinnkit.training.optimisers.contract import Stage, Stepper
from pinnkit.training.session import Session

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
    lowest: tuple[Tensor, Tensor] | None = None
    is_noisy: bool = False  # once noise is being fitted, a lower misfit no longer means a better model

    @staticmethod
    def start(objective: Objective, stage: Stage) -> "Track":
        return Track(objective, stage, stage.start(objective))

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "hybrids"}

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


class Plan(Protocol):
    """A way to train. Between two calls of `advance`, its attributes are all that a checkpoint must keep."""

    def advance(self) -> Stop | None:
        """Do a little of the work, and say why it has ended if it has."""

    def snapshot(self) -> Snapshot | None:
        """The best model so far."""

    def tightened(self, shortfall: float) -> "Plan | None":
        """After it has met its goal: a plan that lowers the residual by more than this factor, if that may help."""


class Run:
    """Advances tracks on one problem, and keeps the best model that any of them has reached.

    `work` is a count of operations, in nominal seconds. Decisions use it in place of the clock, so that
    a seed fixes the result.
    """

    def __init__(self, session: Session) -> None:
        self.session, self.work = session, 0.0
        self.track: Track | None = None
        self.best: Snapshot | None = None
        self._record = math.inf
        self._pools: dict[Constraint, tuple[Batch, Tensor]] = {}
        self._unread: list[tuple[float, Tensor]] = []  # each step's time, and its figures on the device
        self._step_seconds = self._review_seconds = 0.0

    def __getstate__(self) -> dict:
        return vars(self) | {"_pools": {}}

    @property
    def verdict_seconds(self) -> float:
        """About how long it takes to judge a model: a few reviews, and the factoring of some Gauss-Newton steps."""
        return 3 * self._review_seconds + 6 * self._step_seconds

    def round(self, track: Track, steps: int | None = None, *, adapt: bool = True) -> Review:
        """Take a round of steps, review the model, then update the points and weights."""
        self.track = track
        track.stepper.begin_round()
        for _ in range(track.stage.round_steps if steps is None else steps):
            if self.session.time_left(self._step_seconds + self._review_seconds, self.verdict_seconds) < 0:
                self.review(track)
                raise Stop("time limit", f"The {self.session.seconds:g} s ran out")
            self._step(track)
            if track.stepper.stuck:
                break
        findings = self.review(track)
        if adapt:
            self.adapt(track)
        return findings

    def review(self, track: Track) -> Review:
        self._read()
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
        figures = {"residual": findings.physics, "misfit": findings.misfit}
        shown = [f"{name} {value:.1e}" for name, value in figures.items() if value]
        self.session.bar.set_postfix_str(", ".join([*shown, f"{track.objective.size} parameters"]), False)
        self._review_seconds = time.perf_counter() - before
        self.session.after_review()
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
        before, objective, number = time.perf_counter(), track.objective, len(track.history) + len(self._unread)
        for collocation in objective.collocations:
            period = collocation.redraw
            if period is not True and period and number and number % period == 0 and not collocation.is_complete:
                objective.redraw(collocation)
                track.stepper.refresh()
        start = objective.vector()
        shares = objective.shares(track.stepper.step())
        with torch.no_grad():
            loss, (lowest, vector) = shares.sum(), track.lowest or (shares.new_full((), math.inf), start)
            track.lowest = loss.fmin(lowest), torch.where(loss < lowest, start, vector)
            watched = [constant() for constant in objective.model.constants.values()]
            watched += [hybrid.logit.sigmoid() for hybrid in track.hybrids]
            self._unread.append((self.session.elapsed, torch.cat([shares, *(value[None] for value in watched)])))
        self.work += track.stepper.work(objective.height, objective.size)
        self.session.has_stepped = True
        if len(self._unread) >= track.stepper.steps_between_reads:
            self._read()
        self._step_seconds = time.perf_counter() - before

    def _read(self) -> None:
        """Bring the last steps' figures into the history, and stop if they show divergence."""
        unread, self._unread, track = self._unread, [], self.track
        if not unread or track is None:
            return
        constraints, size = track.objective.problem.constraints, track.objective.size
        names = [f"unknown: {name}" for name in track.objective.model.constants]
        names += [f"xi {i + 1}" if i else "xi" for i in range(len(track.hybrids))]
        self.session.bar.update(len(unread))
        for (seconds, _), values in zip(unread, torch.stack([row for _, row in unread]).tolist(), strict=True):
            loss, stage = sum(values[: len(constraints)]), type(track.stage).__name__
            record: dict[str, Any] = {"step": len(track.history) + 1, "stage": stage, "seconds": seconds}
            record |= {"parameters": size, "loss": loss}
            for constraint, share in zip(constraints, values, strict=False):
                record[f"loss: {constraint.name}"] = record.get(f"loss: {constraint.name}", 0.0) + share
            track.history.append(record | dict(zip(names, values[len(constraints) :], strict=True)))
            if not loss <= _DIVERGENCE_FACTOR * max(track.history[0]["loss"], 1.0):
                raise Stop("diverged", f"The loss reached {loss:.1e} at step {record['step']} of {stage}")

    def outcome(self) -> Snapshot | None:
        """The best model so far. No user function runs here, so it is safe after an interrupt or a failure."""
        track = self.track
        if track is None:
            return self.best
        with suppress(Stop):
            self._read()
        is_leading = self.best is None or (track.reviews and self.best.review is track.reviews[-1])
        if is_leading and track.lowest is not None:
            track.objective.assign(track.lowest[1])
            return replace(Snapshot.of(track), review=None)
        return self.best
