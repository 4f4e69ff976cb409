"""Looking for other solutions beside one with a constant field, such as the buckled states of a straight column.

They branch off along the softest modes of the linearised problem. A mode is followed until the residual's component
along it changes sign, and Gauss-Newton then tells whether a solution lies there.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from pinnkit.checks.error_equation import ErrorEquation
from pinnkit.model import FieldModel
from pinnkit.nn.combined import trained_parameters
from pinnkit.problem import Problem, Quantity

_MODES = 4
_AMPLITUDES = 2.5 ** np.arange(-15, 45)  # in the constant field's nominal spread, which says nothing of its units
_STEPS = 12


class _Search:
    """The error's fixed basis is linear in its coefficients, so it serves for changes of any size."""

    def __init__(self, problem: Problem, model: FieldModel, rng: np.random.Generator) -> None:
        self.equation = ErrorEquation(problem, model, rng, richness=0.8, for_branches=True)
        self.parameters = trained_parameters(self.equation.model)
        self.start = torch.nn.utils.parameters_to_vector(self.parameters).detach()

    def move(self, step: Tensor) -> None:
        torch.nn.utils.vector_to_parameters(self.start + step, self.parameters)

    @torch.no_grad()
    def quantities(self, step: Tensor) -> list[list[dict[Quantity, Tensor]]]:
        self.move(step)
        return [[evaluate() for evaluate in batch.evaluations] for batch in self.equation.batches]

    def crossings(self, mode: Tensor) -> Iterator[Tensor]:
        """The first step along a mode, in each direction, at which the residual turns against its linear part."""
        equation = self.equation
        linear = (equation.matrix @ mode)[: sum(equation.heights)]
        rest, moved = self.quantities(0 * mode), self.quantities(mode)

        def residual(amplitude: float) -> Tensor:
            parts = []
            for batch, before, after in zip(equation.batches, rest, moved, strict=True):
                sides = zip(before, after, strict=True)
                near, *far = (batch.combine({q: a[q] + amplitude * (b[q] - a[q]) for q in a}) for a, b in sides)
                parts.append(((near - sum(far)) * equation.factors[batch.constraint][:, None]) / len(batch) ** 0.5)
            return torch.cat([part.flatten() for part in parts])

        at_rest = residual(0.0)
        for amplitudes in (_AMPLITUDES, -_AMPLITUDES):
            if turn := next((a for a in amplitudes if (residual(a) - at_rest) @ linear * a < 0), None):
                yield turn / 1.5 * mode

    def settled(self, step: Tensor) -> Tensor | None:
        """A solution near a step, unless Gauss-Newton stalls or falls back to the constant one."""
        equation, field = self.equation, self.equation.matrix @ step
        for _ in range(_STEPS):
            self.move(step)
            residual, matrix = map(torch.cat, zip(*map(equation.linearised, equation.batches), strict=True))
            linear = (equation.matrix @ step).norm()
            if not (matrix.isfinite().all() and residual.isfinite().all() and linear > 0.01 * field.norm()):
                break
            if residual.norm() < 1e-3 * linear:
                return step
            step = step - torch.linalg.pinv(matrix, rtol=1e-14) @ residual
        return None


def other_solution(
    problem: Problem, model: FieldModel, fields: Sequence[str], rng: np.random.Generator
) -> tuple[str, float, np.ndarray] | None:
    """Of some constant `fields`, one that differs in another solution, with its furthest value and where that is."""
    search, columns = _Search(problem, model, rng), [model.fields.index(field) for field in fields]
    for mode in search.equation.softest_modes(_MODES).T:
        for start in list(search.crossings(mode)):
            if search.settled(start) is not None:
                other, points = search.equation.model, problem.sample(256, rng).coordinates
                with torch.no_grad():
                    values, rest = (own(own.tensor(points))[:, columns].cpu().numpy() for own in (other, model))
                row, column = np.unravel_index(np.abs(values - rest).argmax(), values.shape)
                return fields[column], float(values[row, column]), points[row]
    return None
