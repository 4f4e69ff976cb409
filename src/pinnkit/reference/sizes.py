"""From the user's `n` to a grid, unless that grid would not fit in memory."""

import math
import numbers
from collections.abc import Mapping, Sequence

from pinnkit import memory
from pinnkit.geometry.functions import unknown_name
from pinnkit.reference.errors import OutOfReach
from pinnkit.reference.grid import Grid
from pinnkit.reference.lines import Line
from pinnkit.reference.statement import Statement

Counts = int | Mapping[str, int] | None


def whole_number(option: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not least <= float(value) < math.inf:
        raise ValueError(f"{option} needs a whole number of at least {least}; got {value!r}.")
    if float(value) % 1:
        raise ValueError(f"{option} needs a whole number; got {value!r}.")
    return int(float(value))


def make_grid(
    statement: Statement, kind: type[Line], columns: Sequence[int], n: Counts, default: int, levels: int = 1
) -> Grid:
    """A grid with `n` interior nodes along each column, whose values are kept at `levels` times."""
    domain = statement.problem.domain
    owners = {c: name for name in domain.axes for c in domain.axes.columns(name) if c in columns}
    by_axis = n if isinstance(n, Mapping) else dict.fromkeys(owners.values(), default if n is None else n)
    if strangers := [name for name in by_axis if name not in owners.values()]:
        raise ValueError(f"n=: {unknown_name(str(strangers[0]), dict.fromkeys(owners.values()), 'axis')}")
    lines = []
    for column in columns:
        least = max(2, *(r.order(None, column) for r in (*statement.equations, *statement.conditions)))
        count = whole_number("n=", by_axis.get(owners[column], default), least)
        lines.append(kind(domain.low[column], domain.high[column], count, statement.wraps(column)))
    return require_memory(statement, Grid(lines, columns), levels)


def require_memory(statement: Statement, grid: Grid, levels: int = 1) -> Grid:
    """The grid, unless solving on it and keeping its values at `levels` times would not fit."""
    needed = _bytes_to_solve(grid, len(statement.fields)) + 16 * levels * grid.size * len(statement.fields)
    if needed > (usable := memory.total_bytes() / 3):
        raise OutOfReach(
            f"A grid of {' × '.join(map(str, grid.shape + (levels,) * (levels > 1)))} nodes needs about "
            f"{needed / 1e9:.3g} GB of memory, and {usable / 1e9:.3g} GB may be used. Use fewer "
            "nodes: chebyshev needs few for a smooth solution, and finite_differences and crank_nicolson "
            "need less memory per node."
        )
    return grid


def _bytes_to_solve(grid: Grid, fields: int) -> float:
    unknowns = float(grid.size) * fields
    if grid.is_dense:
        return (120 if len(grid.lines) == 1 else 32) * unknowns**2
    if grid.is_spectral:  # the pieces fill in as dense blocks
        return 60 * unknowns**2 / math.prod(line.pieces for line in grid.lines) ** (0.75 if grid.lines[1:] else 1)
    # The entries per row of a sparse LU grow as log N on a plane, and as a power of N in space.
    fill = {2: 5 * math.log2(unknowns), 3: 6 * unknowns**0.45}.get(len(grid.lines), 0)
    return unknowns * fields * (400 + 16 * fill)
