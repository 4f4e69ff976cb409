"""The size of each field, estimated from the problem statement alone."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pinnkit.derivatives.jet import Jet
from pinnkit.derivatives.modules import JetModule
from pinnkit.problem.binding import blame
from pinnkit.problem.names import Quantity
from pinnkit.problem.problem import Problem
from pinnkit.sampling import Uniform
from pinnkit.training.batch import Batch
from pinnkit.training.model import FieldModel

# A smooth field of size 1 on [−1, 1] has derivatives of about this size to the power of their order.
_TYPICAL_WAVENUMBER = 1.5


@dataclass(frozen=True)
class Size:
    """A field varies by about `spread` around `mean`."""

    mean: float
    spread: float


class _Zero(JetModule):
    def jet(self, jet: Jet) -> Jet:
        return jet.holding(torch.zeros_like(jet.data[..., :1]))


def unit_size(problem: Problem, quantity: Quantity, sizes: dict[str, Size]) -> float:
    """How large a quantity is if its field varies smoothly over the domain, by its spread."""
    spreads = [sizes[field].spread if field in sizes else 1.0 for field in problem.fields]
    lengths = np.concatenate([problem.spread / _TYPICAL_WAVENUMBER, spreads])[list(quantity.columns)]
    if quantity.kind == "derivative":
        return sizes[quantity.owner].spread / float(lengths.prod())
    return sizes[quantity.owner].spread * float((lengths ** -float(quantity.order())).max())


def apply_sizes(model: FieldModel, sizes: dict[str, Size]) -> None:
    """Scale the model's outputs, and the inputs of its laws, so that the networks work with values near one."""
    for branch in model.branches:
        for column, field in enumerate(branch.fields):
            mean, spread = sizes[field].mean, sizes[field].spread
            if branch.positive[column]:
                mean, spread = math.log(mean), min(spread / mean, 1.0)
            branch.offset[column], branch.scale[column] = mean, spread
        for column, state in enumerate(branch.states):
            branch.input_map.centre[column] = sizes[state].mean
            branch.input_map.length[column] = 2 * sizes[state].spread


def measured_sizes(model: FieldModel, points: Tensor) -> dict[str, Size]:
    """The sizes that a model's fields have at some points."""
    with torch.no_grad():
        spreads, means = torch.std_mean(model(points), dim=0)
    return {f: Size(m, s) for f, m, s in zip(model.fields, means.tolist(), spreads.tolist(), strict=True)}


def resting_batches(problem: Problem, sizes: dict[str, Size], count: int, rng: np.random.Generator) -> list[Batch]:
    """A batch for each constraint, on a model whose fields rest at their means. Random points cannot alias."""
    uniform = [Uniform()] * problem.axes.width
    model = FieldModel(problem, {(field,): _Zero() for field in problem.fields}, scaling=True)
    model.requires_grad_(False)
    apply_sizes(model, sizes)
    return [
        Batch.of_readings(model, c)
        if c.readings
        else Batch(model, c, c.fixed or problem.sample(count, rng, c.place, uniform))
        for c in problem.constraints
    ]


def estimate_sizes(problem: Problem) -> dict[str, Size]:
    """Means come from stated values. Spreads come from those too, or by dimensional analysis of the terms."""
    ones = dict.fromkeys(problem.fields, Size(1.0, 1.0))
    batches = resting_batches(problem, ones, 1024, np.random.default_rng(0))
    means, spreads = _from_stated_values(problem, batches)
    observed = {q.owner for c in problem.observations if (q := c.parts[0].stated) and q.order() == 0}
    unit = {field: Size(means[field], 1.0) for field in problem.fields}
    apply_sizes(batches[0].model, unit)
    balances = [balance for batch in batches for balance in _balances(problem, batch, unit)]
    for forcing, leader, response in balances:
        # Rounding in a constant solution's residual says nothing of its spread.
        if (
            leader
            and forcing / response[leader] > 1e-12 * abs(means[leader])
            and not (leader in observed and spreads[leader])
        ):
            spreads[leader] = max(spreads[leader], forcing / response[leader])
    for field in problem.fields:
        if not spreads[field]:  # driven only through other fields, as a pressure is
            driven = [sum(r[g] * spreads[g] for g in r) / r[field] for _, _, r in balances if field in r]
            guess = abs(problem.fields[field].guess or 0)
            spreads[field] = guess or min(filter(None, driven), default=abs(means[field]) or 1.0)
    return {field: Size(means[field], spreads[field]) for field in problem.fields}


def _from_stated_values(problem: Problem, batches: list[Batch]) -> tuple[dict[str, float], dict[str, float]]:
    stated: dict[str, list[np.ndarray]] = {field: [] for field in problem.fields}
    for batch in batches:
        for part, target in zip(batch.constraint.parts, batch.constraint.targets(batch.data), strict=True):
            if part.stated and part.stated.of_field and part.stated.order() == 0 and batch.constraint.shift is None:
                stated[part.stated.owner].append(np.resize(target.numpy(), max(256, len(target))))
    means, spreads = {}, {}
    for name, field in problem.fields.items():
        values = np.concatenate(stated[name]) if stated[name] else np.array([field.guess or 0.0])
        means[name] = float(values.mean() if field.guess is None else field.guess)
        spreads[name] = float(values.std()) if np.ptp(values) > 1e-12 * np.abs(values).max() else 0.0
        if field.positive and means[name] <= 0:
            means[name] = 1.0
    return means, spreads


def _balances(
    problem: Problem, batch: Batch, unit: dict[str, Size]
) -> list[tuple[float, str | None, dict[str, float]]]:
    """For each residual at constant fields: its size, the field that must answer it, and each field's response."""
    with blame(batch.constraint.name):
        residuals, sensitivities = batch.sensitivities()
    balances = []
    for component, residual in enumerate(residuals):
        response: dict[str, float] = {}
        orders: dict[str, int] = {}
        for quantity, (_, slopes) in sensitivities.items():
            if quantity.of_field and (slope := _typical(slopes[component])):
                response[quantity.owner] = response.get(quantity.owner, 0) + slope * unit_size(problem, quantity, unit)
                orders[quantity.owner] = max(orders.get(quantity.owner, 0), quantity.order())
        balances.append((_typical(residual), max(orders, key=orders.__getitem__, default=None), response))
    return balances


def _typical(values: Tensor) -> float:
    return float(values.nan_to_num(0, 0, 0).abs().mean())
