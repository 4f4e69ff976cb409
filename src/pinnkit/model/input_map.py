"""The map from a problem's coordinates to a network's inputs."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pinnkit.derivatives import Jet, JetModule, functions, multiply

# An infinite axis is compressed by arctan(distance / (_REACH × spread)): nearly linear where the points are.
_REACH = 3.0
_RADIAL_GAIN = 2.5
_FARTHEST = 1e12


def cpu_tensor(values: Sequence[float] | np.ndarray) -> Tensor:
    return torch.tensor(np.asarray(values), device="cpu")


class InputMap(JetModule):
    """Carries each input onto [−1, 1]: linearly if its range is finite, else through an arctangent.

    An input at one of the `embedded` positions then becomes two, the cosine and sine of its angle round the period.
    Outside a shape, fields fall off in powers of 1/r, which is not smooth in those arctangents. The `radial` inputs
    go together onto the unit ball instead, by x / (1 + √(1 + r²)).
    """

    centre: Tensor
    length: Tensor
    gain: Tensor
    lift: Tensor

    def __init__(self, ranges: np.ndarray, embedded: Sequence[int] = (), radial: Sequence[int] = ()) -> None:
        """The rows of `ranges` are each input's centre, spread, low end and high end."""
        super().__init__()
        centre, spread, low, high = ranges
        self.radial = list(radial)
        infinite, line = np.isinf(high - low), np.isinf(low) & np.isinf(high)
        self.is_linear, self.embedded = not infinite.any(), list(embedded)
        self.register_buffer("centre", cpu_tensor(centre))
        self.register_buffer("length", cpu_tensor(np.where(infinite, _REACH * spread, spread)))
        self.register_buffer("gain", cpu_tensor(np.where(line, 2, 4) / math.pi * infinite))
        self.register_buffer("lift", cpu_tensor(np.isinf(low) * 1.0 - np.isinf(high)))

    def jet(self, jet: Jet) -> Jet:
        jet = jet.holding(jet.shifted(-self.centre).data / self.length)
        if not self.is_linear:
            compressed = jet.through(functions.arctan).affine(self.gain, self.lift)
            if self.radial:
                compressed.data[..., self.radial] = _onto_ball(jet.holding(jet.data[..., self.radial]))
            jet = jet.holding(torch.where(self.gain > 0, compressed.data, jet.data))
        if not self.embedded:
            return jet
        columns, phases = list(jet.data.split(1, dim=-1)), self.centre.new_tensor([math.pi / 2, 0])
        for position in self.embedded:
            angles = jet.holding(columns[position]).affine(torch.full_like(phases, math.pi), phases)
            columns[position] = angles.through(functions.sine).data
        return jet.holding(torch.cat(columns, dim=-1))

    def slopes(self, inputs: Tensor) -> Tensor:
        """The map's slope along each input, relative to its slope at the centre."""
        offsets = (inputs - self.centre) / self.length * (self.gain > 0)
        slopes = 1 / (1 + offsets.square())
        if self.radial:  # r^-1.5 in the shape's radii: between the slopes round the ball and along its radius
            squares = (2 * _REACH * offsets[:, self.radial]).square().sum(dim=1, keepdim=True)
            slopes[:, self.radial] = (1 + squares) ** -0.75
        return slopes


def _onto_ball(offsets: Jet) -> Tensor:
    plan, one = offsets.plan, offsets.data.new_ones(())
    x = _RADIAL_GAIN * offsets.data
    # At infinity along one axis the others set the direction, so that a face there covers half of the sphere.
    x = x.nan_to_num(torch.nan, 1, -1) * torch.where(x[0].isinf().any(dim=-1, keepdim=True), _FARTHEST, one)
    root = offsets.holding(multiply(plan, x, x).sum(dim=-1, keepdim=True)).shifted(one)
    root = root.through(partial(functions.power, 0.5))
    return multiply(plan, x, root.shifted(one).through(partial(functions.power, -1)).data)
