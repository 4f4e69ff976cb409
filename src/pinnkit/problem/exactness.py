"""Conditions that hold by construction: each field's output transform and its embedded periodic axes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from pinnkit.derivatives import pointwise_slopes
from pinnkit.geometry import TIME, Box, Patches
from pinnkit.problem.binding import Bound, bind, blame
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.formula import Formula
from pinnkit.problem.setting import Setting

_MOST_BLENDED_AXES = 4

# By column and side (0 low, 1 high): the value there, and at the first time perhaps its rate.
Faces = dict[int, dict[int, dict[int, Bound]]]


def embedded_columns(problem: Setting) -> dict[str, tuple[int, ...]]:
    """The columns along which each field is periodic by construction."""
    columns = {}
    for field, inputs in problem.names.inputs.items():
        own = {column for axis in inputs if axis in problem.axes for column in problem.axes.columns(axis)}
        columns[field] = tuple(sorted(own & problem.repeating_columns(field, exactly=True)))
    return {field: own for field, own in columns.items() if own}


def transforms(problem: Setting) -> dict[str, Formula]:
    """For each field that has one, the formula from the coordinates and the network's output to the field."""
    found, built_in = {}, [c for c in problem.constraints if c.term.exact and c.shift is None]
    for name, field in problem.fields.items():
        exact = [c for c in built_in if any(quantity.owner == name for quantity in c.quantities)]
        if field.transform is None and not exact:
            continue
        with blame(exact[0].name if exact else f"the transform of {name}"):
            if field.positive or problem.names.is_law(name) or (exact and field.transform):
                raise ValueError(
                    f"Field {name!r} can have only one of exact=True, transform=, positive=True and a law's axes."
                )
            function = partial(_blended, problem, name, _faces(problem, name, exact)) if exact else _own(problem, name)
            found[name] = Formula.trace(function, problem.axes.width + 1)
        for constraint in exact:
            with blame(constraint.name):
                _require_met(problem, name, found[name], constraint)
    return found


def _call(problem: Setting, bound: Bound, columns: Sequence[Any], output: Any = None) -> Any:
    def value(owner: str) -> Any:
        if owner not in problem.axes:
            return output
        own = columns[problem.axes[owner]]
        return torch.stack(list(own), dim=-1) if problem.axes.is_vector(owner) else own

    return bound.function(**{name: value(quantity.owner) for name, quantity in bound.arguments.items()})


def _own(problem: Setting, field: str) -> Callable[..., Any]:
    bound = bind(problem.fields[field].transform, problem.names)
    others = [quantity for quantity in bound.arguments.values() if quantity.kind != "coordinate"]
    if others != [problem.names.parse(field)]:
        raise ValueError(
            f"A transform takes {field}, which is the network's output, and any axes: lambda {field}, x: x * {field}."
        )
    return lambda *inputs: _call(problem, bound, inputs[:-1], inputs[-1])


def _faces(problem: Setting, field: str, constraints: Sequence[Constraint]) -> Faces:
    box, faces = problem.region(field), Faces()
    for constraint in constraints:
        with blame(constraint.name):
            if not isinstance(box, Box) or not isinstance(constraint.place, Patches):
                raise ValueError("exact=True needs whole faces of a Box. Elsewhere give pk.Field a transform=.")
            for patch in constraint.place.patches:
                column, *others = np.flatnonzero((patch.low != box.low) | (patch.high != box.high)).tolist() or [0]
                value = patch.low[column]
                is_end = value == patch.high[column] and value in (box.low[column], box.high[column])
                if others or not is_end or np.isinf(value):
                    raise ValueError("exact=True needs whole, finite faces of the Box. Leave it out for this term.")
                side = faces.setdefault(column, {}).setdefault(int(value == box.high[column]), {})
                side |= _stated_values(constraint, field, column)
    if not all(0 in side for sides in faces.values() for side in sides.values()):
        raise ValueError(f"An exact initial rate needs an exact initial value of {field} too.")
    return faces


