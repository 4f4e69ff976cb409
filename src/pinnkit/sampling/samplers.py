"""Samplers: a design that fills the unit cube, and a law that carries it onto an axis."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import scipy  # its submodules are slow to import, and load on first use


@dataclass(frozen=True)
class Sampler:
    """`redraw` is False for fixed points, True to redraw once a round, or a number of steps between draws."""

    design: ClassVar[str] = "sobol"
    redraw: bool | int = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.redraw, int) or self.redraw < 0:
            raise ValueError(f"redraw must be True, False or a number of steps; got {self.redraw!r}.")

    def quantile(self, unit: np.ndarray, low: float, high: float) -> np.ndarray | None:
        """Carry values in (0, 1) onto an axis. None leaves it to the axis's own law."""
        return None


class Uniform(Sampler):
    """Independent random points."""

    design = "random"


class Sobol(Sampler):
    """A scrambled Sobol sequence."""


class LatinHypercube(Sampler):
    """One point in each of N equal strata of every axis."""

    design = "latin"


@dataclass(frozen=True)
class Normal(Sampler):
    """A normal law, truncated to the axis."""

    mean: float = 0.0
    std: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 < self.std < np.inf and np.isfinite(self.mean)):
            raise ValueError(f"Normal needs a finite mean and a positive std; got {self.mean}, {self.std}.")

    def quantile(self, unit: np.ndarray, low: float, high: float) -> np.ndarray:
        ends = (np.array([low, high]) - self.mean) / self.std
        return scipy.stats.truncnorm.ppf(unit, *ends, loc=self.mean, scale=self.std)


@dataclass(frozen=True)
class Exponential(Sampler):
    """An exponential law with mean `scale`, decaying away from the axis's finite end and truncated to it."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.scale < np.inf:
            raise ValueError(f"Exponential needs a positive scale; got {self.scale}.")

    def quantile(self, unit: np.ndarray, low: float, high: float) -> np.ndarray:
        if np.isinf(low) and np.isinf(high):
            raise ValueError("Exponential needs an axis with a finite end. Use Normal on a whole line.")
        distance = -self.scale * np.log1p(unit * np.expm1((low - high) / self.scale))
        return low + distance if np.isfinite(low) else high - distance


@dataclass(frozen=True)
class Adaptive(Sampler):
    """Sobol points, of which `fraction` is redrawn in proportion to the residual as training goes."""

    fraction: float = 0.25
    redraw: bool | int = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.fraction <= 1:
            raise ValueError(f"Adaptive needs a fraction in (0, 1]; got {self.fraction}.")
