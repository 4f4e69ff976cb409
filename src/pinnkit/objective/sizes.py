"""The size of each field, estimated from the problem statement alone."""

import copy
import math

import numpy as np
import torch
from torch import Tensor

from pinnkit.derivatives import Jet, JetModule
from pinnkit.model import FieldModel, Size, apply_sizes, joined_fields
from pinnkit.objective.batch import Batch, IntegralBatch, Sensitivities
from pinnkit.problem import Constraint, Interface, Problem, Quantity, blame
from pinnkit.sampling import Uniform

# A smooth field of size 1 on [−1, 1] has derivatives of about this size to the power of their order.
_TYPICAL_WAVENUMBER = 1.5
_LEAST_DRIVEN = 0.1  # a field varies by at least this share of what the others drive, since their parts may cancel
_VALUED = ("equation", "boundary", "initial", "observation")
Balance = tuple[float, str | None, dict[str, float]]


class _Zero(JetModule):
    def jet(self, jet: Jet) -> Jet:
        return jet.holding(torch.zeros_like(jet.data[..., :1]))


def unit_size(problem: Problem, quantity: Quantity, sizes: dict[str, Size]) -> float:
    """How large a quantity is if its field varies smoothly over its region, by its spread."""
    spreads = [sizes[field].spread if field in sizes else 1.0 for field in problem.fields]
    lengths = np.concatenate([problem.focus(quantity.owner)[1] / _TYPICAL_WAVENUMBER, spreads])[list(quantity.columns)]
    if quantity.kind == "derivative":
        return sizes[quantity.owner].spread / float(lengths.prod())
    return sizes[quantity.owner].spread * float((lengths ** -float(quantity.order())).max())


def rms(values: Tensor) -> Tensor:
    return values.double().square().mean(dim=1).sqrt()


def residual_scale(
    problem: Problem,
    residuals: Tensor,
    sensitivities: Sensitivities,
    sizes: dict[str, Size],
    stretch: Tensor | None = None,
) -> Tensor:
    """For each component of a residual, the size of the parts that it balances."""
    parts = residuals.new_zeros(residuals.shape)
    of_fields = [quantity for quantity in sensitivities if quantity.of_field]
    for quantity in of_fields or sensitivities:
        values, slopes = sensitivities[quantity]
        # A field's value counts by its spread, so that an offset such as 300 K does not hide a residual.
        least: Tensor | float = unit_size(problem, quantity, sizes) if of_fields else 0
        if stretch is not None and quantity.order():  # far out, derivatives fade by as much
            least = least / stretch.reshape(-1, *[1] * (values.ndim - 1))
        size = least + values.abs() if quantity.order() or not of_fields else least
        parts += (slopes.abs() * size).reshape(*parts.shape, -1).sum(dim=-1)
    return rms(parts).clamp(min=1e-300)


def resting_model(problem: Problem, sizes: dict[str, Size]) -> FieldModel:
    """Its fields rest at their means."""
    plain = copy.copy(problem)
    plain.transforms, plain.embedded = {}, {}
    model = FieldModel(plain, {(field,): _Zero() for field in problem.fields}, scaling=True)
    apply_sizes(plain, model.requires_grad_(False), sizes)
    return model


