"""Telling what a function does at a candidate point: how wide a feature is there, and of what kind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pinnkit.problem.scan.candidates import SEED_LINES, unresolved
from pinnkit.problem.scan.feature import SHARP, Feature, Kind
from pinnkit.problem.scan.signals import EDGE, Signals

# Half-widths, as shares of an axis. A feature is narrow below the first, and extends along an axis above the second.
NARROW, _WIDE = 1 / 30, 1 / 7
_SCALES = 2.0 ** -np.arange(2, 35)
_STENCIL = np.array([-1, -0.45, 0, 0.55, 1])
_LEAST_STRENGTH = 1e-6
# Of one function, along one column and along several.
_MOST_PEAKS = 300, 48


def _placed(points: np.ndarray, column: int, offsets: np.ndarray) -> np.ndarray:
    units = np.repeat(points, offsets[0].size, axis=0)
    units[:, column] += offsets.ravel()
    return units.clip(EDGE, 1 - EDGE)


def _is_past(signals: Signals, points: np.ndarray, column: int, offsets: np.ndarray) -> np.ndarray:
    """Which of `(points, scales, nodes)` offsets pass an end of the chart, or of one of an outline's curves."""
    is_past = np.abs(points[:, column, None, None] + offsets - 0.5) > 0.5 - EDGE
    if signals.is_plain[signals.columns[column]]:
        nodes = signals.points(_placed(points, column, offsets))[0]
        for vectors in (own.reshape(*offsets.shape, -1) for own in (nodes.coordinates, nodes.normals)):
            rates = np.linalg.norm(vectors - vectors[:, :, 2:3], axis=-1) / np.abs(offsets).clip(1e-300)
            is_past |= rates > 1.5 * np.quantile(rates[:, 10:, ::4], 0.4, axis=(1, 2), keepdims=True) + 1e-3
    return is_past


def _roughness(signals: Signals, points: np.ndarray, column: int) -> np.ndarray:
    """`(3, signals, points, scales)`, on a stencil of each half-width: how far each signal is from a parabola; the
    lesser of its changes to the two sides; and the same beyond the parabola of a stencil sixteen times finer.

    A node that would pass an end is turned back.
    """
    offsets = np.broadcast_to(signals.spans[column] * _SCALES[:, None] * _STENCIL, (len(points), len(_SCALES), 5))
    offsets = np.where(_is_past(signals, points, column, offsets), -0.8 * offsets, offsets)
    values = signals(_placed(points, column, offsets)).reshape(-1, *offsets.shape)
    values = np.where(np.isinf(values) | _is_past(signals, points, column, offsets), np.nan, values)
    sizes = []
    for nodes in ([0, 1, 2, 3], [1, 2, 3, 4]):  # third divided differences, with weights that sum to one in size
        at, own = offsets[..., nodes], values[..., nodes]
        weights = 1 / np.prod([at - np.roll(at, shift, axis=-1) for shift in (1, 2, 3)], axis=0)
        weights /= np.abs(weights).sum(axis=-1, keepdims=True)
        sizes.append(np.abs((weights * own).sum(axis=-1)) - 1e-14 * np.abs(own).max(axis=-1))
    reach, changes = offsets[..., ::4], values[..., ::4] - values[..., 2:3]
    near, slopes = np.roll(reach, -4, axis=-2), np.roll(changes / reach, -4, axis=-2)
    trend = reach * (slopes[..., :1] + np.diff(slopes) / np.diff(near) * (reach - near[..., :1]))
    return np.nan_to_num([np.fmax(*sizes), *np.abs([changes, changes - trend]).min(axis=-1)]).clip(0)


@dataclass(frozen=True)
class _Spot:
    """`widths` are shares of the signals' spans: zero across a jump or kink, and infinite where nothing is narrow."""

    point: np.ndarray
    widths: np.ndarray
    kind: Kind
    strength: float
    rank: float
    peak: "_Spot | None" = None  # of which a kink is the tip


