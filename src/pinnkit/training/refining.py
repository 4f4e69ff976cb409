"""Pieces in training. A round solves on the present pieces, and decides how the next round will refine them."""

import copy
import math
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pinnkit import memory
from pinnkit.decomposition import pieces_of, sample_pieces
from pinnkit.model import FieldModel, Size
from pinnkit.nn.combined import count_trained
from pinnkit.optim import State
from pinnkit.pieces import Iterate, Refinement, Rows, errors_by_piece, iterates, next_refinement
from pinnkit.pieces.weights import P
from pinnkit.problem import Problem, is_linear
from pinnkit.training.clock import Clock
from pinnkit.training.history import History
from pinnkit.training.snapshot import Snapshot, Stop

_MOST_FACTORS = int(P("MF", 5))  # in one round
_RESOLVED = P("RES", 0.03)  # an error below which the load may rise on the same pieces
_VERDICT = 2.2  # its time and memory, over those of one factor
_LEAST_SPREAD = 1e-4  # of a field's stated size


@dataclass
class Progress:
    """Where the rounds stand, as plain data.

    Continuation solves r(u) = (1 − load) r(rest), where the fields at rest are constant. For a flow, the load is
    then a factor on the Reynolds number. `load` is the last that was solved, and the next try multiplies it by `rise`.
    """

    load: float = 0.0
    rise: float = 4.0
    aim: float = 1.0
    loss: float = 0.0  # the root of the pieces' errors, at the last load that was solved
    amplification: float = 1.0  # of that into the fields
    work: float = 0.0
    round_work: float = 0.0
    factor_bytes: float = 0.0
    curve: list[tuple[float, float]] = field(default_factory=list)  # the work and the error after each round
    limit: str = ""


