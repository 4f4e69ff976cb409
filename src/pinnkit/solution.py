"""`solve` and `load`, and the `Solution` that joins a trained model to the checks, plots and files."""

from __future__ import annotations

import warnings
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
from pinnkit.io import container
from pinnkit.io.checkpoint import Checkpoint
from pinnkit.io.fields import export_fields
from pinnkit.io.programs import export_model
from pinnkit.io.solutions import Origin, describe_solution, require_solved, restore_solution
from pinnkit.io.writing import Location, resolved
from pinnkit.plot.canvas import panels
from pinnkit.plot.section import Section
from pinnkit.problem.problem import Problem
from pinnkit.problem.setting import Setting
from pinnkit.training.contributions import hybrid_shares
from pinnkit.training.keywords import explains_keywords
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.posterior import Recorded
from pinnkit.training.regrid import Regrid
from pinnkit.training.request import Request, checked_device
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

    def __init__(
        self,
        problem: Setting,
        outcome: Outcome,
        origin: Origin,
        recorded: Recorded | None = None,
        request: Request | None = None,
    ) -> None:
        super().__init__(problem, outcome, recorded)
        self._origin, self._request = origin, request

    @property
    def settings(self) -> dict[str, Any]:
        """The options that `solve` was given, as plain data."""
        return dict(self._origin.settings)

    @property
    def versions(self) -> dict[str, str]:
        """Those of pinnkit, torch, NumPy and Python that trained the model."""
        return dict(self._origin.versions)

    def save(self, path: Location) -> None:
        """Write one file, whole or not at all, which `pk.load` opens in this and every later release."""
        container.write(path, describe_solution(self, self._origin))

    def export(
        self,
        path: Location,
        /,
        points: Any = None,
        *,
        fields: Mapping[str, Any] | Sequence[str] | str | None = None,
        resolution: int | None = None,
        **at: Any,
    ) -> None:
        """Write the fields on a grid to a .npz, .csv, .vtu or .vtk file.

        points: a dict by axis, a DataFrame or an `(N, columns)` array, to use in place of a grid.
        fields: what to write, by default every field. Names such as "u_x" work too, and so does a dict of expressions.
        resolution: the number of grid points along each range.

        Other keywords name axes: a number holds one fixed, a tuple (low, high) sets its range, and an array lists its
        values. Outside the domain a grid has NaN in .npz, no rows in CSV and no cells in VTK.
        """
        export_fields(self, path, points, fields, resolution, at)

    def export_model(self, path: Location, dtype: torch.dtype | None = None) -> None:
        """Write `model` as a .pt2 program of torch.export or as .onnx, for any number of points and the CPU."""
        export_model(self, path, dtype)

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

        The two sum to the field, or to its logarithm if it is positive. They split its constant offset by ξ, and
        likewise the values that exact conditions or a transform build in.
        """
        coverage, shape = self._covered(coordinates)
        shares = hybrid_shares(self.model, coverage)
        return {name: {field: row.reshape(shape) for field, row in rows.items()} for name, rows in shares.items()}

    def check(self, tolerance: float = 1e-2, *, seeds: int = 0, classical_seconds: float = 3.0) -> Report:
        """Whether each field can be trusted to a relative L2 error of `tolerance`, judged without the truth.

        seeds: how many more times to solve the problem, to see how far the solutions spread.
        classical_seconds: the time to spend on a classical solution to compare with, or 0 for none.
        """
        problem = self.stated("check")
        inquiry = Inquiry(self, tolerance)
        if classical_seconds:
            inquiry.compare_with_classical(classical_seconds)
        # A file holds neither the untrained model nor the stages' code, so a loaded solution meets default ones.
        limits = {name: self.settings[name] for name in ("seed", "seconds", "tolerance")}
        first = self._request or Request.of(problem, self.settings["family"], progress=False, **limits)
        others = [replace(first, seed=first.seed + 1 + index) for index in range(seeds)]
        inquiry.compare_with_seeds([Result(problem, train(request)) for request in others])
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


Callback = Callable[[Solution], object]


@explains_keywords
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
    checkpoint: Location | None = None,
    callbacks: Sequence[Callback] | Callback = (),
    distributed: bool = True,
) -> Solution:
    """Train a network on a problem. Whatever is not given is chosen from the problem alone.

    problem: a `pk.Problem`.
    model: any torch module from `(N, inputs)` to `(N, fields)`, or an earlier `solution.model` to go on from.
        A copy is trained, and returned as `solution.network`. Or the family to build one from: "mlp", which is the
        default, "kan" or "hybrid".
    stages: optimisers to run in turn. By default Gauss-Newton runs until it is done.
    seconds: a time limit for this call. Giving one also asks for all the accuracy that fits in it.
    tolerance: the relative residual at fresh points to stop at, and to count as converged.
    seed: fixes the points, and the initial weights of a model that is built here.
    device: where to train. By default that is where the model is, or torch's default device.
    dtype: torch.float64 or torch.float32.
    scaling: whether the model sees inputs and outputs scaled to size one, or physical values.
    windows: the number of equal time windows to solve one after another, each with its own network. 1 forbids
        them. By default they are used where default training fails with one network.
    progress: whether to show a progress bar.
    checkpoint: a file to keep the run in. If the run is there already, it goes on from where it was, and if it has
        ended it is returned at once. `pk.load` opens the file too.
    callbacks: functions that are given the best solution so far after each round, while its status is "running",
        and then the final one. One that returns True stops training.
    distributed: whether the processes of torch.distributed, as under torchrun, share the points of this one solve.
    """
    listed = list(callbacks) if isinstance(callbacks, Sequence) else [callbacks]
    if not all(map(callable, listed)):
        raise TypeError(f"callbacks= needs functions of the solution so far, such as [print]; got {callbacks!r}.")
    options = {"seconds": seconds, "tolerance": tolerance, "seed": seed, "dtype": dtype, "scaling": scaling}
    options |= {"windows": windows, "progress": progress, "distributed": distributed}
    request = Request.of(problem, model, stages, device, **options)
    solution_of = partial(Solution, problem, origin=Origin.of(request), request=request)

    def watch(outcome: Outcome) -> bool:
        so_far = solution_of(outcome)
        answers = [callback(so_far) for callback in listed]
        # A logger may return anything, such as a count of characters.
        return any(answer is True or answer is np.True_ for answer in answers)

    keeper = None if checkpoint is None else Checkpoint(checkpoint, request)
    if keeper and keeper.finished:
        with container.reading(keeper.path):
            return restored(keeper.finished, request)
    solution = solution_of(train(keeper.request if keeper else request, watch if listed else None, keeper))
    if keeper:
        keeper.write(solution)
    for callback in listed if solution.status.reason not in ("stopped", "failed") else ():
        try:
            callback(solution)
        except Exception as error:  # the solution is worth more than its last line of a log
            warnings.warn(f"A callback raised {error!r} on the final solution.", stacklevel=3)
    return solution


def restored(document: container.Document, request: Request) -> Solution:
    """The saved solution of a request."""
    return Solution(*restore_solution(document, request.model, request.problem, request.device), request)


def load(
    path: Location,
    model: nn.Module | None = None,
    problem: Problem | None = None,
    device: torch.device | str | None = None,
) -> Solution:
    """Open a file of `solution.save`, a checkpoint, or a run of a sweep. No code in the file is ever run.

    model: needed only if the solution has modules of your own. Build it as you did for `solve`. As there, a copy of it
        takes the weights, and is returned as `solution.network`.
    problem: the problem that was solved, for what needs its terms: `check`, `band` and the fit to the readings.
    device: where to put the model, by default torch's default device.
    """
    for name, value, kind in (("model", model, nn.Module), ("problem", problem, Problem)):
        if not isinstance(value, kind | None):
            raise TypeError(f"{name}= needs an instance of {kind.__name__}, or None; got {value!r}.")
    file, device = resolved(path), checked_device(torch.get_default_device() if device is None else device)
    document = container.read(file)
    with container.reading(file):
        if problem is not None:
            require_solved(problem, document)
        return Solution(*restore_solution(document, model, problem, device))
