"""Constraints: the one form that every term takes for the solvers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pinnkit.geometry import Place, Points
from pinnkit.problem.binding import Bound, Values, blame, identity
from pinnkit.problem.names import Names, Quantity
from pinnkit.problem.tables import Readings
from pinnkit.problem.terms import Term
from pinnkit.sampling import Sampler

Kind = Literal["equation", "boundary", "initial", "periodic", "observation", "integral"]


@dataclass(frozen=True)
class Part:
    """Σ coefficient × expression = target, where the coefficients and the target depend on the point alone.

    An expression may return several results; `size` counts them.
    """

    expressions: Sequence[Bound]
    coefficients: Sequence[Bound | None] = (None,)
    target: Bound | None = None
    size: int = 1

    def __post_init__(self) -> None:
        if not all(bound.is_known for bound in (*self.coefficients, self.target) if bound):
            raise ValueError("A part's coefficient or target uses a field or an unknown. Put that in an expression.")

    @property
    def stated(self) -> Quantity | None:
        """The quantity that the part sets equal to its target, if that is all it does."""
        first = self.expressions[0]
        is_plain = len(self.expressions) == 1 and self.coefficients[0] is None and first.function is identity
        return first.arguments["value"] if is_plain else None

    @property
    def stated_field(self) -> str | None:
        """The field whose own value it states, if it does."""
        return stated.owner if (stated := self.stated) and stated.of_field and not stated.order() else None


@dataclass(frozen=True, eq=False)
class Constraint:
    """`size` residuals at each point of a place.

    For a periodic constraint the residual is its value at a point less its value at `point + shift`. For an
    integral it is the sum of its weighted values less the term's.
    `fixed` holds the points that the user listed, or the points of the `readings`.
    """

    name: str
    kind: Kind
    term: Term
    names: Names
    place: Place
    parts: Sequence[Part]
    samplers: Sequence[Sampler]
    count: int | None = None
    fixed: Points | None = None
    readings: Readings | None = None
    shift: np.ndarray | None = None
    suffix: str = ""

    @cached_property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def quantities(self) -> tuple[Quantity, ...]:
        """All that `residuals` needs."""
        expressions = [bound for part in self.parts for bound in part.expressions]
        return tuple(dict.fromkeys(q for bound in expressions for q in bound.arguments.values()))

    @property
    def functions(self) -> list[Bound]:
        """Every expression, coefficient and target."""
        return [bound for part in self.parts for bound in (*part.expressions, *part.coefficients, part.target) if bound]

    @property
    def label(self) -> str:
        """The term's name, and what sets this apart from the term's other constraints."""
        return self.name + self.suffix

    def data(self, points: Points) -> np.ndarray:
        """What depends on the point alone, computed once per set of points, as `(rows, N)`.

        Each part gives a row for its target, then one for each coefficient that it has.
        """
        rows = []
        with blame(self.name):
            for part in self.parts:
                rows.append(part.target.at(self.names, points) if part.target else np.zeros(len(points)))
                rows += [bound.at(self.names, points) for bound in part.coefficients if bound]
            data = np.stack(rows)
            self.require_finite(np.isfinite(data.sum(axis=0)), points, "Mend the function there.")
        return data

    def targets(self, data: Tensor) -> Iterator[Tensor]:
        """Each part's row of targets in `data`."""
        row = 0
        for part in self.parts:
            yield data[row]
            row += 1 + sum(bound is not None for bound in part.coefficients)

    def residuals(self, values: Values, data: Tensor) -> Tensor:
        """The `(size, N)` residuals, from the values of `quantities` and the `data` at the same points."""
        rows, results = iter(data), []
        for part in self.parts:
            target = next(rows)
            products = []
            for bound, coefficient in zip(part.expressions, part.coefficients, strict=True):
                value = torch.stack(each) if len(each := bound(values)) > 1 else each[0][None]
                products.append(value if coefficient is None else next(rows) * value)
            results.append(sum(products[1:], products[0]) - target)
        return (torch.cat(results) if len(results) > 1 else results[0]).to(data.dtype)

    def require_finite(self, finite: np.ndarray, points: Points, remedy: str) -> None:
        if not finite.all():
            first = points.coordinates[np.argmin(finite)].tolist()
            where = ", ".join(f"{a}={v:.6g}" for a, v in zip(self.names.axes.labels, first, strict=True))
            raise ValueError(
                f"The function gave NaN or infinity at {(~finite).sum()} of {len(points)} points, "
                f"first at {where}. {remedy}"
            )
