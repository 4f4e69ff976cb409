"""Fields on a grid or at listed points, as NumPy, CSV or VTK files."""

import csv
import html
import math
import numbers
import re
import string
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.lib import format as npy

from pinnkit.geometry import as_floats, require_names
from pinnkit.inference.result import Result
from pinnkit.io.writing import Location, replacing, require_extra, suffix_of
from pinnkit.model import Coverage, ExtrapolationWarning
from pinnkit.problem import Setting

_MOST_POINTS = 50_000_000
_DEFAULT_RESOLUTIONS = (1, 1001, 201, 51, 21)  # by the number of axes that vary
# Each cell's name, and its corners in VTK's order.
_SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
_CELLS: dict[int, tuple[str, list[Any]]] = {
    1: ("line", [(0,), (1,)]),
    2: ("quad", _SQUARE),
    3: ("hexahedron", [(*corner, level) for level in (0, 1) for corner in _SQUARE]),
}
_FORMULA_STARTS = ("=", "+", "-", "@")
_PLAIN_IN_VTK = string.punctuation.replace("%", "").replace('"', "")


@dataclass(frozen=True)
class _Layout:
    """`(N, width)` points in some `shape`. `varying` lists the columns of a grid's axes, and is None for a list."""

    points: np.ndarray
    shape: tuple[int, ...]
    varying: list[int] | None
    inside: np.ndarray


def export_fields(
    result: Result,
    path: Location,
    points: Any,
    fields: Mapping[str, Any] | Sequence[str] | str | None,
    resolution: int | None,
    at: Mapping[str, Any],
) -> None:
    suffix, setting = suffix_of(path, (".npz", ".csv", ".vtu", ".vtk")), result.problem
    if points is not None and (at or resolution is not None):
        raise TypeError("Give either points=, or the axes and resolution= of a grid.")
    layout = _grid(setting, resolution, at) if points is None else _listed(setting, points)
    names = [fields] if isinstance(fields, str) else fields or setting.fields.keys()
    if not all(isinstance(name, str) for name in names):
        raise TypeError('Name each expression, as in fields={"flux": lambda u_x: -u_x}.')
    if points is not None:
        Coverage(setting, layout.points).warn(setting.fields, stacklevel=4)
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        columns = _columns(result, layout, names if isinstance(names, Mapping) else {name: name for name in names})
    with replacing(path) as draft:
        if suffix == ".npz":
            write_npz(draft, {name: column.reshape(layout.shape) for name, column in columns.items()})
        elif suffix == ".csv":
            write_csv(draft, {name: column[layout.inside] for name, column in columns.items()})
        else:
            named = {vtk_name(name, suffix): column for name, column in columns.items()}
            _mesh(setting, layout, named).write(draft, file_format=suffix[1:])


