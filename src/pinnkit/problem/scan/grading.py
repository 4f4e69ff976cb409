"""Extra points around features, in nested zones, with the weights that keep a mean over all points true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pinnkit.geometry import Chart, Place, Points
from pinnkit.problem.scan.feature import Feature
from pinnkit.problem.setting import Setting
from pinnkit.sampling.drawing import unit_points

# As shares of a column's spread: the zone that is enough around a jump, a kink or a corner, and the largest zone.
_SHARP_ZONE, _LARGEST_ZONE = 2e-3, 0.3
_GROWTH = 4.0
_FEWEST_IN_ZONE = 6
_MOST_ZONES = 256


def core(problem: Setting, feature: Feature) -> np.ndarray:
    """The half-widths of the smallest box to resolve. A condition's feature reaches as far into the domain."""
    shares = feature.widths / problem.spread
    shares = np.where(feature.is_sharp, _SHARP_ZONE, shares)
    return problem.spread * np.where(feature.pinned, shares.min(), shares)


def local_lengths(problem: Setting, features: Sequence[Feature], coordinates: np.ndarray) -> np.ndarray:
    """At each point, over what share of each column's spread the data nearby may vary."""
    lengths = np.ones_like(coordinates)
    for feature in features:
        shares = core(problem, feature) / problem.spread
        narrow = np.isfinite(shares)
        for centre in feature.centres:
            growth = (np.abs(coordinates - centre) / problem.spread / shares)[:, narrow].max(axis=1, keepdims=True)
            lengths = np.fmin(lengths, shares * np.fmax(growth, 1))
    return lengths


@dataclass(frozen=True)
class _Zone:
    """The part of a place within `halves` of a centre. `blocks` of `chart` cover it, and hold `mass` of the place."""

    centre: np.ndarray
    halves: np.ndarray
    chart: Chart
    blocks: np.ndarray  # (count, 2, columns), all of one size
    mass: float

    def holds(self, coordinates: np.ndarray) -> np.ndarray:
        return np.asarray((np.abs(coordinates - self.centre) <= self.halves * (1 + 1e-6)).all(axis=1))


def _is_among(zone: _Zone, boxes: np.ndarray) -> bool:
    centres, halves = boxes[:, 0], boxes[:, 1]
    is_alike = (halves <= 2 * zone.halves) & (zone.halves <= 2 * halves)
    return bool((is_alike & (np.abs(centres - zone.centre) <= zone.halves / 2)).all(axis=1).any())


