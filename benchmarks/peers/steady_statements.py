"""Four steady problems of hard_cases.py in a form that the peers can read, and the points that they collocate at."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np
from scipy import special
from scipy.stats import qmc


def zero(x, y):
    return np.zeros_like(x)


@dataclass(frozen=True)
class Steady:
    """Δu + wavenumber²·u = source in a square, less any discs and its lower right quadrant if it is `notched`."""

    ends: tuple[float, float]
    boundary: Callable = zero
    source: Callable = zero
    wavenumber: float = 0.0
    discs: list[tuple[complex, float]] = field(default_factory=list)
    notched: bool = False

    def keeps(self, z):
        """Whether points of the square, as complex numbers, are in the domain."""
        kept = (z.real < 0) | (z.imag > 0) | (not self.notched)
        for centre, radius in self.discs:
            kept &= abs(z - centre) > radius
        return kept

    def inside(self, count, seed):
        """Sobol points, about `count` of them, as complex numbers."""
        low, high = self.ends
        share = 1 - self.notched / 4 - sum(np.pi * radius**2 for _, radius in self.discs) / (high - low) ** 2
        count = int(count / share)
        z = (low + (high - low) * qmc.Sobol(2, rng=seed).random_base2(count.bit_length())[:count]) @ [1, 1j]
        return z[self.keeps(z)]

    def on_boundary(self, count):
        """Evenly spaced points, about `count` of them, as complex numbers."""
        low, high = self.ends
        lower_right = [1j * low, 0, high] if self.notched else [high + 1j * low]
        sides = list(pairwise([low + 1j * low, *lower_right, high + 1j * high, low + 1j * high, low + 1j * low]))
        perimeter = 4 * (high - low) + sum(2 * np.pi * radius for _, radius in self.discs)
        steps = lambda length: np.linspace(0, 1, round(count * length / perimeter), endpoint=False)
        straight = [start + (end - start) * steps(abs(end - start)) for start, end in sides]
        circles = [centre + radius * np.exp(2j * np.pi * steps(2 * np.pi * radius)) for centre, radius in self.discs]
        return np.concatenate(straight + circles)

    def sample(self, unknowns, rows, edge, seed):
        """About rows·unknowns points inside and edge·√unknowns on the boundary, as two `(N, 2)` arrays."""
        both = self.inside(rows * unknowns, seed), self.on_boundary(edge * np.sqrt(unknowns))
        return [np.column_stack([z.real, z.imag]) for z in both]


def _corner(x, y):
    turned = (x + 1j * y) * np.exp(-0.75j * np.pi)  # which puts the branch cut in the missing quadrant
    return (turned ** (2 / 3)).real


_HOLES = [
    (complex((i + 0.5) / 5 + 0.03 * np.sin(3 * i + j), (j + 0.5) / 5 + 0.03 * np.cos(i + 2 * j)), 0.04)
    for i, j in product(range(5), repeat=2)
]


def _holes(x, y):
    return sum(np.cos(2 * n) * np.log(abs(x + 1j * y - centre)) for n, (centre, _) in enumerate(_HOLES))


STEADY = {
    "corner": Steady((-1, 1), _corner, notched=True),
    "holes": Steady((0, 1), _holes, discs=_HOLES),
    "waves": Steady(
        (0, 1), lambda x, y: special.y0(100 * np.hypot(x - 0.4, y - 0.55)), wavenumber=100, discs=[(0.4 + 0.55j, 0.12)]
    ),
    "helmholtz": Steady(
        (-1, 1), source=lambda x, y: (1 - 17 * np.pi**2) * np.sin(np.pi * x) * np.sin(4 * np.pi * y), wavenumber=1
    ),
}