def _spots(signals: Signals, points: np.ndarray, seeds: np.ndarray) -> list[_Spot | None]:
    both, columns = np.concatenate([seeds, points]), range(points.shape[1])
    measures = np.stack([_roughness(signals, both, column) for column in columns], axis=3)
    # What is as rough at ordinary points, as waves are, is no feature. Rounding there shows at the finest scale.
    measures[0] *= measures[0] > 1e4 * measures[0, :, : len(seeds), :, -1:].max(axis=(1, 2), keepdims=True)
    measures[0] *= measures[0] > 10 * np.quantile(measures[0, :, : len(seeds)], 0.75, axis=1, keepdims=True)
    measures, sizes = measures[:, :, len(seeds) :], measures[0, :, len(seeds) :]
    background = np.ptp(np.quantile(np.nan_to_num(signals(seeds)), [0.2, 0.8], axis=1), axis=0)
    units = np.maximum(background, 1e-6 * sizes.max(axis=(1, 2, 3))).clip(1e-300)
    strengths = sizes[..., _SCALES < NARROW].max(axis=(2, 3)) / units[:, None]
    spots: list[_Spot | None] = [None] * len(points)
    # Along a solution the signal is a residual, whose own wiggles are as large as its background.
    least = 10 if signals.known.follows_fields else _LEAST_STRENGTH
    for index in np.flatnonzero(strengths.max(axis=0) > least).tolist():
        signal = strengths[:, index].argmax()
        spots[index] = _spot(points[index], *measures[:, signal, index] / units[signal])
    return spots


def _spot(point: np.ndarray, sizes: np.ndarray, sides: np.ndarray, steps: np.ndarray) -> _Spot | None:
    """From one signal's roughness by column and scale. That falls as h³ within a feature's width, as h across a kink,
    and not at all across a jump. Roughness over h^1.5 is thus greatest at the width.
    """
    strength, last = sizes[:, _SCALES < NARROW].max(), len(_SCALES) - 1
    counts = sizes > max(_LEAST_STRENGTH, 1e-5 * strength)  # below that is rounding, unless a kink leads down to it
    falls_slowly = (sizes[:, 1:] > sizes[:, :-1] / 3.5) & (sizes[:, 1:] < sizes[:, :-1] / 1.3)
    for scale in range(1, last + 1):
        counts[:, scale] |= counts[:, scale - 1] & falls_slowly[:, scale - 1]
    sizes = sizes * counts * (sizes.max(axis=1, keepdims=True) > 1e-3 * strength)
    scales = (sizes / _SCALES**1.5).argmax(axis=1)
    widths = np.where(sizes.any(axis=1), _SCALES[scales], np.inf)

    def at(values: np.ndarray, doublings: int) -> np.ndarray:
        return values[np.arange(len(scales)), (scales - doublings).clip(0, last)]

    # Where all is smooth up to a sudden change, the point is either within a pulse or merely beside a jump or kink.
    is_sudden = (widths < NARROW) & (at(sizes, -2) < 1e-3 * at(sizes, 0))
    is_enclosed = (at(steps, 2) > 0.3 * at(sizes, 0)) & (at(sizes, 3) < 1.5 * at(sizes, 2))
    if widths.min() >= NARROW or (is_sudden & ~is_enclosed).any():
        return None
    is_sharp = widths < SHARP
    is_jump = (sizes[is_sharp, -3] > 1e-2 * sizes[is_sharp, -13]).any()
    kind: Kind = "peak" if not is_sharp.any() else "jump" if is_jump else "kink"
    rank = _peak_rank(sizes, sides) if kind == "peak" else strength
    spot = _Spot(point, np.where(is_sharp, 0, np.where(widths > _WIDE, np.inf, widths)), kind, strength, rank)
    # Past the foot of a narrow hat, the roughness at its tip stops growing.
    scales = np.where(is_sharp, (sizes / _SCALES**0.5).argmax(axis=1), scales)
    if kind == "kink" and ((_SCALES[scales] < NARROW) & (at(sides, 0) > at(sizes, 0)))[is_sharp].all():
        feet = np.where(is_sharp, _SCALES[scales], spot.widths)
        return replace(spot, peak=_Spot(point, feet, "peak", strength, _peak_rank(sizes, sides)))
    return spot


