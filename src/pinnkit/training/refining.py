"""Pieces in training. A round solves on the present pieces, and decides how the next round will refine them."""

import copy
import math
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from pinnkit import memory
from pinnkit.model import FieldModel, Size
from pinnkit.nn.combined import count_trained
from pinnkit.optim import State
from pinnkit.pieces import (
    TIGHTENING,
    Gauge,
    Iterate,
    Refinement,
    Rows,
    errors_by_piece,
    first_strictness,
    iterates,
    leave_rest,
    next_refinement,
)
from pinnkit.problem import Constraint, Problem, is_linear
from pinnkit.training.clock import Clock
from pinnkit.training.continuation import Load
from pinnkit.training.history import History
from pinnkit.training.snapshot import Snapshot, Stop

_MOST_FACTORS = 5  # in one round
_RESOLVED = 0.03  # an error below which the load may rise on the same pieces
_VERDICT = 2.0  # its time and memory, over those of one factor
_MOST_IN_A_FIT = 4000  # parameters, since the posterior is dense
_GAIN_OF_A_RISE = 5.0  # in degree. After one that gains less, pieces are split
_TRUST = 1e-2  # in readings, once they have led to a fit. More would let their noise bend the physics
_FAR_WORSE = 30.0  # the estimates are rough, so a later model is preferred unless its own is this much larger


@dataclass
class Progress:
    """Where the rounds stand, as plain data.

    settled: the number of rounds that have settled at the whole load. In the first, a constant may have had no slope.
    tightening: a factor on the weight of the strict rows.
    curve: the work and the estimated error after each round.
    limit: why there can be no more rounds, if there cannot.
    """

    settled: int = 0
    tightening: float = 1.0
    work: float = 0.0
    curve: list[tuple[float, float]] = field(default_factory=list)
    limit: str = ""