def resting_batches(
    problem: Problem, sizes: dict[str, Size], count: int, rng: np.random.Generator, graded: bool = False
) -> list[Batch]:
    """A batch for each constraint, on a model whose fields rest at their means. Random points cannot alias.

    `graded` batches take in the features, weighted so that a residual's mean size is true.
    """
    uniform, model = [Uniform()] * problem.axes.width, resting_model(problem, sizes)

    def batch(c: Constraint) -> Batch:
        if c.kind == "integral":
            return IntegralBatch(problem, model, c)
        if c.readings:
            return Batch.of_readings(model, c)
        if graded and not c.fixed:
            points, weights = problem.graded_sample(count, rng, c.place, uniform)
            return Batch(model, c, points, weights=weights**2)
        points = c.fixed or problem.sample(count, rng, c.place, uniform)
        return Batch(model, c, points[:: 1 + len(points) // 20_000])

    return [batch(constraint) for constraint in problem.constraints]


def estimate_sizes(problem: Problem) -> dict[str, Size]:
    """Means come from stated values. Spreads come from those too, or by dimensional analysis of the terms."""
    ones = dict.fromkeys(problem.fields, Size(1.0, 1.0))
    batches = resting_batches(problem, ones, 1024, np.random.default_rng(0), graded=True)
    means, spreads = _from_stated_values(problem, batches)
    observed = {q.owner for c in problem.observations if (q := c.parts[0].stated) and q.order() == 0}
    means |= _resting_levels(problem, batches, means)
    unit = {field: Size(means[field], 1.0) for field in problem.fields}
    apply_sizes(problem, batches[0].model, unit)
    for integral in (batch for batch in batches if isinstance(batch, IntegralBatch)):
        for field, amplitude in _amplitudes(problem, integral, unit).items():
            spreads[field] = spreads[field] or amplitude
    batches = [batch for batch in batches if not isinstance(batch, IntegralBatch)]
    joins = [batch for batch in batches if isinstance(batch.constraint.term, Interface)]
    balances = [balance for batch in batches if batch not in joins for balance in _balances(problem, batch, unit)]
    for forcing, leader, response in balances:
        # Rounding in a constant solution's residual says nothing of its spread.
        if (
            leader
            and forcing / response[leader] > 1e-12 * abs(means[leader])
            and not (leader in observed and spreads[leader])
        ):
            spreads[leader] = max(spreads[leader], forcing / response[leader])
    at_joins = [_balances(problem, batch, unit) for batch in joins]
    spreads = _across_interfaces(at_joins, spreads, max(map(abs, means.values())))
    balances += [of_values for of_values, *_ in at_joins]
    for field in problem.fields:
        if not spreads[field]:  # driven only through other fields, as a pressure is
            driven = [sum(r[g] * spreads[g] for g in r) / r[field] for _, _, r in balances if field in r]
            guess = abs(problem.fields[field].guess or 0)
            spreads[field] = guess or min(filter(None, driven), default=abs(means[field]) or 1.0)
        elif field not in observed:  # its stated values may be small only where they are stated
            driven = [sum(r[g] * spreads[g] for g in r if g != field) / r[field] for _, f, r in balances if f == field]
            spreads[field] = max(spreads[field], _LEAST_DRIVEN * min(filter(None, driven), default=0.0))
    return {f: Size(means[f], max(spreads[f], problem.least_spreads.get(f, 0.0))) for f in problem.fields}


def _resting_levels(problem: Problem, batches: list[Batch], means: dict[str, float]) -> dict[str, float]:
    """For a field with no stated value, the ambient one that most of the terms pull it to, as h·(T − 293) does."""
    unstated = [name for name, field in problem.fields.items() if not (means[name] or field.guess is not None)]
    unstated = [
        f for f in unstated if all(p.stated != Quantity("derivative", f) for b in batches for p in b.constraint.parts)
    ]
    pointwise = [batch for batch in batches if not isinstance(batch, IntegralBatch)] if unstated else []

    def at(levels: dict[str, float]) -> list[tuple[Tensor, Sensitivities]]:
        apply_sizes(problem, batches[0].model, {f: Size((means | levels)[f], 1.0) for f in problem.fields})
        return [batch.sensitivities() for batch in pointwise]

    levels, before = {}, at({})
    for field in unstated:
        value = Quantity("derivative", field)
        pulls = [(residuals / own[value][1]).flatten() for residuals, own in before if value in own]
        if pulls and len(finite := torch.cat([pull[pull.isfinite()] for pull in pulls])):
            level = -float(finite.median())
            pairs = [
                (old.abs().mean(), new.abs().mean())
                for (old, _), (new, _) in zip(before, at({field: level}), strict=True)
            ]
            if all(new <= old for old, new in pairs) and any(new < old / 2 for old, new in pairs):
                levels[field] = level
    return levels


def _across_interfaces(joins: list[list[Balance]], spreads: dict[str, float], level: float) -> dict[str, float]:
    """A material with no spread of its own varies by the jump to its neighbour, or by what their flux drives."""
    spreads = dict(spreads)
    for (jump, _, pair), *fluxes in joins * len(joins):
        for field in (field for field in pair if not spreads[field]):
            driven = [r[g] * spreads[g] / r[field] for _, _, r in fluxes if field in r for g in r]
            spreads[field] = jump if jump > 1e-12 * level else max(driven, default=0.0)
    return spreads


def _amplitudes(problem: Problem, batch: IntegralBatch, unit: dict[str, Size]) -> dict[str, float]:
    """The size at which fields that fill the focus give an integral its value."""
    values, quantities = batch.evaluations[0](), [q for q in batch.constraint.quantities if q.of_field]
    offsets = (batch.points.coordinates - problem.centre) / problem.spread
    shape = batch.model.tensor(np.exp(-(offsets**2) @ problem.domain.is_endless))

    def miss(amplitude: float) -> float:
        raised = {
            q: (values[q].movedim(0, -1) + amplitude * shape * unit_size(problem, q, unit)).movedim(-1, 0)
            for q in quantities
        }
        with torch.no_grad():
            ratio = (batch.combine(values | raised)[0, 0] / batch.value + 1).abs()
        return float(ratio.log().abs().nan_to_num(math.inf))

    best = min(10 ** np.arange(-30, 30, 0.25), key=miss)
    return {quantity.owner: float(best) for quantity in quantities} if miss(best) < 2 else {}


def _from_stated_values(problem: Problem, batches: list[Batch]) -> tuple[dict[str, float], dict[str, float]]:
    stated: dict[str, list[np.ndarray]] = {field: [] for field in problem.fields}
    for batch in batches:
        for part, target in zip(batch.constraint.parts, batch.constraint.targets(batch.data), strict=True):
            if part.stated and part.stated.of_field and part.stated.order() == 0 and batch.constraint.kind in _VALUED:
                weights = np.ones(len(target)) if batch.weights is None else batch.weights**0.5
                pairs = np.stack([target.numpy(), weights], 1)
                stated[part.stated.owner].append(np.resize(pairs, (max(256, len(target)), 2)))
    joined = joined_fields(problem)
    for first, second in joined * len(joined):  # a material with no stated value takes its neighbour's
        stated[first], stated[second] = stated[first] or stated[second], stated[second] or stated[first]
    means, spreads = {}, {}
    for name, field in problem.fields.items():
        values, weights = np.concatenate(stated[name] or [np.array([[field.guess or 0.0, 1.0]])]).T
        mean = np.average(values, weights=weights)
        means[name] = float(mean if field.guess is None else field.guess)
        variance = np.cov(values, aweights=weights, ddof=0)
        spreads[name] = math.sqrt(variance) if np.ptp(values) > 1e-12 * np.abs(values).max() else 0.0
        if field.positive and means[name] <= 0:
            means[name] = 1.0
    return means, spreads


def _balances(problem: Problem, batch: Batch, unit: dict[str, Size]) -> list[Balance]:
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
