"""Pieces in a problem's coordinates: the first ones, which follow its statement, and how they are split."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from pinnkit.decomposition.points import Spread, spread_over
from pinnkit.geometry import Box, Domain
from pinnkit.model import Branch
from pinnkit.nn import Partition
from pinnkit.problem import Problem

SMALLEST = 2e-11  # a piece's length, over the coordinates' size: rounding would blur a smaller one
_MOST_FIRST_PIECES = 2000
_LONGEST = 2.5  # the ratio of a first piece's sides in space
_PEAK_WIDTHS = 10.0  # the length of a piece whose points are sure to see a peak
_TRACE = (0, 8, 8, 8, 4)  # by axes: how many points along each side of a piece trace the boundary


class Tiling:
    """The `region` of one network, whose inputs run from −1 to 1 across it."""

    def __init__(self, problem: Problem, branch: Branch) -> None:
        self.problem, self.region = problem, problem.region(branch.fields[0])
        self.centre, self.length = (own.cpu().numpy() for own in (branch.input_map.centre, branch.input_map.length))
        self.width = len(self.centre)
        self.rounding = 4 * np.finfo(branch.scale.cpu().numpy().dtype).eps * (np.abs(self.centre) + self.length)

    def physical(self, inputs: np.ndarray) -> np.ndarray:
        return self.centre + self.length * inputs

    def scaled(self, coordinates: np.ndarray) -> np.ndarray:
        return (coordinates - self.centre) / self.length

    def can_split(self, partition: Partition) -> np.ndarray:
        """`(pieces, axes)`."""
        return partition.sizes > SMALLEST * (1 + np.abs(self.centre) / self.length)

    def first(self, partition: Partition) -> Partition:
        """Cut at each wall and at each break in the data, then down to the width of each narrow feature."""
        if not self._is_covered(partition):  # it was made for another domain
            partition = partition.framed(partition.cells)
        if len(partition) > 1 and (partition.frames == partition.cells).all():
            partition = self._framed(self.clear_of_walls(partition))
        planes = list(self._planes())
        while len(partition) < _MOST_FIRST_PIECES:
            cuts = self._nearest_planes(partition, self._walls(partition))
            cuts = cuts if np.isfinite(cuts).any() else self._nearest_planes(partition, planes)
            if not np.isfinite(cuts).any():
                break
            pieces = np.flatnonzero(np.isfinite(cuts).any(axis=1))
            axes = np.isfinite(cuts[pieces]).argmax(axis=1)
            partition = self._framed(partition.split(pieces, axes, cuts[pieces, axes]))
        while len(partition) < _MOST_FIRST_PIECES and (marks := self._too_coarse(partition)).any():
            partition = self.split(partition, marks)
        return partition

    def split(self, partition: Partition, marks: np.ndarray) -> Partition:
        """Halve the pieces along the axes that `(pieces, axes)` marks."""
        trace = self._trace(partition) if marks.any() else None
        for axis in range(self.width):
            if len(pieces := np.flatnonzero(marks[:, axis])):
                cuts = self._nearest_planes(partition, self._walls(partition, trace))[pieces, axis]
                cuts = np.where(np.isfinite(cuts), cuts, partition.frames[pieces, :, axis].mean(axis=1))
                partition, marks = partition.split(pieces, axis, cuts), np.concatenate([marks, marks[pieces]])
                partition = self._framed(partition, trace)
        return partition

    def clear_of_walls(self, partition: Partition) -> Partition:
        """Move each cut that lies on a flat wall a little out of the region."""
        steps = np.maximum(self.region.margin, 2 * self.rounding) / self.length
        if (trace := self._trace(partition)) is None:
            return partition
        rows, axes = np.nonzero(np.abs(trace.points.normals) > 1 - 1e-14)
        walls = np.c_[
            axes, self.scaled(trace.points.coordinates)[rows, axes].round(12), trace.points.normals[rows, axes]
        ]
        cuts, cells = partition.cuts.copy(), partition.cells.copy()
        for axis, position, sign in np.unique(walls, axis=0):
            for values, is_across in ((cuts, partition.axes == axis), (cells, np.arange(self.width) == axis)):
                values[is_across & (np.abs(values - position) < 1e-11)] = position + sign * steps[int(axis)]
        return replace(partition, cuts=cuts, cells=cells)

    def _is_covered(self, partition: Partition) -> bool:
        if (partition.frames == partition.cells).all():
            return True
        rng, places = np.random.default_rng(0), (self.region, self.region.boundary)
        points = self.scaled(np.concatenate([self.problem.sample(512, rng, own).coordinates for own in places]))
        owners = partition.locate(points)
        offsets = np.abs(points - partition.frames[owners].mean(axis=1)) / partition.sizes[owners]
        return bool((offsets < 0.501).all())

    def _planes(self) -> Iterator[np.ndarray]:
        """Flat `(2, axes)` blocks: where a term's place ends, and where the scan found a jump, a kink or a corner."""
        for constraint in self.problem.constraints:
            charts = constraint.place.own_charts if constraint.place.dimension else []
            is_shaped = isinstance(constraint.place, Domain) and not isinstance(constraint.place, Box)
            for block in (np.stack([c.low, c.high]) for c in charts if (c.low <= c.high).all() and not is_shaped):
                for axis, end in product(range(self.width), range(2)):
                    yield self.scaled(np.where(np.arange(self.width) == axis, block[end], block))
        for feature in (feature for feature in self.problem.features if len(feature.centres) == 1):
            reach = np.where(feature.pinned, 0, feature.widths)
            extent = feature.centres + np.array([-reach, reach])
            for axis in np.flatnonzero(feature.is_sharp).tolist():
                yield self.scaled(np.where(np.arange(self.width) == axis, feature.centres, extent))

    def _walls(self, partition: Partition, trace: Spread | None = None) -> Iterator[np.ndarray]:
        """Blocks at points of the boundary where it lies across one axis.

        They are moved a little out of the region, so that no point of a wall falls in the piece beyond it.
        """
        if (trace := trace or self._trace(partition)) is None:
            return
        points, normals = self.scaled(trace.points.coordinates), trace.points.normals
        is_flat = np.abs(normals).max(axis=1) > 1 - 1e-14
        points, normals = points[is_flat], np.rint(normals[is_flat])
        owners = partition.locate(points - 1e-13 * normals)
        steps = np.minimum(self.region.margin / self.length, 1e-3 * partition.sizes[owners])
        keys = np.c_[owners, normals, np.abs(normals) * points.round(12)]
        _, rows, counts = np.unique(keys, axis=0, return_index=True, return_counts=True)
        rows = rows[counts >= min(2, self.width)]  # one point may be where a curve turns
        for point, normal, step in zip(points[rows], normals[rows], steps[rows], strict=True):
            yield point + normal * step + np.outer([-1, 1], 1e-13 * (normal == 0))

    def _nearest_planes(self, partition: Partition, planes: Iterator[np.ndarray] | list[np.ndarray]) -> np.ndarray:
        """`(pieces, axes)`: of the planes that pass through a piece, the nearest to its middle, or NaN."""
        cuts, (low, high) = np.full(partition.sizes.shape, np.nan), partition.frames.transpose(1, 0, 2)
        clearance, middles = np.maximum(1e-6 * partition.sizes, 1e-8), (low + high) / 2
        for start, stop in planes:
            is_met = ((start <= high + 1e-13) & (stop >= low - 1e-13)).all(axis=1, keepdims=True) & (start == stop)
            is_inner = is_met & (start > low + clearance) & (start < high - clearance)
            cuts = np.where(is_inner & ~(np.abs(cuts - middles) <= np.abs(start - middles)), start, cuts)
        return cuts

    def _too_coarse(self, partition: Partition) -> np.ndarray:
        sizes, (low, high) = partition.sizes, partition.frames.transpose(1, 0, 2)
        marks, space = np.zeros(sizes.shape, dtype=bool), list(self.problem.axes.space_columns)
        if len(space) == self.width:  # the region's own proportions, where its axes are likely to share a unit
            lengths = sizes * self.length
            if self.length.max() < 200 * self.length.min():
                marks |= lengths > _LONGEST * 2 * self.length.min()
        for feature in (feature for feature in self.problem.features if feature.kind == "peak"):
            widths = feature.widths / self.length
            widths = np.where(feature.pinned, widths.min(), widths)  # a condition's reaches as far into the region
            for centre in self.scaled(feature.centres):
                is_near = (np.maximum(low - centre, centre - high) < 3 * widths).all(axis=1, keepdims=True)
                marks |= is_near & (sizes > _PEAK_WIDTHS * widths)
        if len(partition) == 1 and not marks.any():
            marks[:] = True
        return marks & self.can_split(partition)

    def _trace(self, partition: Partition) -> Spread | None:
        """Points on the boundary, unless the region fills every cell."""
        if isinstance(self.region, Box):
            return None
        cells, sizes = self.physical(partition.cells), partition.sizes * self.length
        return spread_over(self.region.boundary, cells, _TRACE[self.width], sizes)

    def _framed(self, partition: Partition, trace: Spread | None = None) -> Partition:
        """Shrink each frame to the hull of the region in it, which has boundary points or corners at its ends."""
        if (trace := trace or self._trace(partition)) is None:
            return partition
        points, normals = self.scaled(trace.points.coordinates), trace.points.normals
        owners, count = partition.locate(points - 1e-13 * normals), len(partition)
        low, high = np.full((2, count, self.width), np.inf) * np.array([1, -1])[:, None, None]
        # A point stands for the boundary around it, which reaches no further across a flat wall.
        spacing = (trace.shares.clip(max=1) ** (1 / max(self.region.boundary.dimension, 1)))[:, None]
        reach = np.where(
            np.abs(normals) > 1 - 1e-14, 0, 2 * spacing * partition.sizes[owners] * np.sqrt(1 - normals**2).clip(0.1)
        )
        np.minimum.at(low, owners, points - reach)
        np.maximum.at(high, owners, points + reach)
        has_boundary = np.isfinite(low[:, :1])
        for sign, ends in ((-1, low), (1, high)):  # nor does it reach past a wall that no point lies beyond
            furthest, wall = np.full((2, count, self.width), -np.inf)
            np.maximum.at(furthest, owners, sign * points)
            np.maximum.at(wall, owners, np.where(sign * normals > 1 - 1e-14, sign * points, -np.inf))
            ends[:] = np.where(wall >= furthest - 1e-14, sign * wall, ends)
        for ends in product((0.0, 1.0), repeat=self.width):
            inner = partition.frames[:, 0] + np.clip(ends, 1e-5, 1 - 1e-5) * partition.sizes
            corners = partition.frames[:, 0] + np.array(ends) * partition.sizes
            is_in = self.region.covers(self.physical(inner))[:, None]
            low, high = np.where(is_in, np.minimum(low, corners), low), np.where(is_in, np.maximum(high, corners), high)
        hull = np.stack([low, high], axis=1).clip(partition.frames[:, :1], partition.frames[:, 1:])
        is_kept = ~has_boundary | (hull[:, 1] - hull[:, 0] < 1e-4 * partition.sizes)
        return partition.framed(np.where(is_kept[:, None], partition.frames, hull))