class Refining:
    """`residual` is the best model's estimated error: its last change, times the share of that which is still to come."""

    def __init__(self, problem: Problem, model: FieldModel, clock: Clock, sizes: dict[str, Size]) -> None:
        self.problem, self.model, self.clock, self.sizes = problem, model, clock, sizes
        self.history, self.at, self.residual = History(), Progress(), math.inf
        self.plan: Refinement | None = None
        self._is_linear = not (problem.unknowns or problem.transforms) and is_linear(problem)
        self._is_linear &= not any(branch.has_positive or branch.states for branch in model.branches)
        self.best, self._factor_seconds = copy.deepcopy(model), 0.0

    def effort(self) -> tuple[int, float, int]:
        return len(self.history), self.at.work, count_trained(self.model)

    @property
    def growth(self) -> float:
        """Of the next round's time and memory."""
        pieces, units = self.plan.growth(self.model) if self.plan else (1.0, 1.0)
        return float(pieces ** (1 + 0.25 * (self.problem.axes.width > 2)) * units**2)

    def advance(self, goal: float) -> Stop | None:
        at, clock, earlier = self.at, self.clock, at_work(self.at)
        if at.limit:
            return Stop("stalled", at.limit)
        if clock.left() < self._factor_seconds * self.growth * (1 + _VERDICT):
            return Stop("time limit", f"The {clock.seconds:g} s would not last for finer pieces")
        self._start = time.perf_counter()
        model = self.plan.applied(self.problem, self.model) if self.plan else copy.deepcopy(self.model)
        rows = Rows(self.problem, model)
        last = self._solve(rows)
        self._conclude(rows, last)
        at.round_work, at.factor_bytes = at.work - earlier, rows.pattern.bytes
        device = rows.parameters[0].device
        free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else memory.free_bytes()
        if (needed := _VERDICT * self.growth * at.factor_bytes) > free + at.factor_bytes:
            at.limit = f"Finer pieces would need {needed / 1e9:.2g} GB of memory, and {free / 1e9:.2g} GB are free"
        clock.bar.set_postfix_str(f"error {self.residual:.1e}, {rows.size} parameters", False)
        clock.after_review()
        return None

    def _solve(self, rows: Rows) -> Iterate:
        at, aim = self.at, torch.zeros(())
        if at.aim < 1 or 0 < at.load < 1:
            solved = rows.vector()
            rest = torch.zeros_like(solved)
            for constant in rows.model.constants.values():
                rest[rows.columns[id(constant.raw)]] = constant.raw.detach()
            rows.assign(rest)
            aim = (1 - at.aim) * rows.raw()
            rows.assign(rest + (solved - rest) * (at.aim / at.load if at.load else 0))
        for count, last in enumerate(iterates(rows, aim, self._is_linear), 1):
            self._record(rows, last)
            if last.is_settled or not last.length or count == _MOST_FACTORS or last.length < 0.5 < count - 1:
                break
            if self.clock.left() < self._factor_seconds * (1 + _VERDICT):
                break
            del last
        return replace(last, raw=last.raw - aim.to(last.raw))

    def _record(self, rows: Rows, iterate: Iterate) -> None:
        clock, shares = self.clock, rows.by_term(iterate.weighted)
        lines = float(rows.pattern.heights @ rows.pattern.widths)
        self.at.work += 0.02 + rows.pattern.operations / 3e10 + lines * (1 + iterate.evaluations / 5) / 3e7
        record: dict[str, Any] = {"step": len(self.history) + 1, "stage": "GaussNewton", "seconds": clock.elapsed}
        record |= {"parameters": rows.size, "loss": sum(shares.values()), "load": self.at.aim}
        record |= {f"loss: {name}": share for name, share in shares.items()}
        self.history.append(record | {f"unknown: {n}": own().item() for n, own in rows.model.constants.items()})
        clock.bar.update()
        self._factor_seconds, self._start = time.perf_counter() - self._start, time.perf_counter()
        clock.step_seconds = clock.step_seconds or 1e-9  # an error from here on returns the best model

    def _conclude(self, rows: Rows, last: Iterate) -> None:
        """Judge the round, and choose the next one's load and pieces."""
        at, errors = self.at, errors_by_piece(rows, last.weighted)
        loss = math.sqrt(sum(own.sum() for own in errors))
        if not last.is_settled and at.aim > at.load:  # a smaller step, and finer pieces unless that is all it lacks
            at.rise = at.rise**0.5 if at.load else at.rise
            at.aim = min(at.load * at.rise, (at.load * at.aim) ** 0.5) if at.load else at.aim / 4
            self.plan = self._finer if at.load else None
            if not at.load or at.rise < 1.05:
                at.limit = "Gauss-Newton does not converge on pieces" * (at.aim < 1e-6 or at.load > 0)
            self._note(math.inf)
            return
        change, sizes = self._change(rows.model, at.aim / at.load if at.load else 0.0)
        if at.load == at.aim and loss < 0.9 * at.loss:
            at.amplification = max(change / (at.loss - loss), 1e-3)
        elif at.load == at.aim:
            at.amplification = max(at.amplification, 3 * change / max(loss, 1e-300))
        error = 1.0 if rows.has_dead_rows(last.raw) else min(max(at.amplification * loss / at.aim, 1e-16), 1.0)
        self.model, self._finer = rows.model, next_refinement(rows, last.weighted, errors)
        self.plan = self._finer if at.aim == 1 or error > _RESOLVED else None
        at.load, at.loss = at.aim, loss
        at.aim = min(at.load * min(at.rise, P("RISE", 2.5)), 1.0)
        at.limit = "The pieces are as small as rounding allows" * (at.load == 1 and self._finer.is_empty)
        self._note(error if at.load == 1 else math.inf)

    def _note(self, error: float) -> None:
        # Estimates are rough, so a later model is preferred unless its estimate is far worse.
        if error <= 30 * self.residual and error < math.inf:
            self.best, self.residual = self.model, error
        self.at.curve.append((self.at.work, min(error, 1.0)))
        self.history[-1]["fresh"] = min(error, 1.0)

    @torch.no_grad()
    def _change(self, model: FieldModel, factor: float) -> tuple[float, dict[str, Size]]:
        """The largest change of a field since the last model, over its variation, and the fields' sizes."""
        changes, sizes = [], {}
        for region, (points, masses) in sample_pieces(self.problem, model, np.random.default_rng(0)).items():
            new, old = (own(own.tensor(points)).cpu().numpy() for own in (model, self.model))
            means = masses @ new
            spreads, moved = (np.sqrt(masses @ own**2) for own in (new - means, new - old))
            for column, name in enumerate(model.fields):
                if self.problem.region(name) is region:
                    sizes[name] = Size(means[column], max(spreads[column], _LEAST_SPREAD * self.sizes[name].spread))
                    changes.append(moved[column] / sizes[name].spread)
        return float(np.max(changes)), sizes

    def snapshot(self) -> Snapshot | None:
        return Snapshot(self.best, self.history)

    def state(self) -> State:
        plans = [own and vars(own) for own in (self.plan, getattr(self, "_finer", None))]
        state = {"model": self.model, "best": self.best, "history": self.history, "residual": self.residual}
        return state | {"at": vars(self.at), "plans": plans}

    def restore(self, state: State) -> None:
        self.best, self.history, self.residual = state["best"], state["history"], state["residual"]
        self.at = Progress(**state["at"])
        self.plan, self._finer = (own and Refinement(**own) for own in state["plans"])


def at_work(at):
    return at.work
