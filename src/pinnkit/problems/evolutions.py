"""Evolutions that are fast, stiff or dispersive, and one with a parameter."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy  # its submodules are slow to import, and load on first use
from numpy import pi
from torch import Tensor

from pinnkit.geometry import Box, Parameters
from pinnkit.problem import Dirichlet, Equation, Initial, Periodic, Problem
from pinnkit.problems.case import Case

Spectrum = Callable[[np.ndarray], np.ndarray]


class PeriodicEvolution:
    """û′ = linear(k)·û + factor(k)·FFT(uᵖ) on [−1, 1] × [0, 1], from `start`. Call it at points `x`, `t`."""

    def __init__(self, start: Spectrum, linear: Spectrum, factor: Spectrum, power: int, modes: int, steps: int) -> None:
        self.start, self.linear, self.factor = start, linear, factor
        self.power, self.modes, self.steps = power, modes, steps

    @cached_property
    def _table(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Cox and Matthews' fourth-order steps, whose weights are means round a circle so that nothing cancels."""
        k, h = np.pi * np.arange(self.modes // 2 + 1), 1 / self.steps
        x, rate, factor = np.linspace(-1, 1, self.modes + 1), h * self.linear(k), self.factor(k)
        z = rate[:, None] + np.exp(2j * np.pi * (np.arange(32) + 0.5) / 32)
        numerators = [z**2 * np.expm1(z / 2), -4 - z + np.exp(z) * (4 - 3 * z + z**2), 2 + z + np.exp(z) * (z - 2)]
        numerators.append(-4 - 3 * z - z**2 + np.exp(z) * (4 - z))
        half, first, middle, last = (h * (numerator / z**3).mean(axis=1) for numerator in numerators)
        decay, v, rows = np.exp(rate / 2), np.fft.rfft(self.start(x[:-1])), [self.start(x[:-1])]

        def force(v: np.ndarray) -> np.ndarray:
            u = np.fft.irfft(v)
            return factor * np.fft.rfft(u * u * u if self.power == 3 else u**self.power)

        for step in range(1, self.steps + 1):
            at_start = force(v)
            at_a = force(a := decay * v + half * at_start)
            at_b = force(decay * v + half * at_a)
            at_c = force(decay * a + half * (2 * at_b - at_start))
            v = decay**2 * v + first * at_start + 2 * middle * (at_a + at_b) + last * at_c
            if step % (self.steps // 200) == 0:
                rows.append(np.fft.irfft(v))
        values = np.pad(rows, ((0, 0), (0, 1)), mode="wrap")
        return scipy.interpolate.RectBivariateSpline(np.linspace(0, 1, len(rows)), x, values, kx=5, ky=5).ev

    def __call__(self, x: np.ndarray, t: np.ndarray) -> np.ndarray:
        return self._table(t, x)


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
