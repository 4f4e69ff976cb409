"""Telling whether a saved run is the one asked for. Functions have no stable name, so their numbers are compared."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim.lr_scheduler import ReduceLROnPlateau

from pinnkit.derivatives import pointwise_slopes
from pinnkit.geometry import as_floats
from pinnkit.io.settings import describe_setting
from pinnkit.io.statement import statement
from pinnkit.io.versions import source_digest
from pinnkit.nn import HPKM, KANLayer
from pinnkit.problem import Constraint, Integral, Problem, known_value
from pinnkit.training import Adam, Request

Fingerprint = dict[str, Any]  # "text" must be equal, and "numbers" equal up to rounding

_PROBES = 2048
_MOST_RATES = 200_000
_MOST_SINGLY = 64


def same(first: Fingerprint, second: Fingerprint) -> bool:
    if first.get("statement") and second.get("statement"):
        # Another release may probe other points.
        is_probed_alike = first["source"] == second["source"]
        return _agree(first["statement"], second["statement"]) and (not is_probed_alike or _agree(first, second))
    return _agree(first, second)


def _agree(first: Fingerprint, second: Fingerprint) -> bool:
    if first["text"] != second["text"] or len(first["numbers"]) != len(second["numbers"]):
        return False
    mine, theirs = (np.reshape(fingerprint["numbers"], (-1, 4)) for fingerprint in (first, second))
    return bool((np.abs(mine - theirs) <= 1e-10 * mine[:, :1]).all())


def differences(mine: Mapping[str, Fingerprint], theirs: Mapping[str, Fingerprint]) -> list[str]:
    """The names of the fingerprints that differ."""
    return [name for name in mine if not same(mine[name], theirs[name])]


def of_problem(problem: Problem) -> Fingerprint:
    """Its residuals at some points, and its "statement", which shows what those points miss."""
    return _of_probes(problem) | {"statement": _of_statement(problem), "source": source_digest()}


def _of_statement(problem: Problem) -> Fingerprint:
    items = list(statement(problem))
    text = "\n".join(item for item in items if isinstance(item, str))
    arrays = [np.nan_to_num(item.astype(float).ravel()) for item in items if not isinstance(item, str)]
    # The entries of a short array are compared one by one, because they may be constants of any sizes.
    singles = np.concatenate([array for array in arrays if len(array) <= _MOST_SINGLY]).clip(-1e300, 1e300)
    long = _fingerprint([], [array for array in arrays if len(array) > _MOST_SINGLY])["numbers"]
    numbers = np.append(np.column_stack([np.abs(singles), singles, singles, singles]), long)
    return {"text": [hashlib.sha256(text.encode()).hexdigest()], "numbers": numbers}


def _of_probes(problem: Problem) -> Fingerprint:
    """Files of format 1 hold only this, so a change to it makes their problems unrecognisable."""
    setting = describe_setting(problem)
    del setting["focus"], setting["periodic"]
    formulas = [field.pop("transform") for field in setting["fields"]]
    text: list[Any] = [setting, [bool(steps) for steps in formulas], [f.guess for f in problem.fields.values()]]
    arrays: list[Any] = [problem.centre, problem.spread]
    inputs = np.pad(problem.sample(64, np.random.default_rng(0)).coordinates, ((0, 0), (0, 1)), constant_values=0.7)
    arrays += [formula(torch.tensor(inputs, device="cpu")) for formula in problem.transforms.values()]
    for c in problem.constraints:
        text.append((c.label, c.kind, c.term.weight, c.term.exact, c.count, c.samplers))
        arrays += _probed(problem, c) + ([c.term.value] if isinstance(c.term, Integral) else [])
    return _fingerprint(text, arrays)


def of_architecture(model: nn.Module | None) -> Fingerprint:
    """A model without its weights, which differ from process to process unless they were seeded."""
    if model is None:
        return _fingerprint([], [])
    shapes = [(name, tuple(p.shape), p.requires_grad) for name, p in model.named_parameters()]
    options = [
        (name, value)
        for module in model.modules()
        for name, value in sorted(vars(module).items())
        if isinstance(value, int | float | str) and name != "training" and not name.startswith("_")
    ]
    grids = [module.splines.knots for module in model.modules() if isinstance(module, KANLayer)]
    shares = [module.xi for module in model.modules() if isinstance(module, HPKM)]
    return _fingerprint([model, shapes, options], [*grids, shares])


def of_values(*arrays: Any) -> Fingerprint:
    return _fingerprint([], arrays)


def of_settings(request: Request) -> Fingerprint:
    """What bears on the result, but for the time limit. A schedule is told by the rates that it gives."""
    text, rates = [], []
    for stage in request.stages or ():
        stated = dict(vars(stage))
        stated.pop("compile", None)  # it changes only the speed
        if isinstance(stage, Adam) and stated.pop("schedule"):
            rates.append(_rates(stage))
        text.append(f"{type(stage).__name__}({stated})")
    chosen = {name: value for name, value in request.settings.items() if name not in ("stages", "seconds", "device")}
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
    points = constraint.fixed or problem.scatter(_PROBES, rng, constraint.place)
    data = torch.tensor(constraint.data(points), device="cpu")
    known = {q: data.new_tensor(known_value(q, problem.names, points)) for q in constraint.quantities if q.is_known}
    shapes = {q: q.shape(len(points)) for q in constraint.quantities if not q.is_known}
    with torch.inference_mode(False), torch.enable_grad():
        free = {q: data.new_tensor(rng.uniform(-1, 2, shape)).requires_grad_() for q, shape in shapes.items()}
        residuals = constraint.residuals(known | free, data)
        slopes = [slope for row in zip(*pointwise_slopes(residuals, [*free.values()]), strict=True) for slope in row]
        sources = constraint.residuals(known | {q: 0 * value for q, value in free.items()}, data)
    readings = constraint.readings
    stated = [] if readings is None else [readings.values, readings.sigma]
    return [*points.coordinates.T, *data, *residuals, *slopes, *sources, *(a for a in stated if a is not None)]


def _rates(stage: Adam) -> list[float]:
    assert stage.schedule is not None
    optimiser = torch.optim.Adam([nn.Parameter(torch.zeros(()))], lr=stage.lr)
    scheduler, rates = stage.schedule(optimiser), []
    optimiser.step()  # torch warns of a scheduler that steps first
    for _ in range(min(stage.steps, _MOST_RATES)):
        rates.append(float(optimiser.param_groups[0]["lr"]))
        scheduler.step(1.0) if isinstance(scheduler, ReduceLROnPlateau) else scheduler.step()
    return rates