def _peak_rank(sizes: np.ndarray, sides: np.ndarray) -> float:
    """The middle of a peak differs most, and soonest, from both of its sides."""
    return float((sides * (sizes > 0) / _SCALES**0.3).max(axis=1).sum())


def _confirmed(signals: Signals, spots: list[_Spot], seeds: np.ndarray) -> list[_Spot]:
    """Without the tangents and flanks of other features, which only seem to extend along a column."""
    long = [spot for spot in spots if np.isinf(spot.widths).any()]
    if not long:
        return spots
    steps = 0.02 * signals.spans * np.isinf(np.stack([spot.widths for spot in long]))
    shifted = np.array([spot.point for spot in long]) + np.array([-1, 1])[:, None, None] * steps
    beside = _spots(signals, shifted.clip(EDGE, 1 - EDGE).reshape(-1, len(signals.spans)), seeds)
    false = {
        id(spot)
        for spot, *others in zip(long, beside, beside[len(long) :], strict=False)
        if not any(other and other.kind == spot.kind and other.strength > 0.1 * spot.strength for other in others)
    }
    return [spot for spot in spots if id(spot) not in false]


def _islands(signals: Signals, spots: list[_Spot]) -> list[_Spot]:
    """A peak for each break around which a wider shell is calm: it bounds a small patch, of whatever shape."""
    spots = sorted((spot for spot in spots if (spot.widths == 0).sum() > 1), key=lambda spot: -spot.rank)[:96]
    if not spots:
        return []
    points, radii = np.array([spot.point for spot in spots]), _SCALES[_SCALES < 3 * NARROW][:21][::-1]
    directions = np.random.default_rng(0).normal(size=(8, points.shape[1]))
    directions = np.r_[directions, -directions] / np.linalg.norm(np.r_[directions, directions], axis=1, keepdims=True)
    shells = points[:, None, None] + radii[:, None, None] * directions * signals.spans
    values = signals(shells.clip(EDGE, 1 - EDGE).reshape(-1, points.shape[1])).reshape(-1, *shells.shape[:-1])
    ranges = np.nan_to_num(np.ptp(values, axis=-1))
    is_calm = (ranges < 0.1 * np.maximum.accumulate(ranges, axis=-1)).any(axis=0)
    return [
        _Spot(spot.point, np.full(len(spot.point), radii[calm.argmax()] / 3), "peak", spot.strength, 0.0)
        for spot, calm in zip(spots, is_calm, strict=True)
        if calm.any()
    ]


def _is_in_place(signals: Signals, spot: _Spot) -> bool:
    """Whether the place reaches a spot, or the line or plane that it extends along."""
    units = signals.rng.random((64, len(signals.free)))
    held = np.isin(signals.free, signals.columns[np.isfinite(spot.widths)])
    reach = (spot.widths * signals.spans)[np.isfinite(spot.widths)] + 1e-7
    units[:, held] = (spot.point[np.isfinite(spot.widths)] + reach * (2 * units[:, held] - 1)).clip(EDGE, 1 - EDGE)
    return bool(signals.chart.carry(signals.block(units, signals.free))[1].any())


def _are_repeats(offsets: np.ndarray, widths: np.ndarray, strengths: np.ndarray, spot: _Spot) -> np.ndarray:
    """Which of some spots are the same as a stronger one, or its flanks. `offsets` are in shares of the spans."""
    gaps = np.abs(offsets)
    if spot.kind != "peak":
        return np.asarray(((gaps <= 2 * spot.widths + SHARP) & ((widths == 0) == (spot.widths == 0))).all(axis=1))
    is_near = (gaps <= 4 * np.maximum(widths, spot.widths)).all(axis=1)
    is_no_finer = (widths >= spot.widths / 4).all(axis=1) | (strengths < 0.05 * spot.strength)
    is_as_long = (np.isinf(spot.widths) >= np.isinf(widths)).all(axis=1) | (strengths < spot.strength / 2)
    return np.asarray(is_near & is_no_finer & is_as_long)


