"""What all runs of one `solve` share, and a checkpoint does not keep."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import nn
from tqdm import tqdm

from pinnkit.model.fields import FieldModel
from pinnkit.objective.assembly import assemble
from pinnkit.optim.team import Team
from pinnkit.problem.problem import Problem


@dataclass
class Session:
    seconds: float | None
    bar: tqdm
    team: Team
    device: torch.device
    dtype: torch.dtype
    scaling: bool
    after_review: Callable[[], None] = lambda: None
    started: float = field(default_factory=time.perf_counter)
    has_stepped: bool = False
    earlier: float = 0.0  # the seconds trained before a checkpoint, which the time limit does not count
    verdict_of_windows: float = 0.0  # the seconds that it will take to judge the finished time windows

    @property
    def elapsed(self) -> float:
        return self.earlier + time.perf_counter() - self.started

    def time_left(self, reserve: float = 0.0, verdict: float = 0.0) -> float:
        """By the first rank's clock. The time for the `verdict` is held back too, up to half of the limit."""
        if self.seconds is None:
            return float("inf")
        spent = self.elapsed - self.earlier + reserve + min(verdict + self.verdict_of_windows, self.seconds / 2)
        return self.team.first(self.seconds - spent)

    def place(self, problem: Problem, model: nn.Module) -> FieldModel:
        """Wrap a model and move it to the device."""
        return assemble(problem, model, scaling=self.scaling, device=self.device, dtype=self.dtype)
