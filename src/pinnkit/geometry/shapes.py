"""Disks, balls and polygons."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

from pinnkit.geometry.axes import TIME, Axes, as_floats
from pinnkit.geometry.charts import Carried, Chart, all_kept
from pinnkit.geometry.curves import Curves, spanned
from pinnkit.geometry.domain import Domain, Signature
from pinnkit.geometry.places import Place
from pinnkit.geometry.planar import Outline, covered, region_chart
from pinnkit.geometry.points import Points, rounding_margin


def _read_numbers(values: Any, dimensions: int, wanted: str) -> np.ndarray:
    try:
        numbers = as_floats(values).copy()
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != dimensions or not numbers.size or not np.isfinite(numbers).all():
        raise ValueError(f"{wanted}; got {values!r}.")
    return numbers


def _read_axes(names: Sequence[str] | str, width: int) -> Axes:
    """One name per coordinate, or a single name for a vector axis."""
    listed = [names] if isinstance(names, str) else list(names)
    if len(listed) not in (1, width) or len(set(listed)) < len(listed) or not all(isinstance(n, str) for n in listed):
        raise ValueError(f"axes= needs {width} different names, or one for a vector axis; got {names!r}.")
    if TIME in listed:
        raise ValueError("A shape lies in space, and t is time. Add time with shape * pk.Box(t=(0, 1)).")
    return Axes(dict.fromkeys(listed, None if len(listed) == width else width))


def _renamed(axes: Axes) -> str:
    return "" if list(axes) == list("xyz"[: len(axes)]) else f", axes={tuple(axes)}"


def _directions(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Uniform directions from numbers in (0, 1), and an independent uniform number: a Gaussian's angle and radius."""
    gaussian = scipy.special.ndtri(block.clip(1e-15, 1 - 1e-15))
    squares = (gaussian**2).sum(axis=1, keepdims=True)
    return gaussian / np.sqrt(squares), scipy.special.chdtr(block.shape[1], squares)


class Ball(Domain):
    """A ball on the axes x, y, z, or on one vector axis x in more than three dimensions."""

    def __init__(self, center: Any = (0, 0, 0), radius: float = 1, *, axes: Sequence[str] | str | None = None) -> None:
        self.center = _read_numbers(center, 1, "center= needs one finite number per axis, as in (0, 0)")
        self.radius = float(_read_numbers(radius, 0, "radius= needs one finite, positive number"))
        self.dimension = width = len(self.center)
        if width < 2:
            raise ValueError(f"center= needs two or more coordinates; got {center!r}. For an interval use pk.Box.")
        self.low, self.high = self.center - self.radius, self.center + self.radius
        if not (self.low < self.high).all():
            raise ValueError(f"radius= needs a positive number; got {radius}. For a hole, subtract the shape.")
        self.axes = _read_axes(axes or (list("xyz"[:width]) if width <= 3 else "x"), width)
        self.margin = rounding_margin(self.low, self.high)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(center={self.center.tolist()}, radius={self.radius}{_renamed(self.axes)})"

    @property
    def volume(self) -> float:
        half = self.dimension / 2
        return math.exp(half * math.log(math.pi * self.radius**2) - math.lgamma(half + 1))

    @property
    def signatures(self) -> list[Signature]:
        return [frozenset((a, "ball", c, self.radius) for a, c in zip(self.axes.labels, self.center, strict=True))]

    @property
    def outline(self) -> Curves:
        return Curves.circle(self.center, self.radius)

    @cached_property
    def boundary(self) -> Place:
        return self.own(Outline(self.axes, self.outline, self.margin) if self.dimension == 2 else Sphere(self))

    @property
    def charts(self) -> list[Chart]:
        box = Chart.block(self.low, self.high)
        return [covered(box, self, 0.95 * self.volume / box.size) if self.dimension <= 3 else self.shell(0)]

    def shell(self, inner: float) -> Chart:
        """A chart, with no rejection, of the part beyond an inner radius."""
        hollow = (inner / self.radius) ** self.dimension
        return Chart.unit(self.dimension, self.dimension, self.volume * (1 - hollow), partial(self._carry, hollow))

    def charts_outside(self, holes: Sequence[Domain]) -> list[list[Chart]]:
        """A hollow ball may be far too thin for rejection."""
        radii = [h.radius - float(np.linalg.norm(h.center - self.center)) for h in holes if isinstance(h, Ball)]
        return [[self.shell(radius)] for radius in radii if 0.8 * self.radius < radius < self.radius]

    def _carry(self, hollow: float, block: np.ndarray) -> Carried:
        directions, unit = _directions(block)
        radii = self.radius * (hollow + (1 - hollow) * unit) ** (1 / self.dimension)
        return all_kept(Points.inside(self.center + radii * directions))

    def covers(self, coordinates: np.ndarray) -> np.ndarray:
        offsets = coordinates - self.center
        return np.einsum("ij,ij->i", offsets, offsets) <= self.radius**2

    def reordered(self, axes: Axes) -> Ball:
        return type(self)(self.center[axes.columns_in(self.axes)], self.radius, axes=list(axes))


