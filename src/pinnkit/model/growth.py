"""Changes of a model that leave its fields as they are: more parameters, or other units for its outputs."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.model.designs import generator_from, output_weights
from pinnkit.model.fields import FieldModel
from pinnkit.model.scaling import Size
from pinnkit.nn import MLP, KANLayer
from pinnkit.nn.kan import MOST_CELLS

_MOST_POINTS = 8192


@torch.no_grad()
def layer_inputs(model: FieldModel, coordinates: np.ndarray) -> dict[KANLayer, Tensor]:
    """What reaches each KAN layer from some points, wherever in the model it stands."""
    seen: dict[KANLayer, Tensor] = {}

    def note(layer: nn.Module, arguments: tuple[Tensor]) -> None:
        seen[layer] = arguments[0].flatten(0, -2)  # type: ignore[index]

    hooks = [module.register_forward_pre_hook(note) for module in model.modules() if isinstance(module, KANLayer)]
    try:
        model(model.tensor(coordinates[:: 1 + len(coordinates) // _MOST_POINTS]))
    finally:
        for hook in hooks:
            hook.remove()
    return seen


def can_widen(model: FieldModel) -> bool:
    return model.maker is None and any(type(module) in (MLP, KANLayer) for module in model.modules())


def widened(model: FieldModel, factor: float, coordinates: np.ndarray, rng: np.random.Generator) -> FieldModel:
    """A copy with about `factor` times the parameters: more units in each MLP, and more cells in each KAN layer."""
    if not can_widen(model):
        raise ValueError("Widen needs a default network, or a model= with a pk.nn.MLP or a KAN in it. Drop that move.")
    model = copy.deepcopy(model)
    for layer, inputs in layer_inputs(model, coordinates).items():
        layer.refine(min(round(factor * (layer.grid + layer.degree + 2)) - layer.degree - 2, MOST_CELLS), inputs)
    for old in [module for module in model.modules() if type(module) is MLP]:
        width_in, *hidden, outputs = old.widths
        stretch = factor if len(hidden) == 1 else factor**0.55  # the parameters go nearly as the width squared
        widths = [width_in, *(math.ceil(stretch * width - 0.3) for width in hidden), outputs]
        first = next(old.parameters()).detach()
        # New units span the frequencies that training has found along each input.
        frequency = (2 * first.abs().mean(dim=0)).tolist()
        new = MLP(widths, list(old.activations), frequency=frequency, generator=generator_from(rng)).to(first)
        new.absorb(old)
        old.widths, old.layers = new.widths, new.layers
    return model


@torch.no_grad()
def rescale(model: FieldModel, sizes: dict[str, Size]) -> bool:
    """Where an output is far from size one, move the difference into the scaling. The fields do not change."""
    changed = False
    for field, size in sizes.items():
        branch, column = model.locate(field)
        ratio = size.spread / float(branch.scale[column])
        if not branch.positive[column] and (1e-3 < ratio < 0.25 or 4 < ratio < math.inf):
            weights = output_weights(branch.network)
            if isinstance(branch.network, MLP) and column not in branch.transforms:
                shift = size.mean - branch.base[column]
                weights[1][column] -= shift / branch.scale[column]
                branch.offset[column] += shift
            for weight in weights:
                weight[column] /= ratio
            branch.scale[column], changed = size.spread, True
    return changed
