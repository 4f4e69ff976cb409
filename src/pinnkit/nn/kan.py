"""Kolmogorov-Arnold networks with B-spline edges."""

import math
import numbers
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit.derivatives import Jet, JetModule, compose_and_sum, functions, propagate
from pinnkit.geometry import as_floats
from pinnkit.nn.construction import checked_widths, uniform
from pinnkit.nn.splines import Splines, adapted, refined, transfer

MOST_CELLS = 2000
_MANY_CHANNELS = 6


def checked_grid(grid: Any) -> int:
    if not isinstance(grid, numbers.Integral) or not 1 <= int(grid) <= MOST_CELLS:
        raise ValueError(f"A KAN's grid needs a whole number of cells from 1 to {MOST_CELLS:,}; got {grid!r}.")
    return int(grid)


class KANLayer(JetModule):
    """Each output sums one edge per input, and an edge is w_b·SiLU(x) + w_s·Σ cᵢBᵢ(x).

    With `grid` cells over `grid_range` and splines of `degree`, an edge has grid + degree + 2 parameters.
    `sparsity` weighs a penalty on the sum of the edges' sizes, and `smoothness` one on their splines' curvature.
    """

    degree: int
    sparsity: float
    smoothness: float
    splines: Splines
    base_weight: nn.Parameter
    spline_weight: nn.Parameter
    coefficients: nn.Parameter

    def __init__(
        self,
        inputs: int,
        outputs: int,
        grid: int = 5,
        degree: int = 3,
        *,
        grid_range: tuple[float, float] = (-1.0, 1.0),
        sparsity: float = 0.0,
        smoothness: float = 0.0,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.widths, grid = checked_widths([inputs, outputs]), checked_grid(grid)
        if not isinstance(degree, numbers.Integral) or int(degree) < 0:
            raise ValueError(f"A KAN's degree needs a whole number from 0 up; got {degree!r}.")
        if not -math.inf < grid_range[0] < grid_range[1] < math.inf:
            raise ValueError(f"grid_range needs finite (low, high) with low < high; got {grid_range}.")
        if not (0 <= sparsity < math.inf and 0 <= smoothness < math.inf):
            raise ValueError(f"sparsity and smoothness need numbers from 0 up; got {sparsity} and {smoothness}.")
        self.degree, self.sparsity, self.smoothness = int(degree), sparsity, smoothness
        self.splines = Splines.uniform(inputs, grid, self.degree, *grid_range)
        bound = 1 / math.sqrt(inputs)
        self.base_weight = nn.Parameter(uniform(bound, outputs, inputs, generator=generator))
        self.spline_weight = nn.Parameter(torch.ones_like(self.base_weight))
        # Each spline starts as a few long waves. Independent coefficients would be rougher the finer the grid.
        amplitudes = uniform(0.3 * bound, outputs, inputs, 3, generator=generator)
        centres = (torch.arange(grid + degree, device=amplitudes.device) - (degree - 1) / 2) / grid
        waves = torch.stack([torch.cos(math.pi * n * centres) * 2 / n for n in (1, 2, 3)])
        self.coefficients = nn.Parameter(amplitudes @ waves)

    @property
    def grid(self) -> int:
        return self.splines.grid

    @property
    def low(self) -> Tensor:
        """Where each input's grid starts."""
        return self.base_weight.new_tensor(self.splines.low)

    @property
    def high(self) -> Tensor:
        return self.base_weight.new_tensor(self.splines.high)

    def extra_repr(self) -> str:
        return f"{self.widths[0]}, {self.widths[1]}, grid={self.grid}, degree={self.degree}"

    def _features(self, x: Tensor, order: int) -> Sequence[Tensor]:
        """The splines, then SiLU, along the last axis: the layer is linear in these."""
        return self.splines(x[..., 0], order, functions.silu(x, order))

    def _weight(self) -> Tensor:
        return torch.cat([self.spline_weight[..., None] * self.coefficients, self.base_weight[..., None]], -1)

    def _require_width(self, x: Tensor | np.ndarray) -> None:
        if x.shape[-1:] != (self.widths[0],):
            raise ValueError(f"The KAN layer takes {self.widths[0]} inputs; got {x.shape[-1]}.")

    def jet(self, jet: Jet) -> Jet:
        self._require_width(jet.data)
        if jet.plan.size > _MANY_CHANNELS and self.widths[1] < self.splines.count and not jet.data.requires_grad:
            return self._jet_by_edges(jet)
        features = jet.holding(jet.data[..., None]).through(self._features)
        features, weight = jet.holding(features.data.flatten(-2)), self._weight()
        out = jet.holding(features.times(weight.flatten(1)))
        return self._recorded(out, lambda g: features.weight_rows(g).dense().unflatten(-1, weight.shape[1:]))

    def _jet_by_edges(self, jet: Jet) -> Jet:
        """Each edge's derivatives first and the chain rule after, which spares the splines a copy per channel."""
        features = torch.stack(list(self._features(jet.value[..., None], jet.plan.order)))
        edges = jet.holding(torch.einsum("knif,oif->knio", features, self._weight()))
        self._recorded(edges, lambda g: (g.transpose(2, 3)[..., None] * features[:, :, None]).sum(dim=0))
        return jet.holding(compose_and_sum(jet.plan, jet.data, edges.data))

    def _recorded(self, out: Jet, by_feature: Callable[[Tensor], Tensor]) -> Jet:
        def rows(cotangent: Tensor) -> list[Tensor]:
            by_spline, by_base = by_feature(cotangent).split(self.splines.count, dim=-1)
            return [by_base, (by_spline * self.coefficients).sum(dim=-1), by_spline * self.spline_weight[..., None]]

        return out.record([self.base_weight, self.spline_weight, self.coefficients], rows)

    def edges(self, x: Tensor) -> Tensor:
        """Each edge's value at `(N, inputs)` points, as `(N, outputs, inputs)`. They sum to the layer's output."""
        self._require_width(x)
        return torch.einsum("nif,oif->noi", self._features(x[..., None], 0)[0], self._weight())

    def refine(self, grid: int, inputs: Tensor | None = None) -> None:
        """Split cells until there are `grid`. The function changes by rounding only, also beyond the grid.

        Given `(N, inputs)` values, the new cells go where they lie, also past the present ends.
        """
        if checked_grid(grid) < self.grid:
            raise ValueError(f"refine adds cells, and the layer has {self.grid}. Use adapt(inputs, grid={grid}).")
        values = np.empty((0, self.widths[0])) if inputs is None else self._values(inputs)
        self._move_to(refined(self.splines, grid, values), values[:0])

    def adapt(self, inputs: Tensor, grid: int | None = None) -> None:
        """Move the cells onto `(N, inputs)` values, and refit each edge to its old function there."""
        values = self._values(inputs)
        self._move_to(adapted(self.splines, checked_grid(grid or self.grid), values), values)

    def _values(self, inputs: Tensor) -> np.ndarray:
        values = as_floats(inputs)
        if values.ndim != 2 or not len(values) or not np.isfinite(values).all():
            raise ValueError(f"A grid needs finite inputs of shape (N, {self.widths[0]}); got shape {values.shape}.")
        self._require_width(values)
        return values

    def _move_to(self, splines: Splines, values: np.ndarray) -> None:
        matrices = transfer(self.splines, splines, values)
        self._adopt(splines, np.einsum("ijk,oik->oij", matrices, as_floats(self.coefficients)))

    def _adopt(self, splines: Splines, coefficients: np.ndarray) -> None:
        old, self.splines = self.coefficients, splines
        self.coefficients = nn.Parameter(old.new_tensor(coefficients), old.requires_grad)

    def penalty_rows(self) -> Tensor:
        """The vector whose squared norm is the penalty, so that Gauss-Newton can take it too."""
        weight = self._weight()
        rows = [weight.new_empty(0)]
        if self.sparsity:  # |w / √|w||² = |w|, which is near the edge's root mean square
            scaled = torch.cat([weight[..., :-1] / math.sqrt(self.splines.count), 0.4 * weight[..., -1:]], -1)
            rows.append(self.sparsity**0.5 * scaled / (scaled.square().sum(-1, keepdim=True) + 1e-12) ** 0.25)
        if self.smoothness:  # ∫ s″² over a grid of length 2, by differences between the splines' centres
            knots = 2 * self.splines.knots / (self.splines.high - self.splines.low)[:, None]
            centres = np.lib.stride_tricks.sliding_window_view(knots, self.degree + 2, axis=1).mean(axis=-1)
            gaps = self.splines.constant("gaps", weight, lambda: np.diff(centres))
            bends = (weight[..., :-1].diff() / gaps).diff()
            rows.append(self.smoothness**0.5 * bends / ((gaps[:, 1:] + gaps[:, :-1]) / 2).sqrt())
        return torch.cat([row.flatten() for row in rows])

    def penalty(self) -> Tensor:
        """What `solve` and `Objective` add to the loss."""
        return self.penalty_rows().square().sum()

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.splines.knots, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        self.splines = Splines(as_floats(state).copy(), self.degree)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:  # type: ignore[override]
        """Make room for a grid that was refined before it was saved."""
        if (knots := state.get(f"{prefix}_extra_state")) is not None and knots.shape[1] != self.splines.knots.shape[1]:
            splines = Splines(as_floats(knots), self.degree)
            self._adopt(splines, np.zeros((*self.base_weight.shape, splines.count)))
        super()._load_from_state_dict(state, prefix, *others)


class KAN(JetModule):
    """A stack of `KANLayer`s: `KAN([2, 5, 5, 1], grid=5, degree=3)`. `grid` may list one size per layer.

    The other options are those of `KANLayer`.
    """

    def __init__(self, widths: Sequence[int], grid: int | Sequence[int] = 5, degree: int = 3, **options: Any) -> None:
        super().__init__()
        self.widths = checked_widths(widths)
        self.layers: Sequence[KANLayer] = nn.ModuleList(  # type: ignore[assignment]
            KANLayer(inputs, outputs, cells, degree, **options)
            for (inputs, outputs), cells in zip(pairwise(self.widths), self._per_layer(grid), strict=True)
        )

    def _per_layer(self, grid: Any) -> list[Any]:
        grids = list(grid) if isinstance(grid, Sequence) else [grid] * (len(self.widths) - 1)
        if len(grids) != len(self.widths) - 1:
            raise ValueError(f"Give one grid size for each of the {len(self.widths) - 1} layers; got {grid}.")
        return grids

    def jet(self, jet: Jet) -> Jet:
        for layer in self.layers:
            jet = propagate(layer, jet)
        return jet

    @torch.no_grad()
    def refine(self, grid: int | Sequence[int], inputs: Tensor | None = None) -> None:
        """Refine each layer, keeping the function to rounding. Make a new optimiser afterwards."""
        for layer, cells in zip(self.layers, self._per_layer(grid), strict=True):
            layer.refine(cells, inputs)
            inputs = None if inputs is None else layer(layer.base_weight.new_tensor(as_floats(inputs)))

    @torch.no_grad()
    def adapt(self, inputs: Tensor, grid: int | Sequence[int] | None = None) -> None:
        """Move each layer's cells onto the values that reach it. Make a new optimiser afterwards."""
        for layer, cells in zip(self.layers, self._per_layer(grid), strict=True):
            layer.adapt(inputs, cells)
            inputs = layer(layer.base_weight.new_tensor(as_floats(inputs)))

    def penalty(self) -> Tensor:
        return torch.stack([layer.penalty() for layer in self.layers]).sum()
