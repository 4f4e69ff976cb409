"""A basis for the error: the trained network with random waves and ramps of many scales added to it."""

import math

import numpy as np
import torch
from torch import nn

from pinnkit.derivatives import Jet, JetModule, propagate
from pinnkit.model import Branch, InputMap
from pinnkit.nn import MLP
from pinnkit.problem import Problem, core

# By the number of inputs: how many waves and ramps there are of each, and their highest wavenumber.
_COUNTS, _HIGHEST = (60, 130, 180), (75, 18, 8)
_RAMPS_PER_DOUBLING = 5


def _random(width: int, count: int, highest: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases."""
    directions = rng.standard_normal((count, width))
    if width > 3:  # in many dimensions, functions of few coordinates matter most
        directions[::2] *= np.abs(directions[::2]).argsort(axis=1).argsort(axis=1) >= width - 2
    lengths = highest * ((np.arange(count) + rng.random(count))[:, None] / count) ** 1.5 + 0.1
    weights = directions * lengths / np.linalg.norm(directions, axis=1, keepdims=True)
    return weights, -(weights * rng.uniform(-1, 1, weights.shape)).sum(axis=1) + rng.uniform(-1.5, 1.5, count)


def _scaling(problem: Problem, branch: Branch) -> nn.Module:
    """What carries the inputs of a network that sees physical values onto [−1, 1]."""
    if branch.is_scaled or not branch.columns:
        return nn.Sequential()
    ranges = np.array([problem.centre, problem.spread, problem.domain.low, problem.domain.high])[:, branch.columns]
    is_angle = np.isin(range(len(branch.columns)), branch.input_map.embedded)
    ranges = np.where(is_angle, [[0], [1], [-1], [1]], ranges).repeat(1 + is_angle, axis=1)
    return InputMap(ranges).to(branch.scale)


def _at_features(
    problem: Problem, branch: Branch, scaling: nn.Module, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Ramps of all widths across each feature that is narrow along one column alone."""
    weights, biases = [np.empty((0, branch.width))], [np.empty(0)]
    for feature in problem.features if branch.columns else ():
        halves = core(problem, feature)
        if np.isfinite(halves).sum() == 1:
            ends = branch.scale.new_tensor(feature.centres[0] + np.outer([0, 1], np.where(np.isinf(halves), 0, halves)))
            centre, beside = scaling(branch.inputs(Jet.of_values(ends)).value[:, : branch.width]).cpu().numpy()
            if 0 < (half := np.linalg.norm(beside - centre)) < 0.1:
                count = round(_RAMPS_PER_DOUBLING * np.log2(0.4 / half))
                own = np.geomspace(4 / half, 10, count)[:, None] * (beside - centre) / half
                weights.append(own)
                biases.append(-own @ centre + np.resize([0, 1.2, -1.2, 2.4, -2.4], count) + rng.normal(0, 0.2, count))
    kept = rng.permutation(sum(map(len, biases)))[:most]
    return np.concatenate(weights)[kept], np.concatenate(biases)[kept]


class Enriched(JetModule):
    """A network plus fixed functions whose coefficients start at zero. `richness` multiplies their number."""

    def __init__(self, problem: Problem, branch: Branch, richness: float, rng: np.random.Generator) -> None:
        super().__init__()
        share = richness / math.sqrt(len(problem.fields))
        count = max(4, round(share * _COUNTS[min(branch.width, 3) - 1]))
        highest = _HIGHEST[branch.width - 1] * share ** (1 / branch.width) if branch.width <= 3 else 3
        waves, ramps = (_random(branch.width, count, highest, rng) for _ in range(2))
        self.scaling = _scaling(problem, branch)
        local = _at_features(problem, branch, self.scaling, count * (3 if branch.width == 1 else 1), rng)
        self.parts = nn.ModuleList([branch.network])
        for activation, groups in (("sine", [waves]), ("tanh", [ramps, local])):
            weights, biases = map(np.concatenate, zip(*groups, strict=True))
            fixed = MLP([branch.width, len(biases), len(branch.fields)], activation, generator=torch.Generator())
            fixed.to(branch.scale)
            with torch.no_grad():
                for parameter, value in zip(fixed.parameters(), (weights, biases, 0.0, 0.0), strict=True):
                    parameter.copy_(torch.as_tensor(value, device=parameter.device))
            fixed.layers[0].requires_grad_(False)
            self.parts.append(fixed)

    def jet(self, jet: Jet) -> Jet:
        scaled = propagate(self.scaling, jet)
        own, waves, ramps = (propagate(*pair).data for pair in zip(self.parts, (jet, scaled, scaled), strict=True))
        return jet.holding(own.reshape(waves.shape) + waves + ramps)
