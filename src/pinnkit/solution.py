"""`solve` and `load`, and the `Solution` that joins a trained model to the checks, plots and files."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from pinnkit import plot
from pinnkit.checks import verdict as verdicts
from pinnkit.checks.estimates import errors_of
from pinnkit.checks.inquiry import Inquiry
from pinnkit.checks.report import Findings
from pinnkit.geometry import unknown_name
from pinnkit.inference.posterior import Recorded
from pinnkit.inference.result import Result
from pinnkit.io import container
from pinnkit.io.checkpoint import Checkpoint
from pinnkit.io.fields import export_fields
from pinnkit.io.programs import export_model
from pinnkit.io.solutions import Origin, describe_solution, require_solved, restore_solution
from pinnkit.io.writing import Location, resolved
from pinnkit.model import Coverage, hybrid_shares
from pinnkit.objective import checked_device
from pinnkit.plot.canvas import panels
from pinnkit.plot.section import Section
from pinnkit.problem import Problem, Setting, bind
from pinnkit.strategy import Candidate
from pinnkit.strategy.automatic import Strategy, scheduler_for
from pinnkit.training import Regrid, Request, Snapshot, Stage, Staged, Verdict, explains_keywords, require_moves
from pinnkit.training.train import train

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Expression = Callable[..., Any] | str


class Report(Findings):
    __doc__ = Findings.__doc__

    def plot(self, **at: Any) -> Figure:
        """Where the estimated error of each field lies."""
        figure, axes = panels(len(self.problem.fields))
        for ax, field in zip(axes, self.problem.fields, strict=True):
            section = Section(self.problem, field, at, resolution=100)
            errors = self.error_at(section.points)[field]
            section.draw(ax, errors, f"estimated error of {field}", signed=not self.problem.observations)
        return figure


class Solution(Result):
    __doc__ = Result.__doc__

    def __init__(
        self,
        problem: Setting,
        snapshot: Snapshot,
        origin: Origin,
        recorded: Recorded | None = None,
        verdict: Verdict | None = None,
        request: Request | None = None,
    ) -> None:
        super().__init__(problem, snapshot, recorded, verdict)
        self._origin, self._request = origin, request

    @property
    def settings(self) -> dict[str, Any]:
        """The options that `solve` was given, as plain data."""
        return dict(self._origin.settings)

    @property
    def strategy(self) -> Strategy | None:
        """A new copy of the moves that led here, to run again with no search. It is None after your own stages."""
        return Strategy(list(self.snapshot.moves), candidates=[]) if self.snapshot.moves else None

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
        model = self.model.windows[0]
        wanted = model.locate(field or model.fields[0])[0]
        points = self.model.tensor(self.problem.sample(2048, np.random.default_rng(0)).coordinates)
        with torch.no_grad():
            return next(inputs for branch, inputs, _ in model.passes(points) if branch is wanted)

    def contributions(self, **coordinates: Any) -> dict[str, dict[str, np.ndarray]]:
        """What the "mlp" and the "kan" of a hybrid add to each field, in physical units.

        The two sum to the field, or to its logarithm if it is positive. They split its constant offset by ξ, and
        likewise the values that exact conditions or a transform build in.
        """
        coverage, shape = self._covered(coordinates)
        shares = hybrid_shares(self.model, coverage)
        return {name: {field: row.reshape(shape) for field, row in rows.items()} for name, rows in shares.items()}

    @cached_property
    def _inquiry(self) -> Inquiry:
        inquiry = Inquiry(self)
        if self.snapshot.reason != "time limit" and inquiry.is_undecided(self.tolerance):
            inquiry.refine()
        return inquiry

    def _judge(self) -> Findings:
        """Bring the verdict up to date with all of the evidence."""
        found = verdicts.findings(self._inquiry, self.tolerance)
        self.verdict = verdicts.verdict_of(self.snapshot, found)
        return found

    @property
    def tolerance(self) -> float:
        """The relative error that `converged` stands for."""
        return self.verdict.tolerance or self.settings["tolerance"] or verdicts.default_tolerance(self)

    @property
    def converged(self) -> bool:
        """Whether the solution is determined, and its estimated `error` is within `tolerance`.

        A run that was interrupted is not judged until `error` or `check` asks for that.
        """
        if not self.verdict.error and self.snapshot.reason == "running" and isinstance(self.problem, Problem):
            self._judge()
        return self.verdict.converged

    @property
    def error(self) -> dict[str, float]:
        """Each field's estimated root mean square error, over that field's standard deviation."""
        if not self.verdict.error:
            self.stated("The error of this solution")
            self._judge()
        return dict(self.verdict.error)

    def _errors_of(self, function: Expression, coverage: Coverage) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """An expression's results at the points, their entries side by side, and the errors of those."""
        bound, count = bind(function, self.stated("An expression's error").names), len(coverage.points)
        values = self._evaluate(bound, coverage, (count,))
        results = list(values) if isinstance(values, tuple) else [values]
        entries = np.column_stack([result.reshape(count, math.prod(result.shape[1:])) for result in results])
        points = self._with_normals(bound, coverage.points)
        return results, entries, errors_of(self._inquiry.estimate, bound, points, entries)

    def evaluate_error(self, function: Expression, /, **coordinates: Any) -> Any:
        """The estimated size of the error of `evaluate` for the same arguments, in the same shape and units."""
        coverage, shape = self._covered(coordinates)
        results, _, errors = self._errors_of(function, coverage)
        ends = np.cumsum([math.prod(result.shape[1:]) for result in results])[:-1]
        parts = np.split(np.hypot(*errors), ends, axis=1)
        sizes = tuple(part.reshape(shape + result.shape[1:]) for part, result in zip(parts, results, strict=True))
        return sizes if len(sizes) > 1 else sizes[0]

    def _relative_error_of(self, function: Expression) -> float:
        """Over the expression's root mean square, since the zero of a flux or a current is no matter of choice."""
        points = self._inquiry.measure.points_for(bind(function, self.problem.names))
        _, entries, errors = self._errors_of(function, Coverage(self.problem, points))
        return float(np.sqrt(np.nansum(errors**2) / max(np.nansum((entries - errors[0]) ** 2), 1e-300)))

    def check(
        self,
        tolerance: float = 1e-2,
        *,
        expressions: Mapping[str, Expression] | None = None,
        seeds: int = 0,
        classical_seconds: float = 3.0,
    ) -> Report:
        """Whether each field can be trusted to a relative error of `tolerance`, judged without the truth.

        It reads the same evidence as `converged`. What it adds to that, it adds for `converged` and `status` too.

        expressions: anything else to judge, by name, as `evaluate` takes it: `{"flux": lambda u_x: -k * u_x}`.
        seeds: how many more times to solve the problem, to see how far the solutions spread.
        classical_seconds: the time to spend on a classical solution to compare with, or 0 for none.
        """
        problem = self.stated("check")
        if not 0 < tolerance < math.inf:
            raise ValueError(f"tolerance= needs a positive relative error, such as 1e-2; got {tolerance}.")
        if not isinstance(expressions, Mapping | None) or not set(expressions or ()).isdisjoint(problem.fields):
            raise TypeError('expressions= needs a dict whose names are not those of fields, as in {"flux": "u_x"}.')
        inquiry = self._inquiry
        if classical_seconds:
            inquiry.compare_with_classical(classical_seconds, min(tolerance, self.tolerance))
        # A file holds neither the untrained model nor the stages' code, so a loaded solution meets default ones.
        limits = {name: self.settings[name] for name in ("seed", "seconds", "tolerance")}
        for index in range(seeds):
            first = self._request or Request.of(problem, self.settings["family"], progress=False, **limits)
            inquiry.compare_with(_solved(replace(first, seed=first.seed + 1 + index)))
        self._judge()
        errors = {name: self._relative_error_of(function) for name, function in (expressions or {}).items()}
        return Report(**vars(verdicts.findings(inquiry, tolerance, errors)))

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
    strategy: Strategy | None = None,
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
        A copy is trained, and returned as `solution.network`. Or the family to build one from: "mlp", "kan",
        "hybrid", or "pieces" for local networks. By default an MLP or pieces are chosen.
    stages: optimisers to run in turn. By default Gauss-Newton runs until it is done.
    strategy: what default training is to do, such as an earlier `solution.strategy`. By default it searches.
    seconds: a time limit for this call. Giving one also asks for all the accuracy that fits in it.
    tolerance: the estimated relative error to stop at, and to count as converged. Without it, training takes what
        accuracy is cheap, and 1e-3 counts as converged; with readings, 1e-2 or their noise.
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
    if not isinstance(strategy, Strategy | None):
        raise TypeError(f"strategy= needs an earlier solution.strategy or a pk.Strategy; got {strategy!r}.")
    if strategy is not None:
        require_moves(Candidate, strategy.moves, strategy.candidates)
    options: dict[str, Any] = {"seconds": seconds, "tolerance": tolerance, "seed": seed, "dtype": dtype}
    options |= {"scaling": scaling, "windows": windows, "progress": progress, "distributed": distributed}
    request = Request.of(problem, model, stages, device, strategy=copy.deepcopy(strategy), **options)
    keeper = None if checkpoint is None else Checkpoint(checkpoint, request)
    if keeper and keeper.finished:
        with container.reading(keeper.path):
            return restored(keeper.finished, request)
    solution = _solved(request, listed, keeper)
    if keeper:
        keeper.write(solution)
    for callback in listed if solution.status.reason not in ("stopped", "failed") else ():
        try:
            callback(solution)
        except Exception as error:  # the solution is worth more than its last line of a log
            warnings.warn(f"A callback raised {error!r} on the final solution.", stacklevel=3)
    return solution


