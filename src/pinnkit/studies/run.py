"""One run of a sweep: training it, and the plain data from which its solution is rebuilt."""

import copy
import hashlib
import json
import math
import re
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from pinnkit.io import container
from pinnkit.io.container import Document
from pinnkit.io.fingerprint import Fingerprint, differences
from pinnkit.io.solutions import Origin, describe_solution
from pinnkit.model import FieldModel
from pinnkit.objective import assemble
from pinnkit.problem import Problem
from pinnkit.solution import Solution, solve
from pinnkit.studies.architectures import LEARNED, active_parameters, hybrids
from pinnkit.training import Adam, Request

LAST_STEPS = 500
_MEASURES = ("residual", "loss", "loss mean", "loss spread")


@dataclass
class RunResult:
    """What a run leaves: its `row` of measures, its `predictions` at the sweep's test points, and its solution."""

    row: dict[str, Any]
    status: str
    predictions: dict[str, np.ndarray] = field(default_factory=dict)
    solution: Document | None = None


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

    @property
    def request(self) -> Request:
        options = {name: value for name, value in self.options.items() if name != "callbacks"}
        return Request.of(self.problem, self.model, seed=self.seed, **options)

    def assembled(self) -> FieldModel:
        """A copy of the untrained model in the problem's units. One that does not suit the problem is refused."""
        scaling, dtype = self.options.get("scaling", True), self.options.get("dtype", torch.float64)
        return assemble(self.problem, copy.deepcopy(self.model), scaling=scaling, device="cpu", dtype=dtype)

    def train(self, test_points: np.ndarray) -> RunResult:
        """Train on one thread, so that the rounding is the same in any process. An exception gives a failed record."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        if any(isinstance(stage, Adam) for stage in self.options.get("stages", ())):
            torch.optim.Adam([torch.zeros(())])  # the first in a process takes seconds to load: keep that untimed
        try:
            return self._record(solve(self.problem, self.model, seed=self.seed, **self.options), test_points)
        except Exception:
            row: dict[str, Any] = dict.fromkeys(_MEASURES, math.nan) | {"parameters": active_parameters(self.model)}
            row |= {"seconds": math.nan, "converged": False, "status": "failed"}
            return RunResult(row, f"failed: {traceback.format_exc()}")
        finally:
            torch.set_num_threads(threads)

    def _record(self, solution: Solution, test_points: np.ndarray) -> RunResult:
        last = min(LAST_STEPS, 1 + len(solution.history) // 10)
        losses = solution.history["loss"][-last:] if solution.history else np.array([math.nan])
        with np.errstate(all="ignore"):  # a diverged loss overflows
            measures = (solution.review.score, losses[-1], losses.mean(), losses.std())
        row: dict[str, Any] = dict(zip(_MEASURES, map(float, measures), strict=True))
        row |= {"parameters": active_parameters(solution.model), "seconds": solution.seconds}
        row |= {"converged": bool(solution.converged), "status": solution.status.reason}
        if self.xi == LEARNED:
            row["learned xi"] = float(np.mean([hybrid.xi for hybrid in hybrids(solution.model)]))
        predictions = solution.predict(**self.problem.axes.split(test_points))
        saved = describe_solution(solution, Origin(solution.settings, solution.versions))
        return RunResult(row, str(solution.status), predictions, saved)


class RunFile:
    """The file of one run. `identity` holds fingerprints of its problem, architecture and settings."""

    def __init__(self, folder: Path, run: Run, identity: Mapping[str, Fingerprint]) -> None:
        # The hash keeps names apart that the file system, or the plain letters, would merge.
        name = re.sub(r"[^A-Za-z0-9]+", "_", run.architecture)[:40]
        digest = hashlib.sha256(json.dumps(run.architecture).encode()).hexdigest()[:8]
        self.path = folder / f"{name}-{digest}-xi{run.xi}-seed{run.seed}.pk"
        self.run, self.identity = run, identity

    def save(self, record: RunResult) -> None:
        assert record.solution is not None
        section = {"run": self.run.key, "identity": self.identity, "row": record.row, "status": record.status}
        container.write(self.path, record.solution | {"sweep": section | {"predictions": record.predictions}})

    def load(self) -> RunResult:
        remedy = "Choose another folder, or delete the old runs."
        solution = container.read(self.path)
        with container.reading(self.path):
            if (section := solution.pop("sweep", None)) is None:
                raise container.FileError(f"is a solution that no sweep wrote. {remedy}")
            renamed = ["name, ξ or seed"] * (section["run"] != self.run.key)
            if changed := " and ".join(differences(self.identity, section["identity"]) + renamed):
                raise container.FileError(f"holds a run that differs from this one in its {changed}. {remedy}")
            return RunResult(section["row"], section["status"], section["predictions"], solution)
