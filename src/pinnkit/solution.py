"""`solve`, and the `Solution` that joins a trained model to the checks and plots."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit import plot
from pinnkit.checks.check import Inquiry
from pinnkit.checks.report import Findings
from pinnkit.geometry.functions import unknown_name
from pinnkit.plot.canvas import panels
from pinnkit.plot.section import Section
from pinnkit.problem.problem import Problem
from pinnkit.training.contributions import hybrid_shares
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.regrid import Regrid
from pinnkit.training.request import Request
from pinnkit.training.result import Result
from pinnkit.training.train import Outcome, train

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report(Findings):
    __doc__ = Findings.__doc__

    def plot(self, **at: Any) -> Figure:
        """Where the estimated error of each field lies."""
        figure, axes = panels(len(self.error))
        for ax, field in zip(axes, self.error, strict=True):
            section = Section(self.problem, field, at, resolution=100)
            errors = self.error_at(section.points)[field]
            section.draw(ax, errors, f"estimated error of {field}", signed=not self.problem.observations)
        return figure


class Solution(Result):
    __doc__ = Result.__doc__

    def __init__(self, problem: Problem, outcome: Outcome, request: Request) -> None:
        super().__init__(problem, outcome)
        self._request = request

    def network_inputs(self, field: str | None = None) -> Tensor:
        """Points of the domain as the network of `field`, by default the first, sees them."""
        if field is not None and field not in self.problem.fields:
            raise ValueError(unknown_name(field, self.problem.fields, "field"))
        wanted = self.model.locate(field or self.model.fields[0])[0]
        points = self.model.tensor(self.problem.sample(2048, np.random.default_rng(0)).coordinates)
        with torch.no_grad():
            return next(inputs for branch, inputs, _ in self.model.passes(points) if branch is wanted)

    def contributions(self, **coordinates: Any) -> dict[str, dict[str, np.ndarray]]:
        """What the "mlp" and the "kan" of a hybrid add to each field, in physical units.

        The two sum to the field, or to its logarithm if it is positive. They split its constant offset by ξ.
        """
        points, shape = self.problem.axes.join(coordinates)
        shares = hybrid_shares(self.model, points)
        return {name: {field: row.reshape(shape) for field, row in rows.items()} for name, rows in shares.items()}

    def check(self, tolerance: float = 1e-2, *, seeds: int = 0, classical_seconds: float = 3.0) -> Report:
        """Whether each field can be trusted to a relative L2 error of `tolerance`, judged without the truth.

        seeds: how many more times to solve the problem, to see how far the solutions spread.
        classical_seconds: the time to spend on a classical solution to compare with, or 0 for none.
        """
        inquiry = Inquiry(self, tolerance)
        if classical_seconds:
            inquiry.compare_with_classical(classical_seconds)
        others = [replace(self._request, seed=self._request.seed + 1 + index) for index in range(seeds)]
        inquiry.compare_with_seeds([Result(self.problem, train(request)) for request in others])
        return Report(**vars(inquiry.findings()))

    def plot(self, exact: Callable[..., Any] | Mapping[str, Callable[..., Any]] | None = None, **at: Any) -> Figure:
        """Each field, its error if `exact` gives the truth, the fit to any readings, each constant, and the loss.

        Other keywords name axes: a number holds one fixed, and a pair sets its range. `pk.plot` draws single panels.
        """
        fields = list(self.problem.fields)
        truths = exact if isinstance(exact, Mapping) else {fields[0]: exact} if exact is not None else {}
        columns = dict.fromkeys(c.readings.label for c in self.problem.observations if c.readings)
        drawings = [
            *(partial(plot.recovered, self, field, truths.get(field), **at) for field in fields),
            *(partial(plot.error, self, field, truth, **at) for field, truth in truths.items()),
            *(partial(plot.fit, self, column) for column in columns),
            *(partial(plot.unknown, self, name) for name in self.unknowns),
            partial(plot.loss, self),
        ]
        figure, axes = panels(len(drawings))
        for draw, ax in zip(drawings, axes, strict=True):
            draw(ax=ax)
        return figure


def solve(
    problem: Problem,
    model: nn.Module | str | None = None,
    stages: Sequence[Stage | Regrid] | Stage | None = None,
    *,
    seconds: float | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float64,
    scaling: bool = True,
    windows: int | None = None,
    progress: bool = True,
) -> Solution:
    """Train a network on a problem. Whatever is not given is chosen from the problem alone.

    model: any torch module from `(N, inputs)` to `(N, fields)`, or an earlier `solution.model` to go on from.
        A copy is trained, and returned as `solution.network`. Or the family to build one from: "mlp", which is the
        default, "kan" or "hybrid".
    stages: optimisers to run in turn. By default Gauss-Newton runs until it is done.
    seconds: a time limit. Giving one also asks for all the accuracy that fits in it.
    tolerance: the relative residual at fresh points to stop at, and to count as converged.
    scaling: whether the model sees inputs and outputs scaled to size one, or physical values.
    """
    options = {"seconds": seconds, "tolerance": tolerance, "seed": seed, "dtype": dtype, "scaling": scaling}
    request = Request.of(problem, model, stages, device, windows=windows, progress=progress, **options)
    return Solution(problem, train(request), request)
