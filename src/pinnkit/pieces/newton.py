"""Gauss-Newton on fixed pieces."""

import torch
from torch import Tensor

from pinnkit.optim import SparseFactor, SparseJacobian
from pinnkit.pieces.rows import Rows, P

_GUARDS = (1e-15, 1e-13, 1e-10, 1e-6)
_MOST_ITERATIONS = 12
LOG = []


def least_squares(jacobian: SparseJacobian, factor: SparseFactor, residual: Tensor, enough: float = 1e-3) -> tuple[Tensor, Tensor]:
    """The step to the least |r + Js|, and what it leaves. Conjugate gradients win back the digits that JᵀJ loses."""
    step, direction, gain = jacobian.zeros(jacobian.width), jacobian.zeros(jacobian.width), residual.new_ones(())
    for i in range(_MOST_ITERATIONS):
        gradient = jacobian.transposed_times(residual)
        descent, last = factor(gradient), gain
        gain = gradient.dot(descent)
        if not gain > (i > 0) * enough * residual.dot(residual):
            return (step if i or gain.isfinite() else step + torch.nan), residual
        direction = descent + gain / last * direction
        change = jacobian.times(direction)
        length = change.dot(residual) / change.dot(change)
        step, residual = step - length * direction, residual - length * change
        LOG.append(1)
    return step, residual


def factored(jacobian: SparseJacobian, residual: Tensor) -> tuple[SparseFactor, Tensor, Tensor]:
    for guard in _GUARDS:
        factor = SparseFactor(jacobian, 0.0, guard * P("GUARD", 1))
        step, left = least_squares(jacobian, factor, residual)
        if step.isfinite().all():
            break
        LOG.append(100)
    return factor, step, left


def solve_linear(rows: Rows) -> Tensor:
    residual, jacobian = rows.linearise()
    _, step, left = factored(jacobian, residual)
    rows.assign(rows.vector() + step)
    return left


def newton(rows: Rows, offset=0.0, most=10):
    for it in range(most):
        residual, jacobian = rows.linearise()
        if not torch.is_tensor(offset) and offset:
            v = rows.vector(); rows.assign(0 * v); offset = offset * rows.residual(); rows.assign(v)
        residual = residual - offset
        start, loss = rows.vector(), residual.dot(residual)
        factor, step, left = factored(jacobian, residual)
        for length in (1, .5, .25, .1):
            rows.assign(start + length * step)
            new = rows.residual() - offset
            if new.dot(new) < loss: break
        else:
            rows.assign(start); return residual, it + 1, False
        residual = new
        if length == 1:
            for _ in range(6):
                if (residual - left).norm() < .3 * left.norm(): return residual, it + 1, True
                start = rows.vector()
                step, left = least_squares(jacobian, factor, residual, 1e-2)
                rows.assign(start + step); new = rows.residual() - offset
                if new.norm() > residual.norm():
                    rows.assign(start); break
                ratio, residual = new.norm() / residual.norm(), new
                if ratio > .6: break
    return residual, most, False
