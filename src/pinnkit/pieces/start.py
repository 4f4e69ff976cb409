"""The first model of a problem on pieces, and which problems can have one."""

import torch

from pinnkit.decomposition import Tiling, pieces_of
from pinnkit.model import FieldModel, Size, apply_sizes, coefficient_fields, field_groups
from pinnkit.nn import Pieces
from pinnkit.nn.pieces import MOST_INPUTS
from pinnkit.optim import sparse_step
from pinnkit.pieces.rows import Rows
from pinnkit.problem import Problem

_INVERSE_ITERATIONS = 12


def obstacle_to_pieces(problem: Problem) -> str | None:
    """Why the problem cannot be solved on pieces, if it cannot."""
    places = [c.place for c in problem.constraints]
    charts = [(place, chart) for place in places if place.dimension < problem.axes.width for chart in place.own_charts]
    for applies, reason in (
        (not problem.domain.is_bounded, "its domain is not bounded"),
        (problem.axes.width > MOST_INPUTS, f"it has more than {MOST_INPUTS} axes"),
        (problem.embedded, "a Periodic term is exact, and pieces need it without exact=True"),
        (not problem.equations or coefficient_fields(problem), "readings alone must determine a field"),
        (not _split_fields(problem), "no field depends on all of its axes"),
        (any((c.low != c.high).sum() > place.dimension for place, c in charts), "it has a ball of four axes"),
    ):
        if applies:
            return reason
    return None


def _split_fields(problem: Problem) -> set[str]:
    """The others get one piece."""
    return {field for field, inputs in problem.names.inputs.items() if set(inputs) == set(problem.axes)}


def first_degree(problem: Problem) -> int:
    """By the number of axes. A system's pieces are dearer, and higher derivatives need more."""
    groups = [fields for fields in field_groups(problem) if fields[0] in _split_fields(problem)]
    lower = 2 * (max(map(len, groups)) > 1 and problem.axes.width == 2)
    return (0, 14, 10, 6, 4)[problem.axes.width] - lower + max(max(map(problem.order, problem.fields)) - 2, 0)


def first_model(problem: Problem, sizes: dict[str, Size], degree: int = 0) -> FieldModel:
    """Its fields rest at zero if that is within their range, and otherwise at their means."""
    degree = degree or first_degree(problem)
    with torch.device("cpu"):
        networks = {
            fields: Pieces((1,) * problem.network_width(fields[0]), outputs=len(fields), degree=degree)
            for fields in field_groups(problem)
        }
        model = FieldModel(problem, networks, scaling=True)  # type: ignore[arg-type]
    is_free = {name: not own.positive and own.guess is None for name, own in problem.fields.items()}
    rests = {f: 0.0 if is_free[f] and abs(own.mean) < 2 * own.spread else own.mean for f, own in sizes.items()}
    apply_sizes(problem, model, {field: Size(rests[field], own.spread) for field, own in sizes.items()})
    return on_frozen_layers(problem, model, degree)


@torch.no_grad()
def raise_hills(model: FieldModel, height: float = 1.0) -> None:
    """Lift each field off its rest by a lopsided hill, for terms that have no slope there: a norm, or |∇u|² = 1."""
    for pieces in map(pieces_of, model.branches):
        hill = Pieces((1,) * pieces.inputs, outputs=pieces.weights.shape[1], degree=3).to(pieces.weights.device)
        orders = hill.layer.harmonics
        along_one = orders.sum(dim=0) == orders.amax(dim=0)
        hill.weights[:] = (
            hill.weights.new_tensor([1.0, 0.1, -0.5 / pieces.inputs, -0.05])[orders.sum(dim=0)] * along_one
        )
        pieces.weights.add_(hill.on(pieces.partition, pieces.layer.degree).weights, alpha=height)


def leave_rest(problem: Problem, model: FieldModel) -> None:
    """Raise hills. With an eigenvalue held at its start, steps then lead to the nearest mode: inverse iteration."""
    raise_hills(model)
    if problem.unknowns and not problem.observations:
        for constant in model.constants.values():
            constant.requires_grad_(False)
        rows = Rows(problem, model, strictness=1.0)
        for _ in range(_INVERSE_ITERATIONS):
            raw, jacobian = rows.linearise()
            rows.assign(rows.vector() + sparse_step(jacobian, rows.weighted(raw))[1])
        for constant in model.constants.values():
            constant.requires_grad_(True)


def has_pieces(model: FieldModel) -> bool:
    return all(isinstance(branch.network, Pieces) for branch in model.branches)


def has_frozen_layers(model: FieldModel) -> bool:
    return has_pieces(model) and all(pieces_of(branch).networks is None for branch in model.branches)


def on_frozen_layers(problem: Problem, model: FieldModel, degree: int = 0) -> FieldModel:
    """Change a model of pieces, in place, to frozen layers on pieces that follow the problem's statement."""
    for branch in model.branches:
        pieces, is_split = pieces_of(branch), branch.fields[0] in _split_fields(problem)
        if is_split:  # the model may come from another domain
            for own, values in zip(
                (branch.input_map.centre, branch.input_map.length), problem.focus(branch.fields[0]), strict=True
            ):
                own.copy_(torch.from_numpy(values))
        partition = Tiling(problem, branch).first(pieces.partition) if is_split else pieces.partition
        new = degree or (pieces.layer.degree if pieces.networks is None else first_degree(problem))
        branch.network = pieces.on(partition, max(new, 2 + max(map(problem.order, branch.fields))))
        if branch.level is not None:  # each piece has a constant of its own
            branch.level.requires_grad_(False)
    return model
