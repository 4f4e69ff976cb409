"""Training from start to finish: checking the request, running it, and judging the outcome."""

import copy
import math
import numbers
import traceback
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from pinnkit.problem.problem import Problem
from pinnkit.training.assembly import assemble
from pinnkit.training.automatic import designs
from pinnkit.training.automatic.pilot import Pilot
from pinnkit.training.automatic.race import Race
from pinnkit.training.history import Status
from pinnkit.training.loop import Run, Snapshot, Stop, run_stages
from pinnkit.training.model import FieldModel
from pinnkit.training.objective import Objective
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.regrid import Regrid
from pinnkit.training.scaling import estimate_sizes
from pinnkit.training.verdict import judge


@dataclass(frozen=True)
class Outcome:
    snapshot: Snapshot
    status: Status
    converged: bool
    seconds: float


def train(
    problem: Problem,
    model: nn.Module | str | None,
    stages: Sequence[Stage | Regrid] | Stage | None,
    *,
    seconds: float | None,
    tolerance: float | None,
    seed: int,
    device: torch.device | str | None,
    dtype: torch.dtype,
    scaling: bool,
    progress: bool,
) -> Outcome:
    if not isinstance(problem, Problem):
        raise TypeError(f"solve needs a pk.Problem; got {type(problem).__name__}.")
    stages = _checked_stages(stages)
    for name, value in (("seconds", seconds), ("tolerance", tolerance)):
        if value is not None and not 0 < value <= math.inf:
            raise ValueError(f"{name}= needs a positive number or None; got {value}.")
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise ValueError(f"seed= needs a whole number from 0 up; got {seed!r}.")
    family, model = (model, None) if isinstance(model, str) else ("mlp", model)
    if family not in designs.FAMILIES:
        raise ValueError(f"model= needs a torch module or one of {', '.join(designs.FAMILIES)}; got {family!r}.")
    if model is None and not scaling:
        raise ValueError("The default networks need scaling. Pass your own model= with scaling=False.")
    if device is None:
        parameters = model.parameters() if isinstance(model, nn.Module) else ()
        device = next((parameter.device for parameter in parameters), torch.get_default_device())

    def place(network: nn.Module) -> FieldModel:
        return assemble(problem, network, scaling=scaling, device=device, dtype=dtype)

    run = Run(seconds, progress, sum(stage.steps for stage in stages if isinstance(stage, Stage)) if stages else None)
    pilot = Pilot(run, problem, np.random.default_rng(seed), place, tolerance, family)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            stop = _drive(pilot, None if model is None else place(copy.deepcopy(model)), stages)
    except Stop as early:
        stop = early
    except KeyboardInterrupt:
        stop = Stop("interrupted", "Training was interrupted")
        if run.outcome() is None:
            raise
    except Exception as error:
        if not run.work:
            raise
        stop = Stop("failed", f"Training raised {error!r}")
        warnings.warn(f"{traceback.format_exc()}Training stopped, and the best model so far is returned.", stacklevel=4)
    finally:
        run.bar.close()
    snapshot = run.outcome()
    assert snapshot is not None
    snapshot.model.zero_grad()
    return Outcome(snapshot, *judge(problem, stop, snapshot, tolerance), run.elapsed)


def _checked_stages(stages: Sequence[Stage | Regrid] | Stage | None) -> list[Stage | Regrid] | None:
    if stages is None:
        return None
    listed = list(stages) if isinstance(stages, list | tuple) else [stages]
    if not (any(isinstance(s, Stage) for s in listed) and all(isinstance(s, Stage | Regrid) for s in listed)):
        raise TypeError(f"stages= needs a list such as [pk.Adam(steps=2000), pk.LBFGS(steps=2000)]; got {stages!r}.")
    return listed  # type: ignore[return-value]


def _drive(pilot: Pilot, model: FieldModel | None, stages: list[Stage | Regrid] | None) -> Stop:
    problem = pilot.problem
    if stages is None and model is None:
        return pilot.climb(*Race(pilot).winner())
    if model is None:
        model = pilot.place(designs.build(problem, designs.general(pilot.family), estimate_sizes(problem), pilot.rng))
    if stages is None:
        return pilot.climb(pilot.enter(model), None)
    return run_stages(pilot.run, Objective(problem, model, seed=pilot.rng), stages)
