"""The one training loop: rounds of steps on one model, each followed by a review at fresh points."""

import copy
import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from pinnkit.nn import HPKM
from pinnkit.nn.combined import trained_parameters
from pinnkit.objective import Collocation, Objective
from pinnkit.objective.review import Pools, Review, review
from pinnkit.optim import State
from pinnkit.problem import Problem
from pinnkit.sampling import Adaptive
from pinnkit.training.clock import Clock
from pinnkit.training.history import History
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.snapshot import Snapshot, Stop

_DIVERGENCE_FACTOR = 1e6
_NEARLY_AS_GOOD = 1.3  # fresh points differ between reviews, so a later model within this factor is preferred


class Trial:
    """One model in training, and the `best` that it has been. `reviews` holds the last two.

    `work` is a count of operations, in nominal seconds. Decisions use it in place of the clock, so that a seed fixes
    the result.
    """

    is_noisy = False  # while noise is being fitted, a lower misfit does not mean a better model

    def __init__(self, objective: Objective, stage: Stage, clock: Clock) -> None:
        self.clock, self.history, self.reviews = clock, History(), list[Review]()
        self.work, self._record, self._pools = 0.0, math.inf, Pools()
        self.best: Snapshot | None = None
        self._lowest: tuple[Tensor, Tensor] | None = None  # the least loss since the last review, and the parameters
        self._unread: list[tuple[float, Tensor]] = []  # each step's time, and its figures on the device
        self.switch(stage, objective)

    def switch(self, stage: Stage, objective: Objective) -> None:
        """Go on with a new optimiser."""
        self.objective, self.stage, self.stepper = objective, stage, stage.start(objective)
        self._hybrids = [own for own in objective.model.modules() if isinstance(own, HPKM) and own.learn_xi]

    def effort(self) -> tuple[int, float, int]:
        """Its steps and work so far, and its parameters."""
        return len(self.history), self.work, self.objective.size

    def round(self, steps: int | None = None) -> Review:
        """Take a round of steps, and review the model."""
        self.stepper.begin_round()
        self.stepper.refresh()
        for _ in range(self.stage.round_steps if steps is None else steps):
            if self.clock.time_left() < 0:
                self.review()
                raise Stop("time limit", f"The {self.clock.seconds:g} s ran out")
            self._step()
            if self.stepper.stuck:
                break
        return self.review()

    def review(self) -> Review:
        self._read()
        before = time.perf_counter()
        # A review before the first step is optional, so it must not move the random numbers.
        findings, self._pools = review(self.objective, self.objective.rng if self.history else np.random.default_rng(0))
        self.reviews, self._lowest = [*self.reviews[-1:], findings], None
        if self.history:
            self.history[-1]["fresh"] = findings.score
        self._record = min(findings.score, self._record)
        is_good = findings.score < math.inf if self.is_noisy else findings.score <= _NEARLY_AS_GOOD * self._record
        self.best = self._present() if is_good or self.best is None else self.best
        figures = {"residual": findings.physics, "misfit": findings.misfit}
        shown = [f"{name} {value:.1e}" for name, value in figures.items() if value]
        self.clock.bar.set_postfix_str(", ".join([*shown, f"{self.objective.size} parameters"]), False)
        self.clock.review_seconds = time.perf_counter() - before
        self.clock.after_review()
        return findings

    def adapt(self) -> None:
        """After a review: move the points towards the residual that it found, and balance the weights."""

        def moved(own: Collocation) -> Collocation:
            if own.constraint.readings or not all(isinstance(s, Adaptive) for s in own.constraint.samplers):
                return own.redrawn(self.objective.rng)
            return own.adapted(*self._pools[own.constraint], self.objective.rng)

        self.objective.update([moved(own) if own.period is True else own for own in self.objective.collocations])
        self._pools = {}

    def _present(self) -> Snapshot:
        objective, weighting = self.objective, self.objective.weighting
        points = {batch.constraint: batch.points.coordinates for batch in objective.batches}
        model, last = copy.deepcopy(objective.model), self.reviews[-1] if self.reviews else None
        noise = weighting.sigma, weighting.prior, self.is_noisy
        return Snapshot(model, self.history, last, objective.rows, points, *noise)

    def keep_present(self) -> None:
        """Make the model of the last review the result, whether or not an earlier one was better."""
        self.best = self._present()

    def snapshot(self) -> Snapshot | None:
        """The best model so far. No user function runs here, so it is safe after an interrupt or a failure."""
        with suppress(Stop):
            self._read()
        if self._lowest is None or (self.best is not None and self.best.review is not self.reviews[-1]):
            return self.best
        snapshot = replace(self._present(), review=None)
        torch.nn.utils.vector_to_parameters(self._lowest[1].clone(), trained_parameters(snapshot.model))
        return snapshot

    def state(self) -> State:
        """Between two rounds. The stage is left to the trial's owner."""
        problem, best = self.objective.problem, self.best
        state: State = {"model": self.objective.model, "objective": self.objective.state(), "history": self.history}
        state |= {"reviews": [own.state(problem) for own in self.reviews], "best": best and best.state(problem)}
        return state | {"stepper": self.stepper.state(), "work": self.work, "record": self._record}

    @classmethod
    def restored(cls, problem: Problem, stage: Stage, clock: Clock, state: State) -> Self:
        objective = Objective(problem, state["model"], require_finite=False, team=clock.team)
        objective.restore(state["objective"])
        trial = cls(objective, stage, clock)
        trial.stepper.restore(state["stepper"])
        trial.history, trial.work, trial._record = state["history"], state["work"], state["record"]
        trial.reviews = [Review.restored(problem, own) for own in state["reviews"]]
        trial.best = state["best"] and Snapshot.restored(problem, state["best"], trial.history)
        return trial

    def _step(self) -> None:
        before, objective, number = time.perf_counter(), self.objective, len(self.history) + len(self._unread)
        points = objective.collocations
        is_due = [own.period is not True and own.period and number and not number % own.period for own in points]
        if any(is_due):
            redrawn = [own.redrawn(objective.rng) if due else own for own, due in zip(points, is_due, strict=True)]
            objective.update(redrawn, balance=False)
            self.stepper.refresh()
        start = objective.vector()
        shares = objective.system.shares(self.stepper.step())
        with torch.no_grad():
            loss, (lowest, vector) = shares.sum(), self._lowest or (shares.new_full((), math.inf), start)
            self._lowest = loss.fmin(lowest), torch.where(loss < lowest, start, vector)
            watched = [constant() for constant in objective.model.constants.values()]
            watched += [hybrid.logit.sigmoid() for hybrid in self._hybrids]
            self._unread.append((self.clock.elapsed, torch.cat([shares, *(value[None] for value in watched)])))
        self.work += self.stepper.work(objective.system.height, objective.size)
        self.clock.bar.update()
        self.clock.step_seconds, self.clock.has_trained = time.perf_counter() - before, True
        if len(self._unread) >= self.stepper.steps_between_reads:
            self._read()

    def _read(self) -> None:
        """Bring the last steps' figures into the history, and stop if they show divergence."""
        unread, self._unread = self._unread, []
        if not unread:
            return
        constraints, size = self.objective.problem.constraints, self.objective.size
        names = [f"unknown: {name}" for name in self.objective.model.constants]
        names += [f"xi {i + 1}" if i else "xi" for i in range(len(self._hybrids))]
        for (seconds, _), values in zip(unread, torch.stack([row for _, row in unread]).tolist(), strict=True):
            loss, stage = sum(values[: len(constraints)]), type(self.stage).__name__
            record: dict[str, Any] = {"step": len(self.history) + 1, "stage": stage, "seconds": seconds}
            record |= {"parameters": size, "loss": loss}
            for constraint, share in zip(constraints, values, strict=False):
                record[f"loss: {constraint.name}"] = record.get(f"loss: {constraint.name}", 0.0) + share
            self.history.append(record | dict(zip(names, values[len(constraints) :], strict=True)))
            if not loss <= _DIVERGENCE_FACTOR * max(self.history[0]["loss"], 1.0):
                raise Stop("diverged", f"The loss reached {loss:.1e} at step {record['step']} of {stage}")
