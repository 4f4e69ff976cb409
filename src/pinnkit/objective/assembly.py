"""Matching a user's model to a problem's fields, and checking that it fits."""

import copy
import os

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.decomposition import Tiling
from pinnkit.derivatives import Jet, plan_for, propagate
from pinnkit.geometry import as_declared
from pinnkit.model import Branch, FieldModel, Model, Size, apply_sizes
from pinnkit.nn import DualNetwork, KANLayer, Pieces
from pinnkit.nn.combined import working_modules
from pinnkit.objective.sizes import estimate_sizes
from pinnkit.problem import Problem, ProblemError

_LINE_POINTS = 2001
_SPACING = 2 / (_LINE_POINTS - 1)


def checked_device(choice: torch.device | str) -> torch.device:
    device = torch.device(choice)
    if device.type == "mps":
        raise ValueError('Apple\'s MPS lacks the float64 that Gauss-Newton and the checks need. Pass device="cpu".')
    if device.type == "cuda" and not torch.cuda.is_available():
        raise ValueError('torch finds no GPU. Install a CUDA build of torch, or pass device="cpu".')
    if device.type == "cuda" and device.index is None and "LOCAL_RANK" in os.environ:
        return torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    return device


def assemble(
    problem: Problem,
    model: nn.Module,
    *,
    scaling: bool = True,
    sizes: dict[str, Size] | None = None,
    device: torch.device | str | None = None,
    dtype: torch.dtype | None = None,
) -> FieldModel:
    """Wrap `model`, without copying it. A model that is wrapped already keeps its scaling and its unknowns."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model= needs a torch.nn.Module, such as pk.nn.MLP([2, 20, 20, 1]); got {model!r}.")
    first = next(model.parameters(), None)
    if first is None:
        raise ProblemError("The model has no parameters. Register them as torch.nn.Parameter or in submodules.")
    device, dtype = checked_device(device or first.device), dtype or first.dtype
    if dtype not in (torch.float32, torch.float64):
        raise TypeError(f"dtype must be torch.float64 or torch.float32; got {dtype}.")
    if len(coarse := np.flatnonzero(torch.finfo(dtype).eps * np.abs(problem.centre) > 1e-4 * problem.spread)):
        raise ProblemError(
            f"{dtype} cannot tell the points of axis {problem.axes.labels[coarse[0]]} apart, so far from zero. "
            "Shift the axis to start near zero, or use torch.float64."
        )
    if isinstance(model, Model):
        if model.edges:
            raise TypeError("This model has time windows. Train it with pk.solve, or take one of model.windows.")
        model.windows[0].adopt(problem)
        return model.windows[0].to(device, dtype)
    wrapped = FieldModel(problem, _networks_by_fields(problem, model), scaling)
    if scaling:
        apply_sizes(problem, wrapped, sizes or estimate_sizes(problem))
    wrapped.to(device, dtype)
    for branch in wrapped.branches:
        order = max(problem.order(field) for field in branch.fields)
        if isinstance(branch.network, Pieces):
            _place_pieces(problem, branch, branch.network, order)
        elif any(isinstance(module, Pieces) for module in branch.network.modules()):
            raise ProblemError(
                f"The model for {branch.fields} has pieces inside another module, where their seams cannot be found. "
                "Put that module inside them, as in pk.nn.Pieces((4, 4), module)."
            )
        else:
            _require_fit(branch)
            _require_smooth(branch, order)
    return wrapped


def _place_pieces(problem: Problem, branch: Branch, pieces: Pieces, order: int) -> None:
    """Pieces jump at their seams, so one network stands for all in the tests."""
    one = copy.copy(branch)
    one._modules = branch._modules | {"network": pieces if pieces.networks is None else pieces.networks[0]}
    if pieces.inputs != branch.width:
        raise ProblemError(f"The pieces for {branch.fields} have {pieces.inputs} axes, and need {branch.width}.")
    _require_fit(one)
    if pieces.networks is not None:
        _require_smooth(one, order)
    if len(pieces.partition) == 1:
        return
    is_plain = branch.is_scaled and branch.input_map.is_linear and not branch.input_map.embedded
    if not is_plain or len(branch.columns) < problem.axes.width:
        raise ProblemError(
            f"Pieces need a field of all the axes of a bounded domain, with scaling=True and no exact Periodic term. "
            f"Use one network for {branch.fields}."
        )
    pieces.move_cuts(Tiling(problem, branch).clear_of_walls(pieces.partition))


def _networks_by_fields(problem: Problem, model: nn.Module) -> dict[tuple[str, ...], nn.Module]:
    fields = list(problem.fields)
    if isinstance(model, DualNetwork):
        if sorted(as_declared(name, fields) for name in model.fields) != sorted(fields):
            raise ProblemError(f"The DualNetwork has networks for {model.fields}. Give one for each of {fields}.")
        return {(field,): getattr(model, as_declared(field, model.fields)) for field in fields}
    if len({(frozenset(problem.names.inputs[field]), problem.embedded.get(field)) for field in fields}) > 1:
        example = ", ".join(f"{field}=..." for field in fields)
        raise ProblemError(
            f"The fields depend on different axes, or differ in which are exactly periodic. "
            f"Use pk.nn.DualNetwork({example})."
        )
    return {tuple(fields): model}


def _require_fit(branch: Branch) -> None:
    widths = f"It must map (N, {branch.width}) inputs to (N, {len(branch.fields)}) outputs"
    widths += ", where an exactly periodic axis gives two inputs" * bool(branch.input_map.embedded)
    inputs = torch.linspace(-0.9, 0.9, 7 * branch.width, device=branch.scale.device, dtype=branch.scale.dtype)
    inputs = inputs.reshape(7, branch.width)
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[inputs.device] if inputs.is_cuda else []):
            outputs, again = branch.network(inputs), branch.network(inputs[:4])
    except (RuntimeError, ValueError, IndexError) as error:
        raise ProblemError(
            f"The model for {branch.fields} failed on its input. {widths}; check its first width, and that it keeps "
            f"its tensors as parameters or with register_buffer. ({error})"
        ) from error
    if outputs.shape != (7, len(branch.fields)) and not (outputs.shape == (7,) and len(branch.fields) == 1):
        raise ProblemError(
            f"The model for {branch.fields} returns shape {('N', *outputs.shape[1:])}. {widths}; check its last width."
        )
    if not outputs.isfinite().all():
        raise ProblemError(f"The model for {branch.fields} returns NaN or infinity. Start from finite weights.")
    if not torch.allclose(outputs[:4], again, rtol=1e-3, atol=1e-4 * float(outputs.abs().max())):
        raise ProblemError(
            f"The model for {branch.fields} is random or couples points. Remove dropout and batch normalisation."
        )


@torch.no_grad()
def _require_smooth(branch: Branch, order: int) -> None:
    """Along a line, each derivative that the equations use must integrate to the one below it.

    At a kink it does not. The residual would miss the kink, and could vanish for a wrong solution.
    """
    for layer in working_modules(branch.network):
        if isinstance(layer, KANLayer) and layer.degree < order:
            raise ProblemError(
                f"The equations differentiate {branch.fields} to order {order}, and splines of degree {layer.degree} "
                f"have kinks that the residual would miss. Use degree {order} or more; {order + 3} is accurate."
            )
    try:
        channels = _along_line(branch, order)
    except NotImplementedError as error:
        raise ProblemError(
            f"torch cannot differentiate the model for {branch.fields} to order {order}. Write that operation from "
            f"elementary functions, or use another activation. ({error})"
        ) from error
    changes, slopes = channels[:-1].diff(dim=1), (channels[1:, 1:] + channels[1:, :-1]) * _SPACING / 2
    excess = ((changes - slopes).abs() - 0.1 * changes.abs()).sum(dim=(1, 2))
    excess -= _LINE_POINTS * torch.finfo(channels.dtype).eps * channels[:-1].abs().amax(dim=(1, 2))
    if (excess > 0).any() and (excess > 4 * _rounding_noise(branch, order)).any():
        raise ProblemError(
            f"The equations differentiate {branch.fields} to order {order}, and the model is not that smooth. "
            "Use an activation such as tanh in place of ReLU."
        )


def _along_line(branch: Branch, order: int, shift: float = 0.0) -> Tensor:
    """The network and its derivatives along a line across its inputs, as `(order + 1, points, outputs)`."""
    direction = branch.scale.new_tensor([1 / (1 + 0.3 * column) for column in range(branch.width)])
    line = branch.scale.new_zeros(order + 1, _LINE_POINTS, branch.width)
    positions = torch.linspace(shift - 1, shift + 1, _LINE_POINTS, device=line.device, dtype=line.dtype)
    line[0] = positions[:, None] * direction + (1 - direction) / 2
    line[1:2] = direction
    return propagate(branch.network, Jet(plan_for([(0,) * order]), line)).data.reshape(order + 1, _LINE_POINTS, -1)


def _rounding_noise(branch: Branch, order: int) -> Tensor:
    """The noise in each derivative below `order`, summed along the line. Wide layers give far more than one ulp.

    Rounding changes with each of two tiny shifts, and a kink is crossed by at most one of them.
    """
    shifted = torch.stack([_along_line(branch, order, k * _SPACING / 100)[:-1] for k in range(3)])
    return shifted.diff(dim=0).abs().amin(dim=0).sum(dim=(1, 2))
