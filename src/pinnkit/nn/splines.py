"""B-splines with their derivatives, on knots that may differ from input to input."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor


def continued(knots: np.ndarray, count: int) -> np.ndarray:
    """Knots with `count` more at each end, at the spacing there."""
    steps = np.arange(1, count + 1)
    before = knots[..., :1] - (knots[..., 1:2] - knots[..., :1]) * steps[::-1]
    after = knots[..., -1:] + (knots[..., -1:] - knots[..., -2:-1]) * steps
    return np.concatenate([before, knots, after], axis=-1)


def _cell_polynomials(knots: np.ndarray, degree: int) -> np.ndarray:
    """[..., cell, p, j] is the coefficient of sᵖ in the j-th spline that is alive on a cell, where s runs from 0 to 1.

    This is the Cox-de Boor recursion, run once on polynomials instead of at every point.
    """
    near = np.lib.stride_tricks.sliding_window_view(continued(knots, degree), 2 * degree + 2, axis=-1)
    near = (near - near[..., degree, None]) / (near[..., degree + 1, None] - near[..., degree, None])
    table = np.zeros((*near.shape[:-1], degree + 1, degree + 1))
    table[..., 0, 0] = 1
    for level in range(1, degree + 1):
        left, right = near[..., None, degree - level + 1 : degree + 1], near[..., None, degree + 1 : degree + level + 1]
        lower = table[..., :level] / (right - left)
        times_s = np.roll(lower, 1, axis=-2)
        table[..., :level] = right * lower - times_s
        table[..., 1 : level + 1] += times_s - left * lower
    return table


class Splines:
    """The `grid + degree` B-splines of each input. `knots` has a row per input: the cells' ends, and `degree` more
    on each side.

    Further out, more splines join the outermost one. A sum of them therefore levels off smoothly at its last
    coefficient.
    """

    def __init__(self, knots: np.ndarray, degree: int) -> None:
        self.knots, self.degree = knots, degree
        self.grid = knots.shape[1] - 2 * degree - 1
        self.count = self.grid + degree
        self.low, self.high = knots[:, degree], knots[:, degree + self.grid]
        widths = np.diff(knots)
        self.is_uniform = bool(np.ptp(widths) <= 1e-13 * widths.max() and not np.ptp(knots[:, 0]))

    @staticmethod
    def uniform(inputs: int, grid: int, degree: int, low: float, high: float) -> "Splines":
        return Splines(np.tile(low + (high - low) * np.arange(-degree, grid + degree + 1) / grid, (inputs, 1)), degree)

    @cached_property
    def _polynomials(self) -> np.ndarray:
        if self.is_uniform:
            return _cell_polynomials(np.arange(2.0), self.degree)[0]
        return _cell_polynomials(self.knots, self.degree).reshape(-1, self.degree + 1, self.degree + 1)

    def _locate(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor | float]:
        """Each value's cell, its position within it from 0 to 1, and the cell's width."""
        cells = self.knots.shape[1] - 1
        if self.is_uniform:
            width = float(self.high[0] - self.low[0]) / self.grid
            position = ((x - float(self.knots[0, 0])) / width).clamp(0, cells)
            cell = position.detach().nan_to_num().floor().clamp(max=cells - 1)
            return cell, position - cell, width
        knots = x.new_tensor(self.knots)
        rows = x.detach().reshape(-1, len(knots)).T.contiguous()
        cell = (torch.searchsorted(knots, rows, right=True) - 1).clamp(0, cells - 1)
        left, right = (knots.gather(1, cell + side).T.reshape(x.shape) for side in (0, 1))
        return cell.T.reshape(x.shape), ((x - left) / (right - left)).clamp(0, 1), right - left

    def __call__(self, x: Tensor, order: int = 0) -> Tensor:
        """The splines and their derivatives at `(..., inputs)` values, with shape `(order + 1, *x.shape, count + 1)`.

        The extra slot is zero, for the caller to fill.
        """
        cell, local, width = self._locate(x)
        cell, table, powers = cell.long(), x.new_tensor(self._polynomials), [torch.ones_like(local)]
        for _ in range(self.degree):
            powers.append(powers[-1] * local)
        slopes = x.new_tensor(_differentiation(self.degree, order))
        if isinstance(width, float):
            slopes = slopes / width ** torch.arange(order + 1, dtype=x.dtype, device=x.device)[:, None, None]
            pieces = (torch.stack(powers).flatten(1).T @ (slopes @ table)).unflatten(1, x.shape)
        else:
            first = torch.arange(x.shape[-1], device=x.device) * (self.knots.shape[1] - 1)
            monomials = (torch.stack(powers).flatten(1).T @ slopes).unflatten(1, x.shape)
            monomials = monomials * torch.stack([width**-n for n in range(order + 1)])[..., None]
            pieces = (monomials.movedim(0, -2) @ table[cell + first]).movedim(-2, 0)
        slots = (cell[..., None] + torch.arange(-self.degree, 1, device=x.device)).clamp(0, self.count - 1)
        return pieces.new_zeros(*pieces.shape[:-1], self.count + 1).scatter_add_(-1, slots.expand_as(pieces), pieces)

    def at(self, x: np.ndarray) -> np.ndarray:
        """The `(inputs, N, count)` values at `(N, inputs)` points."""
        return self(torch.tensor(x, device="cpu"))[0, ..., :-1].numpy().swapaxes(0, 1)


def _differentiation(degree: int, order: int) -> np.ndarray:
    """[n] carries a polynomial's coefficients to those of its n-th derivative."""
    return np.stack([np.eye(degree + 1, k=n) * [math.perm(p, n) for p in range(degree + 1)] for n in range(order + 1)])
