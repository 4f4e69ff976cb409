"""Charts: blocks of numbers that are carried onto a place. All sampling of shapes goes through them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pinnkit.geometry.points import Points

# draw(count, low, high) gives (count, width) points between two corners. low == high pins a column.
# low = 1 with high = 0 asks for plain numbers in (0, 1): they are no coordinates, so no axis's law applies to them.
Draw = Callable[[int, np.ndarray, np.ndarray], np.ndarray]
# The points that stand for the rows of a block, and which of them lie in the place.
Carried = tuple[Points, np.ndarray]

_MOST_NUMBERS = 2**22


@dataclass(frozen=True)
class Chart:
    """`carry` takes uniform points between `low` and `high` to uniform points on a set of measure `size`.

    About `acceptance` of them are kept. An `extra` chart adds points where others already cover the place.
    `breaks` holds, by column, the values at which `carry` jumps or turns a corner. The `heights` are the columns
    that run from pole to pole of a sphere, where `carry` has the infinite slope of a square root.
    """

    low: np.ndarray
    high: np.ndarray
    size: float
    carry: Callable[[np.ndarray], Carried]
    acceptance: float = 1.0
    extra: bool = False
    breaks: Mapping[int, np.ndarray] = field(default_factory=dict)
    heights: tuple[int, ...] = ()

    @staticmethod
    def block(low: np.ndarray, high: np.ndarray, normal: np.ndarray | float = 0.0) -> Chart:
        return Chart(low, high, float((high[low < high] - low[low < high]).prod()), partial(_as_drawn, normal))

    @staticmethod
    def unit(count: int, width: int, size: float, carry: Callable[[np.ndarray], Carried], share: float = 1) -> Chart:
        """A chart whose first `count` columns are plain numbers in (0, 1)."""
        return Chart((np.arange(width) < count).astype(float), np.zeros(width), size, carry, share)

    def smooth(self) -> Chart:
        """With angles in place of the heights, so that it is smooth and no longer uniform."""
        return replace(self, carry=partial(_by_angles, self), heights=()) if self.heights else self

    def sifted(self, sift: Callable[[Points], Carried], share: float = 0.8) -> Chart:
        return replace(self, carry=partial(_sifted, self.carry, sift), acceptance=share * self.acceptance)


def all_kept(points: Points) -> Carried:
    return points, np.ones(len(points), dtype=bool)


def _as_drawn(normal: np.ndarray | float, block: np.ndarray) -> Carried:
    return all_kept(Points(block, np.zeros_like(block) + normal))


def _by_angles(chart: Chart, block: np.ndarray) -> Carried:
    return chart.carry(np.where(np.isin(range(block.shape[1]), chart.heights), np.sin(np.pi / 2 * block) ** 2, block))


def _sifted(carry: Callable[[np.ndarray], Carried], sift: Callable[[Points], Carried], block: np.ndarray) -> Carried:
    points, kept = carry(block)
    points, passed = sift(points)
    return points, kept & passed


def _shares(charts: Sequence[Chart], by_size: bool) -> np.ndarray:
    sizes = np.array([chart.size if by_size else 1.0 for chart in charts])
    endless = np.isinf(sizes)
    if endless.any():  # no share is true to an infinite size, so the finite charts take a third
        sizes = np.where(endless, 2 / endless.sum(), sizes / (sizes[~endless].sum() or 1))
    return sizes / sizes.sum()


def sample_charts(charts: Sequence[Chart], count: int, draw: Draw, by_size: bool, most: int | None) -> Points:
    """`count` points, or as many as `most` candidates yield."""
    shares = _shares(charts, by_size)
    most = most or max(_MOST_NUMBERS // len(charts[0].low), 8 * count)
    candidates = count / sum(share * chart.acceptance for share, chart in zip(shares, charts, strict=True))
    while True:
        parts, turns = [], []
        for share, chart in zip(shares, charts, strict=True):
            points, kept = chart.carry(draw(math.ceil(min(candidates, most) * share), chart.low, chart.high))
            parts.append(points[kept])
            turns.append(np.flatnonzero(kept) / share)
        found = sum(map(len, parts))
        if found >= count or candidates >= most:
            # The charts take turns in proportion to their shares, so every prefix is as even as the whole.
            order = np.argsort(np.concatenate(turns), kind="stable")[:count]
            return Points.concatenate(parts)[order]
        candidates *= min(1.2 * (count + 8) / max(found, 1), 64)


def draw_anywhere(count: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Repeatable random points. Along an infinite axis they span twelve decades, to suit any unit of length."""
    unit = np.random.default_rng(0).random((count, len(low)))
    start, stop = (np.where(np.isinf(end), 0.0, end) for end in (low, high))
    line = np.isinf(low) & np.isinf(high)
    distance = 10 ** (12 * np.where(line, 2 * unit % 1, unit) - 7)
    outward = np.where(line, np.sign(unit - 0.5), np.where(np.isinf(low), -1, 1))
    points = np.where(np.isinf(low) | np.isinf(high), start + stop + outward * distance, start + (stop - start) * unit)
    return np.where(low == high, low, points)
