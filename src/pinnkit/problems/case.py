"""A problem together with its truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pinnkit.geometry import Box, Place, call_on_arrays, clip, parameter_defaults
from pinnkit.problem import Problem


@dataclass(frozen=True)
class Case:
    """A `problem`, its `exact` fields and true `constants`. Solvers are given the problem alone.

    Errors are measured over `window`, which is the domain unless that is unbounded.
    """

    problem: Problem
    exact: Mapping[str, Callable[..., Any]]
    constants: Mapping[str, float] = field(default_factory=dict)
    window: Box | None = None

    def error(self, solution: Any, field: str = "u", count: int = 20_000, window: Box | None = None) -> float:
        """The relative L2 error of anything that has `predict`, at random points of the domain."""
        domain, window, rng = self.problem.domain, window or self.window, np.random.default_rng(20_270_102)
        place: Place = domain if window is None else window
        if window is not None and set(window.axes) == set(domain.axes):
            place = clip(window, domain)
        points = place.sample(count, lambda n, low, high: low + (high - low) * rng.random((n, len(low))))
        if field in self.problem.supports:
            points = points[self.problem.supports[field].contains(points.coordinates)]
        found, truth = self.compare(solution, field, place.axes.split(points.coordinates))
        return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))

    def mean_relative_error(self, solution: Any, field: str, window: Box, count: int = 200) -> float:
        """The mean of |found − truth| / |truth| on a grid with `count` points along each axis of `window`."""
        grids = np.meshgrid(*np.linspace(window.low, window.high, count).T)
        found, truth = self.compare(solution, field, dict(zip(window.axes, map(np.ravel, grids), strict=True)))
        return float(np.mean(np.abs(found / truth - 1)))

    def compare(
        self, solution: Any, field: str, coordinates: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A field's predicted and true values at a flat list of points."""
        found = solution.predict(**coordinates)[field]
        has_default = parameter_defaults(self.exact[field])
        arguments = {name: coordinates[name] for name in has_default if name in coordinates or not has_default[name]}
        return found, call_on_arrays(self.exact[field], arguments, len(found))
