"""Computing the quantities that a function asks for, at fixed points, by one jet pass per network."""

import copy
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from pinnkit.derivatives import VALUE_ONLY, Jet, Plan, Record, Tape, is_tracing, plan_for
from pinnkit.geometry import Points
from pinnkit.model.fields import Branch, FieldModel
from pinnkit.problem import Names, Quantity, known_value

_CHUNK_ROWS = 8192
_MOST_RIDING_VALUES = 600

# A network's output channels, by the id of its input jet.
Outputs = dict[int, Tensor]


def chunks(count: int, size: int = 8192) -> Iterator[slice]:
    """Slices that cover `count` rows, each small enough to stay in the cache."""
    return (slice(start, start + size) for start in range(0, count, size))


def _plan(quantities: Iterable[Quantity], width: int | None = None) -> Plan:
    """The plan for these quantities. With `width`, only for their derivatives along the first columns."""
    indices: list[tuple[int, ...]] = []
    laplacian: tuple[int, ...] = ()
    for quantity in quantities:
        if quantity.kind == "derivative":
            indices.append(tuple(c for c in quantity.columns if width is None or c < width))
        elif quantity.kind == "laplacian":
            laplacian = quantity.columns
        else:
            indices += [(column,) for column in quantity.columns]
    return plan_for(indices, laplacian)


def _through(branch: Branch, jet: Jet) -> Tensor:
    """With no graph to keep, many points go through in chunks that stay in the cache."""
    size = max(256, _CHUNK_ROWS // jet.plan.size)
    if torch.is_grad_enabled() or jet.data.is_cuda or jet.data.shape[1] <= size:
        return branch.jet(jet).data
    return torch.cat([branch.jet(jet.holding(chunk)).data for chunk in jet.data.split(size, dim=1)], dim=1)


def _inputs(branch: Branch, coordinates: Tensor, plan: Plan) -> Jet:
    """In chunks, because in many dimensions each step of the input map would copy a vast jet."""
    size = max(64, 2**21 // (plan.size * coordinates.shape[1]))
    parts = [branch.inputs(Jet.of_points(chunk, plan)).data for chunk in coordinates.split(size)]
    return Jet(plan, torch.cat(parts, dim=1) if len(parts) > 1 else parts[0])


def run_together(evaluations: Iterable["Evaluation"]) -> Outputs:
    """One pass for all that need the same channels of a network: for a few points, a pass is mostly overhead."""
    groups: dict[tuple[Branch, Plan], list[Jet]] = {}
    for branch, plan, inputs in (own for evaluation in evaluations for own in evaluation.passes):
        if inputs is not None:
            groups.setdefault((branch, plan), []).append(inputs)
    for branch, plan in list(groups):  # a few plain values ride along with derivatives
        riders = groups.get((branch, VALUE_ONLY), []) if plan.size > 1 and not is_tracing() else []
        if 0 < sum(jet.data.shape[1] for jet in riders) * plan.size <= _MOST_RIDING_VALUES:
            groups[branch, plan] += groups.pop((branch, VALUE_ONLY))
    outputs = Outputs()
    for (branch, plan), jets in groups.items():
        if len(jets) > 1:
            parts = [j.data if j.plan is plan else pad(j.data, (0, 0, 0, 0, 0, plan.size - 1)) for j in jets]
            out = _through(branch, Jet(plan, torch.cat(parts, dim=1)))
            outputs |= dict(zip(map(id, jets), out.split([part.shape[1] for part in parts], dim=1), strict=True))
    return outputs


class Evaluation:
    """Evaluates `quantities` at `points`. All that the parameters do not change is computed once."""

    def __init__(self, model: FieldModel, names: Names, quantities: Sequence[Quantity], points: Points) -> None:
        self.model, self.names, self.quantities, self.count = model, names, quantities, len(points)
        self.known = {q: model.tensor(known_value(q, names, points)) for q in quantities if q.is_known}
        self.normals = model.tensor(points.normals[:, list(names.normal_columns)])
        coordinates = model.tensor(points.coordinates)
        self.passes: list[tuple[Branch, Plan, Jet | None]] = []
        for branch in model.branches:
            # A law's derivatives need the same derivatives of the fields that it depends on.
            wanted = [q for q in quantities if q.of_field and {q.owner, *names.inputs[q.owner]} & set(branch.fields)]
            if wanted:
                plan = _plan(wanted, None if branch.states else names.axes.width)
                inputs = None if branch.states else _inputs(branch, coordinates, plan)
                self.passes.append((branch, plan, inputs))

    def part(self, rows: slice) -> "Evaluation":
        """The same at some of the points."""
        part = copy.copy(self)
        part.known = {quantity: values[rows].clone() for quantity, values in self.known.items()}
        part.normals = self.normals[rows].clone()
        part.count = len(part.normals)
        part.passes = [(b, plan, jet and jet.holding(jet.data[:, rows].contiguous())) for b, plan, jet in self.passes]
        return part

    def of_model(self, model: FieldModel) -> "Evaluation":
        other, twins = copy.copy(self), dict(zip(self.model.branches, model.branches, strict=True))
        other.model, other.passes = model, [(twins[branch], plan, inputs) for branch, plan, inputs in self.passes]
        return other

    def __call__(self, tape: Tape | None = None, ready: Outputs | None = None) -> dict[Quantity, Tensor]:
        channels: dict[str, tuple[Plan, Sequence[Tensor]]] = {}
        for branch, plan, inputs in self.passes:
            inputs = inputs or self._law_inputs(branch, plan, channels)
            out = ready[id(inputs)] if ready and id(inputs) in ready else _through(branch, Jet(plan, inputs.data, tape))
            rows = (out.squeeze(2) if out.shape[2] == 1 else out.permute(2, 0, 1).flatten(0, 1)).unbind()
            for position, field in enumerate(branch.fields):
                channels[field] = plan, rows[position * len(out) : position * len(out) + plan.size]
        values = dict(self.known)
        for quantity in self.quantities:
            if quantity.kind == "constant":
                values[quantity] = self._constant(quantity.owner, tape)
            elif quantity.of_field:
                values[quantity] = self._select(quantity, *channels[quantity.owner])
        return values

    def _select(self, quantity: Quantity, plan: Plan, rows: Sequence[Tensor]) -> Tensor:
        if quantity.kind == "derivative":
            return rows[plan.channel[quantity.columns]]
        if quantity.kind == "laplacian":
            return rows[-1]
        gradient = torch.stack([rows[plan.channel[(column,)]] for column in quantity.columns], dim=1)
        return gradient if quantity.kind == "gradient" else (gradient * self.normals).sum(dim=1)

    def _constant(self, name: str, tape: Tape | None) -> Tensor:
        constant = self.model.constants[name]
        raw = constant.raw.expand(self.count)  # a copy per point, so that each row gets its own gradient
        if tape is not None and raw.requires_grad:
            tape.append(Record(raw, [constant.raw], lambda cotangent: [cotangent]))
        return constant.from_raw(raw)

    def _law_inputs(self, branch: Branch, plan: Plan, channels: dict[str, tuple[Plan, Sequence[Tensor]]]) -> Jet:
        """The jets of the state fields, each with a unit slope along its own extra column, which gives k_u."""
        columns = []
        for state in branch.states:
            source, rows = channels[state]
            zero, own = torch.zeros_like(rows[0]), (self.names.state_column(state),)
            column = [rows[source.channel[i]] if i in source.channel else zero + (i == own) for i in plan.indices]
            columns.append(torch.stack(column + [rows[-1]] * bool(plan.laplacian)))
        return branch.input_map.jet(Jet(plan, torch.stack(columns, dim=-1)))
