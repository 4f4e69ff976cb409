"""A Jacobian as an operator, and its form in dense blocks. The solvers on it are in `solvers.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import torch
from torch import Tensor

from pinnkit.optim.team import ALONE, Team

_GRAM_STRIP = 192


class Jacobian(ABC):
    """`height` rows by `width` parameters in float64, above an optional diagonal of `ridge` rows for a prior."""

    def __init__(self, height: int, width: int, device: torch.device, ridge: Tensor | None = None) -> None:
        self.height, self.width, self.device, self.ridge = height, width, device, ridge

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.float64, device=self.device)

    @property
    def is_wide(self) -> bool:
        return self.ridge is None and self.height < self.width

    @abstractmethod
    def times(self, step: Tensor) -> Tensor: ...

    @abstractmethod
    def transposed_times(self, residual: Tensor) -> Tensor: ...

    @property
    @abstractmethod
    def gram(self) -> Tensor:
        """JJᵀ if it `is_wide`, and otherwise JᵀJ."""

    @property
    @abstractmethod
    def trace(self) -> Tensor:
        """The scale of the damping: the trace of JᵀJ, without the prior and any band's emphasis."""


@dataclass(frozen=True)
class Band:
    """Some rows, with a dense block for each network that they depend on, by that network's number."""

    rows: slice | Tensor
    blocks: dict[int, Tensor]
    emphasis: float = 1.0


def mirrored(lower: Tensor) -> Tensor:
    """The symmetric matrix with this lower triangle."""
    return lower.tril_() + lower.tril(-1).T


def _add_gram(out: Tensor, matrix: Tensor) -> None:
    """Add the lower triangle of AᵀA, strip by strip: half the work of the full product."""
    for start in range(0, matrix.shape[1], _GRAM_STRIP):
        strip = slice(start, start + _GRAM_STRIP)
        out[strip, : strip.stop].addmm_(matrix[:, strip].T, matrix[:, : strip.stop])


class BlockJacobian(Jacobian):
    """Blocks keyed by rows and by network. `columns` gives each network's, in order. A missing block is zero.

    `bands` holds all rows, or is a function that gives this rank's anew for each product, so that none is kept.
    """

    def __init__(
        self,
        bands: Sequence[Band] | Callable[[], Iterable[Band]],
        columns: Sequence[slice],
        height: int,
        device: torch.device,
        ridge: Tensor | None = None,
        team: Team = ALONE,
    ) -> None:
        super().__init__(height, columns[-1].stop, device, ridge)
        self._bands, self.columns, self.team, self.is_held = bands, columns, team, not callable(bands)

    @property
    def bands(self) -> Iterable[Band]:
        return self._bands() if callable(self._bands) else self._bands

    @property
    def is_wide(self) -> bool:
        return self.is_held and super().is_wide

    def times(self, step: Tensor) -> Tensor:
        out = self.zeros(self.height)
        for band in self.bands:
            for network, block in band.blocks.items():
                out[band.rows] += block @ step[self.columns[network]]
        return self.team.sum(out) if self.ridge is None else torch.cat([self.team.sum(out), self.ridge * step])

    def transposed_times(self, residual: Tensor) -> Tensor:
        out = self.zeros(self.width)
        for band in self.bands:
            for network, block in band.blocks.items():
                out[self.columns[network]].addmv_(block.T, residual[band.rows])
        return self.team.sum(out) if self.ridge is None else self.team.sum(out) + self.ridge * residual[self.height :]

    def filled(self, band: Band) -> Tensor:
        """A band over all of the columns."""
        count = len(band.rows) if isinstance(band.rows, Tensor) else band.rows.stop - band.rows.start
        spans = enumerate(self.columns)
        return torch.cat([band.blocks.get(n, self.zeros(count, own.stop - own.start)) for n, own in spans], dim=1)

    def dense(self) -> Tensor:
        out = self.zeros(self.height, self.width)
        for band in self.bands:
            for network, block in band.blocks.items():
                out[band.rows, self.columns[network]] = block
        return self.team.sum(out) if self.ridge is None else torch.cat([self.team.sum(out), torch.diag(self.ridge)])

    @cached_property
    def _moments(self) -> tuple[Tensor, Tensor]:
        """Both in one pass over the bands."""
        gram, trace = self.zeros(*[self.height if self.is_wide else self.width] * 2), self.zeros()
        for band in self.bands:
            trace += sum(block.flatten().dot(block.flatten()) for block in band.blocks.values()) / band.emphasis
            blocks = [] if self.is_wide else [(self.columns[n], band.blocks[n]) for n in sorted(band.blocks)]
            for columns, block in blocks:
                _add_gram(gram[columns, columns], block)
            for (earlier, left), (later, right) in combinations(blocks, 2):
                gram[later, earlier].addmm_(right.T, left)
        if self.is_wide:
            _add_gram(gram, self.dense().T)
        self.team.sum(gram).diagonal().add_(0 if self.ridge is None else self.ridge.square())
        return mirrored(gram), self.team.sum(trace)

    @property
    def gram(self) -> Tensor:
        return self._moments[0]

    @property
    def trace(self) -> Tensor:
        return self._moments[1]

    @cached_property
    def triangles(self) -> Tensor:
        """R of J = QR for each rank's rows, one above another. It is built band by band, without the ridge."""
        uppers = self.zeros(self.team.size, self.width, self.width)
        for band in self.bands:
            uppers[self.team.rank] = torch.linalg.qr(torch.cat([uppers[self.team.rank], self.filled(band)]), "r")[1]
        return self.team.sum(uppers).flatten(0, 1)
