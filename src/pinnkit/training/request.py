"""What `solve` was asked to do, checked."""

import copy
import math
import numbers
import re
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from pinnkit.geometry import TIME
from pinnkit.model import FAMILIES, FieldModel, Model, obstacle_to_marching
from pinnkit.objective import assemble, checked_device, estimate_sizes
from pinnkit.optim import Team
from pinnkit.problem import Problem, contradiction
from pinnkit.training.decisions import NO_RIVALS, NO_SEARCH
from pinnkit.training.marching import MOST_WINDOWS
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.optimisers.stages import Adam, Regrid

_FEWEST_SECONDS_TO_COMPILE = 60


@dataclass(frozen=True)
class Request:
    """The arguments of `solve`. `model` is a private copy, or None if one of the `family` is to be built.

    An empty `family` leaves the choice between an MLP and pieces to default training.
    """

    problem: Problem
    model: nn.Module | None
    family: str
    stages: list[Stage | Regrid] | None
    device: torch.device
    seconds: float | None = None
    tolerance: float | None = None
    seed: int = 0
    dtype: torch.dtype = torch.float64
    scaling: bool = True
    windows: int | None = None
    distributed: bool = True
    progress: bool = True
    strategy: Any = None  # a pk.Strategy, which belongs to the layer above

    @staticmethod
    def of(problem: Problem, model: Any = None, stages: Any = None, device: Any = None, **options: Any) -> "Request":
        if not isinstance(problem, Problem):
            raise TypeError(f"solve needs a pk.Problem; got {type(problem).__name__}.")
        family, model = (model, None) if isinstance(model, str) else ("", model)
        if family not in ("", *FAMILIES) or not isinstance(model, nn.Module | None):
            raise (ValueError if model is None else TypeError)(
                f"model= needs a torch.nn.Module, such as pk.nn.MLP([2, 20, 20, 1]), or one of {', '.join(FAMILIES)}; "
                f"got {family if model is None else model!r}."
            )
        if device is None:
            device = next((p.device for p in (() if model is None else model.parameters())), torch.get_default_device())
        problem.forget_scan()
        if cause := contradiction(problem):
            warnings.warn(cause, stacklevel=4)
        stages = None if stages is None else [within_time(s, options.get("seconds")) for s in _checked_stages(stages)]
        return Request(problem, copy.deepcopy(model), family, stages, checked_device(device), **options)

    @property
    def settings(self) -> dict[str, Any]:
        """The options as plain data."""
        stages = [re.sub(r" at 0x\w+", "", repr(stage)) for stage in self.stages] if self.stages else None
        limits = {name: getattr(self, name) and float(getattr(self, name)) for name in ("seconds", "tolerance")}
        strategy = {} if self.strategy is None else {"strategy": repr(self.strategy)}
        options = {
            "family": (self.family or "mlp") if self.model is None else None,
            "stages": stages,
            "seed": int(self.seed),
            "dtype": str(self.dtype).removeprefix("torch."),
            "device": str(self.device),
            "scaling": bool(self.scaling),
            "windows": self.windows and int(self.windows),
        }
        return limits | strategy | options

    @property
    def notes(self) -> list[str]:
        """For the decisions: what the scan of the data found, and what the arguments rule out."""
        found = [f"The scan of the data found that {feature}." for feature in self.problem.features[:5]]
        return found + ([NO_SEARCH] if self.stages else [NO_RIVALS] * (self.model is not None))

    @property
    def _edges(self) -> list[float]:
        return self.model.edges if isinstance(self.model, Model) else []

    @cached_property
    def window_ends(self) -> tuple[float, ...]:
        """Of equal windows, or of those that the model has, continued to the end at the length of its last."""
        if not self._edges and (self.windows or 1) == 1:
            return ()
        first, last = self.problem.domain.bounds[TIME].tolist()
        kept = [edge for edge in self._edges if first < edge <= last] or [first]
        count = self.windows or min(100, math.ceil((last - kept[-1]) / (self._edges[-1] - self._edges[-2]) - 1e-9))
        return tuple(edge for edge in [*kept, *np.linspace(kept[-1], last, count + 1)[1:].tolist()] if edge > first)

    def place(self, problem: Problem, model: nn.Module) -> FieldModel:
        """Wrap a model and move it to the device."""
        return assemble(problem, model, scaling=self.scaling, device=self.device, dtype=self.dtype)

    def starting_models(self, team: Team) -> list[FieldModel]:
        """A copy of the given model, or of each of its windows. All ranks get the first one's weights."""
        problem, given = self.problem, copy.deepcopy(self.model)
        windows = given.windows if isinstance(given, Model) else [] if given is None else [given]
        models = [self.place(problem, window) for window in windows]
        for model in models:
            team.share(model)
        if team.size > 1:
            moments = [moment for size in estimate_sizes(problem).values() for moment in (size.mean, size.spread)]
            team.require_same(self.seed, len(problem.constraints), problem.spread.sum(), np.sum(moments))
        return models

    def __post_init__(self) -> None:
        for name, value in (("seconds", self.seconds), ("tolerance", self.tolerance)):
            if value is not None and not 0 < value <= math.inf:
                raise ValueError(f"{name}= needs a positive number or None; got {value}.")
        if not isinstance(self.seed, numbers.Integral) or self.seed < 0:
            raise ValueError(f"seed= needs a whole number from 0 up; got {self.seed!r}.")
        if self.model is None and not self.scaling:
            raise ValueError("The default networks need scaling. Pass your own model= with scaling=False.")
        if self.windows is not None and self.windows not in range(1, MOST_WINDOWS + 1):
            raise ValueError(f"windows= needs a whole number from 1 to {MOST_WINDOWS}, or None; got {self.windows!r}.")
        if self.family == "pieces" and self.stages is not None:
            raise ValueError(
                'model="pieces" refines them as it trains, and stages= keeps a model as it is. Leave out stages=, or '
                "pass your own pieces, as in model=pk.nn.Pieces((4, 4), pk.nn.MLP([2, 16, 16, 1]))."
            )
        if self.stages is not None and self.strategy is not None:
            raise ValueError("stages= and strategy= both say how to train. Leave out one of them.")
        if self._edges and self.windows is not None:
            raise ValueError("This model has its own time windows. Leave out windows=.")
        if (self._edges or (self.windows or 1) > 1) and (obstacle := obstacle_to_marching(self.problem)):
            raise ValueError(f"The problem cannot be solved in time windows, because {obstacle}. Solve it in one.")


def within_time[Listed: Stage | Regrid](stage: Listed, seconds: float | None) -> Listed:
    """The stage, told not to compile by itself if the time limit would not repay that."""
    is_short = seconds is not None and seconds < _FEWEST_SECONDS_TO_COMPILE
    return replace(stage, compile=False) if is_short and isinstance(stage, Adam) and stage.compile is None else stage


def _checked_stages(stages: Any) -> list[Stage | Regrid]:
    listed = list(stages) if isinstance(stages, list | tuple) else [stages]
    if not (any(isinstance(s, Stage) for s in listed) and all(isinstance(s, Stage | Regrid) for s in listed)):
        raise TypeError(f"stages= needs a list such as [pk.Adam(steps=2000), pk.LBFGS(steps=2000)]; got {stages!r}.")
    return listed