class Disk(Ball):
    """A disk on the axes x and y, or on those named in `axes`."""

    def __init__(self, center: Any = (0, 0), radius: float = 1, *, axes: Sequence[str] | str | None = None) -> None:
        if np.shape(center) != (2,):
            raise ValueError(f"A Disk needs center=(x, y); got {center!r}. For more dimensions use pk.Ball.")
        super().__init__(center, radius, axes=axes)


class Sphere(Place):
    """The boundary of a ball in three or more dimensions."""

    def __init__(self, ball: Ball) -> None:
        self.axes, self.dimension, self.ball = ball.axes, ball.dimension - 1, ball

    @property
    def charts(self) -> list[Chart]:
        width = self.axes.width
        chart = Chart.unit(2 if width == 3 else width, width, width * self.ball.volume / self.ball.radius, self._carry)
        return [replace(chart, heights=(0,) * (width == 3))]

    def _carry(self, block: np.ndarray) -> Carried:
        if self.axes.width == 3:  # Archimedes: the height on a sphere is uniform
            height = 2 * block[:, 0] - 1
            ring = np.sqrt(1 - height**2) * np.exp(2j * np.pi * block[:, 1])
            normals = np.column_stack([ring.real, ring.imag, height])
        else:
            normals = _directions(block)[0]
        return all_kept(Points(self.ball.center + self.ball.radius * normals, normals))

    def locate(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets = coordinates - self.ball.center
        radii = np.linalg.norm(offsets, axis=1)
        found, normals = np.abs(radii - self.ball.radius) <= self.ball.margin.max(), np.zeros_like(offsets)
        normals[found] = offsets[found] / radii[found, None]
        return found, normals


class Polygon(Domain):
    """A simple polygon from its vertices in order, either way round, on the axes x and y or on `axes`."""

    dimension = 2

    def __init__(self, vertices: Any, *, axes: Sequence[str] | str = ("x", "y")) -> None:
        wanted = "A Polygon needs three or more different, finite vertices, as in [(0, 0), (1, 0), (0, 1)]"
        corners = _read_numbers(vertices, 2, wanted)
        self.axes, self.low, self.high = _read_axes(axes, 2), corners.min(axis=0), corners.max(axis=0)
        self.margin = rounding_margin(self.low, self.high)
        if corners.shape[1] == 2:
            corners = corners[(np.abs(corners - np.roll(corners, -1, axis=0)) > self.rounding_step).any(axis=1)]
        if corners.shape[1] != 2 or len(corners) < 3:
            raise ValueError(f"{wanted}; got {vertices!r}.")
        if np.linalg.matrix_rank((corners - corners[0]) / self.rounding_step.clip(1e-300), tol=1) < 2:
            raise ValueError("The Polygon has no area: its vertices lie on one line. Move one off it.")
        edges = Curves.polygon(corners)
        first, second, s = edges.meetings(self.rounding_step.min())
        # Neighbours may share their corner, and nothing else.
        from_corner = np.select([(second - first) % len(edges) == 1, (first - second) % len(edges) == 1], [1 - s, s], 1)
        if len(bad := np.flatnonzero(from_corner * edges.lengths[first] > self.margin.max())):
            point = edges[first[bad]].point(s[bad])[0]
            raise ValueError(
                f"The Polygon intersects itself at ({point.real:g}, {point.imag:g}). "
                "List the vertices in order around it, and make a hole by subtracting another shape."
            )
        twice_area = ((edges.origin - edges.origin[0]).conj() * edges.step).imag.sum()
        self.vertices = corners if twice_area > 0 else corners[::-1]

    def __repr__(self) -> str:
        vertices = self.vertices.tolist() if len(self.vertices) <= 8 else f"{len(self.vertices)} vertices"
        return f"Polygon({vertices}{_renamed(self.axes)})"

    @property
    def signatures(self) -> list[Signature]:
        return [frozenset((a, "polygon", *np.sort(v)) for a, v in zip(self.axes.labels, self.vertices.T, strict=True))]

    @cached_property
    def outline(self) -> Curves:
        return Curves.polygon(self.vertices)

    @cached_property
    def boundary(self) -> Place:
        return self.own(Outline(self.axes, self.outline, self.margin))

    @cached_property
    def charts(self) -> list[Chart]:
        return [region_chart(self, self.outline)]

    def covers(self, coordinates: np.ndarray) -> np.ndarray:
        """Inside, an odd number of edges pass below the point."""
        (x, y), (start_x, start_y) = coordinates.T, self.vertices.T
        stop_x, step = np.roll(start_x, -1), self.outline.step
        points, edges = spanned(x, np.minimum(start_x, stop_x), np.maximum(start_x, stop_x))
        slopes = step.imag / np.where(step.real == 0, 1, step.real)
        below = start_y[edges] + slopes[edges] * (x[points] - start_x[edges]) <= y[points]
        return np.bincount(points[below], minlength=len(x)) % 2 == 1

    def reordered(self, axes: Axes) -> Polygon:
        return Polygon(self.vertices[:, axes.columns_in(self.axes)], axes=list(axes))
