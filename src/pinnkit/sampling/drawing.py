"""Drawing points in a block with one sampler per column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

from pinnkit.sampling.samplers import Exponential, Normal, Sampler

# On an infinite axis the outermost share of the points is stretched,
# so that the equation also holds far out and rules out solutions that grow.
_TAIL_SHARE = 0.15
_FLUNG_SHARE = 0.4


def unit_points(design: str, count: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """`(count, width)` points strictly inside the unit cube."""
    if design == "sobol" and 4 * count > width:  # fewer points gain nothing from a design that is dear to set up
        unit = scipy.stats.qmc.Sobol(width, rng=rng).random_base2((count - 1).bit_length())[:count]
    elif design == "latin":
        unit = scipy.stats.qmc.LatinHypercube(width, rng=rng).random(count)
    else:
        unit = rng.random((count, width))
    return unit.clip(1e-12, 1 - 1e-12)


@dataclass(frozen=True)
class Drawer:
    """Draws points between two corners. `centre` and `spread` place the default laws of infinite axes.

    Along the `radial` columns, a share of the points is flung outwards, evenly in 1/r.
    """

    samplers: Sequence[Sampler]
    centre: np.ndarray
    spread: np.ndarray
    rng: np.random.Generator
    tail_stretch: float
    radial: Sequence[int] = ()

    def __call__(self, count: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        points = np.tile(low, (count, 1))
        free = np.flatnonzero((low != high) & (count > 0)).tolist()
        reach = 1 / (self.rng.random(count) / _FLUNG_SHARE).clip(1e-4, 1) if self.radial else 1.0
        # Columns of one design are drawn together: separate Sobol sequences would be correlated.
        for design in dict.fromkeys(self.samplers[column].design for column in free):
            columns = [column for column in free if self.samplers[column].design == design]
            for column, unit in zip(columns, unit_points(design, count, len(columns), self.rng).T, strict=True):
                is_plain = low[column] > high[column]  # a shape asks for numbers that it maps itself
                values = unit if is_plain else self.samplers[column].quantile(unit, low[column], high[column])
                if values is None:
                    values = self._default_law(column, unit, low[column], high[column], reach)
                points[:, column] = values
        return points

    def _default_law(self, column: int, unit: np.ndarray, low: float, high: float, reach: Any) -> np.ndarray:
        if np.isfinite(high - low):
            return low + (high - low) * unit
        if np.isinf(low) and np.isinf(high):
            origin, outwardness = self.centre[column], np.abs(2 * unit - 1)
            values = Normal(origin, self.spread[column]).quantile(unit, low, high)
        else:
            origin, outwardness = (low if np.isfinite(low) else high), unit
            values = Exponential(self.spread[column]).quantile(unit, low, high)
        depth_in_tail = np.maximum(0, 1 - (1 - outwardness) / _TAIL_SHARE)
        offsets = (values - origin) * (reach if column in self.radial else 1)
        return origin + offsets * self.tail_stretch ** (depth_in_tail**2)
