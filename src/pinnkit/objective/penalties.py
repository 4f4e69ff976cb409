"""The penalties of a model's KAN layers, as further rows of the residual vector."""

import copy

from pinnkit.model import FieldModel
from pinnkit.nn import KANLayer
from pinnkit.nn.combined import trained_parameters, working_modules


def penalised_layers(model: FieldModel) -> list[KANLayer]:
    layers = dict.fromkeys(module for module in working_modules(model) if isinstance(module, KANLayer))
    return [layer for layer in layers if (layer.sparsity or layer.smoothness) and trained_parameters(layer)]


def unpenalised_copy(model: FieldModel) -> FieldModel:
    """A float64 copy, for analyses that concern the problem and not how it was trained."""
    model = copy.deepcopy(model).double()
    for layer in penalised_layers(model):
        layer.sparsity = layer.smoothness = 0.0
    return model
