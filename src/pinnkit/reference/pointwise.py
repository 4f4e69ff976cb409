"""A constraint as a function of partial derivatives at points: its values, slopes and linearity.

Linearity is read from the operations that compute a residual. Trial values could not show it: a threshold may lie
anywhere.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pinnkit.derivatives import sparse_slopes
from pinnkit.geometry import Points
from pinnkit.problem import Constraint, Quantity, blame, known_value

_LINEAR_STEPS = {"AccumulateGrad", "Add", "Sub", "Rsub", "Neg", "Sum", "Mean", "Stack", "Cat", "Select"}
_LINEAR_STEPS |= {"Slice", "Unbind", "View", "Unsqueeze", "Squeeze", "Expand", "Alias", "Clone", "ToCopy"}
_JUMPS = {"item", "tolist", "__bool__", "__float__", "sign", "sgn", "floor", "ceil", "round", "trunc", "heaviside"}
_KINKS = {"abs", "__abs__", "relu", "clamp", "clamp_min", "clamp_max", "clip", "max", "min", "maximum", "minimum"}
_POINTS_AT_ONCE = 2**15  # keeps the temporaries of a user's function in the cache
_COPIED_POINTS = 2**12  # on so few, an operation's cost is mostly overhead


def is_affine(result: Tensor) -> bool:
    """Whether every step that made `result` is linear in the leaves. An unlisted step counts as nonlinear."""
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


class BreakWatcher(TorchFunctionMode):
    """Collects "jump" and "kink" for operations on the fields. The test in `where(u > 0, 1, 2)` leaves no graph."""

    def __init__(self) -> None:
        super().__init__()
        self.breaks: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Sequence = (), kwargs: dict | None = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if any(isinstance(value, Tensor) and value.requires_grad for value in (*args, *(kwargs or {}).values())):
            name = getattr(func, "__name__", "")
            reads_no_value = name.endswith(("_like", "_as")) or name.startswith("new_") or name == "to"
            is_cut_off = isinstance(result, Tensor) and not result.requires_grad and not reads_no_value
            if is_cut_off or name in _JUMPS:
                self.breaks.add("jump")
            elif name in _KINKS:
                self.breaks.add("kink")
        return result


class Derivative(NamedTuple):
    """A partial derivative of a field, with one order per column. A constant is one of order zero."""

    owner: str
    orders: tuple[int, ...]


# Supplies what the solver does not solve for, at (N, width) points: unknown constants and fields.
Given = Callable[[Derivative, np.ndarray], np.ndarray]


def nothing_given(derivative: Derivative, points: np.ndarray) -> np.ndarray:
    raise KeyError(derivative.owner)


@contextmanager
def _on_cpu(*, differentiate: bool) -> Iterator[None]:
    """Shield the user's function from the caller's default device and gradient mode."""
    device = nullcontext() if torch.empty(0).is_cpu else torch.device("cpu")
    with device, torch.inference_mode(False), torch.set_grad_enabled(differentiate), np.errstate(all="ignore"):
        yield


class Pointwise:
    """A constraint at fixed points. `derivatives` lists what it needs of the solved `fields`."""

    def __init__(self, constraint: Constraint, points: Points, fields: Collection[str]) -> None:
        self.constraint, self.points = constraint, points
        columns = range(constraint.names.axes.width)
        self._pieces = {
            q: [Derivative(q.owner, tuple(map(own.count, columns))) for own in q.partials]
            for q in constraint.quantities
        }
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
                # With a copy of the points for each component, one backward pass serves them all.
                size, count = residuals[:, part].shape
                copies = size if size * count <= _COPIED_POINTS else 1
                results, leaves = self._call(values, given, part, copies)
                residuals[:, part] = results.detach().numpy()[:, :count]
                for first in range(0, size * results.requires_grad, copies):
                    own = results[first : first + copies] if size > copies else results
                    own = own.reshape(copies, copies, count).diagonal() if copies > 1 else own
                    for index, gradient in enumerate(sparse_slopes(own, leaves)):
                        if gradient is not None:
                            slopes[first : first + copies, index, part] = gradient.numpy().reshape(copies, count)
        return residuals, slopes

    def inspect(self, given: Given) -> tuple[bool, set[str]]:
        """Whether the residuals are linear in the fields, and whether they can jump or kink with their values."""
        with _on_cpu(differentiate=True), BreakWatcher() as watcher:
            result = self._call(None, given, next(self._parts()))[0]
        return is_affine(result) and not watcher.breaks, watcher.breaks

    def _parts(self) -> Iterator[slice]:
        return (slice(i, i + _POINTS_AT_ONCE) for i in range(0, len(self.points), _POINTS_AT_ONCE))

    def _call(
        self, values: Sequence[np.ndarray] | None, given: Given, part: slice, copies: int = 1
    ) -> tuple[Tensor, list[Tensor]]:
        points = self.points[part]
        if part.start not in self._data:
            self._data[part.start] = self.constraint.data(points)
        data = self._data[part.start]
        arrays = [np.zeros(len(points)) for _ in self.derivatives] if values is None else [a[part] for a in values]
        if copies > 1:
            index = np.tile(np.arange(len(points)), copies)
            points, data, arrays = points[index], data[:, index], [array[index] for array in arrays]
        leaves = [torch.from_numpy(array) for array in arrays]
        tensors = {d: leaf.requires_grad_() for d, leaf in zip(self.derivatives, leaves, strict=True)}
        tensors |= {other: torch.from_numpy(given(other, points.coordinates)) for other in self.others}
        quantities = {q: self._compose(q, [tensors[d] for d in pieces], points) for q, pieces in self._pieces.items()}
        with blame(self.constraint.name):
            return self.constraint.residuals(quantities, torch.from_numpy(data)), leaves

    def _compose(self, quantity: Quantity, pieces: list[Tensor], points: Points) -> Tensor:
        if quantity.is_known:
            return torch.from_numpy(known_value(quantity, self.constraint.names, points))
        if quantity.kind == "gradient":
            return torch.stack(pieces, dim=1)
        if quantity.kind == "normal_derivative":
            normals = torch.from_numpy(points.normals[:, list(quantity.columns)].T)
            pieces = [normal * piece for normal, piece in zip(normals, pieces, strict=True)]
        return sum(pieces[1:], pieces[0])
