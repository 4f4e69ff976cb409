"""The discrete system: its residual vector and the factors of its Jacobian.

The state lists each field's values at all nodes in turn, then one multiplier per pin.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import scipy  # its submodules are slow to import, and load on first use

from pinnkit.geometry import Points
from pinnkit.reference.blocks import Entries, Frame, Index, Output, RowBlock
from pinnkit.reference.errors import NotConverged, OutOfReach
from pinnkit.reference.factors import DenseFactors, Factors, SparseFactors, TridiagonalFactors
from pinnkit.reference.grid import Grid, roughness
from pinnkit.reference.layout import Claim, Layout
from pinnkit.reference.lines import difference_weights
from pinnkit.reference.pointwise import Given
from pinnkit.reference.statement import Residual, Statement

_SMALL_SYSTEM = 150  # below this size a dense LU beats the set-up of a sparse one
_LARGEST_PIN_SOURCE = 0.05  # relative to the equation's terms; more is no discretisation error
_STEADY = Frame()


def _compact(indices: np.ndarray, shift: int = 0) -> Index:
    """Ascending indices, as a slice where they have no gap."""
    if indices[-1] - indices[0] + 1 == len(indices):
        return slice(int(indices[0]) + shift, int(indices[-1]) + 1 + shift)
    return indices + shift


class System:
    """The equations and some conditions of a statement on a grid. Call `prepare` before any other method."""

    def __init__(self, statement: Statement, grid: Grid, conditions: list[Residual]) -> None:
        self.statement, self.grid = statement, grid
        self.layout = Layout(statement, grid, conditions)
        self.size = self.layout.free.size + len(self.layout.pinned)
        self.blocks = [*self._equation_blocks(), *self._condition_blocks()]
        self.is_linear = all(block.is_linear for block in self.blocks)
        self._constant = list(self._constant_entries())
        self.factors: Factors | None = None
        self._frames = (_STEADY, _STEADY)

    def _evolves(self, residual: Residual) -> bool:
        time = self.statement.time
        return time is not None and time not in self.grid.columns and residual.order(None, time) > 0

    def _equation_blocks(self) -> Iterator[RowBlock]:
        equations, free = self.statement.equations, self.layout.free
        for constraint, evolves in dict.fromkeys((e.constraint, self._evolves(e)) for e in equations):
            members = [i for i, e in enumerate(equations) if (e.constraint, self._evolves(e)) == (constraint, evolves)]
            nodes, outputs = np.flatnonzero(free[members].any(axis=0)), []
            for i in members:
                is_kept = free[i, _compact(nodes)]
                kept: Index = slice(None) if is_kept.all() else np.flatnonzero(is_kept)
                outputs.append(Output(equations[i].component, kept, _compact(nodes[kept], i * self.grid.size)))
            coordinates = self.grid.coordinates(nodes, self.statement.domain.low)
            points = Points(coordinates, np.broadcast_to(0.0, coordinates.shape))
            yield RowBlock(self.statement, self.grid, constraint, points, nodes, outputs, evolves)

    def _condition_blocks(self) -> Iterator[RowBlock]:
        """The components of a term share a block where they hold at the same points, so it is called once."""
        groups: dict[tuple[Residual, bool], list[Claim]] = {}
        for claim in self.layout.claims:
            groups.setdefault((claim.condition, claim.nodes is None), []).append(claim)
        shared: dict[tuple, tuple[Points, np.ndarray | None, list[Output]]] = {}
        for (condition, is_between), group in groups.items():
            nodes = None if is_between else np.concatenate([c.nodes for c in group if c.nodes is not None])
            points = Points.concatenate([claim.points for claim in group])
            place = points.coordinates.tobytes(), points.normals.tobytes(), None if nodes is None else nodes.tobytes()
            key = condition.constraint, self._evolves(condition), place
            *_, outputs = shared.setdefault(key, (points, nodes, []))
            outputs.append(Output(condition.component, slice(None), np.concatenate([c.rows for c in group])))
        for (constraint, evolves, _), (points, nodes, outputs) in shared.items():
            yield RowBlock(self.statement, self.grid, constraint, points, nodes, outputs, evolves)

    def _constant_entries(self) -> Iterator[Entries]:
        """The seams' rows, and a column for each multiplier. The columns' shapes are smooth and independent."""
        for seam in self.layout.seams:
            yield from seam.entries(self.grid)
        for number, equation in enumerate(self.layout.pinned):
            nodes = np.flatnonzero(self.layout.free[equation])
            position = np.mean(np.array(self.grid.indices(nodes)).T / self.grid.shape, axis=1)
            columns = np.full(len(nodes), self.layout.free.size + number)
            yield equation * self.grid.size + nodes, columns, np.exp(-number * position)

    @cached_property
    def _constant_matrix(self) -> "scipy.sparse.csr_array":
        rows, columns, values = (np.concatenate(part) for part in zip(*self._constant, strict=True))
        return scipy.sparse.csr_array((values, (rows, columns)), shape=(self.size, self.size))

    def fields(self, state: np.ndarray) -> np.ndarray:
        """A view of the state as `(fields, *grid.shape)`."""
        return state[: self.layout.free.size].reshape(-1, *self.grid.shape)

    def prepare(self, given: Given, still: Frame = _STEADY, evolving: Frame = _STEADY) -> None:
        """Set the frames of the rows without and with a time derivative. Factors are kept while they fit."""
        changes = [block.prepare(evolving if block.evolves else still, given) for block in self.blocks]
        if evolving.gains != self._frames[1].gains or (self.is_linear and any(changes)):
            self.factors = None
        self._frames = (still, evolving)

    def residuals(self, state: np.ndarray | None) -> np.ndarray:
        """None stands for the zero state of a steady linear system, which needs no derivatives."""
        result, levels = np.empty(self.size), None if state is None else [f.levels(state) for f in self._frames]
        for block in self.blocks:
            values = block.residuals(levels[block.evolves] if levels else None)
            for output in block.outputs:
                result[output.rows] = values[output.component, output.kept]
        for seam in self.layout.seams:
            result[seam.rows] = 0
        if state is not None and self._constant:
            result += self._constant_matrix @ state
        return result

    def factorise(self, state: np.ndarray | None, *, check: bool) -> Factors:
        """Factor the Jacobian at a state, and on request make sure that it is regular."""
        self.factors = None
        if state is not None and not self.is_linear:
            levels = [frame.levels(state) for frame in self._frames]
            for block in self.blocks:
                block.linearise(levels[block.evolves])
                if not all(np.isfinite(np.asarray(block.slopes[o.component])[:, o.kept]).all() for o in block.outputs):
                    raise NotConverged(f"The slope of term {block.constraint.name!r} is NaN or infinite.")
        factors = self._tridiagonal() or self._general()
        if check and (null := factors.null_vector(self._passes)) is not None:
            raise self._singular(self.fields(null))
        self.factors = factors
        return factors

    @np.errstate(all="ignore")
    def rounding(self, magnitudes: Sequence[np.ndarray]) -> dict[str, float]:
        """Each field's RMS response to rounding in the rows, by the last factors, for fields of these magnitudes."""
        assert self.factors is not None
        state = np.zeros(self.size)
        self.fields(state)[:] = magnitudes
        rows, rng = np.finfo(float).eps * self.factors.magnitude(state), np.random.default_rng(0)
        draws = [self.fields(self.factors.solve(rows * rng.standard_normal(self.size))) for _ in range(3)]
        sizes = np.sqrt(np.square(draws).reshape(3, len(magnitudes), -1).mean(axis=(0, 2)))
        return dict(zip(self.statement.fields, sizes.tolist(), strict=True))

    @cached_property
    def _passes(self) -> int:
        """A field with no condition, such as a pressure, may be absent from the very rows that are dependent.

        Its null vector then shows only in the first pass of the test.
        """
        held = {d.owner for claim in self.layout.claims if claim.column >= 0 for d in claim.condition.reads}
        return 2 if held >= set(self.statement.fields) or len(self.statement.fields) == 1 else 1

    def _general(self) -> Factors:
        entries = [entry for block in self.blocks for entry in block.entries()] + self._constant
        entries.append((np.zeros(1, np.intp), np.zeros(1, np.intp), np.zeros(1)))  # all slopes may vanish
        rows, columns, values = (np.concatenate(part) for part in zip(*entries, strict=True))
        kind = DenseFactors if self.grid.is_dense or self.size < _SMALL_SYSTEM else SparseFactors
        return kind(rows, columns, values, self.size)

    @cached_property
    def _is_chain(self) -> bool:
        """Whether it is one field on a line, with three-point rows inside and a condition at each end."""
        if self.grid.is_spectral or [line.pieces for line in self.grid.lines] != [1] or self.size != self.grid.size:
            return False
        column, claims = self.grid.columns[0], self.layout.claims
        at_own_end = [c.nodes is not None and c.nodes[0] == c.rows[0] for c in claims]
        is_local = all(c.condition.constraint.shift is None for c in claims)
        reach = max(d.orders[column] + (b is not self.blocks[0]) for b in self.blocks for d in b.function.derivatives)
        return at_own_end == [True, True] and is_local and reach <= 2

    def _tridiagonal(self) -> Factors | None:
        """Fill the three diagonals straight from the slopes: several times faster than assembly."""
        if not self._is_chain:
            return None
        (equation, *conditions), column = self.blocks, self.grid.columns[0]
        weights = np.empty((3, len(equation.gains)))
        for i, derivative in enumerate(equation.function.derivatives):
            order = derivative.orders[column]
            weights[:, i] = difference_weights(order, 3)[1] * equation.gains[i] / self.grid.lines[0].spacing ** order
        bands, ends = np.empty((3, self.size)), np.zeros((2, 3))
        np.einsum("bd,dn->bn", weights, equation.slopes[equation.outputs[0].component], out=bands[:, 1:-1])
        for rows, columns, values in (entry for block in conditions for entry in block.entries()):
            np.add.at(ends, ((rows > 0).astype(np.intp), np.abs(columns - rows)), values)
        # A one-sided row is folded in with its neighbour's inner entry, which must not be small.
        inner, sizes = np.abs(bands[[2, 0], [1, -2]]), np.abs(bands[:, [1, -2]]).sum(axis=0)
        return None if (inner <= 1e-3 * sizes * (ends[:, 2] != 0)).any() else TridiagonalFactors(bands, ends)

    def _singular(self, null: np.ndarray) -> OutOfReach:
        """A smooth null vector belongs to the problem; one that zigzags belongs to the grid."""
        if roughness(null) < 0.3 * np.abs(null).max():
            field = self.statement.fields[np.abs(null).reshape(len(null), -1).max(axis=1).argmax()]
            return self.statement.not_unique(
                f"The system is singular: {field} can change without changing any residual. Fix its level "
                "with a Dirichlet condition, if only at one point, and check that it is not at resonance."
            )
        return OutOfReach(
            "The discrete system is singular: the grid cannot see a pattern that zigzags between nodes, "
            "as with the pressure in incompressible flow. Try another n, or use pk.solve."
        )

    def require_consistent(self, state: np.ndarray) -> None:
        """Refuse a state that meets its pins only through a sizeable source in an equation."""
        lengths = self.statement.domain.high - self.statement.domain.low
        for equation, multiplier in zip(self.layout.pinned, state[self.layout.free.size :], strict=True):
            residual = self.statement.equations[equation]
            block = next(block for block in self.blocks if block.constraint is residual.constraint)
            fields = zip(self.statement.fields, self.fields(state), strict=True)
            sizes = {name: np.ptp(values) + 1e-6 * np.abs(values).max() for name, values in fields}
            typical = [sizes[d.owner] / np.prod(lengths**d.orders) for d in block.function.derivatives]
            terms = (np.abs(block.slopes[residual.component]) * (np.abs(block.values([state])) + np.c_[typical])).sum(0)
            if abs(multiplier) > _LARGEST_PIN_SOURCE * np.mean(terms):
                raise OutOfReach(
                    f"The conditions contradict equation {residual.constraint.name!r}: it must be changed by "
                    f"{multiplier:.3g} to meet them all. Check their values, or raise n on a coarse grid."
                )
