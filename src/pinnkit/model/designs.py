"""The networks that `solve` builds for itself, and how they grow."""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.model.fields import FieldModel
from pinnkit.nn import HPKM, KAN, MLP
from pinnkit.nn.combined import count_trained
from pinnkit.nn.kan import MOST_CELLS
from pinnkit.objective.objective import Objective
from pinnkit.objective.sizes import Size, apply_sizes
from pinnkit.problem.problem import Problem
from pinnkit.training.optimisers.regrid import layer_inputs


@dataclass(frozen=True, eq=False)
class Design:
    """A kind of MLP. `frequency` is the range of the first layer's weights, and `size` its parameters in 2-D.

    Half of the first layer starts at rows of `wave_vectors`, if there are any. With a `grid`, a KAN with that many
    cells in its first layer stands beside the MLP or, if the design is `kan_only`, takes its place at equal depth.
    """

    activations: tuple[str, ...]
    frequency: float
    size: int
    wave_vectors: np.ndarray | None = None
    grid: int = 0
    kan_only: bool = False
    is_additive: bool = False  # the KAN beside the MLP has no hidden layer

    @property
    def is_deep(self) -> bool:
        return len(self.activations) >= 4 - 2 * self.kan_only and self.activations[0] == "tanh"


SMOOTH = Design(("sine",) * 2, 2.0, 280)
FRONTS = Design(("tanh",) * 4, 1.0, 370)
WAVES = Design(("sine",), 8.0, 280)
RIPPLES = Design(("sine",) * 2, 7.0, 280)
COEFFICIENT = Design(("tanh",) * 2, 1.0, 100)
FAMILIES = ("mlp", "kan", "hybrid")


def _kan(hidden: int, grid: int, size: int) -> Design:
    return Design(("tanh",) * hidden, 1.0, size, grid=grid, kan_only=True)


# In many dimensions a step is dear, and a small network can hold only a solution of few directions or a sum of
# functions of one input each. The second is a KAN with no hidden layer.
_MANY_INPUTS = 12
ADDITIVE = _kan(0, 8, 0)
BOTH = replace(SMOOTH, size=150, grid=6, is_additive=True)


def general(family: str) -> Design:
    """For stages that the user lists, where nothing is raced or grown."""
    return _kan(2, 5, 900) if family == "kan" else Design(("tanh",) * 3, 2.0, 900, grid=5 * (family == "hybrid"))


def heats(wave_vectors: np.ndarray, family: str) -> list[list[Design]]:
    """The designs to race. The later heats, of finer waves, run only while nothing has a grip on the problem."""
    if wave_vectors.shape[1] > _MANY_INPUTS:
        return {"mlp": [[ADDITIVE, SMOOTH], [BOTH]], "kan": [[ADDITIVE], [_kan(1, 4, 0)]], "hybrid": [[BOTH]]}[family]
    if family == "kan":
        cells = round(np.clip(1.5 * np.abs(wave_vectors).max(initial=0), 16, 150))
        return [[_kan(1, 5, 300), _kan(1, cells, 200 + 14 * cells), _kan(2, 4, 450)], [_kan(1, 3 * cells, 40 * cells)]]
    if family == "hybrid":
        return [[replace(design, grid=5) for design in heat] for heat in heats(wave_vectors, "mlp")]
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


def _generator(rng: np.random.Generator) -> torch.Generator:
    return torch.Generator().manual_seed(int(rng.integers(2**62)))


def _mlp(design: Design, inputs: int, outputs: int, size: float, rng: np.random.Generator) -> MLP:
    """The design's MLP with about `size` parameters."""
    depth = len(design.activations)
    linear, square = inputs + depth + outputs, depth - 1
    width = size / linear if square == 0 else (math.sqrt(linear**2 + 4 * square * size) - linear) / (2 * square)
    widths = [inputs, *[max(4, round(width))] * depth, outputs]
    # In many dimensions each weight must be smaller, to keep a unit's total frequency in hand.
    frequency = design.frequency * min(1, 2 / inputs) ** (1 if depth == 1 else 0.5)
    network = MLP(widths, design.activations, frequency=frequency, generator=_generator(rng))
    first, *_, last, _ = (parameter.data for parameter in network.parameters())
    if design.wave_vectors is not None and design.wave_vectors.shape[1] == inputs:
        first[::2] = torch.from_numpy(rng.choice(design.wave_vectors, len(first[::2])))
    # Fine waves start faint, or the first steps would go to cancelling their large derivatives.
    last /= max(1, float(first.abs().max()) / 2) ** 2
    return network


