"""The sizes of grids: from the user's `n`, on each level of a refinement, and what fits in memory."""

import math
import numbers
from collections.abc import Mapping, Sequence

from pinnkit import memory
from pinnkit.geometry import unknown_name
from pinnkit.reference.errors import OutOfReach
from pinnkit.reference.grid import Grid
from pinnkit.reference.lines import Cuts, Line, PiecewiseLine, SpectralLine, UniformLine
from pinnkit.reference.statement import Statement

Counts = int | Mapping[str, int] | None
SPECTRAL_GROWTH = {1: 1.5, 2: 1.3, 3: 1.2}
_FIRST_NODES = {1: 16, 2: 10, 3: 6}
_FIRST_CELLS = {1: 64, 2: 16, 3: 6}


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
    domain = statement.domain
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


def _spectral_nodes(first: float, width: int, level: int) -> int:
    nodes = 0
    for step in range(level + 1):
        nodes = max(nodes + 2, 2 * round(first * SPECTRAL_GROWTH[width] ** step / 2))
    return nodes


def _nodes_per_step(width: int) -> int:
    """A node costs far less than a step, and on a line it is usually space that needs the resolution."""
    return 4 if width == 2 else 2


def level_size(method: str, width: int, level: int) -> tuple[int, int | None]:
    """`n` and `steps` on a level of the standard refinement. Difference grids halve every spacing."""
    if method == "chebyshev":
        return _spectral_nodes(_FIRST_NODES[width], width, level), None
    cells = _FIRST_CELLS[width] * 2**level
    return (cells - 1, None) if method == "finite_differences" else (_nodes_per_step(width) * cells - 1, cells)


def level_grid(statement: Statement, method: str, cuts: Sequence[Cuts], level: int) -> Grid:
    """A level's grid over all axes. The more pieces an axis has, the fewer nodes each of them starts with.

    Every other difference grid falls just short of doubling: nested ones would all sample a fast wave in the same
    phase, and agree on the wrong answer. All axes shrink in the same ratio, as extrapolation needs.
    """
    width, lines = len(cuts), list[Line]()
    for column, own in enumerate(cuts):
        share, wraps = own.pieces**-0.5, own.pieces == 1 and statement.wraps(column)
        if method == "chebyshev":
            kind: type[Line] = SpectralLine
            n = _spectral_nodes(max(share * _FIRST_NODES[width], min(_FIRST_NODES.values())), width, level)
        else:
            is_space = method == "crank_nicolson" and column != statement.time
            unit = min(8, _FIRST_CELLS[width])
            first = share * _FIRST_CELLS[width] * (_nodes_per_step(width) if is_space else 1)
            kind, n = UniformLine, max(round(first / unit), 1) * (unit * 2**level - level % 2) - (not wraps)
        lines.append(PiecewiseLine(kind, own, n) if own.pieces > 1 else kind(own.edges[0], own.edges[-1], n, wraps))
    return Grid(lines)
