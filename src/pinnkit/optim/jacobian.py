"""A Jacobian stored by term, and the damped least-squares solves on it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from pinnkit.optim.team import Team

_GRAM_BAND = 192


@dataclass(frozen=True)
class Block:
    """The rows of one term, dense over the columns that the term reaches."""

    rows: slice
    columns: slice
    matrix: Tensor
    emphasis: float = 1.0

    @property
    def trace(self) -> float:
        return float(self.matrix.flatten().dot(self.matrix.flatten())) / self.emphasis


def _add_gram(out: Tensor, matrix: Tensor) -> None:
    """Add the lower triangle of AᵀA, band by band: half the work of the full product."""
    for start in range(0, matrix.shape[1], _GRAM_BAND):
        band = slice(start, start + _GRAM_BAND)
        out[band, : band.stop].addmm_(matrix[:, band].T, matrix[:, : band.stop])


def _solve_with_factor(upper: Tensor, vector: Tensor) -> Tensor:
    """(RᵀR)⁻¹v"""
    half = torch.linalg.solve_triangular(upper.T, vector[:, None], upper=False)
    return torch.linalg.solve_triangular(upper, half, upper=True)[:, 0]


class Jacobian:
    """The blocks of the terms, in float64, above an optional diagonal of `ridge` rows for a prior."""

    def __init__(
        self,
        blocks: Sequence[Block],
        width: int,
        ridge: Tensor | None = None,
        height: int | None = None,
        like: Tensor | None = None,
    ) -> None:
        self.blocks, self.width, self.ridge = blocks, width, ridge
        self.height = height or blocks[-1].rows.stop
        self._like = blocks[0].matrix if like is None else like

    def times(self, step: Tensor) -> Tensor:
        parts = [block.matrix @ step[block.columns] for block in self.blocks]
        return torch.cat(parts if self.ridge is None else [*parts, self.ridge * step])

    def transposed_times(self, residual: Tensor) -> Tensor:
        out = self._like.new_zeros(self.width) if self.ridge is None else self.ridge * residual[self.height :]
        for block in self.blocks:
            out[block.columns].addmv_(block.matrix.T, residual[block.rows])
        return out

    def dense(self) -> Tensor:
        out = self._like.new_zeros(self.height, self.width)
        for block in self.blocks:
            out[block.rows, block.columns] = block.matrix
        return out if self.ridge is None else torch.cat([out, torch.diag(self.ridge)])

    @cached_property
    def trace(self) -> float:
        """The scale of the damping: the trace of JᵀJ, without the prior and any block's emphasis."""
        return sum(block.trace for block in self.blocks)

    @property
    def is_wide(self) -> bool:
        return self.ridge is None and self.height < self.width

    @cached_property
    def gram(self) -> Tensor:
        """The lower triangle of the smaller of JᵀJ and JJᵀ."""
        size = self.height if self.is_wide else self.width
        out = self._like.new_zeros(size, size)
        if self.is_wide:
            _add_gram(out, self.dense().T)
            return out
        for block in self.blocks:
            _add_gram(out[block.columns, block.columns], block.matrix)
        if self.ridge is not None:
            out.diagonal().add_(self.ridge.square())
        return out

    def cholesky(self, damping: float) -> Tensor | None:
        """The upper Cholesky factor of gram + damping, or None if rounding defeats it."""
        matrix = self.gram.clone()
        matrix.diagonal().mul_(1 + 1e-14).add_(damping)  # heavy columns carry more rounding than the damping covers
        # The transpose is column-major, as LAPACK wants it, and its upper triangle is the one filled.
        upper, failed = torch.linalg.cholesky_ex(matrix.T, upper=True)
        return None if failed else upper

    def gram_inverse(self, damping: float) -> Callable[[Tensor], Tensor] | None:
        """The map v → (gram + damping)⁻¹v."""
        return None if (upper := self.cholesky(damping)) is None else partial(_solve_with_factor, upper)

    def normal_solver(self, damping: float) -> Callable[[Tensor], Tensor] | None:
        """The map r → argmin |Js + r|² + damping·|s|², by the normal equations."""
        if (inverse := self.gram_inverse(damping)) is None:
            return None
        if self.is_wide:
            return lambda residual: -self.transposed_times(inverse(residual))
        return lambda residual: -inverse(self.transposed_times(residual))

    def hessian_inverse(self, damping: float) -> Callable[[Tensor], Tensor] | None:
        """The map v → (JᵀJ + damping)⁻¹v."""
        inverse = self.gram_inverse(damping)
        if inverse is None or not self.is_wide:
            return inverse
        return lambda vector: (vector - self.transposed_times(inverse(self.times(vector)))) / damping

    def precise_solver(self, damping: float) -> Callable[[Tensor], Tensor]:
        """The map of `normal_solver`, for a damping below the rounding of the Gram matrix."""
        return self.orthogonal_factor(damping)[0]

    def orthogonal_factor(self, damping: float) -> tuple[Callable[[Tensor], Tensor], Tensor]:
        """The map of `normal_solver` by QR, with its factor R. QR does not square the condition number."""
        tall = self.dense().T if self.is_wide else self.dense()
        height, width = tall.shape
        identity = torch.eye(width, dtype=tall.dtype, device=tall.device)
        reflectors, scalars = torch.geqrf(torch.cat([tall, damping**0.5 * identity]))
        upper = reflectors[:width].triu()

        def solve(residual: Tensor) -> Tensor:
            columns = residual.reshape(len(residual), -1)  # several residuals may stand side by side
            if self.is_wide:  # the least-norm solution of [J, √damping]·(s, slack) = −r
                half = torch.linalg.solve_triangular(upper.T, columns, upper=False)
                steps = torch.ormqr(reflectors, scalars, pad(half, (0, 0, 0, height)))[:height]
            else:
                rotated = torch.ormqr(reflectors, scalars, pad(columns, (0, 0, 0, width)), transpose=True)
                steps = torch.linalg.solve_triangular(upper, rotated[:width], upper=True)
            return -steps.reshape(-1, *residual.shape[1:])

        return solve, upper