def _stated_values(constraint: Constraint, field: str, column: int) -> dict[int, Bound]:
    values = {}
    for part in constraint.parts:
        stated, target = part.stated, part.target
        if not stated or not target or any(quantity.kind == "normal" for quantity in target.arguments.values()):
            raise ValueError("exact=True needs values that depend on the coordinates alone.")
        if stated.kind != "derivative" or stated.columns not in ((), (column,) * (constraint.kind == "initial")):
            raise ValueError("Only values and initial rates can be exact. State other derivatives in their own term.")
        if stated.owner == field:
            values[stated.order()] = target
    return values


def _blended(problem: Setting, field: str, faces: Faces, *inputs: Any) -> Any:
    """Transfinite interpolation of the faces' values, plus the output times a factor that vanishes on them."""
    *columns, output = inputs
    bounds = [bound for sides in faces.values() for side in sides.values() for bound in side.values()]
    numbers = {np.nan if bound.arguments else bound.function() for bound in bounds}
    is_constant = len(numbers) == 1 and np.isfinite(min(numbers)) and all(len(f.get(0, ())) < 2 for f in faces.values())
    if len(faces) > _MOST_BLENDED_AXES and not is_constant:
        raise ValueError(f"exact=True blends varying values along at most {_MOST_BLENDED_AXES} axes. Leave it out.")
    box = problem.region(field)

    def distance(column: int, side: int, at: Sequence[Any]) -> Any:
        """From a face: 1 at the opposite one, which may lie at infinity."""
        gap = box.high[column] - at[column] if side else at[column] - box.low[column]
        length = box.high[column] - box.low[column]
        return gap / (length if np.isfinite(length) else gap + problem.spread[column])

    def interpolant(order: Sequence[int], at: Sequence[Any]) -> Any:
        if not order:
            return 0.0
        *earlier, column = order
        total = interpolant(earlier, at)
        for side, values in faces[column].items():
            end = float((box.low, box.high)[side][column])
            face = [torch.full_like(x, end) if c == column else x for c, x in enumerate(at)]
            missing = _call(problem, values[0], face) - interpolant(earlier, face)
            total = total + (missing * distance(column, 1 - side, at) if len(faces[column]) == 2 else missing)
            total = total + (at[column] - end) * _call(problem, values[1], face) if 1 in values else total
        return total

    for column, sides in faces.items():
        for side, values in sides.items():
            output = output * distance(column, side, columns) ** len(values)
    # Time comes first: where the data agree, the later corrections keep the initial rate too.
    order = sorted(faces, key=lambda column: problem.axes.labels[column] != TIME)
    return output + (min(numbers) if is_constant else interpolant(order, columns))


def _require_met(problem: Setting, field: str, formula: Formula, constraint: Constraint) -> None:
    rng = np.random.default_rng(0)
    points, inside = problem.sample(64, rng, constraint.place), problem.sample(64, rng, problem.region(field))

    def at(coordinates: np.ndarray) -> torch.Tensor:
        return torch.tensor(np.pad(coordinates, ((0, 0), (0, 1))), device="cpu", requires_grad=True)

    for part in constraint.parts:
        if part.stated and part.target and part.stated.owner == field:
            with torch.inference_mode(False), torch.enable_grad():
                found, size = formula(inputs := at(points.coordinates)), formula(at(inside.coordinates)).abs().max()
                for column in part.stated.columns:
                    found, size = pointwise_slopes([found], [inputs])[0][0, :, column], size / problem.spread[column]
            stated = part.target.at(problem.names, points)
            if not np.allclose(found.detach(), stated, rtol=1e-9, atol=1e-9 * size.item() + 1e-14):
                raise ValueError(
                    f"The exact values of {field} disagree where two faces meet, so no smooth field has them all. "
                    "Make them agree at the corners, or leave out exact=True."
                )
