"""The grids of a refinement, each finer than the last along every axis."""

from collections.abc import Sequence

from pinnkit.reference.grid import Grid
from pinnkit.reference.lines import Line, SpectralLine, UniformLine
from pinnkit.reference.piecewise import Cuts, PiecewiseLine
from pinnkit.reference.statement import Statement

SPECTRAL_GROWTH = {1: 1.5, 2: 1.3, 3: 1.2}
_FIRST_NODES = {1: 16, 2: 10, 3: 6}
_FIRST_CELLS = {1: 64, 2: 16, 3: 6}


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
