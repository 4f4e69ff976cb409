"""Gauss-Newton on fixed pieces."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from pinnkit.optim import SparseFactor, conjugate_gradients, sparse_step
from pinnkit.pieces.rows import Rows

_LENGTHS = (1.0, 0.5, 0.2, 0.05)
_MOST_CHORDS = 6
_FAR_ABOVE = 100.0
THOROUGH = 1e-9  # the gain at which conjugate gradients end, where a mode may be too soft for the factor
_SETTLED = 0.3  # what a step missed by, over what it could not remove


@dataclass(frozen=True)
class Iterate:
    """The residuals after the steps on one `factor`, of which the first had this `length`.

    It `is_settled` if the next factor would gain little.
    """

    before: Tensor  # the raw ones
    raw: Tensor
    weighted: Tensor
    factor: SparseFactor
    length: float
    is_settled: bool
    evaluations: int

    @property
    def has_ended(self) -> bool:
        return self.is_settled or not self.length


def iterates(rows: Rows, aim: Tensor | float = 0.0, is_linear: bool = False) -> Iterator[Iterate]:
    """Bring the raw residuals towards an `aim`, until they settle or cannot fall. A linear problem settles at once.

    If it is known that it `is_linear`, the residuals are not computed again, and the raw ones are those of before.
    """
    while True:
        iterate = _iterate(rows, aim, is_linear)
        has_ended = iterate.has_ended
        yield iterate
        del iterate  # with its factor, before the next is made
        if has_ended:
            return


def _iterate(rows: Rows, aim: Tensor | float, is_linear: bool) -> Iterate:
    before, jacobian = rows.linearise()
    raw = before
    start, weighted, evaluations = rows.vector(), rows.weighted(raw - aim), 0
    factor, step, left = sparse_step(jacobian, weighted)
    rounding = 1e-14 * (weighted.norm() + jacobian.trace.sqrt() * (start + step).abs().max() / len(start) ** 0.5)
    if rows.gives_way(left) and left.norm() > _FAR_ABOVE * rounding:  # a soft mode, such as bending, is found last
        more, left = conjugate_gradients(factor, left, THOROUGH)
        step = step + more
    if is_linear and step.isfinite().all():
        rows.assign(start + step)
        return Iterate(before, before, left, factor, 1.0, True, 0)

    def moved(vector: Tensor) -> tuple[Tensor, Tensor]:
        nonlocal evaluations
        rows.assign(vector)
        evaluations += 1
        return (new := rows.raw()), rows.weighted(new - aim)

    for length in _LENGTHS:
        reached = moved(start + length * step)
        if reached[1].norm() < weighted.norm():
            break
    else:
        rows.assign(start)
        is_least = bool((weighted - left).norm() <= _SETTLED * left.norm() + rounding)
        return Iterate(before, raw, weighted, factor, 0.0, is_least, evaluations)
    for _ in range(_MOST_CHORDS * (length == 1)):
        (raw, weighted), start = reached, rows.vector()
        if (weighted - left).norm() <= _SETTLED * left.norm() + rounding:
            return Iterate(before, raw, weighted, factor, length, True, evaluations)
        step, left = conjugate_gradients(factor, weighted)  # a chord step: the same factor again
        reached = moved(start + step)
        if not (gain := weighted.norm() / reached[1].norm()) > 1:
            rows.assign(start)
            reached = raw, weighted
        if not gain > 1.6:
            break
    return Iterate(before, *reached, factor, length, False, evaluations)
