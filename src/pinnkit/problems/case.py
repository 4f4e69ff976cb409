"""A problem together with its truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pinnkit.geometry.box import Box
from pinnkit.geometry.functions import call_on_arrays, parameter_defaults
from pinnkit.problem.problem import Problem


@dataclass(frozen=True)
class Case:
    """A `problem`, its `exact` fields and true `constants`. Solvers are given the problem alone.

    Errors are measured over `window`, which is the domain unless that is unbounded.
    """

    problem: Problem
    exact: Mapping[str, Callable[..., Any]]
    constants: Mapping[str, float] = field(default_factory=dict)
    window: Box | None = None

    def error(self, solution: Any, field: str = "u", count: int = 20_000) -> float:
        """The relative L2 error of anything that has `predict`, at random points."""
        box = self.window or self.problem.domain
        points = np.random.default_rng(20_270_102).uniform(box.low, box.high, (count, box.axes.width))
        coordinates = box.axes.split(points)
        arguments = {name: coordinates[name] for name in parameter_defaults(self.exact[field])}
        truth = call_on_arrays(self.exact[field], arguments, count)
        return float(np.linalg.norm(solution.predict(**coordinates)[field] - truth) / np.linalg.norm(truth))