class Refining:
    """`error` is the estimate for the `best` model's worst field. `residual` is that of a typical field, since one
    that is singular, as a pressure may be, would hide all progress.

    `model` is the last that solved its load, and `finer` says how to refine it. The next round does so if it `refines`.
    """

    def __init__(self, problem: Problem, model: FieldModel, clock: Clock, sizes: dict[str, Size]) -> None:
        self.problem, self.model, self.best, self.clock, self.sizes = problem, model, model, clock, sizes
        self.history, self.at, self.load, self.residual = History(), Progress(), Load(), math.inf
        self.gauge, self.error, self.verdict_seconds = Gauge(), math.inf, 0.0
        self.finer: Refinement | None = None
        self.refines, self._factor_seconds, self._points = False, 0.0, dict[Constraint, np.ndarray]()
        is_plain = not any(branch.has_positive or branch.states or branch.transforms for branch in model.branches)
        self._is_linear = is_plain and not problem.unknowns and is_linear(problem)

    def effort(self) -> tuple[int, float, int]:
        return len(self.history), self.at.work, count_trained(self.model)

    @property
    def growth(self) -> float:
        """The factor on the next round's time and memory."""
        pieces, units = self.finer.growth(self.model) if self.finer and self.refines else (1.0, 1.0)
        return float(pieces ** (2 if self.problem.axes.width > 2 else 1) * units**1.5)

    @property
    def obstacle(self) -> Stop | None:
        """Why there can be no next round, if there cannot."""
        if self.at.limit:
            return Stop("stalled", self.at.limit)
        if self.history and self.clock.left() < self._factor_seconds * self.growth * (1 + _VERDICT):
            return Stop("time limit", f"The {self.clock.seconds:g} s would not last for finer pieces")
        return None

    def advance(self, goal: float) -> Stop | None:
        at, clock = self.at, self.clock
        if self.obstacle:
            return self.obstacle
        started, finer = time.perf_counter(), self.finer if self.refines else None
        model = finer.applied(self.problem, self.model) if finer else copy.deepcopy(self.model)
        trust = _TRUST if at.settled > 1 else 1.0
        # Beside readings, strict rows would bend the valley of the loss too sharply for a constant to follow it.
        strictness = 1.0 if self.problem.observations else first_strictness(self.problem) * at.tightening
        rows = Rows(self.problem, model, strictness, trust=trust)
        self._conclude(rows, self._solve(rows, started))
        factors = 1 if self._is_linear else 2  # that the verdict holds at once
        needed, free = factors * _VERDICT * self.growth * rows.pattern.bytes, memory.free_on(rows.parameters[0].device)
        size = rows.size * math.prod(self.finer.growth(self.model) if self.finer and self.refines else ())
        if (self.problem.unknowns or self.problem.observations) and size > _MOST_IN_A_FIT:
            at.limit = f"With unknowns or readings, pieces stop at {_MOST_IN_A_FIT:,} parameters"
        if needed > free:
            at.limit = f"Finer pieces would need {needed / 1e9:.2g} GB of memory, and {free / 1e9:.2g} GB are free"
        clock.bar.set_postfix_str(f"error {min(self.error, 1):.1e}, {rows.size} parameters", False)
        clock.after_review()
        return None

    def _solve(self, rows: Rows, started: float) -> Iterate:
        """The last iterate. Its raw residuals are those of the load."""
        load, solved = self.load, rows.vector()
        aim = solved.new_zeros(())
        if load.next < 1 or 0 < load.solved < 1:
            rest = torch.zeros_like(solved)
            for constant in rows.model.constants.values():
                rest[rows.columns[id(constant.raw)]] = constant.raw.detach()
            rows.assign(rest)
            aim = (1 - load.next) * rows.raw()
            rows.assign(rest + (solved - rest) * (load.next / load.solved if load.solved else 0))
        for count, last in enumerate(iterates(rows, aim, self._is_linear), 1):
            self._factor_seconds, started = time.perf_counter() - started, time.perf_counter()
            self._record(rows, last)
            is_late = self.clock.left() < self._factor_seconds * (1 + _VERDICT)
            if last.has_ended or is_late or count == _MOST_FACTORS or (count > 1 and last.length < 0.5):
                return replace(last, raw=last.raw - aim)
            del last  # with its factor, before the next is made
        raise AssertionError("The last iterate has ended.")

    def _record(self, rows: Rows, iterate: Iterate) -> None:
        clock, pattern, shares = self.clock, rows.pattern, rows.by_term(iterate.weighted)
        entries = float(pattern.heights @ pattern.widths) * (1 + iterate.evaluations / 5)
        self.at.work += 0.005 * len(rows.groups) + pattern.operations / 3e10 + entries / 3e7
        record: dict[str, Any] = {"step": len(self.history) + 1, "stage": "GaussNewton", "seconds": clock.elapsed}
        record |= {"parameters": rows.size, "loss": sum(shares.values()), "load": self.load.next}
        record |= {f"loss: {name}": share for name, share in shares.items()}
        self.history.append(record | {f"unknown: {name}": own().item() for name, own in rows.model.constants.items()})
        clock.bar.update()
        clock.has_trained = True

    def _conclude(self, rows: Rows, last: Iterate) -> None:
        """Judge the round, and choose the next one's load and pieces."""
        at, load = self.at, self.load
        if not at.curve and not self._is_linear and rows.has_dead_rows(last.before):
            leave_rest(self.problem, self.model)
            at.curve.append((at.work, 1.0))
            return
        is_solved = (last.is_settled or load.solved == 1) and bool(last.weighted.isfinite().all())
        at.settled += last.is_settled and load.next == 1
        estimate = self._adopt(rows, last) if is_solved else math.inf
        error = estimate if load.next == 1 else math.inf
        self.load, self.refines = load.after(is_solved), load.next == 1 or estimate > _RESOLVED
        if self.load.is_stuck:  # as at a fold. The whole load is taken, and any descent of the loss counts
            self.load = Load(1.0, 1.0)
        elif load.solved == 1 and not is_solved:
            at.limit = "Gauss-Newton does not converge on pieces"
        elif self.load.solved == 1 and self.finer and self.finer.is_empty:
            at.limit = "The pieces are as small as rounding allows"
        if error < math.inf and error <= _FAR_WORSE * self.error:
            self.best, self.error, self.residual = self.model, error, error * self.gauge.evenness
            self.verdict_seconds = _VERDICT * self._factor_seconds
            self._points = {group.constraint: group.spread.points.coordinates for group in rows.groups}
        at.curve.append((at.work, min(error * self.gauge.evenness, 1.0)))
        self.history[-1]["fresh"] = min(error, 1.0)

    def _adopt(self, rows: Rows, last: Iterate) -> float:
        """Take a model that has solved its load, and plan its refinement. The result is its estimated error."""
        at, load, errors = self.at, self.load, errors_by_piece(rows, last.weighted)
        loss = math.sqrt(sum(map(np.sum, errors)))
        gain = self.gauge.loss / max(loss, 1e-300)
        if load.solved == load.next:
            self.gauge = self.gauge.compared(self.problem, self.sizes, self.model, rows.model, loss)
        else:
            self.gauge = self.gauge.started(self.problem, self.sizes, rows.model, loss, load.next)
        estimate = float(np.clip(self.gauge.amplification * loss / load.next, 1e-16, 1))
        estimate = 1.0 if rows.has_dead_rows(last.raw) else estimate
        may_rise = not (self.refines and self.finer and self.finer.rise and gain < _GAIN_OF_A_RISE)
        self.model, self.finer = rows.model, next_refinement(rows, last.weighted, errors, may_rise)
        if load.solved == 1 and gain > 1:  # the earlier estimate gives way to one that knows the change
            self.error = math.inf
        if load.next == 1 and rows.gives_way(last.weighted):
            at.tightening = TIGHTENING
        if self.problem.observations and at.settled > 3 and gain < 2:
            at.limit = "Finer pieces fit the readings no better"
        return estimate

    def snapshot(self) -> Snapshot | None:
        rows = min(count_trained(self.best), _MOST_IN_A_FIT) + 500  # for a review or a posterior
        return Snapshot(self.best, self.history, rows=rows, points=self._points)

    def state(self) -> State:
        state = {name: getattr(self, name) for name in ("model", "best", "history", "error", "residual", "refines")}
        state |= {name: vars(getattr(self, name)) for name in ("at", "load", "gauge")}
        return state | {"finer": self.finer and vars(self.finer)}

    def restore(self, state: State) -> None:
        vars(self).update({name: state[name] for name in ("best", "history", "error", "residual", "refines")})
        self.at, self.load, self.gauge = Progress(**state["at"]), Load(**state["load"]), Gauge(**state["gauge"])
        self.finer = state["finer"] and Refinement(**state["finer"])
