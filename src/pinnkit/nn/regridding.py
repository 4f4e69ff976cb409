"""New knots for a layer's splines, and the coefficients that keep its functions."""

import numpy as np

from pinnkit.nn.splines import Splines, continued

_EVEN_SHARE = 0.3  # of the knots go by length and the rest by the data, so that no cell is empty or vast


def _refined_knots(knots: np.ndarray, degree: int, extra: int, values: np.ndarray) -> np.ndarray:
    """One input's knots with `extra` more cells. Every old knot stays, so the old splines are sums of the new."""
    first, last = degree, len(knots) - 1 - degree
    knots, first, last = continued(knots, extra), first + extra, last + extra
    widths = np.diff(knots)
    mass = np.histogram(values.clip(knots[0], knots[-1]), knots)[0] / max(len(values), 1)
    needs = (1 - _EVEN_SHARE) * mass + _EVEN_SHARE * widths / (knots[last] - knots[first])
    parts = np.ones(len(widths), dtype=int)
    for _ in range(extra):
        coarsest = first + int(np.argmax((needs / parts)[first:last].round(12)))
        # Values beyond the grid have no cell of their own, so they count for more.
        claims = [needs[coarsest] / parts[coarsest], 3 * mass[:first].sum(), 3 * mass[last:].sum()]
        choice = np.argmax(claims)
        parts[coarsest] += choice == 0
        first, last = first - (choice == 1), last + (choice == 2)
    cells = range(first - degree, last + degree)
    pieces = [np.linspace(knots[cell], knots[cell + 1], parts[cell], endpoint=False) for cell in cells]
    return np.append(np.concatenate(pieces), knots[cells.stop])


def refined(splines: Splines, grid: int, inputs: np.ndarray) -> Splines:
    """More cells: the widest are split or, given `(N, inputs)` values, those that hold the most."""
    rows = zip(splines.knots, inputs.T, strict=True)
    knots = np.stack([_refined_knots(k, splines.degree, grid - splines.grid, v) for k, v in rows])
    return Splines(knots, splines.degree)


def adapted(splines: Splines, grid: int, inputs: np.ndarray) -> Splines:
    """Cells that span the inputs, and are narrower where they are dense. A constant input keeps its range."""
    shares, is_constant = np.linspace(0, 1, grid + 1), np.ptp(inputs, axis=0) <= 1e-6 * (splines.high - splines.low)
    even = np.linspace(inputs.min(axis=0), inputs.max(axis=0), grid + 1)
    ends = _EVEN_SHARE * even + (1 - _EVEN_SHARE) * np.quantile(inputs, shares, axis=0)
    ends = np.where(is_constant, np.linspace(splines.low, splines.high, grid + 1), ends)
    return Splines(continued(ends.T, splines.degree), splines.degree)


def transfer(old: Splines, new: Splines, inputs: np.ndarray) -> np.ndarray:
    """The `(inputs, new.count, old.count)` least-squares map between coefficients. It favours the given values.

    Points in every cell keep it well posed, however few of the values a cell holds.
    """
    within = (np.arange(new.degree + 2) + 0.5) / (new.degree + 2)
    even = (new.knots[:, :-1, None] + np.diff(new.knots)[..., None] * within).reshape(len(new.knots), -1).T
    points = np.concatenate([even, inputs[:: 1 + len(inputs) // 4096]])
    weights = np.where(np.arange(len(points)) < len(even), 1e-4, 1.0)[:, None]
    pairs = zip(new.at(points), old.at(points), strict=True)
    return np.stack([np.linalg.lstsq(weights * to, weights * source)[0] for to, source in pairs])