def _network(design: Design, inputs: int, outputs: int, size: float, order: int, rng: np.random.Generator) -> nn.Module:
    if not design.grid:
        return _mlp(design, inputs, outputs, size, rng)
    # Three degrees past the order keep the residual twice differentiable, which Gauss-Newton needs to go fast.
    degree, hidden = max(order + 3, 5), len(design.activations) if design.kan_only else int(not design.is_additive)
    grids, width = [design.grid, *[4] * hidden], 2
    while design.kan_only and size > width * (
        inputs * (design.grid + degree) + (width * (hidden - 1) + 1) * (degree + 6)
    ):
        width += 1
    kan = KAN([inputs, *[max(width, outputs)] * hidden, outputs], grids, degree, generator=_generator(rng))
    if design.kan_only:
        return kan
    _quieten(kan, 0.1)
    return HPKM(_mlp(design, inputs, outputs, size, rng), kan, learn_xi=True)


def _output_weights(network: nn.Module) -> list[Tensor]:
    """The tensors that the outputs are proportional to, by row."""
    if isinstance(network, HPKM):
        return _output_weights(network.mlp) + _output_weights(network.kan)
    first, second, *_ = network.layers[-1].parameters()  # type: ignore[index, union-attr]
    return [first.data, network.layers[-1].coefficients.data if isinstance(network, KAN) else second.data]


def _quieten(network: nn.Module, factor: float) -> None:
    for weight in _output_weights(network):
        weight *= factor


def quieten(model: FieldModel) -> None:
    """Bring the fields close to their means."""
    for branch in model.branches:
        _quieten(branch.network, 1e-3)


def _design_of(problem: Problem, fields: tuple[str, ...], design: Design) -> Design:
    if fields[0] not in coefficient_fields(problem):
        return design
    return _kan(1, 3, COEFFICIENT.size) if design.kan_only else COEFFICIENT


def build(
    problem: Problem, design: Design, sizes: dict[str, Size], rng: np.random.Generator, scale: float = 1
) -> FieldModel:
    """One network for the fields that share their axes, and one for each coefficient field."""
    groups: dict[object, list[str]] = {}
    for field, axes in problem.names.inputs.items():
        home = frozenset(axes), problem.region(field), problem.embedded.get(field)
        groups.setdefault(field if field in coefficient_fields(problem) else home, []).append(field)
    networks: dict[tuple[str, ...], nn.Module] = {}
    for fields in map(tuple, groups.values()):
        own = _design_of(problem, fields, design)
        inputs = problem.network_width(fields[0])
        size = scale * own.size * ((inputs + 1) / 3) ** (0.8 if inputs < 3 else 0.55) * math.sqrt(len(fields))
        networks[fields] = _network(own, inputs, len(fields), size, max(map(problem.order, fields)), rng)
    model = FieldModel(problem, networks, scaling=True)
    apply_sizes(problem, model, sizes)
    model.is_default = True
    return model


def design_of_model(problem: Problem, model: FieldModel) -> Design | None:
    """A design by which a model that `build` made can go on growing."""
    if not model.is_default:
        return None
    coefficients = coefficient_fields(problem)
    network = min(model.branches, key=lambda branch: branch.fields[0] in coefficients).network
    if not isinstance(mlp := network.mlp if isinstance(network, HPKM) else network, MLP):
        return ADDITIVE  # a KAN grows by its grids alone
    frequency = 2 * float(next(mlp.parameters()).detach().abs().median())
    return Design(tuple(str(activation.name) for activation in mlp.activations), frequency, count_trained(mlp))


def grown(objective: Objective, design: Design, factor: float) -> FieldModel:
    """A model with `factor` times the parameters that computes the same fields."""
    model = copy.deepcopy(objective.model)
    for layer, inputs in layer_inputs(model, objective.coordinates).items():
        layer.refine(min(round(factor * (layer.grid + layer.degree + 2)) - layer.degree - 2, MOST_CELLS), inputs)
    for branch in model.branches:
        holder, name = (branch.network, "mlp") if isinstance(branch.network, HPKM) else (branch, "network")
        if isinstance(old := getattr(holder, name), MLP):
            own = _design_of(objective.problem, tuple(branch.fields), design)
            own = replace(own, activations=tuple(str(activation.name) for activation in old.activations))
            new = _mlp(own, branch.width, len(branch.fields), factor * count_trained(old), objective.rng)
            new.to(branch.scale).absorb(old)
            setattr(holder, name, new)
    return model


@torch.no_grad()
def rescale(model: FieldModel, sizes: dict[str, Size]) -> bool:
    """Where an output is far from size one, move the difference into the scaling. The fields do not change."""
    changed = False
    for field, size in sizes.items():
        branch, column = model.locate(field)
        ratio = size.spread / float(branch.scale[column])
        if not branch.positive[column] and (1e-3 < ratio < 0.25 or 4 < ratio < math.inf):
            weights = _output_weights(branch.network)
            if isinstance(branch.network, MLP) and column not in branch.transforms:
                shift = size.mean - branch.base[column]
                weights[1][column] -= shift / branch.scale[column]
                branch.offset[column] += shift
            for weight in weights:
                weight[column] /= ratio
            branch.scale[column], changed = size.spread, True
    return changed
