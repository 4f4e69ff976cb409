"""Segments and circular arcs in the plane, as arrays. A point is a complex number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

type Rows = np.ndarray | slice


def as_complex(coordinates: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(coordinates, dtype=np.float64).view(np.complex128)[:, 0]


def as_pairs(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def spanned(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All pairs (i, j) with starts[j] <= values[i] < stops[j], in time proportional to their number."""
    order = np.argsort(values)
    first, last = np.searchsorted(values[order], [starts, stops])
    intervals = np.repeat(np.arange(len(starts)), last - first)
    return order[np.arange(len(intervals)) + (last - np.cumsum(last - first))[intervals]], intervals


@dataclass(frozen=True)
class Curves:
    """Curve k is origin + s·step + arm·exp(i·s·sweep) for s in [0, 1], with the inside on its left.

    A segment has no arm or sweep, and an arc has no step.
    """

    origin: np.ndarray
    step: np.ndarray
    arm: np.ndarray
    sweep: np.ndarray

    @staticmethod
    def polygon(vertices: np.ndarray) -> Curves:
        corners = as_complex(vertices)
        return Curves(corners, np.roll(corners, -1) - corners, np.zeros_like(corners), np.zeros(len(corners)))

    @staticmethod
    def circle(centre: np.ndarray, radius: float) -> Curves:
        return Curves(as_complex(centre[None]), np.zeros(1, complex), np.full(1, radius + 0j), np.full(1, 2 * np.pi))

    @staticmethod
    def concatenate(parts: Sequence[Curves]) -> Curves:
        return Curves(*map(np.concatenate, zip(*((p.origin, p.step, p.arm, p.sweep) for p in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.origin)

    def __getitem__(self, rows: Rows) -> Curves:
        return Curves(self.origin[rows], self.step[rows], self.arm[rows], self.sweep[rows])

    @property
    def lengths(self) -> np.ndarray:
        return np.abs(self.step) + np.abs(self.arm * self.sweep)

    @cached_property
    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The low and high corners of a box around each curve."""
        start, stop, radius = as_pairs(self.origin), as_pairs(self.origin + self.step), np.abs(self.arm)[:, None]
        return np.minimum(start, stop) - radius, np.maximum(start, stop) + radius

    def point(self, s: np.ndarray | float) -> np.ndarray:
        return self.origin + s * self.step + self.arm * np.exp(1j * s * self.sweep)

    def normal(self, s: np.ndarray | float) -> np.ndarray:
        outward = -1j * self.step + self.sweep * self.arm * np.exp(1j * s * self.sweep)
        return outward.real / np.abs(outward) + 1j * (outward.imag / np.abs(outward))

    def between(self, start: np.ndarray, stop: np.ndarray) -> Curves:
        """A stretch of each curve. It runs backwards where `stop` is the smaller."""
        turned = self.arm * np.exp(1j * start * self.sweep)
        return Curves(self.origin + start * self.step, (stop - start) * self.step, turned, (stop - start) * self.sweep)

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parameter on curve k that is nearest to point k, and the distance."""
        offset = points - self.origin
        with np.errstate(all="ignore"):
            angle = np.angle(offset / (self.arm * np.exp(0.5j * self.sweep)))
            s = np.where(self.sweep != 0, 0.5 + angle / self.sweep, (offset / self.step).real).clip(0, 1)
            return s, np.abs(self.point(s) - points)

    def meetings(self, tolerance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where curves cross, touch or end on one another: a curve, the other curve, and the first's parameter."""
        low, high = self.corners
        second, first = spanned(low[:, 0], low[:, 0] - tolerance, high[:, 0] + tolerance)
        near = (low[first, 1] <= high[second, 1] + tolerance) & (low[second, 1] <= high[first, 1] + tolerance)
        near &= first != second
        first, second = np.r_[first[near], second[near]], np.r_[second[near], first[near]]
        one, other = self[first], self[second]
        points = np.stack([other.point(0), other.point(1), *_crossings(one, other, tolerance)])
        s, distance = one.nearest(points)
        met = (distance <= tolerance) & (other.nearest(points)[1] <= tolerance)
        pair = np.nonzero(met)[1]
        return first[pair], second[pair], s[met]

    def split(self, rows: np.ndarray, s: np.ndarray, tolerance: float) -> tuple[Curves, np.ndarray]:
        """The pieces after cutting curve rows[k] at s[k], and the curve that each came from."""
        lengths = self.lengths
        inner = np.minimum(s, 1 - s) * lengths[rows] > tolerance
        rows, s = np.r_[np.arange(len(self)), rows[inner]], np.r_[np.zeros(len(self)), s[inner]]
        order = np.lexsort((s, rows))
        rows, s = rows[order], s[order]
        distinct = (s == 0) | (np.diff(s, prepend=0) * lengths[rows] > tolerance)
        rows, s = rows[distinct], s[distinct]
        return self[rows].between(s, np.where(np.roll(s, -1) == 0, 1, np.roll(s, -1))), rows


def _crossings(one: Curves, other: Curves, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The two points where the whole lines or circles meet. Where they do not, the points lie off one of them."""
    is_arc = one.sweep != 0
    centre, radius = np.where(is_arc, one.origin, other.origin), np.abs(np.where(is_arc, one.arm, other.arm))
    start, step = np.where(is_arc, other.origin, one.origin), np.where(is_arc, other.step, one.step)
    with np.errstate(all="ignore"):
        # Two circles meet on their radical line.
        gap, both = other.origin - one.origin, is_arc & (other.sweep != 0)
        fraction = 0.5 + (radius**2 - np.abs(other.arm) ** 2) / (2 * np.abs(gap) ** 2)
        start, step = np.where(both, one.origin + fraction * gap, start), np.where(both, 1j * gap, step)
        foot = start + ((centre - start) / step).real * step
        depth = radius - np.abs(foot - centre)
        half_chord = np.sqrt(np.where(depth > tolerance, depth * (2 * radius - depth), 0)) * step / np.abs(step)
        lines = one.origin + (gap / other.step).imag / (one.step / other.step).imag * one.step
        return np.where(radius > 0, foot + half_chord, lines), np.where(radius > 0, foot - half_chord, lines)
