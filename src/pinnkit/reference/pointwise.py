"""A constraint as a function of partial derivatives at points: its values, slopes and linearity."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pinnkit.geometry.places import Points
from pinnkit.problem.binding import blame, known_value
from pinnkit.problem.constraints import Constraint
from pinnkit.problem.names import Quantity

_POINTS_AT_ONCE = 2**15  # keeps the temporaries of a user's function in the cache

_LINEAR_STEPS = {"AccumulateGrad", "Add", "Sub", "Rsub", "Neg", "Sum", "Mean", "Stack", "Cat", "Select"}
_LINEAR_STEPS |= {"Slice", "Unbind", "View", "Unsqueeze", "Squeeze", "Expand", "Alias", "Clone", "ToCopy"}


class Derivative(NamedTuple):
    """A partial derivative of a field, with one order per column. A constant is one of order zero."""

    owner: str
    orders: tuple[int, ...]


# Supplies what the solver does not solve for, at (N, width) points: unknown constants and fields.
Given = Callable[[Derivative, np.ndarray], np.ndarray]


def nothing_given(derivative: Derivative, points: np.ndarray) -> np.ndarray:
    raise KeyError(derivative.owner)


def derivatives_in(quantity: Quantity, width: int) -> list[Derivative]:
    """The partial derivatives that a quantity is made of."""
    if quantity.is_known:
        return []
    if quantity.kind in ("derivative", "constant"):
        groups = [quantity.columns]
    else:
        groups = [(column,) * quantity.order() for column in quantity.columns]
    return [Derivative(quantity.owner, tuple(group.count(c) for c in range(width))) for group in groups]


@contextmanager
def _on_cpu(*, differentiate: bool) -> Iterator[None]:
    """Shield the user's function from the caller's default device and gradient mode."""
    device = nullcontext() if torch.empty(0).is_cpu else torch.device("cpu")
    with (
        device,
        torch.inference_mode(False),
        torch.set_grad_enabled(differentiate),
        np.errstate(all="ignore"),
    ):
        yield


def _is_affine(result: Tensor) -> bool:
    """Whether every step that made `result` is linear in the leaves. An unlisted step counts as nonlinear.

    Trial values could not show this: a threshold may lie anywhere.
    """
    pending: list[Any] = [result.grad_fn] if result.grad_fn else []
    seen = set(pending)
    while pending:
        step = pending.pop()
        name, inputs = type(step).__name__.split("Backward")[0], [f for f, _ in step.next_functions]
        varying = [source for source in inputs if source is not None]
        is_scaling = len(varying) == 1 and (name == "Mul" or (name == "Div" and inputs[0] is not None))
        if not (name in _LINEAR_STEPS or is_scaling):
            return False
        pending += [source for source in varying if source not in seen]
        seen.update(varying)
    return True


class Pointwise:
    """A constraint at fixed points. `derivatives` lists what it needs of the solved `fields`."""

    def __init__(self, constraint: Constraint, points: Points, fields: Collection[str]) -> None:
        self.constraint, self.points = constraint, points
        self._pieces = {q: derivatives_in(q, constraint.names.axes.width) for q in constraint.quantities}
        needed = dict.fromkeys(piece for pieces in self._pieces.values() for piece in pieces)
        self.derivatives = [derivative for derivative in needed if derivative.owner in fields]
        self.others = [derivative for derivative in needed if derivative.owner not in fields]
        self._data: dict[int, np.ndarray] = {}

    def move(self, column: int, value: float) -> None:
        """Set one coordinate of all the points."""
        if self.points.coordinates[0, column] != value:
            self.points.coordinates[:, column] = value
            self._data.clear()

    def residuals(self, values: Sequence[np.ndarray], given: Given) -> np.ndarray:
        """`(size, N)`, from the `(N,)` values of each of `derivatives`."""
        with _on_cpu(differentiate=False):
            return np.hstack([self._call(values, given, part)[0].numpy() for part in self._parts()])

    def linearise(self, values: Sequence[np.ndarray] | None, given: Given) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and their `(size, derivatives, N)` slopes. No values means zero fields."""
        residuals = np.empty((self.constraint.size, len(self.points)))
        slopes = np.zeros((self.constraint.size, len(self.derivatives), len(self.points)))
        with _on_cpu(differentiate=True):
            for part in self._parts():
                results, leaves = self._call(values, given, part)
                residuals[:, part] = results.detach().numpy()
                for component in range(len(results) * results.requires_grad):
                    # Row i depends on point i alone, so the gradient of the sum holds every point's slope.
                    total = (results[component] if len(results) > 1 else results).sum()
                    gradients = torch.autograd.grad(total, leaves, retain_graph=True, allow_unused=True)
                    for slope, gradient in zip(slopes[component], gradients, strict=True):
                        if gradient is not None:
                            slope[part] = gradient.numpy()
        return residuals, slopes

    def is_linear(self, given: Given) -> bool:
        with _on_cpu(differentiate=True):
            return _is_affine(self._call(None, given, next(self._parts()))[0])

    def _parts(self) -> Iterator[slice]:
        return (slice(i, i + _POINTS_AT_ONCE) for i in range(0, len(self.points), _POINTS_AT_ONCE))

    def _call(self, values: Sequence[np.ndarray] | None, given: Given, part: slice) -> tuple[Tensor, list[Tensor]]:
        points = self.points[part]
        if part.start not in self._data:
            self._data[part.start] = self.constraint.data(points)
        arrays = [np.zeros(len(points)) for _ in self.derivatives] if values is None else values
        leaves = [torch.from_numpy(array if values is None else array[part]) for array in arrays]
        tensors = {d: leaf.requires_grad_() for d, leaf in zip(self.derivatives, leaves, strict=True)}
        tensors |= {other: torch.from_numpy(given(other, points.coordinates)) for other in self.others}
        quantities = {
            quantity: self._compose(quantity, [tensors[piece] for piece in pieces], points)
            for quantity, pieces in self._pieces.items()
        }
        with blame(self.constraint.name):
            return self.constraint.residuals(quantities, torch.from_numpy(self._data[part.start])), leaves

    def _compose(self, quantity: Quantity, pieces: list[Tensor], points: Points) -> Tensor:
        if quantity.is_known:
            return torch.from_numpy(known_value(quantity, self.constraint.names, points))
        if quantity.kind == "gradient":
            return torch.stack(pieces, dim=1)
        if quantity.kind == "normal_derivative":
            normals = torch.from_numpy(points.normals[:, list(quantity.columns)].T)
            pieces = [normal * piece for normal, piece in zip(normals, pieces, strict=True)]
        return sum(pieces[1:], pieces[0])
