"""A basis for the error: the trained network with random waves and ramps of many scales added to it."""

import math

import numpy as np
import torch
from torch import nn

from pinnkit.derivatives.jet import Jet
from pinnkit.derivatives.modules import JetModule, propagate
from pinnkit.nn import MLP
from pinnkit.training.model import Branch


class Enriched(JetModule):
    """A network plus random features whose coefficients start at zero."""

    def __init__(self, branch: Branch, rng: np.random.Generator) -> None:
        super().__init__()
        count = round((100, 250, 350)[min(branch.width, 3) - 1] / math.sqrt(len(branch.fields)))
        highest = (150, 25, 10)[branch.width - 1] if branch.width <= 3 else 3
        self.parts = nn.ModuleList([branch.network])
        for activation in ("sine", "tanh"):
            features = MLP([branch.width, count, len(branch.fields)], activation, generator=torch.Generator())
            features.to(branch.scale)
            directions = rng.standard_normal((count, branch.width))
            if branch.width > 3:  # in many dimensions, functions of few coordinates matter most
                directions[::2] *= np.abs(directions[::2]).argsort(axis=1).argsort(axis=1) >= branch.width - 2
            lengths = highest * rng.random((count, 1)) ** 1.5 + 0.1
            weights = directions * lengths / np.linalg.norm(directions, axis=1, keepdims=True)
            biases = -(weights * rng.uniform(-1, 1, weights.shape)).sum(axis=1) + rng.uniform(-1.5, 1.5, count)
            with torch.no_grad():
                for parameter, value in zip(features.parameters(), (weights, biases, 0.0, 0.0), strict=True):
                    parameter.copy_(torch.as_tensor(value, device=parameter.device))
            features.layers[0].requires_grad_(False)
            self.parts.append(features)

    def jet(self, jet: Jet) -> Jet:
        own, waves, ramps = (propagate(part, jet).data for part in self.parts)
        return jet.holding(own.reshape(waves.shape) + waves + ramps)
