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
    """The `grid + degree` B-splines and their derivatives, with shape `(order + 1, *x.shape, grid + degree + 1)`.

    Past [low, high] the knots go on, and the further splines join the outermost one. A sum of them therefore
    levels off smoothly at its last coefficient. The extra slot is zero, for the caller to fill.
    """
    count, density = grid + degree, grid / (high - low)
    position = ((x - low) * density).clamp(-degree - 1, count)
    cell = position.detach().nan_to_num().floor()
    local = position - cell
    powers = [torch.ones_like(local)]
    for _ in range(degree):
        powers.append(powers[-1] * local)
    table = torch.as_tensor(_piece_coefficients(degree, order), dtype=x.dtype, device=x.device)
    pieces = (torch.stack(powers).flatten(1).T @ table).unflatten(1, x.shape)
    for n in range(1, order + 1):
        pieces[n].mul_(density[..., None] ** n)
    slots = (cell.long()[..., None] + torch.arange(degree + 1, device=x.device)).clamp(0, count - 1)
    return pieces.new_zeros(*pieces.shape[:-1], count + 1).scatter_add_(-1, slots.expand_as(pieces), pieces)