class StreamedJacobian(Jacobian):
    """A Jacobian that is never whole. `stream` gives this rank's blocks anew for each product."""

    def __init__(
        self,
        stream: Callable[[], Iterator[Block]],
        width: int,
        ridge: Tensor | None,
        height: int,
        like: Tensor,
        team: Team,
    ) -> None:
        super().__init__([], width, ridge, height, like)
        self.stream, self.team = stream, team

    @property
    def is_wide(self) -> bool:
        return False

    def times(self, step: Tensor) -> Tensor:
        out = step.new_zeros(self.height)
        for block in self.stream():
            out[block.rows] = block.matrix @ step[block.columns]
        return self.team.sum(out) if self.ridge is None else torch.cat([self.team.sum(out), self.ridge * step])

    def transposed_times(self, residual: Tensor) -> Tensor:
        out = residual.new_zeros(self.width)
        for block in self.stream():
            out[block.columns].addmv_(block.matrix.T, residual[block.rows])
        return self.team.sum(out) + (0 if self.ridge is None else self.ridge * residual[self.height :])

    @cached_property
    def _moments(self) -> tuple[Tensor, float]:
        gram, trace = self._like.new_zeros(self.width, self.width), self._like.new_zeros(())
        for block in self.stream():
            _add_gram(gram[block.columns, block.columns], block.matrix)
            trace += block.trace
        self.team.sum(gram).diagonal().add_(0 if self.ridge is None else self.ridge.square())
        return gram, float(self.team.sum(trace))

    @cached_property
    def gram(self) -> Tensor:
        return self._moments[0]

    @cached_property
    def trace(self) -> float:
        return self._moments[1]

    @cached_property
    def _upper(self) -> Tensor:
        """R of J = QR, block by block and then rank by rank."""
        uppers = self._like.new_zeros(self.team.size, self.width, self.width)
        for block in self.stream():
            rows = pad(block.matrix, (block.columns.start, self.width - block.columns.stop))
            uppers[self.team.rank] = torch.linalg.qr(torch.cat([uppers[self.team.rank], rows]), mode="r")[1]
        return self.team.sum(uppers).flatten(0, 1)

    def precise_solver(self, damping: float) -> Callable[[Tensor], Tensor]:
        """The semi-normal equations with one correction, which are as accurate as QR and need no Q."""
        diagonal = self._like.new_full((self.width,), damping) + (0 if self.ridge is None else self.ridge.square())
        upper = torch.linalg.qr(torch.cat([self._upper, torch.diag(diagonal.sqrt())]), mode="r")[1]

        def solve(residual: Tensor) -> Tensor:
            step = -_solve_with_factor(upper, self.transposed_times(residual))
            return step - _solve_with_factor(upper, self.transposed_times(residual + self.times(step)) + damping * step)

        return solve
