"""The networks that `solve` builds for itself."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.model.fields import FieldModel
from pinnkit.model.scaling import Size, apply_sizes
from pinnkit.nn import HPKM, KAN, MLP
from pinnkit.problem import Problem, Setting

FAMILIES = ("mlp", "kan", "hybrid", "pieces")
_MANY_AXES = 12


@dataclass(frozen=True)
class Design:
    """An MLP, a KAN, or the hybrid of the two, for a problem with any number of axes and fields.

    activations: one for each hidden layer of the MLP. With none there is no MLP.
    frequency: the range of the MLP's first weights, on inputs in [−1, 1].
    size: the number of parameters for one field of two axes. It grows with more of either.
    grids: the number of cells in each layer of the KAN. With none there is no KAN.
    tuned: whether half of the first layer starts at the frequencies that are found in the problem's data.
    """

    activations: tuple[str, ...] = ()
    frequency: float = 1.0
    size: int = 300
    grids: tuple[int, ...] = ()
    tuned: bool = False

    def __post_init__(self) -> None:
        for name in ("activations", "grids"):
            if not isinstance(value := getattr(self, name), list | tuple) or not (self.activations or self.grids):
                raise ValueError('Give one entry for each layer, as in activations=("tanh", "tanh") or grids=(5, 4).')
            object.__setattr__(self, name, tuple(value))
        if not all(isinstance(name, str) for name in self.activations):
            raise TypeError("A design names its activations. For a torch module, pass model= or write a NewModel.")


# For stages that the user lists, where nothing is compared or widened.
GENERAL = {
    "mlp": Design(("tanh",) * 3, 2.0, 900),
    "kan": Design(size=900, grids=(5, 4, 4)),
    "hybrid": Design(("tanh",) * 3, 2.0, 900, grids=(5, 4)),
}
_COEFFICIENT_MLP, _COEFFICIENT_KAN = Design(("tanh",) * 2, size=100), Design(size=100, grids=(3, 4))


def catalogue(family: str, axes: int, waves: np.ndarray, are_strongest: bool) -> list[Design]:
    """The designs of a family in the order of trial, given the fine `waves` in a problem's data."""
    if axes > _MANY_AXES:
        # A step is dear, and a small network can hold only a sum of functions of one axis, or few directions.
        additive, both = Design(grids=(8,)), Design(("sine",) * 2, 2.0, 150, grids=(6,))
        mlp = [additive, Design(("sine",) * 2, 2.0, 280), both]
        return {"mlp": mlp, "kan": [additive, Design(size=1, grids=(4, 4))], "hybrid": [both]}[family]
    if family == "kan":
        cells = round(np.clip(1.5 * np.abs(waves).max(initial=0), 16, 150))
        sizes = {(5, 4): 300, (cells, 4): 200 + 14 * cells, (4, 4, 4): 450, (3 * cells, 4): 40 * cells}
        return [Design(size=size, grids=grids) for grids, size in sizes.items()]
    # A sine layer gives smooth features at once, and tanh layers above it can form fronts. Then come finer waves.
    designs = [Design(("sine", "tanh", "tanh"), 2.0, 370), Design(("sine", "tanh", "tanh", "tanh"), 1.2, 370)]
    for frequency, size in ((8.0, 280), (20.0, 480)):
        designs += [Design(("sine",) * depth, frequency, size) for depth in (1, 2)]
    if len(waves):
        designs.insert(0 if are_strongest else 3, Design(("sine", "tanh", "tanh"), 3.0, 400, tuned=True))
    return [replace(design, grids=(5, 4) * (family == "hybrid")) for design in designs]


def coefficient_fields(problem: Problem) -> list[str]:
    """The fields that the equations do not determine: those beyond their number, from the lowest order up."""
    spare = len(problem.fields) - sum(equation.size for equation in problem.equations)
    by_order = sorted(problem.fields, key=lambda f: (problem.names.is_law(f), -problem.order(f)))[::-1]
    return by_order[: max(spare, 0)] if problem.equations and problem.observations else []


def generator_from(rng: np.random.Generator) -> torch.Generator:
    return torch.Generator().manual_seed(int(rng.integers(2**62)))


