"""Kolmogorov-Arnold networks with B-spline edges."""

import math
import numbers
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from pinnkit.derivatives import functions
from pinnkit.derivatives.jet import Jet
from pinnkit.derivatives.modules import JetModule, propagate
from pinnkit.nn.construction import checked_widths, uniform
from pinnkit.nn.splines import bspline_basis


class KANLayer(JetModule):
    """Each output sums one edge per input, and an edge is w_b·SiLU(x) + w_s·Σ cᵢBᵢ(x).

    With `grid` cells over `grid_range` and splines of `degree`, an edge has grid + degree + 2 parameters.
    """

    low: Tensor
    high: Tensor

    def __init__(
        self,
        inputs: int,
        outputs: int,
        grid: int = 5,
        degree: int = 3,
        *,
        grid_range: tuple[float, float] = (-1.0, 1.0),
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.widths = checked_widths([inputs, outputs])
        if not all(isinstance(n, numbers.Integral) for n in (grid, degree)) or grid < 1 or degree < 0:
            raise ValueError(f"A KAN needs whole numbers grid ≥ 1 and degree ≥ 0; got {grid} and {degree}.")
        if not -math.inf < grid_range[0] < grid_range[1] < math.inf:
            raise ValueError(f"grid_range needs finite (low, high) with low < high; got {grid_range}.")
        self.grid, self.degree = int(grid), int(degree)
        bound = 1 / math.sqrt(inputs)
        self.base_weight = nn.Parameter(uniform(bound, outputs, inputs, generator=generator))
        self.spline_weight = nn.Parameter(torch.ones_like(self.base_weight))
        # Each spline starts as a few long waves. Independent coefficients would be rougher the finer the grid.
        amplitudes = uniform(0.3 * bound, outputs, inputs, 3, generator=generator)
        centres = (torch.arange(grid + degree, device=amplitudes.device) - (degree - 1) / 2) / grid
        waves = torch.stack([torch.cos(math.pi * n * centres) * 2 / n for n in (1, 2, 3)])
        self.coefficients = nn.Parameter(amplitudes @ waves)
        self.register_buffer("low", self.base_weight.new_full((inputs,), grid_range[0]))
        self.register_buffer("high", self.base_weight.new_full((inputs,), grid_range[1]))

    def extra_repr(self) -> str:
        return f"{self.widths[0]}, {self.widths[1]}, grid={self.grid}, degree={self.degree}"

    def _features(self, x: Tensor, order: int) -> Sequence[Tensor]:
        """The splines, then SiLU, along the last axis: the layer is linear in these."""
        features = bspline_basis(x[..., 0], self.low, self.high, self.grid, self.degree, order)
        features[..., -1:] = torch.stack(functions.silu(x, order))
        return features.unbind()

    def jet(self, jet: Jet) -> Jet:
        if jet.data.shape[-1] != self.widths[0]:
            raise ValueError(f"The KAN layer takes {self.widths[0]} inputs; got {jet.data.shape[-1]}.")
        features = jet.holding(jet.data[..., None]).through(self._features)
        features = jet.holding(features.data.flatten(-2))
        weight = torch.cat([self.spline_weight[..., None] * self.coefficients, self.base_weight[..., None]], -1)

        def rows(cotangent: Tensor) -> list[Tensor]:
            by_feature = features.weight_rows(cotangent).unflatten(-1, weight.shape[1:])
            by_spline = by_feature[..., :-1]
            return [
                by_feature[..., -1],
                (by_spline * self.coefficients).sum(dim=-1),
                by_spline * self.spline_weight[..., None],
            ]

        out = jet.holding(nn.functional.linear(features.data, weight.flatten(1)))
        return out.record([self.base_weight, self.spline_weight, self.coefficients], rows)


class KAN(JetModule):
    """A stack of `KANLayer`s: `KAN([2, 5, 5, 1], grid=5, degree=3)`. `grid` may list one size per layer."""

    def __init__(
        self,
        widths: Sequence[int],
        grid: int | Sequence[int] = 5,
        degree: int = 3,
        *,
        grid_range: tuple[float, float] = (-1.0, 1.0),
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.widths = checked_widths(widths)
        grids = list(grid) if isinstance(grid, Sequence) else [grid] * (len(widths) - 1)
        if len(grids) != len(widths) - 1:
            raise ValueError(f"Give one grid size for each of the {len(widths) - 1} layers; got {grid}.")
        self.layers = nn.ModuleList(
            KANLayer(inputs, outputs, cells, degree, grid_range=grid_range, generator=generator)
            for (inputs, outputs), cells in zip(pairwise(self.widths), grids, strict=True)
        )

    def jet(self, jet: Jet) -> Jet:
        for layer in self.layers:
            jet = propagate(layer, jet)
        return jet
