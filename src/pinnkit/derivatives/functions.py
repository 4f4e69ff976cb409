"""Functions of one variable with their derivatives, up to the fifth."""

import math

import torch
from torch import Tensor


def tanh(z: Tensor, order: int) -> list[Tensor]:
    # On the CPU, torch's sigmoid is twice as fast as its tanh.
    f = [torch.tanh(z) if torch.is_grad_enabled() else (z + z).sigmoid_().mul_(2).sub_(1)]
    if order >= 1:
        f.append(torch.addcmul(z.new_ones(()), f[0], f[0], value=-1))
    if order >= 2:
        f.append(torch.addcmul(z.new_zeros(()), f[0], f[1], value=-2))
    if order >= 3:
        f.append(torch.rsub(f[1], 4, alpha=6).mul_(f[1]))
    if order >= 4:
        f.append(f[2] * (4 - 12 * f[1]))
    if order >= 5:
        f.append(f[1] * (16 - 120 * f[1] * (1 - f[1])))
    return f


def sine(z: Tensor, order: int) -> list[Tensor]:
    f = [torch.sin(z), torch.cos(z)] if order else [torch.sin(z)]
    while len(f) <= order:
        f.append(-f[-2])
    return f


def exp(z: Tensor, order: int) -> list[Tensor]:
    return [torch.exp(z)] * (order + 1)


def power(exponent: float, z: Tensor, order: int) -> list[Tensor]:
    return [math.prod(exponent - k for k in range(n)) * z ** (exponent - n) for n in range(order + 1)]


def sigmoid(z: Tensor, order: int) -> list[Tensor]:
    if order == 0:
        return [torch.sigmoid(z)]
    half = tanh(z / 2, order)
    return [(1 + half[0]) / 2, *(half[n] / 2 ** (n + 1) for n in range(1, order + 1))]


def softplus(z: Tensor, order: int) -> list[Tensor]:
    return [torch.logaddexp(z, torch.zeros_like(z)), *sigmoid(z, max(order - 1, 0))][: order + 1]


def _times_z(z: Tensor, g: list[Tensor]) -> list[Tensor]:
    """(z·g)⁽ⁿ⁾ = z·g⁽ⁿ⁾ + n·g⁽ⁿ⁻¹⁾"""
    return [z * g[0], *(torch.add(z * g[n], g[n - 1], alpha=n) for n in range(1, len(g)))]


def silu(z: Tensor, order: int) -> list[Tensor]:
    return _times_z(z, sigmoid(z, order))


def gaussian(z: Tensor, order: int) -> list[Tensor]:
    """exp(−z²/2), by the Hermite recurrence."""
    f = [torch.exp(-0.5 * z * z)]
    for n in range(order):
        f.append(-z * f[n] - n * f[n - 1])
    return f


def gelu(z: Tensor, order: int) -> list[Tensor]:
    density = [g / math.sqrt(2 * math.pi) for g in gaussian(z, max(order - 1, 0))]
    return _times_z(z, [(1 + torch.erf(z / math.sqrt(2))) / 2, *density][: order + 1])


def arctan(z: Tensor, order: int) -> list[Tensor]:
    """Written in θ = arctan z, so that it also holds at infinity."""
    angle = torch.atan(z)
    return [angle] + [
        math.factorial(n - 1) * torch.cos(angle) ** n * torch.sin(n * (angle + math.pi / 2))
        for n in range(1, order + 1)
    ]
