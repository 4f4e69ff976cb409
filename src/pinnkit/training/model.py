"""The networks of a problem, wrapped so that they speak its physical units."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.derivatives import functions
from pinnkit.derivatives.jet import Jet
from pinnkit.derivatives.modules import JetModule, propagate
from pinnkit.problem.binding import ProblemError
from pinnkit.problem.fields import Unknown
from pinnkit.problem.problem import Problem

# An infinite axis is compressed by arctan(distance / (_REACH × spread)): nearly linear where the points are.
_REACH = 3.0


def _buffer(values: Sequence[float] | np.ndarray) -> Tensor:
    return torch.tensor(np.asarray(values), device="cpu")


class InputMap(JetModule):
    """Carries each input onto [−1, 1]: linearly if its range is finite, else through an arctangent."""

    centre: Tensor
    length: Tensor
    gain: Tensor
    lift: Tensor

    def __init__(self, centre: np.ndarray, spread: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        super().__init__()
        infinite, line = np.isinf(high - low), np.isinf(low) & np.isinf(high)
        self.is_linear = not infinite.any()
        self.register_buffer("centre", _buffer(centre))
        self.register_buffer("length", _buffer(np.where(infinite, _REACH * spread, spread)))
        self.register_buffer("gain", _buffer(np.where(line, 2, 4) / math.pi * infinite))
        self.register_buffer("lift", _buffer(np.isinf(low) * 1.0 - np.isinf(high)))

    def jet(self, jet: Jet) -> Jet:
        jet = jet.holding(jet.shifted(-self.centre).data / self.length)
        if self.is_linear:
            return jet
        compressed = jet.through(functions.arctan).affine(self.gain, self.lift)
        return jet.holding(torch.where(self.gain > 0, compressed.data, jet.data))

    def slopes(self, inputs: Tensor) -> Tensor:
        """The map's slope along each input, relative to its slope at the centre."""
        return 1 / (1 + ((inputs - self.centre) / self.length * (self.gain > 0)).square())


class Branch(JetModule):
    """A network and its fields: field = offset + scale × output, or the exponential of that if positive.

    Its inputs are the `columns` of a point or, for a law such as k(u), the fields named in `states`.
    """

    offset: Tensor
    scale: Tensor
    positive: Tensor

    def __init__(self, problem: Problem, fields: Sequence[str], network: nn.Module, scaling: bool) -> None:
        super().__init__()
        self.fields, self.network = list(fields), network
        inputs = problem.names.inputs[fields[0]]
        self.states = [name for name in inputs if name in problem.fields]
        self.columns = [c for axis in problem.axes if axis in inputs for c in problem.axes.columns(axis)]
        self.width = len(self.states or self.columns)
        unit = np.ones(self.width)
        ranges = [0 * unit, unit, -unit, unit]
        if scaling and self.columns:
            domain = problem.domain
            ranges = [a[self.columns] for a in (problem.centre, problem.spread, domain.low, domain.high)]
        self.input_map = InputMap(*ranges)
        self.register_buffer("offset", _buffer(np.zeros(len(fields))))
        self.register_buffer("scale", _buffer(np.ones(len(fields))))
        self.register_buffer("positive", _buffer([problem.fields[field].positive for field in fields]))
        self.has_positive = bool(self.positive.any())

    def inputs(self, coordinates: Jet) -> Jet:
        """The network's input at some points, which no parameter changes."""
        return self.input_map.jet(coordinates.holding(coordinates.data[..., self.columns]))

    def jet(self, jet: Jet) -> Jet:
        """The fields, from the network's input."""
        out = propagate(self.network, jet)
        data = out.data[..., None] if out.data.ndim < jet.data.ndim else out.data
        out = jet.holding(data).affine(self.scale, self.offset)
        if not self.has_positive:
            return out
        exponential = out.holding(out.data * self.positive).through(functions.exp)
        return out.holding(torch.where(self.positive, exponential.data, out.data))