def _columns(result: Result, layout: _Layout, wanted: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The axes, then each component of what is wanted."""
    axes = result.problem.axes
    columns = dict(zip(axes.labels, layout.points.T, strict=True))
    coordinates = axes.split(layout.points[layout.inside])
    predicted = result.predict(**coordinates)
    for name, what in wanted.items():
        if not re.fullmatch(r"[^\x00-\x1f\x7f]+", name):
            raise ValueError(f"The name {name!r} is empty or has a control character. Give one line of text.")
        if name in axes and what == name:  # the axes are written anyway
            continue
        values = predicted[what] if what in list(predicted) else result.evaluate(what, **coordinates)
        values = np.stack(values, axis=1) if isinstance(values, tuple) else values
        for i, component in enumerate(values.reshape(len(values), -1).T):
            if (label := name if values.ndim == 1 else f"{name}[{i}]") in columns:
                raise ValueError(
                    f"The name {label!r} is taken by an axis or another column. Choose another in fields=."
                )
            columns[label] = np.full(len(layout.points), np.nan)
            columns[label][layout.inside] = component
    return columns


def _contains(setting: Setting, points: np.ndarray) -> np.ndarray:
    """Whether each point lies in the domain, or in one of its periodic copies."""
    return setting.domain.contains(Coverage(setting, points).points)


def _listed(setting: Setting, points: Any) -> _Layout:
    axes = setting.axes
    if hasattr(points, "keys"):
        located, shape = axes.join({name: points[name] for name in axes if name in points})
    else:
        located = as_floats(points)
        located = located[:, None] if located.ndim == axes.width == 1 else located
        if located.ndim != 2 or located.shape[1] != axes.width:
            raise ValueError(f"points= needs a dict by axis, or the shape (N, {axes.width}); got {located.shape}.")
        shape = (len(located),)
    if not len(located):
        raise ValueError("points= is empty. List some points, or leave it out for a grid.")
    return _Layout(located, shape, None, np.ones(len(located), dtype=bool))


def _grid(setting: Setting, resolution: int | None, at: Mapping[str, Any]) -> _Layout:
    labels, domain = setting.axes.labels, setting.domain
    if resolution is not None and not (isinstance(resolution, numbers.Integral) and resolution >= 2):
        raise ValueError(f"resolution= needs a whole number of points along each axis, from 2 up; got {resolution!r}.")
    ends = np.array([domain.low, domain.high])
    ends = np.where(np.isinf(ends), setting.centre + np.outer([-3, 3], setting.spread), ends)
    lines: dict[str, Any] = dict(zip(labels, map(tuple, ends.T), strict=True))
    for name, value in at.items():
        require_names([name], labels, "axis")
        values = as_floats(value)
        if not np.isfinite(values).all() or not 0 < values.size == max(values.shape, default=1):
            raise ValueError(f"{name}= needs a finite number, a range (low, high) or a row of values. Or use points=.")
        lines[name] = value if isinstance(value, tuple) and len(value) == 2 else values.ravel()
    varying = [column for column, line in enumerate(lines.values()) if len(line) > 1]
    count = resolution or _DEFAULT_RESOLUTIONS[min(len(varying), 4)]
    sizes = [count if isinstance(line, tuple) else len(line) for line in lines.values()]
    if (total := math.prod(sizes)) > _MOST_POINTS:
        raise ValueError(f"The grid has {total:.1e} points. Hold some axes at a number, or lower resolution=.")
    rows = [np.linspace(line[0], line[1], count) if isinstance(line, tuple) else line for line in lines.values()]
    points = np.column_stack([grid.ravel() for grid in np.meshgrid(*rows, indexing="ij")])
    if not (inside := _contains(setting, points)).any():
        raise ValueError(f"No point of the grid lies in {domain}. Check the axes' values, or raise resolution=.")
    return _Layout(points, tuple(sizes[column] for column in varying), varying, inside)


def _mesh(setting: Setting, layout: _Layout, columns: Mapping[str, np.ndarray]) -> Any:
    """The grid's cells that lie in the domain, or a vertex at each listed point."""
    meshio = require_extra("meshio", "vtk")
    placed = layout.varying or list(range(min(setting.axes.width, 3)))
    if len(placed) > 3:
        labels = [setting.axes.labels[column] for column in placed]
        raise ValueError(f"VTK has three dimensions, and {', '.join(labels)} vary. Hold the others at a number.")
    kind, cells = "vertex", np.arange(len(layout.points))[:, None]
    if layout.varying:
        (kind, corners), indices = _CELLS[len(placed)], cells.reshape(layout.shape)
        shifted = (indices[tuple(slice(1, None) if far else slice(-1) for far in corner)] for corner in corners)
        cells = np.column_stack([part.ravel() for part in shifted])
        cells = cells[layout.inside[cells].all(axis=1)]
        # A cell may span a slit between corners that are all inside.
        cells = cells[_contains(setting, (layout.points[cells[:, 0]] + layout.points[cells.max(axis=1)]) / 2)]
        if not len(cells):
            raise ValueError(f"No cell of the grid lies in {setting.domain}. Raise resolution=.")
    used, renumbered = np.unique(cells, return_inverse=True)
    positions = np.pad(layout.points[used][:, placed], ((0, 0), (0, 3 - len(placed))))
    data = {name: column[used] for name, column in columns.items()}
    return meshio.Mesh(positions, [(kind, renumbered.reshape(cells.shape))], point_data=data)


def write_npz(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """`np.savez` takes names as keywords, and would read "file" and "allow_pickle" as its own."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array)


def write_csv(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    """An apostrophe keeps a spreadsheet from running a heading as a formula."""
    headings = ["'" * name.lstrip().startswith(_FORMULA_STARTS) + name for name in columns]
    # Some spreadsheets split at semicolons, so the quotes that a comma needs do not suffice.
    has_semicolon = any(";" in name for name in columns)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL if has_semicolon else csv.QUOTE_MINIMAL)
        writer.writerow(headings)
        np.savetxt(file, np.column_stack(list(columns.values())), "%.17g", ",")


def vtk_name(name: str, suffix: str) -> str:
    """meshio writes names as they are, so they go to it in ASCII, with the escapes of XML or of legacy VTK."""
    if suffix == ".vtu":
        return html.escape(name).encode("ascii", "xmlcharrefreplace").decode()
    return quote(name, safe=_PLAIN_IN_VTK)
