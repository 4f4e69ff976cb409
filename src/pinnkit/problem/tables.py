"""Reading a table of observations: headings, cells and noise levels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pinnkit.geometry import Box, Domain, as_floats, identifier, unknown_name
from pinnkit.problem.binding import Bound, bind
from pinnkit.problem.names import Names
from pinnkit.problem.terms import Observations

_MISSING_TEXT = {"", "nan", "na", "n/a", "<na>", "none"}


@dataclass(frozen=True)
class Readings:
    """One observed column without its missing cells, of which there were `skipped`."""

    label: str
    coordinates: np.ndarray
    values: np.ndarray
    sigma: np.ndarray | None
    skipped: int


def _tidy(heading: Any) -> str:
    return str(heading).replace("\ufeff", "").strip()


def _as_identifier(heading: Any) -> str:
    return identifier(_tidy(heading))


def _caseless(heading: Any) -> str:
    return " ".join(_as_identifier(heading).casefold().split())


def _match(heading: Any, candidates: Iterable[Any]) -> Any:
    """The candidate that equals `heading`, up to stray spaces and, failing that, letter case."""
    candidates = list(candidates)
    for normalise in (str, _tidy, _as_identifier, _caseless):
        matches = [candidate for candidate in candidates if normalise(candidate) == normalise(heading)]
        if len(matches) > 1:
            raise ValueError(f"{heading!r} matches each of {matches}. Rename the column, or use columns=.")
        if matches:
            return matches[0]
    return None


def _numbers(heading: Any, column: Any) -> np.ndarray:
    """A column as floats, with NaN for missing cells."""
    if np.ma.isMaskedArray(column):
        column = np.ma.filled(column.astype(object), np.nan)
    cells = as_floats(column) if isinstance(column, torch.Tensor) else np.atleast_1d(np.asarray(column))
    if cells.dtype.kind in "mMbc":
        raise ValueError(
            f"Column {heading!r} holds {cells.dtype} values. Convert it to real numbers in the problem's units."
        )
    if cells.dtype.kind not in "fiu":
        parsed = np.empty(cells.shape)
        # One stray word makes pandas leave a column's decimal commas as text, so the word is blamed first.
        for position, cell in sorted(np.ndenumerate(cells), key=lambda item: "," in str(item[1])):
            # float() would read an underscore as a separator of digits.
            text = str(cell).strip().replace("\u2212", "-").replace("_", "?")
            try:
                parsed[position] = np.nan if text.lower() in _MISSING_TEXT else float(text)
            except ValueError:
                raise ValueError(
                    f"Column {heading!r} has the text {str(cell)!r} in row {position[0]}, where a number belongs. "
                    "Mend the cell, or tell pandas.read_csv its decimal=, na_values= or skiprows=."
                ) from None
        cells = parsed
    if np.isinf(cells).any():
        row = np.argwhere(np.isinf(cells))[0, 0]
        raise ValueError(f"Column {heading!r} is infinite in row {row}. Mend the cell or leave it empty.")
    return as_floats(cells[:, 0] if cells.shape[1:] == (1,) else cells)


def _columns_of(table: Any) -> dict[Any, Any]:
    if not hasattr(table, "items") or not hasattr(table, "keys"):
        raise TypeError(
            f"Observations needs a dict of arrays or a DataFrame; got {type(table).__name__}. "
            "Read a file with pandas.read_csv first."
        )
    index = getattr(table, "index", None)
    if index is not None and any(name is not None for name in index.names):
        table = table.reset_index()
    elif index is not None and (index.nlevels > 1 or index.dtype.kind == "f"):
        raise ValueError(
            "The table's index holds unnamed numbers, as when a file's rows have more cells than its header. "
            "Check sep= and skiprows=, name the index, or call reset_index(drop=True)."
        )
    headings = list(table.keys())
    if repeated := [heading for heading in headings if headings.count(heading) > 1]:
        raise ValueError(f"The table has two columns named {repeated[0]!r}. Rename or drop one.")
    return dict(table.items())


def _find(heading: Any, table: Mapping[Any, Any], option: str) -> Any:
    if (found := _match(heading, table)) is None:
        raise ValueError(f"{option} names the column {heading!r}, and the table has only {list(table)}.")
    return found


def _meanings(term: Observations, table: dict[Any, Any], names: Names) -> dict[Any, Any]:
    """The name or function that each column of coordinates or readings holds."""
    for heading, use in (term.columns or {}).items():
        if isinstance(use, str) and _match(heading, table) is None and _match(use, table) is not None:
            raise ValueError(f"columns= goes from a heading to what it holds. Write {{{use!r}: {heading!r}}}.")
    stated = {_find(heading, table, "columns="): use for heading, use in (term.columns or {}).items()}
    sigmas = term.sigma.values() if isinstance(term.sigma, Mapping) else [term.sigma]
    stated |= {_find(sigma, table, "sigma="): None for sigma in sigmas if isinstance(sigma, str)}
    meanings: dict[Any, Any] = {}
    for heading, column in table.items():
        if heading in stated:
            meaning = stated[heading]
        else:
            meaning = _tidy(heading) if names.parse(_tidy(heading)) else _match(heading, names.offered())
            is_empty = meaning is None and all(str(cell).strip().lower() in _MISSING_TEXT for cell in np.ravel(column))
            if meaning is None and (len(table) == 1 or set(str(heading)) & set(";\t|")) and not is_empty:
                raise ValueError(
                    f"Unknown column {heading!r}: the file seems to use another separator, or to have lines above "
                    "its header. Tell pandas.read_csv its sep= or skiprows=."
                )
            if meaning is None and not is_empty:
                raise ValueError(
                    f"{unknown_name(str(heading), names.offered(), 'column')} Say what it holds with "
                    f"columns={{{heading!r}: name}}, or leave it out with columns={{{heading!r}: None}}."
                )
        meaning = names.declared(meaning) if isinstance(meaning, str) else meaning
        # Two sensors may be mapped to one field on purpose; any other repeat is a clash of headings.
        is_repeat = isinstance(meaning, str) and meaning in meanings.values()
        if is_repeat and (meaning in names.axes or heading not in stated):
            raise ValueError(f"Two of the columns {list(table)} give {meaning!r}. Set them apart with columns=.")
        if meaning is not None:
            meanings[heading] = meaning
    return meanings


def _sigmas(term: Observations, table: dict[Any, Any], labels: dict[Any, str]) -> dict[Any, np.ndarray]:
    """The stated noise levels by the heading of the column that they belong to."""
    stated = dict.fromkeys(labels, term.sigma)
    if isinstance(term.sigma, Mapping):
        stated = {}
        for key, sigma in term.sigma.items():
            headings = [heading for heading, label in labels.items() if identifier(label) == identifier(key)]
            stated |= dict.fromkeys(headings or [_find(key, labels, "sigma=")], sigma)
    return {
        heading: _numbers("sigma", table[_find(sigma, table, "sigma=")] if isinstance(sigma, str) else sigma)
        for heading, sigma in stated.items()
        if sigma is not None
    }


def read_table(term: Observations, names: Names, domain: Domain) -> list[tuple[Bound, Readings]]:
    """Each observed column, with the function of the fields that it measures."""
    table = _columns_of(term.table)
    meanings = _meanings(term, table, names)
    cells = {heading: _numbers(heading, table[heading]) for heading in meanings}
    lengths = {heading: len(column) for heading, column in cells.items() if np.ndim(table[heading])}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns differ in length: {lengths}. Give one row per reading.")
    count = max(lengths.values(), default=1)
    axes = {meaning: cells[h] for h, meaning in meanings.items() if isinstance(meaning, str) and meaning in names.axes}
    labels = {h: m if isinstance(m, str) else _tidy(h) for h, m in meanings.items() if m not in list(axes)}
    if not labels:
        raise ValueError(f"The table has no column of readings, only {list(table)}. Add one named after a field.")
    for heading, column in cells.items():
        if column.ndim > 1 and not (heading not in labels and names.axes.is_vector(meanings[heading])):
            raise ValueError(f"Column {heading!r} has shape {column.shape}. Flatten every column with ravel().")
    coordinates = names.axes.join(axes, fill=_filler(domain))[0]
    coordinates = np.broadcast_to(coordinates, (count, names.axes.width))
    sigmas, result = _sigmas(term, table, labels), []
    for heading, label in labels.items():
        label = label if list(labels.values()).count(label) == 1 else _tidy(heading)
        bound = bind(meanings[heading], names)
        _require_axes(heading, bound, names, set(axes))
        values = np.broadcast_to(cells[heading], count)
        kept = ~np.isnan(values) & ~np.isnan(coordinates).any(axis=1)
        if not kept.any():
            raise ValueError(f"Column {heading!r} has no reading with all its coordinates. Check the table.")
        _require_inside(domain if len(axes) == len(names.axes) else Box.around(domain), coordinates, kept)
        sigma = _sigma_of_rows(heading, sigmas[heading], kept) if heading in sigmas else None
        result.append((bound, Readings(label, coordinates[kept], values[kept], sigma, int((~kept).sum()))))
    return result


def _filler(domain: Domain) -> np.ndarray:
    """Stand-ins for the coordinates that a table leaves out."""
    point = np.zeros(domain.axes.width).clip(domain.low, domain.high)
    return point if domain.contains(point[None])[0] else domain.survey.coordinates[0]


def _require_axes(heading: Any, bound: Bound, names: Names, given: set[str]) -> None:
    needed = [q.owner for q in bound.arguments.values() if q.kind == "coordinate"]
    needed += [axis for q in bound.arguments.values() if q.of_field for axis in names.axes_of(q.owner)]
    if missing := [axis for axis in needed if axis not in given]:
        raise ValueError(f"Column {heading!r} depends on {missing[0]}, and the table has no such column. Add it.")


def _require_inside(domain: Domain, coordinates: np.ndarray, kept: np.ndarray) -> None:
    outside = np.flatnonzero(kept & ~domain.contains(coordinates))
    if len(outside):
        point = dict(zip(domain.axes.labels, coordinates[outside[0]].tolist(), strict=True))
        raise ValueError(
            f"{len(outside)} readings lie outside the domain {domain}, first row {outside[0]} at {point}. "
            "Check the units, widen the domain, or drop those rows."
        )


def _sigma_of_rows(heading: Any, sigma: np.ndarray, kept: np.ndarray) -> np.ndarray:
    if sigma.shape not in ((1,), kept.shape):
        raise ValueError(f"sigma for {heading!r} has shape {sigma.shape}. Give one value, or one per row.")
    sigma = np.broadcast_to(sigma, kept.shape)
    if len(bad := np.flatnonzero(kept & ~(sigma > 0))):
        raise ValueError(
            f"sigma for {heading!r} is {sigma[bad[0]]} in row {bad[0]}, and must be positive. "
            "For exact data leave sigma out."
        )
    return sigma[kept]