class Constant(nn.Module):
    """An unknown constant, trained through a raw value that keeps it inside its bounds and near size one."""

    def __init__(self, unknown: Unknown) -> None:
        super().__init__()
        self.low, self.high = unknown.limits
        self.raw = nn.Parameter(torch.zeros((), dtype=torch.float64, device="cpu"))
        self.unit = 1.0
        self.assign(unknown.initial)

    @property
    def is_free(self) -> bool:
        return math.isinf(self.low) and math.isinf(self.high)

    @torch.no_grad()
    def assign(self, value: float) -> None:
        if self.is_free:
            self.unit = abs(value) or self.unit
            self.raw.fill_(value / self.unit)
        else:
            distances = [d if math.isfinite(d) else 1.0 for d in (value - self.low, self.high - value)]
            self.raw.fill_(math.log(distances[0] / distances[1]))

    @torch.no_grad()
    def fit_unit(self, natural: float) -> None:
        """Count a free constant in units of its value or of a `natural` change, whichever is larger."""
        value = float(self())
        if self.is_free and natural < math.inf and not 0.1 < max(abs(value), natural) / self.unit < 10:
            self.unit = max(abs(value), natural)
            self.raw.fill_(value / self.unit)

    def from_raw(self, raw: Tensor) -> Tensor:
        if self.is_free:
            return self.unit * raw
        if math.isinf(self.high):
            return self.low + raw.exp()
        if math.isinf(self.low):
            return self.high - (-raw).exp()
        return self.low + (self.high - self.low) * raw.sigmoid()

    def forward(self) -> Tensor:
        return self.from_raw(self.raw)


def _outline(problem: Problem) -> tuple[list[str], ...]:
    """What a model must share with a problem."""
    lengths = problem.domain.high - problem.domain.low
    axes = [f"{'unbounded ' * bool(np.isinf(n))}{a}" for a, n in zip(problem.axes.labels, lengths, strict=True)]
    inputs = problem.names.inputs
    fields = [f"{'positive ' * f.positive}{name}({', '.join(inputs[name])})" for name, f in problem.fields.items()]
    return axes, fields, list(problem.unknowns)


class FieldModel(nn.Module):
    """All fields of a problem, as a module from `(N, columns)` to `(N, fields)` in physical units."""

    def __init__(self, problem: Problem, networks: Mapping[tuple[str, ...], nn.Module], scaling: bool) -> None:
        super().__init__()
        self.fields, self.outline = list(problem.fields), _outline(problem)
        branches = [Branch(problem, fields, network, scaling) for fields, network in networks.items()]
        self._branches = nn.ModuleList(sorted(branches, key=lambda branch: bool(branch.states)))
        self._constants = nn.ModuleList(Constant(unknown) for unknown in problem.unknowns.values())
        self.unknowns = list(problem.unknowns)

    @property
    def branches(self) -> list[Branch]:
        """Laws come after the fields that they depend on."""
        return list(self._branches)  # type: ignore[arg-type]

    @property
    def constants(self) -> dict[str, Constant]:
        return dict(zip(self.unknowns, self._constants, strict=True))  # type: ignore[arg-type]

    def locate(self, field: str) -> tuple[Branch, int]:
        """The branch that computes a field, and the field's column in its output."""
        return next((b, b.fields.index(field)) for b in self.branches if field in b.fields)

    def adopt(self, problem: Problem) -> None:
        """Go on with another problem of the same fields. Constants keep the values that their new bounds allow."""
        if self.outline != _outline(problem):
            raise ProblemError(
                f"The model was trained with the axes, fields and unknowns {self.outline}, and the problem has "
                f"{_outline(problem)}. Leave out model=, or pass a plain network."
            )
        for name, constant in self.constants.items():
            value, unknown = float(constant().detach()), problem.unknowns[name]
            if (constant.low, constant.high) != unknown.limits:
                constant.low, constant.high = unknown.limits
                constant.assign(value if constant.low < value < constant.high else unknown.initial)

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array on the model's device, in its dtype."""
        like = self.branches[0].scale
        return torch.tensor(array, dtype=like.dtype, device=like.device)

    def passes(self, points: Tensor) -> Iterator[tuple[Branch, Tensor, dict[str, Tensor]]]:
        """Each branch with its network's input, and the fields so far."""
        values: dict[str, Tensor] = {}
        points = points.to(self.branches[0].scale.dtype)
        for branch in self.branches:
            if branch.states:
                inputs = branch.input_map(torch.stack([values[state] for state in branch.states], dim=-1))
            else:
                inputs = branch.inputs(Jet.of_values(points)).value
            values.update(zip(branch.fields, branch(inputs).unbind(dim=-1), strict=True))
            yield branch, inputs, values

    def forward(self, points: Tensor) -> Tensor:
        *_, (_, _, values) = self.passes(points)
        return torch.stack([values[field] for field in self.fields], dim=-1)
