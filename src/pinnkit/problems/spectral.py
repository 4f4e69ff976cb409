"""The truth of a periodic evolution with no closed form, by Fourier modes and exponential time steps."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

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
