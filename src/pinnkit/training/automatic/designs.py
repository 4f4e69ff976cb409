"""The networks that `solve` builds for itself, and how they grow."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from pinnkit.nn import MLP
from pinnkit.problem.problem import Problem
from pinnkit.training.model import FieldModel
from pinnkit.training.scaling import Size, apply_sizes


@dataclass(frozen=True, eq=False)
class Design:
    """A family of MLPs. `frequency` is the range of the first layer's weights, and `size` its parameters in 2-D.

    Half of the first layer starts at rows of `wave_vectors`, if there are any.
    """

    activations: tuple[str, ...]
    frequency: float
    size: int
    wave_vectors: np.ndarray | None = None


SMOOTH = Design(("sine",) * 2, 2.0, 280)
FRONTS = Design(("tanh",) * 4, 1.0, 370)
WAVES = Design(("sine",), 8.0, 280)
RIPPLES = Design(("sine",) * 2, 7.0, 280)
COEFFICIENT = Design(("tanh",) * 2, 1.0, 100)
GENERAL = Design(("tanh",) * 3, 2.0, 900)  # for stages that the user lists, where nothing is raced or grown


def heats(wave_vectors: np.ndarray) -> list[list[Design]]:
    """The designs to race. The later heats, of finer waves, run only while nothing has a grip on the problem."""
    first = [SMOOTH, WAVES, FRONTS, RIPPLES]
    fine = wave_vectors[np.abs(wave_vectors).max(axis=1, initial=0) > WAVES.frequency]
    if len(fine):
        envelope = max(3.0, 0.1 * float(np.abs(fine).max()))  # the untuned half shapes the waves' amplitude
        first = [
            Design(("sine", "silu", "silu"), envelope, 400, fine),
            Design(("sine",), 6.0, 280, fine),
            SMOOTH,
            FRONTS,
            RIPPLES,
        ]
    return [
        first,
        *([Design(("sine",) * depth, f, size) for depth in (1, 2)] for f, size in ((20, 480), (50, 700))),
    ]


def coefficient_fields(problem: Problem) -> list[str]:
    """The fields that the equations do not determine: those beyond their number, from the lowest order up."""
    spare = len(problem.fields) - sum(equation.size for equation in problem.equations)
    by_order = sorted(problem.fields, key=lambda f: (problem.names.is_law(f), -problem.order(f)))[::-1]
    return by_order[: max(spare, 0)] if problem.equations and problem.observations else []


def _network(design: Design, inputs: int, outputs: int, size: float, rng: np.random.Generator) -> MLP:
    """The design's MLP with about `size` parameters."""
    depth = len(design.activations)
    linear, square = inputs + depth + outputs, depth - 1
    width = size / linear if square == 0 else (math.sqrt(linear**2 + 4 * square * size) - linear) / (2 * square)
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    widths = [inputs, *[max(4, round(width))] * depth, outputs]
    # In many dimensions each weight must be smaller, to keep a unit's total frequency in hand.
    frequency = design.frequency * min(1, 2 / inputs) ** (1 if depth == 1 else 0.5)
    network = MLP(widths, design.activations, frequency=frequency, generator=generator)
    first, *_, last, _ = (parameter.data for parameter in network.parameters())
    if design.wave_vectors is not None and design.wave_vectors.shape[1] == inputs:
        first[::2] = torch.from_numpy(rng.choice(design.wave_vectors, len(first[::2])))
    # Fine waves start faint, or the first steps would go to cancelling their large derivatives.
    last /= max(1, float(first.abs().max()) / 2) ** 2
    return network


def _design_of(problem: Problem, fields: tuple[str, ...], design: Design) -> Design:
    return COEFFICIENT if fields[0] in coefficient_fields(problem) else design


def build(
    problem: Problem, design: Design, sizes: dict[str, Size], rng: np.random.Generator, scale: float = 1
) -> FieldModel:
    """One network for the fields that share their axes, and one for each coefficient field."""
    groups: dict[object, list[str]] = {}
    for field, axes in problem.names.inputs.items():
        groups.setdefault(field if field in coefficient_fields(problem) else frozenset(axes), []).append(field)
    networks: dict[tuple[str, ...], nn.Module] = {}
    for fields in map(tuple, groups.values()):
        own = _design_of(problem, fields, design)
        inputs = sum(len(problem.axes.columns(n)) if n in problem.axes else 1 for n in problem.names.inputs[fields[0]])
        size = scale * own.size * ((inputs + 1) / 3) ** (0.8 if inputs < 3 else 0.55) * math.sqrt(len(fields))
        networks[fields] = _network(own, inputs, len(fields), size, rng)
    model = FieldModel(problem, networks, scaling=True)
    apply_sizes(model, sizes)
    return model


def grown(problem: Problem, model: FieldModel, design: Design, factor: float, rng: np.random.Generator) -> FieldModel:
    """A model with `factor` times the parameters that computes the same fields."""
    model = copy.deepcopy(model)
    for branch in model.branches:
        old = branch.network
        assert isinstance(old, MLP)
        own = _design_of(problem, tuple(branch.fields), design)
        size = factor * sum(parameter.numel() for parameter in old.parameters())
        new = _network(own, branch.width, len(branch.fields), size, rng).to(branch.scale)
        new.absorb(old)
        branch.network = new
    return model


@torch.no_grad()
def rescale(model: FieldModel, sizes: dict[str, Size]) -> bool:
    """Where an output is far from size one, move the difference into the scaling. The fields do not change."""
    changed = False
    for field, size in sizes.items():
        branch, column = model.locate(field)
        ratio = size.spread / float(branch.scale[column])
        if not branch.positive[column] and (1e-3 < ratio < 0.25 or 4 < ratio < math.inf):
            *_, weight, bias = branch.network.parameters()
            bias[column] = (bias[column] - (size.mean - branch.offset[column]) / branch.scale[column]) / ratio
            weight[column] /= ratio
            branch.offset[column], branch.scale[column], changed = size.mean, size.spread, True
    return changed
