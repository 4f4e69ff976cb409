"""A solution's error, from its changes on finer and finer grids."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pinnkit.reference.grid import Grid
from pinnkit.reference.result import GridSolution

_NOISE = 100  # a measured rounding error may fall short of the real one by this factor
_FLAT = 1e-9  # a field that varies by more than this share of the fields' size is no constant
_LEAST_GAIN = 1.1  # changes that fall by less are taken to fall by this
_ENVELOPE_STEPS = 4  # erratic changes that an estimate rests on
_MOST_UNDERESTIMATE = 100  # one erratic change is seldom smaller than it should be by more than this factor


def _mean(values: np.ndarray, grid: Grid) -> float:
    for line in reversed(grid.lines):
        values = values @ line.quadrature
    return float(values)


def _distance(values: np.ndarray, others: np.ndarray | float, grid: Grid) -> float:
    """The root mean square of the difference."""
    gaps = values - others
    return math.sqrt(_mean(np.square(gaps, out=gaps), grid))


@dataclass(frozen=True)
class _Step:
    """One field's RMS change from a grid to the next, in its own units.

    detail: the part of a spectral result that the grid before cannot hold.
    ratio: by how much the least refined axis was refined.
    """

    change: float
    detail: float
    ratio: float


class Trend:
    """Results on finer and finer grids. Their errors are trusted to fall no faster than spacing^`order`.

    is_erratic: whether something breaks between the nodes, so that the error depends on where they happen to lie.
    least: a relative error that all the grids share.
    changes: from each result to the next, relative to each field's variation.
    rounded: the fields whose latest change is a rounding error.
    has_moved: whether any change was more than that.
    """

    def __init__(self, order: float, *, is_erratic: bool = False, least: float = 0.0) -> None:
        self.order, self.is_erratic, self.least = order, is_erratic, least
        self.last: GridSolution | None = None
        self.changes: list[dict[str, float]] = []
        self.rounded: set[str] = set()
        self.has_moved = False
        self._steps: list[dict[str, _Step]] = []

    @np.errstate(all="ignore")
    def add(
        self, result: GridSolution, rounding: Mapping[str, float], *, resolves: bool = True
    ) -> Mapping[str, np.ndarray]:
        """Set the result's `error`, and return the result before it at its nodes.

        resolves: whether the grid before resolved the data.
        """
        coarse, self.last, grid = self.last, result, result.grid
        result.error = dict.fromkeys(result.values, math.inf)
        if coarse is None:
            return {}
        # Most of the finer nodes lie between the coarser ones, so the change includes that of interpolation.
        before, ratio = coarse.on(grid), refinement_ratio(coarse.grid, grid)
        held = replace(coarse, values=dict(result.on(coarse.grid))).on(grid) if grid.is_spectral else None
        steps = {}
        for name, values in result.values.items():
            detail = _distance(values, held[name], grid) if held else 0.0
            steps[name] = _Step(_distance(values, before[name], grid), detail, ratio)
        self._steps = [*self._steps, steps] if resolves and ratio > 1 else []
        means = {name: _mean(values, grid) for name, values in result.values.items()}
        spreads = {name: _distance(values, means[name], grid) for name, values in result.values.items()}
        sizes = {name: math.hypot(means[name], spreads[name]) for name in steps}
        largest = max(sizes.values())
        self.changes.append({})
        self.rounded.clear()
        for name, step in steps.items():
            noise = max(rounding[name], math.ulp(1.0) * sizes[name])
            if is_noise := step.change <= max(_NOISE * noise, self.least * spreads[name]):
                self.rounded.add(name)
            # A constant varies by rounding alone, and so never settles. Its error is relative to the fields' size.
            is_constant = spreads[name] <= min(_NOISE * noise, max(10 * step.change, noise), _FLAT * largest)
            scale = (largest if is_constant else spreads[name]) or 1.0
            self.changes[-1][name] = step.change / scale
            if len(own := [steps[name] for steps in self._steps]) >= 2:
                error = step.change if is_noise else _remaining(own[-2], step, self.order)
                if self.is_erratic:
                    error = min(_MOST_UNDERESTIMATE * error, _remaining_erratic(own, self.order))
                error = max(error, noise) / scale + self.least
                # The true variation may be less than this one by the whole error.
                result.error[name] = error / (1 - error) if error < 1 else math.inf
        self.has_moved |= len(self.rounded) < len(steps)
        return before


def _tail(change: float, gain: float, ratio: float) -> float:
    """Changes that fall by the factor g leave change × (1/g + 1/g² + ...) still to come."""
    return change / (max(gain, min(_LEAST_GAIN, math.sqrt(ratio))) - 1)


def _remaining(before: _Step, last: _Step, order: float) -> float:
    """The sum of the changes still to come.

    A change can be small by luck. It is not believed to fall much faster than the method allows or, for a spectral
    one, than the detail does, which has too many parts to be small by luck.
    """
    fall = min(last.detail / before.detail, 1) if before.detail else last.ratio**-order
    gain = min(before.change / last.change, last.ratio**order)
    return _tail(max(last.change, before.change * fall / 2), gain, last.ratio)


def _remaining_erratic(steps: list[_Step], order: float) -> float:
    """The same from the envelope of several changes, which are not all small by luck."""
    if len(steps := steps[-_ENVELOPE_STEPS:]) < _ENVELOPE_STEPS:
        return math.inf
    envelope = 0.0
    for step in steps:
        envelope = max(step.change, envelope / step.ratio**order)
    gain = (max(step.change for step in steps) / envelope) ** (1 / (_ENVELOPE_STEPS - 1)) if envelope else 1.0
    return _tail(2 * envelope, gain, steps[-1].ratio)


def refinement_ratio(coarse: Grid, fine: Grid) -> float:
    """The least factor by which any spacing shrinks."""
    return min(float(a.spacing / b.spacing) for a, b in zip(coarse.lines, fine.lines, strict=True))
