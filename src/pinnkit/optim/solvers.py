"""Damped least squares. Each solver takes a Jacobian and a damping d, and gives the map r → argmin |Js + r|² + d|s|².

None of them waits for the device: a factorisation that rounding defeats gives NaN.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from pinnkit.optim.jacobian import BlockJacobian, Jacobian
from pinnkit.optim.sparse import SparseFactor, SparseJacobian

Map = Callable[[Tensor], Tensor]
Damping = Tensor | float


def _divide(upper: Tensor, vector: Tensor) -> Tensor:
    """(RᵀR)⁻¹v"""
    half = torch.linalg.solve_triangular(upper.T, vector[:, None], upper=False)
    return torch.linalg.solve_triangular(upper, half, upper=True)[:, 0]


def cholesky(jacobian: Jacobian, damping: Damping) -> Tensor:
    """The upper Cholesky factor of gram + damping."""
    matrix = jacobian.gram.clone()
    matrix.diagonal().mul_(1 + 1e-14).add_(damping)  # heavy columns carry more rounding than the damping covers
    upper, failure = torch.linalg.cholesky_ex(matrix.T, upper=True)  # the transpose is column-major, as LAPACK wants
    upper.diagonal().masked_fill_(failure != 0, torch.nan)
    return upper


def normal_equations(jacobian: Jacobian, damping: Damping) -> Map:
    """The fastest, for any Jacobian. It squares the condition number."""
    if isinstance(jacobian, SparseJacobian):
        inverse = hessian_inverse(jacobian, damping)
        return lambda residual: -inverse(jacobian.transposed_times(residual))
    upper = cholesky(jacobian, damping)
    if jacobian.is_wide:
        return lambda residual: -jacobian.transposed_times(_divide(upper, residual))
    return lambda residual: -_divide(upper, jacobian.transposed_times(residual))


def hessian_inverse(jacobian: Jacobian, damping: Damping) -> Map:
    """The map v → (JᵀJ + damping)⁻¹v."""
    if isinstance(jacobian, SparseJacobian):
        return SparseFactor(jacobian, damping, guard=1e-14)
    upper = cholesky(jacobian, damping)
    if jacobian.is_wide:
        return lambda vector: (vector - jacobian.transposed_times(_divide(upper, jacobian.times(vector)))) / damping
    return lambda vector: _divide(upper, vector)


def householder(matrix: Tensor, damping: Damping) -> tuple[Map, Tensor]:
    """By QR of a whole matrix, with the factor R. Several residuals may stand side by side."""
    is_wide = len(matrix) < matrix.shape[1]
    tall = matrix.T if is_wide else matrix
    height, width = tall.shape
    identity = torch.eye(width, dtype=tall.dtype, device=tall.device)
    reflectors, scalars = torch.geqrf(torch.cat([tall, damping**0.5 * identity]))
    upper = reflectors[:width].triu()

    def solve(residual: Tensor) -> Tensor:
        columns = residual.reshape(len(residual), -1)
        if is_wide:  # the least-norm solution of [J, √damping]·(s, slack) = −r
            half = torch.linalg.solve_triangular(upper.T, columns, upper=False)
            steps = torch.ormqr(reflectors, scalars, pad(half, (0, 0, 0, height)))[:height]
        else:
            rotated = torch.ormqr(reflectors, scalars, pad(columns, (0, 0, 0, width)), transpose=True)
            steps = torch.linalg.solve_triangular(upper, rotated[:width], upper=True)
        return -steps.reshape(-1, *residual.shape[1:])

    return solve, upper


def semi_normal_equations(jacobian: BlockJacobian, damping: Damping) -> Map:
    """With one correction these are as accurate as QR, and they need no Q."""
    diagonal = damping + (jacobian.zeros(jacobian.width) if jacobian.ridge is None else jacobian.ridge.square())
    upper = torch.linalg.qr(torch.cat([jacobian.triangles, torch.diag(diagonal.sqrt())]), mode="r")[1]

    def solve(residual: Tensor) -> Tensor:
        step = -_divide(upper, jacobian.transposed_times(residual))
        return step - _divide(upper, jacobian.transposed_times(residual + jacobian.times(step)) + damping * step)

    return solve


def most_accurate(jacobian: Jacobian, damping: Damping) -> Map:
    """For a damping below the rounding of the Gram matrix. QR needs the rows, which only blocks give."""
    if not isinstance(jacobian, BlockJacobian):
        return normal_equations(jacobian, (1e-17 * jacobian.trace).clamp(min=damping))
    return householder(jacobian.dense(), damping)[0] if jacobian.is_held else semi_normal_equations(jacobian, damping)
