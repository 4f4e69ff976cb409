"""Where an unbounded problem lives: the centre and spread of each axis."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from pinnkit.geometry import TIME, Box, Domain, Points
from pinnkit.problem.binding import ProblemError, known_value
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.scan.known import KnownPart, quietly
from pinnkit.problem.scan.search import find_features
from pinnkit.problem.setting import Setting

_DEFAULT_SPREAD = 2.0
FAR_TAIL_STRETCH = 200.0
_SCAN_POINTS = 20_000
_DISTANCES = np.geomspace(1e-12, 1e12, 241)

Focus = tuple[np.ndarray, np.ndarray, list[int]]


def find_focus(domain: Domain, zone: Box | None, constraints: Sequence[Constraint]) -> Focus:
    """Before any function is called: each column's centre and spread, and the infinite columns with none stated.

    On a finite axis they are the midpoint and half the length; on a whole line, a normal law's mean and
    standard deviation; on a half-line, the finite end and an exponential law's mean. They come from
    the stated zone, else the observations, else the shapes in the domain.
    """
    low, high = domain.low, domain.high
    finite, line = np.isfinite(high - low), np.isinf(low) & np.isinf(high)
    centre = np.where(line, 0.0, np.where(np.isfinite(low), low, high))
    spread = np.where(finite, (high - low) / 2, _DEFAULT_SPREAD)
    centre[finite] += spread[finite]
    clouds = [c.readings.coordinates for c in constraints if c.readings]
    start, stop = domain.core
    shaped = ~finite & (start < stop)
    if shaped.any():  # a shape disturbs its surroundings about as far as it is wide
        centre[shaped & line] = ((start + stop) / 2)[shaped & line]
        spread[shaped] = (stop - start)[shaped].max()
    unstated = []
    for column in np.flatnonzero(~finite).tolist():
        stated = _zone_ends(domain, zone, column)
        observed = np.concatenate([np.empty(0), *(cloud[:, column] for cloud in clouds)])
        if len(stated):
            centre[column], spread[column] = _around(stated, 0.6 if line[column] else 0.9, line[column], centre[column])
        elif len(observed) and np.ptp(observed):
            centre[column], spread[column] = _around(observed, 1.1, line[column], centre[column])
        elif not shaped[column]:
            unstated.append(column)
    return centre, spread, unstated


def _around(values: np.ndarray, reach: float, is_line: bool, end: float) -> tuple[float, float]:
    return (values.mean(), reach * values.std()) if is_line else (end, reach * np.abs(values - end).mean())


def focus_on_data(problem: Setting, columns: list[int]) -> None:
    """Where nothing states a focus, fit it to the longest scale of the sources, coefficients and features."""
    if not columns:
        return
    domain, centre, spread = problem.domain, problem.centre, problem.spread
    finite, line = ~domain.is_endless, np.isinf(domain.low) & np.isinf(domain.high)
    sources = [_source_cloud(c, centre, spread, finite) for c in problem.constraints if not c.readings]
    is_forced = np.zeros_like(finite)
    for column in columns:
        if forced := [cloud[:, column] for cloud in sources if len(cloud) and np.ptp(cloud[:, column])]:
            # A solution reaches further than the source that drives it.
            centre[column], spread[column] = _around(np.concatenate(forced), 2.0, line[column], centre[column])
            is_forced[column] = True
    with quietly():
        known = KnownPart(problem)
        lengths = [max(_balancing_lengths(known, column), default=0.0) for column in columns]
    for column, length in zip(columns, lengths, strict=True):
        spread[column] = max(spread[column], length / 1.5) if is_forced[column] else 2 * length or spread[column]
    features = find_features(problem)
    for column in columns:
        if places := [feature.centres[0, column] for feature in features if np.isfinite(feature.widths[column])]:
            if line[column] and not is_forced[column]:
                centre[column] = np.median(places)
            spread[column] = max(spread[column], np.abs(places - centre[column]).max() / 2.5)


def levels_off(problem: Setting) -> bool:
    """Whether the sources and coefficients are no larger far out than near the centre."""
    far, known, rng = copy.copy(problem), KnownPart(problem), np.random.default_rng(0)
    far.tail_stretch = 10 * FAR_TAIL_STRETCH
    with quietly():
        for constraint in (c for c in problem.constraints if c.kind != "integral"):
            points = far.sample(512, rng, constraint.place)
            is_near = (np.abs(points.coordinates - problem.centre) < 5 * problem.spread).all(axis=1)
            for bound in constraint.functions if is_near.any() else ():
                try:
                    rows = known.sources(bound, points), known.coefficients(bound, points)
                except Exception:  # the function is not defined so far out
                    return False
                sizes = np.abs(np.concatenate(rows))
                if not (sizes.max(axis=1) <= 10 * sizes[:, is_near].max(axis=1)).all():
                    return False
    return True


def _balancing_lengths(known: KnownPart, column: int) -> Iterator[float]:
    """For each field in each equation, the length along a column past which its lowest derivatives outweigh the rest.

    Each derivative is sized as its coefficient over the lengths that it is taken along.
    """
    problem = known.problem
    endless = problem.domain.is_endless
    is_time = np.array(problem.axes.labels) == TIME
    outward = np.where(np.isinf(problem.domain.high), 1, -1)
    # Infinite space axes stretch together. Infinite time sets no length in space, nor the other way round.
    together = endless & (is_time == is_time[column])
    lengths = np.where(together, _DISTANCES[:, None], np.where(endless, np.inf, problem.spread / 1.5))
    offsets = np.where(np.arange(len(endless)) == column, _DISTANCES[:, None], 0.382 * problem.spread)
    points = Points.inside(problem.centre + outward * offsets)
    for bound in (bound for equation in problem.equations for bound in equation.functions):
        try:
            results = list(known.slopes(bound, points))
        except Exception:  # as for the sources, the distances reach far past where the function has to be defined
            continue
        for slopes in results:
            sizes: dict[str, np.ndarray] = {}  # by field, order along the column, and distance
            for quantity, slope in slopes.items():
                if max(quantity.columns, default=0) >= len(endless):
                    continue
                for index, own in enumerate(quantity.partials):
                    size = np.abs(slope[:, index] if slope.ndim > 1 else slope) / lengths[:, list(own)].prod(axis=1)
                    by_order = sizes.setdefault(quantity.owner, np.zeros((5, len(_DISTANCES))))
                    by_order[together[list(own)].sum()] += np.nan_to_num(size)
            for by_order in sizes.values():
                lowest, *higher = np.vstack([by_order[by_order.any(axis=1)], 0 * _DISTANCES])
                ratios = np.nan_to_num(lowest / sum(higher, 0 * lowest))
                # A ratio that stays level, as in u″ + u′/r, sets no length.
                if ratios[0] < 0.1 and ratios.max() > 10:
                    yield float(_DISTANCES[(ratios > 0.99).argmax()])


def _zone_ends(domain: Domain, zone: Box | None, column: int) -> np.ndarray:
    if zone is None:
        return np.empty(0)
    if not isinstance(zone, Box) or not zone.is_bounded or not set(zone.axes.labels) <= set(domain.axes.labels):
        raise ProblemError(f"zone= needs a finite Box on axes of the domain {domain}; got {zone!r}.")
    is_column = np.array(zone.axes.labels) == domain.axes.labels[column]
    return np.r_[zone.low[is_column], zone.high[is_column]]


def _source_cloud(constraint: Constraint, centre: np.ndarray, spread: np.ndarray, finite: np.ndarray) -> np.ndarray:
    """Points drawn in proportion to the residual of zero fields less its far value, or none if it has no such."""
    rng = np.random.default_rng(0)

    def draw(count: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        # Distances from the centre are log-uniform over twelve decades, so any unit of length is found.
        shape = (count, len(low))
        distance = 10 ** (rng.uniform(-6, 6, (count, 1)) + rng.uniform(-1, 0, shape))
        sign = np.where(np.isinf(low) & np.isinf(high), rng.choice([-1, 1], shape), np.where(np.isinf(low), -1, 1))
        spanned = np.where(finite, centre + spread * rng.uniform(-1, 1, shape), centre + sign * distance)
        spanned = np.where(low < high, spanned, low).clip(low, high)
        return np.where(low > high, rng.random(shape), spanned) if (low > high).any() else spanned

    points = constraint.place.sample(_SCAN_POINTS, draw)
    points = points[np.isfinite(points.coordinates).all(axis=1)]
    offsets = np.abs(points.coordinates - centre)[:, ~finite]
    if len(points) < 100 or not offsets.any():
        return np.empty((0, len(centre)))
    try:
        residuals = _residual_of_zero(constraint, points)
    except Exception:  # the scan reaches far past where the user's function has to be defined
        return np.empty((0, len(centre)))
    far = offsets.max(axis=1) > 1e4
    ambient = np.median(residuals[:, far], axis=1, keepdims=True) if far.any() else 0.0
    size = (np.abs(residuals - ambient) - 1e-12 * np.abs(ambient)).clip(0).max(axis=0)
    densities = size * np.where(offsets > 0, offsets, 1).prod(axis=1)
    if not densities.any() or densities[far].sum() > 0.01 * densities.sum():
        return np.empty((0, len(centre)))
    # Squaring the source keeps a slowly decaying tail from setting the spread.
    weights = densities * size / size.max()
    return points.coordinates[rng.choice(len(points), 1000, p=weights / weights.sum())]


def _residual_of_zero(constraint: Constraint, points: Points) -> np.ndarray:
    values = {}
    for quantity in constraint.quantities:
        shape = quantity.shape(len(points))
        array = known_value(quantity, constraint.names, points) if quantity.is_known else np.zeros(shape)
        values[quantity] = torch.from_numpy(array + (quantity.kind == "constant"))
    with torch.device("cpu"), np.errstate(all="ignore"):
        residuals = constraint.residuals(values, torch.from_numpy(constraint.data(points)))
    return residuals.nan_to_num(0, 0, 0).numpy()
