"""The known part of a user's function: its values with the fields at rest, and its coefficients."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pinnkit.derivatives import sparse_slopes
from pinnkit.geometry import Points
from pinnkit.problem.binding import Bound, known_value
from pinnkit.problem.names import Quantity
from pinnkit.problem.setting import Setting


@contextmanager
def quietly() -> Iterator[None]:
    """A scan goes where a function may overflow or be undefined, and that is no fault of the user's."""
    ignoring = warnings.catch_warnings(action="ignore")
    with torch.device("cpu"), torch.inference_mode(False), torch.enable_grad(), np.errstate(all="ignore"), ignoring:
        yield


class KnownPart:
    """Calls functions of the fields with those held at the `stated` values' mean, or perturbed from it."""

    follows_fields = False

    def __init__(self, problem: Setting) -> None:
        self.problem = problem

    @cached_property
    def stated(self) -> dict[str, np.ndarray]:
        """Some of the values that conditions and readings give each field, or else its guess."""
        problem = self.problem
        values: dict[str, list[np.ndarray]] = {field: [] for field in problem.fields}
        for constraint in problem.constraints:
            for part in constraint.parts:
                if (field := part.stated_field) and constraint.readings:
                    values[field].append(np.resize(constraint.readings.values, 32))
                elif field and part.target:
                    points = problem.scatter(32, np.random.default_rng(0), constraint.place)
                    values[field].append(np.nan_to_num(part.target.at(problem.names, points), False, 0, 0, 0))
        guesses = {name: np.array([field.guess or float(field.positive)]) for name, field in problem.fields.items()}
        return {field: np.concatenate(own) if own else guesses[field] for field, own in values.items()}

    def _value(self, quantity: Quantity, index: int, is_perturbed: bool) -> float:
        if quantity.kind == "constant":
            return self.problem.unknowns[quantity.owner].initial
        values = self.stated[quantity.owner]
        # Unrelated fractions, so that no product or difference of quantities vanishes by chance.
        shift = is_perturbed * (0.2 + 0.3 * (0.618 * index % 1)) * (values.std() or 0.2 * abs(values.mean()) or 1.0)
        if quantity.order() == 0:
            return float(values.mean() + shift)
        lengths = np.append(self.problem.spread, 1.0)[np.minimum(quantity.columns, self.problem.axes.width)]
        return float(shift / (lengths.prod() if quantity.kind == "derivative" else lengths.min() ** quantity.order()))

    def _arguments(self, bound: Bound, points: Points, is_perturbed: bool) -> dict[Quantity, Tensor]:
        values = {}
        for index, quantity in enumerate(bound.arguments.values()):
            if quantity.is_known:
                values[quantity] = torch.tensor(np.asarray(known_value(quantity, self.problem.names, points)))
            else:
                shape, value = quantity.shape(len(points)), self._value(quantity, index, is_perturbed)
                values[quantity] = torch.full(shape, value, dtype=torch.float64, requires_grad=True)
        return values

    def sources(self, bound: Bound, points: Points) -> np.ndarray:
        """The `(results, N)` values of a function with the fields at rest."""
        if bound.is_known:
            return bound.at(self.problem.names, points)[None]
        return np.array(torch.stack(bound(self._arguments(bound, points, False))).detach().double().numpy())

    def slopes(self, bound: Bound, points: Points) -> Iterator[dict[Quantity, np.ndarray]]:
        """For each result of a function of the fields, its coefficient on each of their quantities."""
        values = self._arguments(bound, points, True)
        leaves = {quantity: value for quantity, value in values.items() if quantity.of_field}
        for result in bound(values) if leaves else ():
            slopes = sparse_slopes(result, list(leaves.values()))
            yield {q: slope.numpy() for q, slope in zip(leaves, slopes, strict=True) if slope is not None}

    def is_nonlinear(self, bound: Bound, points: Points) -> bool:
        values = self._arguments(bound, points, True)
        leaves = [value for quantity, value in values.items() if not quantity.is_known]
        slopes = sparse_slopes(torch.stack(bound(values)), leaves, again=True)
        return any(slope is not None and slope.requires_grad for slope in slopes)

    def coefficients(self, bound: Bound, points: Points) -> np.ndarray:
        """All of those as `(rows, N)`."""
        rows = [slope.reshape(len(points), -1).T for slopes in self.slopes(bound, points) for slope in slopes.values()]
        return np.concatenate([np.empty((0, len(points))), *rows])


class AlongSolution(KnownPart):
    """Calls functions of the fields with the values that a `solution` gives at the points."""

    follows_fields = True

    def __init__(self, problem: Setting, solution: Callable[[Points], Mapping[Quantity, Tensor]]) -> None:
        self.problem, self.solution = problem, solution

    def _arguments(self, bound: Bound, points: Points, is_perturbed: bool) -> dict[Quantity, Tensor]:
        with torch._C.DisableTorchFunction():  # the network's own operations are not to be watched
            values = self.solution(Points(np.asarray(points.coordinates), points.normals))
            return {q: value.detach().cpu().double().requires_grad_(q.of_field) for q, value in values.items()}


def is_linear(problem: Setting) -> bool:
    """Whether no term's coefficient on a field depends on a field."""
    known, rng = KnownPart(problem), np.random.default_rng(0)
    with quietly():
        for constraint in problem.constraints:
            points = problem.sample(4, rng, constraint.place)
            if any(known.is_nonlinear(bound, points) for bound in constraint.functions if not bound.is_known):
                return False
    return True
