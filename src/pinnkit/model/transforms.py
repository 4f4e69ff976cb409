"""A field's output transform, on jets."""

import torch
from torch import Tensor

from pinnkit.derivatives import Jet, Plan, channels_of, jvp, multiply
from pinnkit.problem import Formula


def _is_split(formula: Formula, plan: Plan) -> bool:
    return formula.is_affine and plan.size > 1


def _terms(formula: Formula, coordinates: Tensor) -> Tensor:
    """The formula and its slope in the network's output, where that is zero."""
    inputs = torch.nn.functional.pad(coordinates, (0, 1))
    along = torch.nn.functional.pad(torch.zeros_like(coordinates), (0, 1), value=1.0)
    return torch.stack(jvp(formula, inputs, along), dim=-1)


def frame(formula: Formula, coordinates: Jet) -> Tensor:
    """What the transform needs of the points. For a + b × output, that is the jets of a and b, computed once."""
    if not _is_split(formula, coordinates.plan):
        return coordinates.data
    return channels_of(lambda points: _terms(formula, points), coordinates)


def frame_width(formula: Formula, plan: Plan) -> int:
    return 2 if _is_split(formula, plan) else formula.inputs - 1


def transformed(formula: Formula, plan: Plan, frame: Tensor, output: Tensor) -> Tensor:
    """The `(channels, N)` field from the network's output."""
    if _is_split(formula, plan):
        return frame[..., 0] + multiply(plan, frame[..., 1], output)
    inputs = Jet(plan, torch.cat([frame, output[..., None]], dim=-1))
    return channels_of(formula, inputs)


def typical_terms(formula: Formula, coordinates: Tensor) -> tuple[float, float]:
    """The mean of a, and the root mean square of b."""
    a, b = _terms(formula, coordinates).nan_to_num(0, 0, 0).unbind(dim=-1)
    return float(a.mean()), float(b.square().mean().sqrt())
