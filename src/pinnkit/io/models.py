"""A model in a file: its time windows, and in each the networks with their scaling and the constants."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.geometry import TIME
from pinnkit.io.container import Document, FileError, require
from pinnkit.io.moves import describe_move, restore_move
from pinnkit.io.networks import Builder, Describer, as_array, part_of
from pinnkit.io.settings import describe_formula, restore_formula
from pinnkit.model import Branch, FieldModel, Marched, Model, networks_of
from pinnkit.nn import DualNetwork
from pinnkit.problem import Setting
from pinnkit.strategy import NewModel

_DTYPES = {"float32": torch.float32, "float64": torch.float64}


def _scaling(branch: Branch) -> dict[str, Tensor]:
    """The branch's own tensors, by their names in a file."""
    inputs = branch.input_map
    return {
        "input_centre": inputs.centre,
        "input_length": inputs.length,
        "arctan_gain": inputs.gain,
        "arctan_lift": inputs.lift,
        "output_offset": branch.offset,
        "output_scale": branch.scale,
        "transform_scale": branch.reach,
    } | ({} if branch.level is None else {"level": branch.level.data, "level_unit": branch.level_unit})


@torch.no_grad()
def _sample(branch: Branch) -> np.ndarray:
    """The network's outputs at eight fixed inputs."""
    inputs = np.sin(np.arange(1.0, 8 * branch.width + 1)).reshape(8, -1)
    return as_array(branch.network(branch.scale.new_tensor(inputs))).reshape(8, -1)


def describe_model(model: Model) -> Document:
    dtype = str(model.branches[0].scale.dtype).removeprefix("torch.")
    windows = list(map(_describe_window, model.windows))
    return {"dtype": dtype, "windows": windows, "edges": model.edges or None, "reaches_end": bool(model.is_whole)}


def _describe_window(model: FieldModel) -> Document:
    describe, branches = Describer(), []
    for branch in model.branches:
        saved: Document = {"fields": branch.fields, "network": describe(branch.network), "scaled": branch.is_scaled}
        saved |= {name: tensor.tolist() for name, tensor in _scaling(branch).items()}
        saved["radial_inputs"] = branch.input_map.radial
        saved["transforms"] = [describe_formula(branch.transforms.get(i)) for i in range(len(branch.fields))]
        branches.append(saved | {"sample": _sample(branch) if describe.has_own else None})
    constants = [
        {"name": name, "raw": c.raw.item(), "unit": c.unit, "trained": c.raw.requires_grad}
        for name, c in model.constants.items()
    ]
    return {
        "branches": branches,
        "constants": constants,
        "default": model.is_default,
        "maker": describe_move(model.maker),
    }


def restore_model(saved: Document, setting: Setting, given: nn.Module | None) -> Model:
    """The model, on the CPU. Any modules of the user's are copies of those in `given`."""
    with torch.inference_mode(False), torch.device("cpu"):
        windows = [_restore_window(w, setting, copy.deepcopy(given), _DTYPES[saved["dtype"]]) for w in saved["windows"]]
    if saved["edges"] is None:
        return windows[0]
    require(len(saved["edges"]) == len(windows) + 1, "the time windows do not match their edges")
    return Marched(windows, saved["edges"], setting.axes.columns(TIME)[0], saved["reaches_end"])


def _network_for(field: str, given: nn.Module | None) -> nn.Module | None:
    return given.locate(field)[0].network if isinstance(given, Model) else part_of(given, DualNetwork, field)


def _restore_window(saved: Document, setting: Setting, given: nn.Module | None, dtype: torch.dtype) -> FieldModel:
    build, branches = Builder(dtype), {tuple(branch["fields"]): branch for branch in saved["branches"]}
    require(sorted(sum(branches, ())) == sorted(setting.fields), "the networks do not match the fields")
    maker = restore_move(saved.get("maker"))
    made = networks_of(maker, setting, branches, 0) if isinstance(maker, NewModel) else {}
    networks = {f: build(own["network"], made.get(f, _network_for(f[0], given))) for f, own in branches.items()}
    model = FieldModel(setting, networks, saved["branches"][0]["scaled"]).to(dtype)
    model.is_default, model.maker = saved["default"], maker
    for branch in model.branches:
        _restore_branch(branch, branches[tuple(branch.fields)], setting)
    for constant, own in zip(model.constants.values(), saved["constants"], strict=True):
        constant.unit = own["unit"]
        constant.raw.requires_grad_(own["trained"]).data.fill_(own["raw"])
    return model


def _restore_branch(branch: Branch, saved: dict[str, Any], setting: Setting) -> None:
    # The setting cannot tell: a model keeps its level, or lacks one, when it goes on with other subdomains.
    branch.level = nn.Parameter(torch.zeros_like(branch.offset)) if "level" in saved else None
    for name, tensor in _scaling(branch).items():
        tensor.copy_(tensor.new_tensor(saved[name]).view_as(tensor))
    branch.input_map.radial = [int(position) for position in saved.get("radial_inputs", ())]
    branch.transforms = {i: restore_formula(s, setting.axes) for i, s in enumerate(saved["transforms"]) if s}
    outputs = _sample(branch)
    require(outputs.shape[1] == len(branch.fields), "a network does not match its fields")
    if (expected := saved["sample"]) is not None:
        rounding = np.finfo(outputs.dtype).eps ** 0.5 * np.abs(np.nan_to_num(expected)).max()
        if not np.allclose(outputs, expected, rtol=0, atol=rounding, equal_nan=True):
            raise FileError(
                "holds a network that gave other values than model= does with the same weights. Build the model as "
                "you did for solve, and keep any random tensors of its own with register_buffer."
            )
