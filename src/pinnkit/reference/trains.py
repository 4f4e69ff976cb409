"""The rest of a long train of jumps or peaks, of which the scan lists only the strongest.

A grid that is cut for some doses would step over all the others.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pinnkit.geometry.places import Points
from pinnkit.problem.scan.feature import SHARP, Feature
from pinnkit.reference.pointwise import Pointwise, nothing_given
from pinnkit.reference.statement import Statement

_MANY = 12  # a shorter list of one kind has not been cut off
_MOST_SAMPLES = 2**22
_HALVINGS = 50

Signal = Callable[[np.ndarray], np.ndarray]


def completed(statement: Statement, features: Sequence[Feature]) -> tuple[list[Feature], Feature | None]:
    """The features with the rest of their trains, and one from a train that is too fine to follow, if any is."""
    trains: dict[tuple[str, int], list[Feature]] = {}
    lengths = statement.problem.domain.high - statement.problem.domain.low
    for feature in features:
        if feature.kind in ("jump", "peak") and len(feature.centres) == 1:
            trains.setdefault((feature.term, int((feature.widths / lengths).argmin())), []).append(feature)
    result, too_fine = list(features), None
    for (_, column), train in trains.items():
        jumps, peaks = ([feature for feature in train if feature.kind == kind] for kind in ("jump", "peak"))
        if max(len(jumps), len(peaks)) < _MANY:
            continue
        gaps = np.diff(np.unique([jump.centres[0, column] for jump in jumps]))
        widths = [*gaps[gaps > 8 * SHARP * lengths[column]] / 2, *(p.widths[column] for p in peaks)]
        if (count := 4 * lengths[column] / min(widths, default=lengths[column])) > _MOST_SAMPLES:
            too_fine = train[0]
            continue
        x = statement.problem.domain.low[column] + lengths[column] * (np.arange(int(count)) + 0.5) / int(count)
        found = [*jumps, *(_jumps(statement, jumps[0], column, x) if jumps else ())]
        result += found[len(jumps) :]
        if peaks:
            result += _peaks(statement, peaks, found, column, x)
    return result, too_fine


def _signal(statement: Statement, feature: Feature, column: int) -> Signal:
    """The residuals of a feature's term on the line through it, for fields that stand still, as `(rows, N)`."""
    constraints = [c for c in statement.problem.constraints if c.name == feature.term]

    def signal(x: np.ndarray) -> np.ndarray:
        coordinates = np.repeat(feature.centres[:1], len(x), axis=0)
        coordinates[:, column] = x
        rows = []
        for constraint in constraints:
            function = Pointwise(constraint, Points(coordinates, np.ones_like(coordinates)), statement.fields)
            levels = [
                statement.typical[statement.fields.index(d.owner)] * (not any(d.orders)) for d in function.derivatives
            ]
            # Stirred from rest by unrelated fractions, so that no coefficient drops out.
            values = [np.full(len(x), level + 0.1 + 0.618 * i % 1) for i, level in enumerate(levels)]
            rows.append(function.residuals(values, nothing_given))
        return np.nan_to_num(np.concatenate(rows), posinf=0, neginf=0)

    return signal


def _moved(feature: Feature, column: int, places: np.ndarray) -> Iterator[Feature]:
    for place in places:
        yield replace(feature, centres=np.where(np.arange(len(feature.widths)) == column, place, feature.centres))


def _jumps(statement: Statement, example: Feature, column: int, x: np.ndarray) -> Iterator[Feature]:
    """Bisects each change that stands out from a neighbour's. That of a jump stays as the interval shrinks."""
    signal = _signal(statement, example, column)
    values = signal(x)
    ranges = np.ptp(values, axis=1, keepdims=True) + 1e-6 * np.abs(values).max(axis=1, keepdims=True) + 1e-300

    def distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (np.abs(a - b) / ranges).max(axis=0)

    changes = distance(values[:, 1:], values[:, :-1])
    padded = np.pad(changes, 1)
    if not len(index := np.flatnonzero(changes > 1e-6 + 2 * np.minimum(padded[:-2], padded[2:]))):
        return
    low, high, below, above = x[index], x[index + 1], values[:, index], values[:, index + 1]
    for _ in range(_HALVINGS):
        at = signal(middle := (low + high) / 2)
        is_left = distance(below, at) > distance(at, above)
        low, below = np.where(is_left, low, middle), np.where(is_left, below, at)
        high, above = np.where(is_left, middle, high), np.where(is_left, at, above)
    yield from _moved(example, column, high[distance(below, above) > changes[index] / 4])


def _peaks(
    statement: Statement, peaks: list[Feature], jumps: list[Feature], column: int, x: np.ndarray
) -> Iterator[Feature]:
    """Where the data bend as sharply as at the listed peaks, apart from those and from the jumps."""
    from scipy.ndimage import maximum_filter1d  # a slow import

    example = min(peaks, key=lambda peak: peak.widths[column])
    reach = 2 * int(4 * example.widths[column] / (x[1] - x[0])) + 1
    values = _signal(statement, example, column)(x)
    bends = np.pad((np.abs(np.diff(values, 2)) / (np.ptp(values, axis=1, keepdims=True) + 1e-300)).max(axis=0), 1)
    sharpest, is_known = maximum_filter1d(bends, reach), np.zeros(len(x), dtype=bool)
    listed = np.searchsorted(x, [feature.centres[0, column] for feature in (*peaks, *jumps)]).clip(max=len(x) - 1)
    is_known[listed] = True
    is_new = (bends == sharpest) & (bends > 0.03 * np.median(sharpest[listed[: len(peaks)]]))
    yield from _moved(example, column, x[is_new & ~maximum_filter1d(is_known, reach)])
