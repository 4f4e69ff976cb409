"""The Fourier spectrum of a fit against its target."""

import numbers
from typing import Any

import numpy as np

from pinnkit.geometry import require_names
from pinnkit.inference.result import Result
from pinnkit.plot.section import Section
from pinnkit.problem import Setting
from pinnkit.studies.table import Table
from pinnkit.studies.truth import Exact, exact_values


def spectrum(
    solution: Result,
    exact: Exact | None = None,
    *,
    field: str | None = None,
    along: str | None = None,
    count: int = 1024,
    **at: Any,
) -> Table:
    """A row for each frequency, in cycles per unit: the amplitudes of the "fit", the "exact" field and their "error".

    The field, by default the first, is sampled at `count` points `along` an axis, by default its first. A sine of
    amplitude A with a whole number of cycles there gives A. Other keywords name axes: a number holds one fixed, and
    a pair sets its range. Axes that are not named are held at the middle of their range.
    """
    problem = solution.problem
    field = field or next(iter(problem.fields))
    require_names([field], problem.fields, "field")
    if not isinstance(count, numbers.Integral) or count < 2:
        raise ValueError(f"count= needs a whole number of points from 2 up; got {count!r}.")
    start, end = _ends(problem, field, along, at)
    points = np.linspace(start, end, count, endpoint=False)
    if not problem.region(field).contains(points).all():
        raise ValueError("The line leaves the field's domain. Give a range that stays inside, as in x=(0, 0.4).")
    signals = {"fit": solution.predict(**problem.axes.split(points))[field]}
    if exact is not None:
        truth = exact_values(problem, {field: exact} if callable(exact) else exact, points)
        if field not in truth:
            raise ValueError(f"exact= gives {list(truth)} and not {field!r}. Add it, or choose another field=.")
        signals |= {"exact": truth[field], "error": signals["fit"] - truth[field]}
    columns = {"frequency": np.fft.rfftfreq(count, float(np.linalg.norm(end - start)) / count)}
    columns |= {name: _amplitudes(signal) for name, signal in signals.items()}
    return Table(dict(zip(columns, row, strict=True)) for row in np.column_stack([*columns.values()]).tolist())


def _amplitudes(signal: np.ndarray) -> np.ndarray:
    amplitudes = np.abs(np.fft.rfft(signal)) / len(signal)
    amplitudes[1 : (len(signal) + 1) // 2] *= 2  # all but the mean and Nyquist's wave have a twin at −f
    return amplitudes


def _ends(problem: Setting, field: str, along: str | None, at: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of the line to sample."""
    labels = [problem.axes.labels[c] for axis in problem.names.axes_of(field) for c in problem.axes.columns(axis)]
    section = Section(problem, field, at, resolution=2)
    along = along or min(section.names, key=labels.index)
    require_names([along], labels, "axis")
    while section.names != [along]:
        at = at | {name: grid.mean() for name, grid in zip(section.names, section.grids, strict=True) if name != along}
        section = Section(problem, field, at, resolution=2)
    reach = (section.high - section.low) / 2 * (np.array(problem.axes.labels) == along)
    return (section.low + section.high) / 2 - reach, (section.low + section.high) / 2 + reach
