"""What `solve` was asked to do, checked."""

import copy
import math
import numbers
import os
import re
import warnings
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from pinnkit.model.designs import FAMILIES
from pinnkit.model.windows import Marched, obstacle_to_marching
from pinnkit.problem.conflicts import contradiction
from pinnkit.problem.problem import Problem
from pinnkit.training.automatic.marching import MOST_WINDOWS
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.optimisers.regrid import Regrid
from pinnkit.training.staged import within_time


@dataclass(frozen=True)
class Request:
    """The arguments of `solve`. `model` is a private copy, or None if one of the `family` is to be built."""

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

    @staticmethod
    def of(problem: Problem, model: Any = None, stages: Any = None, device: Any = None, **options: Any) -> "Request":
        if not isinstance(problem, Problem):
            raise TypeError(f"solve needs a pk.Problem; got {type(problem).__name__}.")
        family, model = (model, None) if isinstance(model, str) else ("mlp", model)
        if family not in FAMILIES or not isinstance(model, nn.Module | None):
            raise (ValueError if model is None else TypeError)(
                f"model= needs a torch.nn.Module, such as pk.nn.MLP([2, 20, 20, 1]), or one of {', '.join(FAMILIES)}; "
                f"got {family if model is None else model!r}."
            )
        if device is None:
            device = next((p.device for p in (() if model is None else model.parameters())), torch.get_default_device())
        problem.forget_scan()
        if cause := contradiction(problem):
            warnings.warn(cause, stacklevel=4)
        stages = None if stages is None else within_time(_checked_stages(stages), options.get("seconds"))
        return Request(problem, copy.deepcopy(model), family, stages, checked_device(device), **options)

    @property
    def settings(self) -> dict[str, Any]:
        """The options as plain data."""
        stages = [re.sub(r" at 0x\w+", "", repr(stage)) for stage in self.stages] if self.stages else None
        limits = {name: getattr(self, name) and float(getattr(self, name)) for name in ("seconds", "tolerance")}
        return limits | {
            "family": self.family if self.model is None else None,
            "stages": stages,
            "seed": int(self.seed),
            "dtype": str(self.dtype).removeprefix("torch."),
            "device": str(self.device),
            "scaling": bool(self.scaling),
            "windows": self.windows and int(self.windows),
        }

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
        if isinstance(self.model, Marched) and self.windows is not None:
            raise ValueError("This model has its own time windows. Leave out windows=.")
        is_marched = isinstance(self.model, Marched) or (self.windows or 1) > 1
        if is_marched and (obstacle := obstacle_to_marching(self.problem)):
            raise ValueError(f"The problem cannot be solved in time windows, because {obstacle}. Solve it in one.")


def checked_device(choice: torch.device | str) -> torch.device:
    device = torch.device(choice)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise ValueError('torch finds no GPU. Install a CUDA build of torch, or pass device="cpu".')
    if device.type == "cuda" and device.index is None and "LOCAL_RANK" in os.environ:
        return torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    return device


def _checked_stages(stages: Any) -> list[Stage | Regrid]:
    listed = list(stages) if isinstance(stages, list | tuple) else [stages]
    if not (any(isinstance(s, Stage) for s in listed) and all(isinstance(s, Stage | Regrid) for s in listed)):
        raise TypeError(f"stages= needs a list such as [pk.Adam(steps=2000), pk.LBFGS(steps=2000)]; got {stages!r}.")
    return listed
