"""The frozen layer of a piece: sine units, in combinations that are nearly orthogonal."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np
import torch
from numpy.polynomial import chebyshev
from torch import Tensor, nn

HIGHEST_DEGREE = 40
# The step between the units' frequencies. The layer misses a straight line by about (step / 2) ** degree, and that
# error does not fall as a piece shrinks, so the step is small.
_STEP = 0.05


@cache
def harmonics(inputs: int, degree: int) -> np.ndarray:
    """`(units, inputs)`: each unit's degree along each input, by rising total. A lower layer's come first."""
    found = (own for own in product(range(degree + 1), repeat=inputs) if sum(own) <= degree)
    return np.array(sorted(found, key=sum), dtype=np.int64).reshape(math.comb(degree + inputs, inputs), inputs)


@cache
def _derivative(degree: int, order: int) -> np.ndarray:
    """The matrix that takes the Tₖ(s) to their derivatives in x, which for an odd order then need a factor cos ωx."""
    slope, times = np.zeros((2, degree + 1, degree + 1))
    for k, unit in enumerate(np.eye(degree + 1)):
        slope[k, : max(degree, 1)] = chebyshev.chebder(unit)
        times[k, : k + 2] = np.append(chebyshev.chebmulx(unit[: k + 1]), 0)[: min(k + 2, degree + 1)]
    # With ds/dx = ω cos ωx / sin ω, and cos² ωx = 1 − s² sin² ω.
    second = _STEP**2 * (slope @ slope @ (np.eye(degree + 1) / math.sin(_STEP) ** 2 - times @ times) - slope @ times)
    even = np.linalg.matrix_power(second, order // 2)
    return even @ slope * _STEP / math.sin(_STEP) if order % 2 else even


class SineLayer(nn.Module):
    """Sine units on [−1, 1] along each of the `inputs`, with frequencies of up to `degree` steps in all.

    Sines of such close frequencies are nearly dependent. Chebyshev's recurrence on s = sin ωx / sin ω gives a basis
    Tₖ(s) of the same functions that is well conditioned, and it costs one sine for each input.
    """

    harmonics: Tensor

    def __init__(self, inputs: int, degree: int) -> None:
        super().__init__()
        if degree not in range(1, HIGHEST_DEGREE + 1) or isinstance(degree, float):
            raise ValueError(f"degree= needs a whole number from 1 to {HIGHEST_DEGREE}; got {degree!r}.")
        self.inputs, self.degree, self.units = inputs, degree, math.comb(degree + inputs, inputs)
        self.register_buffer("harmonics", torch.tensor(harmonics(inputs, degree).T.copy()), persistent=False)

    def extra_repr(self) -> str:
        return f"inputs={self.inputs}, degree={self.degree}, units={self.units}"

    def forward(self, x: Tensor) -> Tensor:
        return self.partials(x, [(0,) * self.inputs])[0].T

    def partials(self, x: Tensor, orders: Sequence[Sequence[int]]) -> list[Tensor]:
        """`(units, N)` derivatives at `(N, inputs)` points, for each list of orders along the inputs."""
        angles = _STEP * x.T
        s = angles.sin() / math.sin(_STEP)
        terms, twice = [torch.ones_like(s), s], 2 * s
        for _ in range(self.degree - 1):
            terms.append(twice * terms[-1] - terms[-2])
        tables, factors = torch.stack(terms, dim=1), {}
        for column, order in {pair for own in orders for pair in enumerate(own)}:
            table = x.new_tensor(_derivative(self.degree, order)) @ tables[column] if order else tables[column]
            table = table * angles[column].cos() if order % 2 else table
            factors[column, order] = table.index_select(0, self.harmonics[column])
        return [math.prod((factors[p] for p in [*enumerate(own)][1:]), start=factors[0, own[0]]) for own in orders]