class Grading:
    """The zones that some features have on a place."""

    def __init__(self, problem: Setting, features: Sequence[Feature], place: Place) -> None:
        self.problem, self.zones = problem, list[_Zone]()
        charts = place.own_charts if place.dimension else []
        sizes = np.array([chart.size if place.by_size and np.isfinite(chart.size) else 1.0 for chart in charts])
        accepted = sizes @ [self._acceptance(chart) if features else 1.0 for chart in charts]
        levels = max(1, _MOST_ZONES // max(len(features), 1))
        for chart, size in zip(charts, sizes, strict=True):
            boxes = np.empty((0, 2, problem.axes.width))  # the centres and halves of the chart's zones
            for feature in sorted(features, key=lambda feature: feature.kind != "peak"):
                zones = list(self._zones(feature, chart, size / accepted))
                for zone in zones if feature.share else zones[-levels:]:
                    if (len(self.zones) < _MOST_ZONES or feature.kind == "peak") and not _is_among(zone, boxes):
                        self.zones.append(zone)
                        boxes = np.concatenate([boxes, [[zone.centre, zone.halves]]])

    def _acceptance(self, chart: Chart) -> float:
        if chart.acceptance == 1:
            return 1.0
        unit = unit_points("sobol", 1024, len(chart.low), np.random.default_rng(0))
        return max(chart.carry(self._spanned(np.sort([[chart.low, chart.high]], axis=1), unit))[1].mean(), 1e-3)

    def _zones(self, feature: Feature, chart: Chart, mass: float) -> Iterator[_Zone]:
        spread, smallest = self.problem.spread, core(self.problem, feature)
        if feature.share:  # only the lines that met a sheet are known to cross it
            line = np.where(np.arange(len(spread)) == feature.across, 2 * smallest, 0.0)
            for centre in feature.centres if (chart.low <= chart.high).all() else ():
                yield from self._zone(centre, line, chart, np.array([[chart.low, chart.high]]), mass * feature.share)
            return
        count = int(np.log(_LARGEST_ZONE / (smallest / spread).min()) / np.log(_GROWTH)) + 1
        blocks = np.sort([[chart.low, chart.high]], axis=1)
        for level in reversed(range(count if len(feature.centres) == 1 else 0)):
            halves = smallest * _GROWTH**level
            if (chart.low > chart.high).any():
                blocks = _nearest_blocks(chart, blocks, feature.centres[0], halves)
            yield from self._zone(feature.centres[0], halves, chart, blocks, mass)

    def _zone(
        self, centre: np.ndarray, halves: np.ndarray, chart: Chart, blocks: np.ndarray, mass: float
    ) -> Iterator[_Zone]:
        is_coordinate, is_flat = chart.low < chart.high, chart.low == chart.high
        low, high = np.maximum(chart.low, centre - halves), np.minimum(chart.high, centre + halves)
        is_off = is_flat & (low > high) & (chart.low <= chart.high).all()
        if is_off.any() or (is_coordinate & (low > high)).any() or not len(blocks):
            return
        blocks = np.where(is_coordinate, [low, high], blocks)
        shares = np.diff(self._unit(blocks[0]), axis=0)[0]
        whole = np.diff(self._unit(np.sort([chart.low, chart.high], axis=0)), axis=0)[0]
        varies = ~is_flat & (halves > 0)
        if (mass := mass * len(blocks) * float((shares[varies] / whole[varies]).prod())) > 0:
            yield _Zone(centre, halves, chart, blocks, mass)

    def _unit(self, block: np.ndarray) -> np.ndarray:
        """Numbers in which ordinary points are about evenly spread."""
        problem = self.problem
        endless = problem.domain.is_endless
        return np.where(endless, np.arctan((block - problem.centre) / problem.spread), block)

    def _spanned(self, blocks: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """Points in some blocks, which take turns."""
        problem, ends = self.problem, self._unit(blocks)[np.arange(len(unit)) % len(blocks)]
        values = ends[:, 0] + unit * (ends[:, 1] - ends[:, 0])
        values = np.where(problem.domain.is_endless, problem.centre + problem.spread * np.tan(values), values)
        return np.where(blocks[0, 0] == blocks[0, 1], blocks[0, 0], values)

    def _in_use(self, ordinary: int) -> tuple[list[_Zone], int]:
        """The zones that `ordinary` points leave too bare, and how many points each gets."""
        count = int(np.clip(ordinary / max(len(self.zones), 1), _FEWEST_IN_ZONE, max(ordinary / 8, _FEWEST_IN_ZONE)))
        return [zone for zone in self.zones if ordinary * zone.mass < count], count

    def extra(self, ordinary: int, rng: np.random.Generator) -> list[Points]:
        """The points to add to `ordinary` ones."""
        zones, count = self._in_use(ordinary)
        unit, parts = unit_points("sobol", count, self.problem.axes.width, rng) if zones else np.empty(0), []
        for zone in zones:
            points, kept = zone.chart.carry(self._spanned(zone.blocks, (unit + rng.random(unit.shape[1])) % 1))
            parts.append(points[kept & zone.holds(points.coordinates)])
        return parts

    def weights(self, ordinary: int, coordinates: np.ndarray) -> np.ndarray:
        """What a point stands for, where an ordinary one away from all zones stands for one."""
        zones, count = self._in_use(ordinary)
        density = np.ones(len(coordinates))
        for zone in zones:
            density += zone.holds(coordinates) * (count / ordinary / zone.mass)
        return 1 / density


def _nearest_blocks(chart: Chart, blocks: np.ndarray, centre: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Of a curved chart's blocks, the smaller ones that come within `halves` of a centre."""
    if not len(blocks):
        return blocks
    is_plain, width = chart.low > chart.high, len(centre)
    is_whole = (blocks[0, 1] - blocks[0, 0])[is_plain].min() == 1
    cuts = 2 ** max(1, int(np.log2(2**15 if is_whole else 2**11 / len(blocks)) / is_plain.sum()))
    size = np.where(is_plain, (blocks[0, 1] - blocks[0, 0]) / cuts, 0)
    steps = np.zeros((cuts ** is_plain.sum(), width))
    steps[:, is_plain] = np.indices([cuts] * is_plain.sum()).reshape(is_plain.sum(), -1).T
    lows = (np.where(is_plain, blocks[:, 0], centre.clip(*blocks[0]))[:, None] + steps * size).reshape(-1, width)
    distances = (np.abs(chart.carry(lows + size / 2)[0].coordinates - centre) / halves).max(axis=1)
    lows = lows[distances < 1.5]
    while len(lows) > 16:  # neighbours merge, so that a zone's few points can reach every block
        size = 2 * size
        lows = np.unique(np.where(is_plain, np.floor(lows / size.clip(1e-300) + 1e-6) * size, lows), axis=0)
    ends = np.stack([lows, (lows + size).clip(max=np.where(is_plain, 1, np.inf))], axis=1)
    return np.where(is_plain, ends, blocks[0])
