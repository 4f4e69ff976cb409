"""One run of a sweep: training it, and the plain data from which its solution is rebuilt."""

import copy
import math
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from pinnkit.problem.problem import Problem
from pinnkit.solution import Solution, solve
from pinnkit.studies.architectures import LEARNED, active_parameters, hybrids
from pinnkit.training.assembly import assemble
from pinnkit.training.history import History, Status
from pinnkit.training.model import FieldModel
from pinnkit.training.optimisers.adam import Adam
from pinnkit.training.train import Outcome

LAST_STEPS = 500
_MEASURES = ("residual", "loss", "loss mean", "loss spread")


@dataclass
class Record:
    """What a run leaves: its `row` of measures, and arrays by name. `predictions` are at the sweep's test points."""

    row: dict[str, Any]
    status: str
    unknowns: dict[str, float] = field(default_factory=dict)
    history: dict[str, np.ndarray] = field(default_factory=dict)
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    predictions: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Run:
    """A `model` to train on a problem, with the `options` of `solve`."""

    problem: Problem
    architecture: str
    xi: float | str
    seed: int
    model: nn.Module
    options: Mapping[str, Any]

    @property
    def key(self) -> dict[str, Any]:
        return {"architecture": self.architecture, "xi": self.xi, "seed": self.seed}

    def __str__(self) -> str:
        return f"{self.architecture!r} with ξ = {self.xi} and seed {self.seed}"

    def assembled(self) -> FieldModel:
        """A copy of the untrained model in the problem's units. One that does not suit the problem is refused."""
        scaling, dtype = self.options.get("scaling", True), self.options.get("dtype", torch.float64)
        return assemble(self.problem, copy.deepcopy(self.model), scaling=scaling, device="cpu", dtype=dtype)

    def train(self, test_points: np.ndarray) -> Record:
        """Train on one thread, so that the rounding is the same in any process. An exception gives a failed record."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.optim.Adam([torch.zeros(())])  # the first optimiser in a process takes seconds to load: keep that untimed
        try:
            return self._record(self._solve(self.seed), test_points)
        except Exception:
            row: dict[str, Any] = dict.fromkeys(_MEASURES, math.nan) | {"parameters": active_parameters(self.model)}
            row |= {"seconds": math.nan, "converged": False, "status": "failed"}
            return Record(row, f"failed: {traceback.format_exc()}")
        finally:
            torch.set_num_threads(threads)

    def restore(self, record: Record) -> Solution:
        if not record.weights:
            raise ValueError(f"The run of {self} left no model. It {record.status}")
        return Solution(self.problem, partial(self._outcome, record), self.seed)

    def _solve(self, seed: int) -> Solution:
        return solve(self.problem, self.model, seed=seed, **self.options)

    def _outcome(self, record: Record, seed: int) -> Outcome:
        if seed != self.seed:  # `check` asks for other seeds
            other = self._solve(seed)
            return Outcome(other.snapshot, other.status, other.converged, other.seconds)
        model = self.assembled()
        model.load_state_dict({name: torch.tensor(array) for name, array in record.weights.items()})
        for name, value in record.unknowns.items():
            model.constants[name].assign(value)
        # A stage of no steps draws the points and weights that a solution's other members need.
        snapshot = solve(self.problem, model, **{**self.options, "stages": Adam(0), "seed": seed}).snapshot
        columns = {name: column.tolist() for name, column in record.history.items()}
        history = History(dict(zip(columns, step, strict=True)) for step in zip(*columns.values(), strict=True))
        status = Status(record.row["status"], record.status.partition(": ")[2])
        return Outcome(replace(snapshot, history=history), status, record.row["converged"], record.row["seconds"])

    def _record(self, solution: Solution, test_points: np.ndarray) -> Record:
        history = solution.history
        columns = {name: history[name] for name in dict.fromkeys(name for step in history for name in step)}
        losses = columns.get("loss", np.array([math.nan]))[-LAST_STEPS:]
        with np.errstate(all="ignore"):  # a diverged loss overflows
            measures = (solution.review.score, losses[-1], losses.mean(), losses.std())
        row: dict[str, Any] = dict(zip(_MEASURES, map(float, measures), strict=True))
        row |= {"parameters": active_parameters(solution.model), "seconds": solution.seconds}
        row |= {"converged": bool(solution.converged), "status": solution.status.reason}
        if self.xi == LEARNED:
            row["learned xi"] = float(np.mean([hybrid.xi for hybrid in hybrids(solution.model)]))
        return Record(
            row,
            str(solution.status),
            {name: float(estimate.value) for name, estimate in solution.unknowns.items()},
            columns,
            {name: value.cpu().numpy() for name, value in solution.model.state_dict().items()},
            solution.predict(**self.problem.axes.split(test_points)),
        )