def _mlp(design: Design, inputs: int, outputs: int, size: float, waves: np.ndarray, rng: np.random.Generator) -> MLP:
    """The design's MLP with about `size` parameters."""
    depth = len(design.activations)
    linear, square = inputs + depth + outputs, depth - 1
    width = size / linear if square == 0 else (math.sqrt(linear**2 + 4 * square * size) - linear) / (2 * square)
    widths = [inputs, *[max(4, round(width))] * depth, outputs]
    # In many dimensions each weight must be smaller, to keep a unit's total frequency in hand.
    frequency = design.frequency * min(1, 2 / inputs) ** (1 if depth == 1 else 0.5)
    network = MLP(widths, design.activations, frequency=frequency, generator=generator_from(rng))
    first, *_, last, _ = (parameter.data for parameter in network.parameters())
    if design.tuned and len(waves) and waves.shape[1] == inputs:
        first[::2] = torch.from_numpy(rng.choice(waves, len(first[::2])))
    # Fine waves start faint, or the first steps would go to cancelling their large derivatives.
    last /= max(1, float(first.abs().max()) / 2) ** 2
    return network


def _kan(design: Design, inputs: int, outputs: int, size: float, order: int, rng: np.random.Generator) -> KAN:
    """The narrowest KAN with `size` parameters."""
    # Three degrees past the order keep the residual twice differentiable, which Gauss-Newton needs to go fast.
    degree, hidden, width = max(order + 3, 5), len(design.grids) - 1, 2
    while hidden and size > width * (inputs * (design.grids[0] + degree) + (width * (hidden - 1) + 1) * (degree + 6)):
        width += 1
    widths = [inputs, *[max(width, outputs)] * hidden, outputs]
    return KAN(widths, list(design.grids), degree, generator=generator_from(rng))


def output_weights(network: nn.Module) -> list[Tensor]:
    """The tensors that the outputs are proportional to, by row."""
    if isinstance(network, HPKM):
        return output_weights(network.mlp) + output_weights(network.kan)
    first, second, *_ = network.layers[-1].parameters()  # type: ignore[index, union-attr]
    return [first.data, network.layers[-1].coefficients.data if isinstance(network, KAN) else second.data]


def scale_outputs(network: nn.Module, factor: float) -> None:
    for weight in output_weights(network):
        weight *= factor


def field_groups(problem: Problem) -> list[tuple[str, ...]]:
    groups: dict[object, list[str]] = {}
    for field, axes in problem.names.inputs.items():
        home = frozenset(axes), problem.region(field), problem.embedded.get(field)
        groups.setdefault(field if field in coefficient_fields(problem) else home, []).append(field)
    return list(map(tuple, groups.values()))


def networks_of(maker: Any, setting: Setting, groups: Iterable[tuple[str, ...]], seed: int) -> dict[Any, nn.Module]:
    """From `maker.network`, for each group of fields. It may use torch's random state, which is put back."""
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        return {fields: maker.network(setting.network_width(fields[0]), len(fields)) for fields in groups}


def build_with(problem: Problem, maker: Any, sizes: dict[str, Size], rng: np.random.Generator) -> FieldModel:
    model = FieldModel(
        problem, networks_of(maker, problem, field_groups(problem), int(rng.integers(2**62))), scaling=True
    )
    apply_sizes(problem, model, sizes)
    model.maker = maker
    return model


def build(
    problem: Problem, design: Design, sizes: dict[str, Size], rng: np.random.Generator, waves: np.ndarray | None = None
) -> FieldModel:
    """One network for the fields that share their axes, and a small one for each coefficient field."""
    networks: dict[tuple[str, ...], nn.Module] = {}
    for fields in field_groups(problem):
        own, inputs, order = design, problem.network_width(fields[0]), max(map(problem.order, fields))
        if fields[0] in coefficient_fields(problem):
            own = _COEFFICIENT_MLP if design.activations else _COEFFICIENT_KAN
        size = own.size * ((inputs + 1) / 3) ** (0.8 if inputs < 3 else 0.55) * math.sqrt(len(fields))
        if own.grids:
            networks[fields] = kan = _kan(own, inputs, len(fields), 0 if own.activations else size, order, rng)
        if own.activations:
            networks[fields] = _mlp(own, inputs, len(fields), size, np.empty(0) if waves is None else waves, rng)
        if own.activations and own.grids:
            scale_outputs(kan, 0.1)
            networks[fields] = HPKM(networks[fields], kan, learn_xi=True)
    model = FieldModel(problem, networks, scaling=True)
    apply_sizes(problem, model, sizes)
    model.is_default = True
    return model