def _feature(signals: Signals, term: str, spots: list[_Spot], share: float = 0.0, across: int = 0) -> Feature:
    """In the problem's coordinates."""
    first, units = spots[0], np.array([spot.point for spot in spots])
    centres = signals.points(units)[0].coordinates
    widths, is_sharp = np.full(centres.shape[1], np.inf), np.zeros(centres.shape[1], dtype=bool)
    for index, column in enumerate(signals.columns.tolist()):
        if np.isfinite(width := np.median([spot.widths[index] for spot in spots])):
            step = 1e-7 * (np.arange(len(first.point)) == index) * (1 if first.point[index] < 0.5 else -1)
            ends = signals.points(first.point + [0 * step, step])[0].coordinates
            speed = np.linalg.norm(ends[1] - ends[0]) / 1e-7
            moved = signals.moves[column]
            is_sharp[moved] |= width == 0
            widths[moved] = np.minimum(widths[moved], max(width, SHARP) * signals.spans[index] * speed)
    what = {"peak": "has a narrow feature", "jump": "jumps", "kink": "has a kink"}[first.kind]
    labels, pinned = signals.problem.axes.labels, signals.moves[signals.free].sum(axis=0) == 0
    crossed = int(signals.columns[across])
    return Feature(term, first.kind, centres, widths, is_sharp, labels, f"{term!r} {what}", pinned, share, crossed)


def _distinct(signals: Signals, spots: list[_Spot], most: int) -> list[_Spot]:
    spots, kept = sorted(spots, key=lambda spot: -spot.rank), list[_Spot]()
    points, widths = np.array([spot.point for spot in spots]), np.array([spot.widths for spot in spots])
    strengths, is_repeat = np.array([spot.strength for spot in spots]), np.zeros(len(spots), dtype=bool)
    for index, spot in enumerate(spots):
        if len(kept) < most and not is_repeat[index] and _is_in_place(signals, spot):
            kept.append(spot)
            is_repeat |= _are_repeats((points - spot.point) / signals.spans, widths, strengths, spot)
    return kept


def features_at(signals: Signals, term: str, points: np.ndarray, seeds: np.ndarray) -> Iterator[Feature]:
    """The features at some candidates. Those that lines from the random `seeds` have met are sheets, not points."""
    points = unresolved(signals, points[np.sort(np.unique(points.round(11), axis=0, return_index=True)[1])])
    spots = _confirmed(signals, list(filter(None, _spots(signals, points, seeds))), seeds) if len(points) else []
    spots += [spot.peak for spot in spots if spot.peak]
    most = _MOST_PEAKS[points.shape[1] > 1]
    peaks = _distinct(signals, [spot for spot in spots if spot.kind == "peak"], most)
    sheets: dict[int, list[_Spot]] = {}
    for spot in (spot for spot in peaks if (spot.widths < NARROW).sum() > 1):
        moved = np.abs(spot.point - seeds) > 1e-7
        if (moved.sum(axis=1) == 1).any():
            sheets.setdefault(int(moved[moved.sum(axis=1).argmin()].argmax()), []).append(spot)
    # A line or two may meet a small feature by chance.
    sheets = {across: own for across, own in sheets.items() if len(own) > 2}
    for across, own in sheets.items():
        yield _feature(signals, term, own, 1 / SEED_LINES / len(sheets), across)
    if not sheets:  # along which every point looks like an island
        peaks = _distinct(signals, peaks + _islands(signals, spots), most)
    strongest = max((own[0].strength for own in sheets.values()), default=0.0)
    yield from (
        replace(_feature(signals, term, [spot]), has_unlisted=len(peaks) == most)
        for spot in peaks
        if (spot.widths < NARROW).sum() == 1 or spot.strength > 2 * strongest
    )
    for kind in ("jump", "kink"):
        own = _distinct(signals, [spot for spot in spots if spot.kind == kind], 3 * most)
        oblique = [spot for spot in own if (spot.widths == 0).sum() > 1]
        if len(oblique) > 2:
            yield _feature(signals, term, oblique[:32])
        yield from (_feature(signals, term, [spot]) for spot in own if len(oblique) <= 2 or np.isinf(spot.widths).any())
