"""Evolutions that are fast, stiff or dispersive, and one with a parameter."""

import numpy as np
from numpy import pi
from torch import Tensor

from pinnkit.geometry import Box, Parameters
from pinnkit.problem import Dirichlet, Equation, Initial, Periodic, Problem
from pinnkit.problems.case import Case
from pinnkit.problems.spectral import PeriodicEvolution


def allen_cahn(diffusivity: float = 1e-4) -> Case:
    """u_t = diffusivity·u_xx + 5u − 5u³, periodic on [−1, 1] × [0, 1], from x² cos πx. The truth is spectral."""

    def allen_cahn(u: Tensor, u_t: Tensor, u_xx: Tensor) -> Tensor:
        return u_t - diffusivity * u_xx - 5 * u + 5 * u**3

    def start(x: np.ndarray) -> np.ndarray:
        return x**2 * np.cos(pi * x)

    exact = PeriodicEvolution(start, lambda k: 5 - diffusivity * k**2, lambda k: -5 + 0 * k, 3, modes=8192, steps=400)
    terms = [Equation(allen_cahn), Periodic("x"), Initial(u=start)]
    return Case(Problem(Box(x=(-1, 1), t=(0, 1)), ["u"], terms), {"u": exact})


def kdv(dispersion: float = 0.022) -> Case:
    """u_t + uu_x + dispersion²·u_xxx = 0, periodic on [−1, 1] × [0, 1], from cos πx. The truth is spectral."""

    def kdv(u: Tensor, u_t: Tensor, u_x: Tensor, u_xxx: Tensor) -> Tensor:
        return u_t + u * u_x + dispersion**2 * u_xxx

    def start(x: np.ndarray) -> np.ndarray:
        return np.cos(pi * x)

    exact = PeriodicEvolution(start, lambda k: 1j * dispersion**2 * k**3, lambda k: -0.5j * k, 2, modes=512, steps=4000)
    terms = [Equation(kdv), Periodic("x"), Initial(u=start)]
    return Case(Problem(Box(x=(-1, 1), t=(0, 1)), ["u"], terms), {"u": exact})


def wave(speed: float = 2.0) -> Case:
    """u_tt = speed²·u_xx on [0, 1]² with zero ends, from rest at sin πx + 0.5 sin 4πx."""

    def wave(u_tt: Tensor, u_xx: Tensor) -> Tensor:
        return u_tt - speed**2 * u_xx

    def exact(x: np.ndarray, t: np.ndarray) -> np.ndarray:
        return np.sin(pi * x) * np.cos(speed * pi * t) + 0.5 * np.sin(4 * pi * x) * np.cos(4 * speed * pi * t)

    terms = [Equation(wave), Dirichlet(u=0), Initial(u=exact, u_t=0)]
    return Case(Problem(Box(x=(0, 1), t=(0, 1)), ["u"], terms), {"u": exact})


def convection(speed: float = 40.0) -> Case:
    """u_t + speed·u_x = 0, periodic on [0, 2π] × [0, 1], from sin x."""

    def convection(u_t: Tensor, u_x: Tensor) -> Tensor:
        return u_t + speed * u_x

    terms = [Equation(convection), Periodic("x"), Initial(u=lambda x: np.sin(x))]
    return Case(Problem(Box(x=(0, 2 * pi), t=(0, 1)), ["u"], terms), {"u": lambda x, t: np.sin(x - speed * t)})


def heat(u_t: Tensor, u_xx: Tensor, a: Tensor) -> Tensor:
    return u_t - a * u_xx


def two_modes(x: np.ndarray, t: np.ndarray, a: np.ndarray | float) -> np.ndarray:
    decay = np.exp(-a * pi**2 * t)
    return decay * np.sin(pi * x) + 0.5 * decay**4 * np.sin(2 * pi * x)


def parametric_heat(diffusivities: tuple[float, float] = (0.02, 0.2)) -> Case:
    """u_t = a·u_xx on [0, 1]² with zero ends, from sin πx + 0.5 sin 2πx, for a whole range of a."""
    domain = Box(x=(0, 1), t=(0, 1)) * Parameters(a=diffusivities)
    return Case(Problem(domain, ["u"], [Equation(heat), Dirichlet(u=0), Initial(u=two_modes)]), {"u": two_modes})
