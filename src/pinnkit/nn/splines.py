"""B-splines on a uniform grid, with their derivatives."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor


@cache
def _piece_coefficients(degree: int, order: int) -> np.ndarray:
    """[n, p, j] is the coefficient of sᵖ in the n-th derivative of the j-th B-spline that is alive on a cell.

    On unit knots a B-spline is Σᵢ (−1)ⁱ C(k+1, i) (u − i)₊ᵏ / k!, and on its cell m, u = m + s.
    """
    table = np.zeros((order + 1, degree + 1, degree + 1))
    for j in range(degree + 1):
        cell = degree - j
        for power in range(degree + 1):
            total = sum((-1) ** i * math.comb(degree + 1, i) * (cell - i) ** (degree - power) for i in range(cell + 1))
            for n in range(min(order, power) + 1):
                exact = total * math.comb(degree, power) * math.perm(power, n)
                table[n, power - n, j] = exact / math.factorial(degree)
    return table


def bspline_basis(x: Tensor, low: Tensor, high: Tensor, grid: int, degree: int, order: int = 0) -> Tensor:
    """The `grid + degree` B-splines and their derivatives, with shape `(order + 1, *x.shape, grid + degree)`.

    The knots run `degree` cells past each end of [low, high], where the splines fade smoothly to zero.
    """
    density = grid / (high - low)
    position = ((x - low) * density).clamp(-degree - 1, grid + degree)
    cell = position.detach().nan_to_num().floor()
    local = position - cell
    powers = [torch.ones_like(local)]
    for _ in range(degree):
        powers.append(powers[-1] * local)
    table = torch.as_tensor(_piece_coefficients(degree, order), dtype=x.dtype, device=x.device)
    pieces = (torch.stack(powers, dim=-1).reshape(-1, degree + 1) @ table).reshape(-1, *x.shape, degree + 1)
    if order:
        stretch = torch.stack([density**n for n in range(order + 1)])
        pieces = pieces * stretch.reshape(order + 1, *(1,) * (x.ndim - density.ndim), *density.shape, 1)
    # Splines that do not exist land in a spare slot at either end.
    slots = (cell.long()[..., None] + torch.arange(1, degree + 2, device=x.device)).clamp(0, grid + degree + 1)
    basis = pieces.new_zeros(*pieces.shape[:-1], grid + degree + 2).scatter(-1, slots.expand_as(pieces), pieces)
    return basis[..., 1:-1]
