"""Candidates from the numbers that a function holds, for code whose operations cannot be watched.

`200 if t < 0.005 else 0` under np.vectorize shows nothing as it runs, but it does contain 0.005.
"""

from contextlib import suppress
from itertools import product

import numpy as np

from pinnkit.problem.captured import captured
from pinnkit.problem.scan.signals import Signals

_MOST_SCALARS, _MOST_KNOTS, _MOST_SPIKES = 48, 256, 16
_MOST_COMBINATIONS = 4096
_SHORT = 0.02  # of an axis: a number below this may be a width


def _spikes(tables: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where tables bend most: as row numbers and entries of sorted tables of that length, and as shares of the rows."""
    coordinates, shares = [np.empty(0)], [np.empty(0)]
    rulers = [table for table in tables if (np.diff(table) > 0).all()]
    for table in (table for table in tables if not any(table is own for own in rulers)):
        bends = np.nan_to_num(np.abs(np.diff(table, 2)))
        rows = (np.argpartition(-bends, _MOST_SPIKES)[:_MOST_SPIKES, None] + [0.5, 1, 1.5]).ravel()
        fitting = [own for own in rulers if 0 <= len(own) - len(table) <= 1]  # a row for each knot or each interval
        coordinates += [1.0 * rows, *(np.interp(rows, np.arange(len(own)), own) for own in fitting)]
        shares += [rows / len(table), rows / (len(table) - 1)]
    return np.concatenate(coordinates), np.concatenate(shares)


def _numbers(signals: Signals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The single numbers; the entries of tables that lie closest to their neighbours or at a spike; spikes' shares."""
    arrays = []
    with suppress(Exception):  # they are only hints, and a function may hold anything
        held = map(np.real, captured(signals.bound.function).values())
        arrays = [own.ravel().astype(float) for array in held for own in _columns(array)]
    scalars = np.array(list(dict.fromkeys(value for array in arrays if len(array) <= 8 for value in array.tolist())))
    spikes, shares = _spikes([array for array in arrays if len(array) > _MOST_KNOTS])
    knots = [spikes]
    for table in (np.unique(array) for array in arrays if 2 < len(array) < 10**6):
        knots.append(table[np.argsort(np.diff(table, append=np.inf), kind="stable")[:_MOST_KNOTS]])
    return scalars, np.concatenate(knots), shares


def _columns(array: np.ndarray) -> list[np.ndarray]:
    """A long table with a few columns, such as a file of readings or a spline's coefficients, counts as those."""
    is_long = array.ndim == 2 and min(array.shape) <= 8 < max(array.shape)
    return list(np.moveaxis(array, int(np.argmin(array.shape)), 0)) if is_long else [array]


def from_constants(signals: Signals, seeds: np.ndarray) -> np.ndarray:
    """Each number as a coordinate, alone and with each short one as a width."""
    scalars, knots, shares = _numbers(signals)
    plain, points = [], [seeds[:0]]
    for index, column in enumerate(signals.columns.tolist()):
        if signals.is_plain[column]:
            return seeds[:0]
        values = np.unique(np.r_[scalars, -scalars, 0])
        places = values[np.isfinite(signals.units_of(index, values))][:_MOST_SCALARS]
        widths = values[(values != 0) & (np.abs(values) < _SHORT * 2 * signals.problem.spread[column])][:_MOST_SCALARS]
        beside = places[:, None] + np.r_[widths, widths / 2]
        units = np.r_[signals.units_of(index, np.r_[places, beside.ravel(), knots]), shares]
        plain.append(np.r_[signals.units_of(index, places), seeds[0, index]])
        points.append(np.where(np.arange(seeds.shape[1]) == index, units[np.isfinite(units), None], seeds[0]))
    if len(plain) > 1 and np.prod(list(map(len, plain))) <= _MOST_COMBINATIONS:
        points.append(np.array(list(product(*plain))))
    return np.concatenate(points)