def _solved(request: Request, callbacks: Sequence[Callback] = (), keeper: Checkpoint | None = None) -> Solution:
    rest = keeper.request if keeper else request
    solution_of = partial(Solution, rest.problem, origin=Origin.of(request), request=request)
    judged: Solution | None = None

    def judge(snapshot: Snapshot) -> float:
        nonlocal judged
        earlier, judged = judged, solution_of(snapshot)
        if earlier is not None and earlier.model is judged.model:
            judged._inquiry = earlier._inquiry.of(judged)
        return verdicts.shortfall(judged._judge())

    def watch(snapshot: Snapshot) -> bool:
        so_far = solution_of(snapshot)
        answers = [callback(so_far) for callback in callbacks]
        # A logger may return anything, such as a count of characters.
        return any(answer is True or answer is np.True_ for answer in answers)

    snapshot = train(rest, Staged if rest.stages else scheduler_for, judge, watch if callbacks else None, keeper)
    if judged is None or judged.snapshot.reason != snapshot.reason:
        return solution_of(snapshot)
    judged.seconds = snapshot.seconds
    return judged


def restored(document: container.Document, request: Request) -> Solution:
    """The saved solution of a request. One from a file with no estimate of the error is judged now."""
    solution = Solution(*restore_solution(document, request.model, request.problem, request.device), request)
    if not solution.verdict.error and solution.snapshot.reason not in ("failed", "diverged"):
        solution._judge()
    return solution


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
