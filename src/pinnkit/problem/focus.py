"""Where an unbounded problem lives: the centre and spread of each axis."""

from collections.abc import Sequence

import numpy as np
import torch

from pinnkit.geometry.box import Box
from pinnkit.geometry.domain import Domain
from pinnkit.geometry.places import Points
from pinnkit.problem.binding import ProblemError, known_value
from pinnkit.problem.constraints import Constraint

_DEFAULT_SPREAD = 2.0
_SCAN_POINTS = 20_000


def find_focus(
    domain: Domain, zone: Box | None, constraints: Sequence[Constraint], *, scan_sources: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The centre and spread of each column.

    On a finite axis they are the midpoint and half the length; on a whole line, a normal law's mean and
    standard deviation; on a half-line, the finite end and an exponential law's mean. They come from
    the stated zone, else the observations, else the shapes in the domain, else the sources.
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
    if scan_sources and not (finite | shaped).all():
        sources = [_source_cloud(c, centre, spread, finite) for c in constraints if not c.readings]
    else:
        sources = []
    for column in np.flatnonzero(~finite).tolist():
        stated = _zone_ends(domain, zone, column)
        observed = np.concatenate([np.empty(0), *(cloud[:, column] for cloud in clouds)])
        forced = np.concatenate([np.empty(0), *(s[:, column] for s in sources if len(s) and np.ptp(s[:, column]))])
        forced = forced[:0] if shaped[column] else forced
        # A solution reaches further than the source that drives it.
        for values, reach in ((stated, 0.6), (observed, 1.1), (forced, 2.0)):
            if len(values) > 1 and np.ptp(values):
                if line[column]:
                    centre[column], spread[column] = values.mean(), reach * values.std()
                else:
                    spread[column] = reach * np.abs(values - centre[column]).mean() * (1.5 if values is stated else 1)
                break
    return centre, spread


def _zone_ends(domain: Domain, zone: Box | None, column: int) -> np.ndarray:
    if zone is None:
        return np.empty(0)
    if not isinstance(zone, Box) or not zone.is_bounded or not set(zone.axes.labels) <= set(domain.axes.labels):
        raise ProblemError(f"zone= needs a finite Box on axes of the domain {domain}; got {zone!r}.")
    if (label := domain.axes.labels[column]) not in zone.axes.labels:
        return np.empty(0)
    index = zone.axes.labels.index(label)
    return np.array([zone.low[index], zone.high[index]])


def _source_cloud(constraint: Constraint, centre: np.ndarray, spread: np.ndarray, finite: np.ndarray) -> np.ndarray:
    """Points drawn in proportion to the residual of zero fields, or none if that does not die away."""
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
        size = _residual_of_zero(constraint, points)
    except Exception:  # the scan reaches far past where the user's function has to be defined
        return np.empty((0, len(centre)))
    densities = size * np.where(offsets > 0, offsets, 1).prod(axis=1)
    far = offsets.max(axis=1) > 1e4
    if not densities.any() or densities[far].sum() > 0.01 * densities.sum():
        return np.empty((0, len(centre)))
    # Squaring the source keeps a slowly decaying tail from setting the spread.
    weights = densities * size / size.max()
    return points.coordinates[rng.choice(len(points), 1000, p=weights / weights.sum())]


def _residual_of_zero(constraint: Constraint, points: Points) -> np.ndarray:
    values = {}
    for quantity in constraint.quantities:
        shape = (len(points), len(quantity.columns)) if quantity.kind == "gradient" else (len(points),)
        array = known_value(quantity, constraint.names, points) if quantity.is_known else np.zeros(shape)
        values[quantity] = torch.from_numpy(array + (quantity.kind == "constant"))
    with torch.device("cpu"), np.errstate(all="ignore"):
        residuals = constraint.residuals(values, torch.from_numpy(constraint.data(points)))
    return residuals.nan_to_num(0, 0, 0).abs().amax(dim=0).numpy()
