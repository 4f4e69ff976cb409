"""The networks of a problem, wrapped so that they speak its physical units."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.derivatives import Jet, JetModule, functions, propagate
from pinnkit.model import transforms
from pinnkit.model.input_map import InputMap, cpu_tensor
from pinnkit.nn import MLP
from pinnkit.problem import ProblemError, Setting, Unknown, exterior_columns


class Branch(JetModule):
    """A network and its fields: field = offset + scale × output, or the exponential of that if positive.

    Its inputs are the `columns` of a point or, for a law such as k(u), the fields named in `states`.
    A field with a transform gets that of `reach` × scale × output. A good conductor varies little, but its neighbours
    can lift it far, so a material's offset also has a trained part: `level` × `level_unit`.
    """

    offset: Tensor
    scale: Tensor
    reach: Tensor
    level_unit: Tensor
    positive: Tensor

    def __init__(self, problem: Setting, fields: Sequence[str], network: nn.Module, scaling: bool) -> None:
        super().__init__()
        self.fields, self.network, self.is_scaled = list(fields), network, scaling
        inputs = problem.names.inputs[fields[0]]
        self.states = [name for name in inputs if name in problem.fields]
        self.columns = [c for axis in problem.axes if axis in inputs for c in problem.axes.columns(axis)]
        self.width = problem.network_width(fields[0])
        embedded = [self.columns.index(column) for column in problem.embedded.get(fields[0], ())]
        ranges = np.outer([0.0, 1, -1, 1], np.ones(len(self.states or self.columns)))
        radial: list[int] = []
        if self.columns:
            is_shared = len(set(map(problem.region, fields))) == 1
            region = problem.region(fields[0]) if is_shared else problem.domain
            focus = problem.focus(fields[0]) if is_shared else (problem.centre, problem.spread)
            scaled = slice(None) if scaling else embedded
            ranges[:, scaled] = np.array([*focus, region.low, region.high])[:, self.columns][:, scaled]
            radial = [i for i, column in enumerate(self.columns) if scaling and column in exterior_columns(region)]
        self.input_map = InputMap(ranges, embedded, radial if len(radial) > 1 else ())
        for name, value in (("offset", 0.0), ("scale", 1.0), ("reach", 1.0), ("level_unit", 0.0)):
            self.register_buffer(name, cpu_tensor(np.full(len(fields), value)))
        self.register_buffer("positive", cpu_tensor([problem.fields[field].positive for field in fields]))
        self.level = nn.Parameter(torch.zeros_like(self.offset)) if fields[0] in problem.supports else None
        self.has_positive = bool(self.positive.any())
        self.take_transforms(problem)

    @property
    def base(self) -> Tensor:
        """The whole offset."""
        return self.offset if self.level is None else self.offset + self.level * self.level_unit

    def take_transforms(self, problem: Setting) -> None:
        self.transforms = {i: problem.transforms[f] for i, f in enumerate(self.fields) if f in problem.transforms}

    def inputs(self, coordinates: Jet) -> Jet:
        """What no parameter changes at some points: the network's input, then each transform's frame."""
        is_all = len(self.columns) == coordinates.data.shape[-1]
        own = self.input_map.jet(coordinates if is_all else coordinates.holding(coordinates.data[..., self.columns]))
        frames = [transforms.frame(formula, coordinates) for formula in self.transforms.values()]
        return own.holding(torch.cat([own.data, *frames], dim=-1)) if frames else own

    def jet(self, jet: Jet) -> Jet:
        """The fields, from `inputs`."""
        widths = [transforms.frame_width(formula, jet.plan) for formula in self.transforms.values()]
        own, *frames = jet.data.split([self.width, *widths], dim=-1) if widths else [jet.data]
        out = propagate(self.network, jet.holding(own))
        data = out.data[..., None] if out.data.ndim < jet.data.ndim else out.data
        out = jet.holding(data).affine(self.scale, self.base)
        if self.level is not None:
            out.record([self.level], lambda cotangent: [cotangent[0] * self.level_unit])
        if frames:
            columns = list(out.data.unbind(dim=-1))
            for (i, formula), frame in zip(self.transforms.items(), frames, strict=True):
                columns[i] = transforms.transformed(formula, jet.plan, frame, columns[i] * self.reach[i])
            out = jet.holding(torch.stack(columns, dim=-1))
        if not self.has_positive:
            return out
        exponential = out.holding(out.data * self.positive).through(functions.exp)
        return out.holding(torch.where(self.positive, exponential.data, out.data))

    @torch.no_grad()
    def refocus(self, column: int, centre: float, spread: float) -> None:
        """Scale a finite column to a new range. An MLP's first layer takes up the change, and keeps its function."""
        if not self.is_scaled:
            return
        position, scaling = self.columns.index(column), self.input_map
        if type(self.network) is MLP:
            weight, bias = self.network.layers[0].parameters()
            own = weight[:, position + sum(earlier < position for earlier in scaling.embedded)]
            bias.add_(own * (centre - scaling.centre[position]) / scaling.length[position])
            own *= spread / scaling.length[position]
        scaling.centre[position], scaling.length[position] = centre, spread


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


