"""The Jacobian of a large network, kept layer by layer as the two factors of each weight's gradient."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, product

import torch
from torch import Tensor

from pinnkit.derivatives import Outer
from pinnkit.optim.jacobian import Jacobian, mirrored


@dataclass
class FactoredBand:
    """Some rows. `factors` holds their gradients by each parameter's first column."""

    rows: slice
    factors: dict[int, Outer]

    @staticmethod
    def of(rows: slice, gradients: Iterable[tuple[slice, Tensor | Outer]]) -> "FactoredBand":
        factors: dict[int, Outer] = {}
        for columns, gradient in gradients:
            if isinstance(gradient, Tensor):
                gradient = Outer(gradient[None], gradient.new_ones(1, len(gradient), 1))
            sides = [gradient, *([factors[columns.start]] if columns.start in factors else [])]
            left, right = torch.cat([side.left for side in sides]), torch.cat([side.right for side in sides])
            factors[columns.start] = Outer(left.double(), right.double())
        return FactoredBand(rows, factors)


class LayeredJacobian(Jacobian):
    """For fewer rows than parameters. Its memory grows with the layers' widths, not with their product."""

    def __init__(self, bands: Sequence[FactoredBand], width: int, device: torch.device) -> None:
        super().__init__(bands[-1].rows.stop, width, device)
        self.bands = bands

    def times(self, step: Tensor) -> Tensor:
        out = step.new_zeros(self.height)
        for band in self.bands:
            for start, outer in band.factors.items():
                weight = step[start : start + outer.size].view(outer.left.shape[-1], -1)
                out[band.rows] += (outer.right @ weight.T * outer.left).sum(dim=(0, 2))
        return out

    def transposed_times(self, residual: Tensor) -> Tensor:
        out = residual.new_zeros(self.width)
        for band in self.bands:
            for start, outer in band.factors.items():
                weighted = (outer.left * residual[band.rows, None]).flatten(0, 1)
                out[start : start + outer.size] += (weighted.T @ outer.right.flatten(0, 1)).flatten()
        return out

    @cached_property
    def gram(self) -> Tensor:
        """(a ⊗ x)·(b ⊗ y) = (a·b)(x·y), summed over the pairs of channels."""
        out = self.zeros(self.height, self.height)
        for upper, lower in combinations_with_replacement(self.bands, 2):
            block = out[lower.rows, upper.rows]
            for start in sorted(lower.factors.keys() & upper.factors.keys()):
                a, b = lower.factors[start], upper.factors[start]
                if len(a.left) * len(b.left) * (a.left.shape[-1] + a.right.shape[-1] + 30) > a.size:
                    block.addmm_(a.dense().flatten(1), b.dense().flatten(1).T)
                    continue
                for i, j in product(range(len(a.left)), range(len(b.left))):
                    block.addcmul_(a.left[i] @ b.left[j].T, a.right[i] @ b.right[j].T)
        return mirrored(out)

    @property
    def trace(self) -> Tensor:
        return self.gram.trace()
