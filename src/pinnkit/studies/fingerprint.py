"""Telling whether a saved run is the one asked for. Functions have no stable name, so their numbers are compared."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from pinnkit.geometry.axes import as_floats
from pinnkit.problem.binding import known_value
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.problem import Problem
from pinnkit.sampling import Uniform
from pinnkit.solution import solve

Fingerprint = dict[str, Any]  # "text" must be equal, and "numbers" equal up to rounding

_PROBES = 2048


def same(first: Fingerprint, second: Fingerprint) -> bool:
    if first["text"] != second["text"] or len(first["numbers"]) != len(second["numbers"]):
        return False
    mine, theirs = (np.reshape(fingerprint["numbers"], (-1, 4)) for fingerprint in (first, second))
    return bool((np.abs(mine - theirs) <= 1e-10 * mine[:, :1]).all())


def of_problem(problem: Problem, test_points: np.ndarray) -> Fingerprint:
    text: list[Any] = [problem, problem.fields, problem.unknowns]
    arrays = [problem.centre, problem.spread, *test_points.T]
    for constraint in problem.constraints:
        text.append((constraint.label, constraint.kind, constraint.term.weight, constraint.count, constraint.samplers))
        arrays += _probed(problem, constraint)
    return _fingerprint(text, arrays)


def of_model(model: nn.Module, ready: nn.Module, points: np.ndarray) -> Fingerprint:
    """An untrained `model`, with its values at `points` once it is made `ready` for the problem."""
    state = [value for value in model.state_dict().values() if isinstance(value, torch.Tensor)]
    with torch.no_grad():
        values = ready(torch.from_numpy(points[:64]))
    frozen = [name for name, parameter in model.named_parameters() if not parameter.requires_grad]
    return _fingerprint([model, [tuple(value.shape) for value in state], frozen], [*state, values])


def of_settings(options: Mapping[str, Any]) -> Fingerprint:
    """The options of `solve` that differ from their defaults, with a schedule told by the rates that it gives."""
    defaults = inspect.signature(solve).parameters
    chosen = {name: value for name, value in sorted(options.items()) if value != defaults[name].default}
    chosen.pop("progress", None)
    text, rates = [], []
    for stage in chosen.pop("stages", ()):
        stated = {f.name: getattr(stage, f.name) for f in dataclasses.fields(stage)}
        stated = {f.name: stated[f.name] for f in dataclasses.fields(stage) if stated[f.name] != f.default}
        stated.pop("compile", None)  # it changes only the speed
        if stated.pop("schedule", None):
            rates.append(_rates(stage.schedule, stage.lr, stage.steps))
        text.append(f"{type(stage).__name__}({stated})")
    return _fingerprint([*text, chosen], rates)


def _fingerprint(text: Iterable[Any], arrays: Iterable[Any]) -> Fingerprint:
    """Each array is reduced to its norm and three fixed random projections."""
    numbers = []
    for array in arrays:
        values = np.nan_to_num(as_floats(array).ravel(), nan=0, posinf=0, neginf=0).clip(-1e150, 1e150)
        directions = np.random.default_rng(0).uniform(-1, 1, (3, len(values)))
        numbers += [float(np.linalg.norm(values)), *(directions @ values).tolist()]
    return {"text": [re.sub(r" at 0x[0-9a-fA-F]+", "", str(item)) for item in text], "numbers": numbers}


def _probed(problem: Problem, constraint: Constraint) -> list[Any]:
    """A term's points and data, and its residuals at made-up values. Slopes and sources show small terms apart."""
    rng = np.random.default_rng(0)
    points = constraint.fixed or problem.sample(_PROBES, rng, constraint.place, [Uniform()] * problem.axes.width)
    data = torch.tensor(constraint.data(points), device="cpu")
    known = {q: data.new_tensor(known_value(q, problem.names, points)) for q in constraint.quantities if q.is_known}
    shapes = {q: (len(q.columns),) * (q.kind == "gradient") for q in constraint.quantities if not q.is_known}
    with torch.inference_mode(False), torch.enable_grad():
        free = {q: data.new_tensor(rng.uniform(-1, 2, (len(points), *s))).requires_grad_() for q, s in shapes.items()}
        residuals = constraint.residuals(known | free, data)
        slopes = [
            slope
            for residual in residuals
            for slope in torch.autograd.grad(
                residual.sum(), [*free.values()], retain_graph=True, materialize_grads=True
            )
        ]
        sources = constraint.residuals(known | {q: 0 * value for q, value in free.items()}, data)
    readings = constraint.readings
    stated = [] if readings is None else [readings.values, readings.sigma]
    return [*points.coordinates.T, *data, *residuals, *slopes, *sources, *(a for a in stated if a is not None)]


def _rates(schedule: Callable[..., Any], lr: float, steps: int) -> list[float]:
    optimiser = torch.optim.Adam([nn.Parameter(torch.zeros(()))], lr=lr)
    scheduler, rates = schedule(optimiser), []
    optimiser.step()  # torch warns of a scheduler that steps first
    for _ in range(steps):
        rates.append(float(optimiser.param_groups[0]["lr"]))
        scheduler.step(*[1.0] * isinstance(scheduler, ReduceLROnPlateau))
    return rates