def _outline(problem: Setting) -> tuple[list[str], ...]:
    """What a model must share with a problem."""
    lengths = problem.domain.high - problem.domain.low
    axes = [f"{'unbounded ' * bool(np.isinf(n))}{a}" for a, n in zip(problem.axes.labels, lengths, strict=True)]
    inputs = problem.names.inputs
    fields = [f"{'positive ' * f.positive}{name}({', '.join(inputs[name])})" for name, f in problem.fields.items()]
    fields = [text + ", exactly periodic" * (f in problem.embedded) for text, f in zip(fields, inputs, strict=True)]
    return axes, fields, list(problem.unknowns)


class Model(nn.Module):
    """All fields of a problem, as a module from `(N, columns)` to `(N, fields)` in physical units.

    It consists of `windows` between successive `edges` in time. A model with no edges is its own only window.
    Past the time that it has `reached`, the fields are NaN.
    """

    def __init__(self, fields: Sequence[str], edges: Sequence[float] = (), reached: float = math.inf) -> None:
        super().__init__()
        self.fields, self.edges, self.reached = list(fields), [float(edge) for edge in edges], reached

    @property
    def windows(self) -> list["FieldModel"]:
        raise NotImplementedError

    def owners(self, points: np.ndarray) -> Iterator[tuple["FieldModel", np.ndarray]]:
        """Each window that computes the fields at some of the points, with the numbers of those."""
        yield self.windows[0], np.arange(len(points))

    @property
    def is_whole(self) -> bool:
        return self.reached == math.inf

    @property
    def branches(self) -> list[Branch]:
        """In each window, laws come after the fields that they depend on."""
        return [branch for window in self.windows for branch in window._branches]  # type: ignore[misc]

    @property
    def constants(self) -> dict[str, Constant]:
        first = self.windows[0]
        return dict(zip(first.unknowns, first._constants, strict=True))  # type: ignore[arg-type]

    def locate(self, field: str) -> tuple[Branch, int]:
        """The first branch that computes a field, and the field's column in its output."""
        return next((b, b.fields.index(field)) for b in self.branches if field in b.fields)

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array on the model's device, in its dtype."""
        like = self.branches[0].scale
        return torch.tensor(array, dtype=like.dtype, device=like.device)


class FieldModel(Model):
    """One set of networks and constants. One that `is_default` was built by `solve`, which may therefore widen it."""

    is_default = False
    maker: Any = None  # the move of default training whose own modules it has, so that a file can rebuild them

    def __init__(self, problem: Setting, networks: Mapping[tuple[str, ...], nn.Module], scaling: bool) -> None:
        super().__init__(list(problem.fields))
        self.outline = _outline(problem)
        branches = [Branch(problem, fields, network, scaling) for fields, network in networks.items()]
        self._branches = nn.ModuleList(sorted(branches, key=lambda branch: bool(branch.states)))
        self._constants = nn.ModuleList(Constant(unknown) for unknown in problem.unknowns.values())
        self.unknowns = list(problem.unknowns)

    @property
    def windows(self) -> list["FieldModel"]:
        return [self]

    def adopt(self, problem: Setting) -> None:
        """Go on with another problem of the same fields. Constants keep the values that their new bounds allow."""
        if self.outline != _outline(problem):
            raise ProblemError(
                f"The model was trained with the axes, fields and unknowns {self.outline}, and the problem has "
                f"{_outline(problem)}. Leave out model=, or pass a plain network."
            )
        for branch in self.branches:
            branch.take_transforms(problem)
        for name, constant in self.constants.items():
            value, unknown = float(constant().detach()), problem.unknowns[name]
            if (constant.low, constant.high) != unknown.limits:
                constant.low, constant.high = unknown.limits
                constant.assign(value if constant.low < value < constant.high else unknown.initial)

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
            yield branch, inputs[:, : branch.width], values

    def forward(self, points: Tensor) -> Tensor:
        *_, (_, _, values) = self.passes(points)
        return torch.stack([values[field] for field in self.fields], dim=-1)
