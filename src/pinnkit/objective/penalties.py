"""The penalties of a model's KAN layers, as further rows of the residual vector."""

import copy
import math
from collections.abc import Mapping

import torch
from torch import Tensor

from pinnkit.model.fields import FieldModel
from pinnkit.nn import KANLayer
from pinnkit.nn.combined import trained_parameters, working_modules
from pinnkit.optim.jacobian import Block


def penalised_layers(model: FieldModel) -> list[KANLayer]:
    layers = dict.fromkeys(module for module in working_modules(model) if isinstance(module, KANLayer))
    return [layer for layer in layers if (layer.sparsity or layer.smoothness) and trained_parameters(layer)]


def unpenalised_copy(model: FieldModel) -> FieldModel:
    """A float64 copy, for analyses that concern the problem and not how it was trained."""
    model = copy.deepcopy(model).double()
    for layer in penalised_layers(model):
        layer.sparsity = layer.smoothness = 0.0
    return model


@torch.enable_grad()
def penalty_block(layer: KANLayer, columns: Mapping[int, slice], top: int) -> tuple[Tensor, Block]:
    """A layer's rows and their Jacobian, to stand at row `top`. They play no part in the scale of the damping."""
    rows, parameters = layer.penalty_rows(), trained_parameters(layer)
    picks = torch.eye(len(rows), dtype=rows.dtype, device=rows.device)
    gradients = torch.autograd.grad(rows, parameters, picks, is_grads_batched=True)
    span = slice(columns[id(parameters[0])].start, columns[id(parameters[-1])].stop)
    matrix = torch.cat([gradient.flatten(1) for gradient in gradients], dim=1).double()
    return rows.detach(), Block(slice(top, top + len(rows)), span, matrix, emphasis=math.inf)
