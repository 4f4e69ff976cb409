"""Forward problems."""

import math

import numpy as np
import torch
from numpy import pi
from torch import Tensor

from pinnkit.geometry import Box
from pinnkit.problem import Dirichlet, Equation, Initial, Observations, Problem
from pinnkit.problems.case import Case


def function_fit(count: int = 500) -> Case:
    """No equation: evenly spaced values on [−3, 3] of a function with a jump at 0, and fast waves to its right."""

    def exact(x: np.ndarray) -> np.ndarray:
        slow = 5 + sum(np.sin(j * pi * x) for j in range(1, 5))
        return np.where(x < 0, slow, np.sin(2 * pi * x) + 0.5 * np.sin(25 * pi * x))

    x = np.linspace(-3, 3, count)
    return Case(Problem(Box(x=(-3, 3)), ["u"], [Observations({"x": x, "u": exact(x)})]), {"u": exact})


def poisson() -> Case:
    """−u″ = 4x² sin x² − 2 cos x² on ±2√π, with u = sin x²."""

    def poisson(x: Tensor, u_xx: Tensor) -> Tensor:
        return u_xx + 4 * x**2 * torch.sin(x**2) - 2 * torch.cos(x**2)

    end = 2 * math.sqrt(pi)
    problem = Problem(Box(x=(-end, end)), ["u"], [Equation(poisson), Dirichlet(u=0)])
    return Case(problem, {"u": lambda x: np.sin(x**2)})


def sine_poisson(waves: int = 2) -> Case:
    """−u″ = ω² sin ωx on (0, 1), with ω = 2π·waves."""
    omega = 2 * pi * waves

    def poisson(x: Tensor, u_xx: Tensor) -> Tensor:
        return u_xx + omega**2 * torch.sin(omega * x)

    problem = Problem(Box(x=(0, 1)), ["u"], [Equation(poisson), Dirichlet(u=0)])
    return Case(problem, {"u": lambda x: np.sin(omega * x)})


def high_dimensional_poisson(dimension: int = 10) -> Case:
    """−Δu = 4π²u* on the unit cube, with u* = Σ sin(2πxᵢ)/√dimension on its boundary."""

    def exact(x: Tensor) -> Tensor:
        return torch.sin(2 * pi * x).sum(dim=1) / math.sqrt(dimension)

    def poisson(x: Tensor, lap_u: Tensor) -> Tensor:
        return lap_u + 4 * pi**2 * exact(x)

    problem = Problem(Box(x=[(0, 1)] * dimension), ["u"], [Equation(poisson), Dirichlet(u=exact)])
    return Case(problem, {"u": exact})


def advection(speed: float = 1.0) -> Case:
    """u_t + speed·u_x = 0 on [0, 1] × [0, 0.5], with u = 2 sin π(x − speed·t) at the start and both ends."""

    def exact(x: np.ndarray, t: np.ndarray) -> np.ndarray:
        return 2 * np.sin(pi * (x - speed * t))

    def advection(u_t: Tensor, u_x: Tensor) -> Tensor:
        return u_t + speed * u_x

    terms = [Equation(advection), Initial(u=exact), Dirichlet(u=exact)]
    return Case(Problem(Box(x=(0, 1), t=(0, 0.5)), ["u"], terms), {"u": exact})


def convection_diffusion(speed: float = 4.0, viscosity: float = 0.05) -> Case:
    """A narrow Gaussian that travels and spreads on [−4, 4] × [0, 1], with zero ends."""

    def exact(x: np.ndarray, t: np.ndarray) -> np.ndarray:
        width = viscosity * (t + 0.1)
        return 0.1 / np.sqrt(width) * np.exp(-((x + 2 - speed * t) ** 2) / (4 * width))

    def convection_diffusion(u_t: Tensor, u_x: Tensor, u_xx: Tensor) -> Tensor:
        return u_t + speed * u_x - viscosity * u_xx

    terms = [Equation(convection_diffusion), Initial(u=exact), Dirichlet(u=0)]
    return Case(Problem(Box(x=(-4, 4), t=(0, 1)), ["u"], terms), {"u": exact})


def helmholtz(modes: tuple[int, int] = (1, 4), wavenumber: float = 1.0) -> Case:
    """Δu + k²u = f on [−1, 1]², with u = sin aπx sin bπy for `modes` (a, b)."""
    a, b = modes

    def exact(x: Tensor, y: Tensor) -> Tensor:
        return torch.sin(a * pi * x) * torch.sin(b * pi * y)

    def helmholtz(x: Tensor, y: Tensor, u: Tensor, lap_u: Tensor) -> Tensor:
        return lap_u + wavenumber**2 * u - (wavenumber**2 - (a**2 + b**2) * pi**2) * exact(x, y)

    problem = Problem(Box(x=(-1, 1), y=(-1, 1)), ["u"], [Equation(helmholtz), Dirichlet(u=0)])
    return Case(problem, {"u": exact})


def burgers(viscosity: float = 0.01 / pi) -> Case:
    """u_t + uu_x = νu_xx on [−1, 1] × [0, 1], from −sin πx with zero ends. The truth is Cole-Hopf's integral."""

    def burgers(u: Tensor, u_t: Tensor, u_x: Tensor, u_xx: Tensor) -> Tensor:
        return u_t + u * u_x - viscosity * u_xx

    def exact(x: np.ndarray, t: np.ndarray) -> np.ndarray:
        # The trapezoid rule converges exponentially here. The exponent spans 1/(πν), which sets the reach.
        reach = math.sqrt(40 + 1 / (pi * viscosity))
        z = np.linspace(-reach, reach, 401)
        origin = pi * (x[..., None] - np.sqrt(4 * viscosity * t)[..., None] * z)
        exponent = -np.cos(origin) / (2 * pi * viscosity) - z**2
        kernel = np.exp(exponent - exponent.max(axis=-1, keepdims=True))
        return -(np.sin(origin) * kernel).sum(axis=-1) / kernel.sum(axis=-1)

    terms = [Equation(burgers), Initial(u=lambda x: -np.sin(pi * x)), Dirichlet(u=0)]
    return Case(Problem(Box(x=(-1, 1), t=(0, 1)), ["u"], terms), {"u": exact})
