"""The hybrid's sweep over ξ, architectures and seeds."""

import numbers
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pinnkit.display import progress_bar
from pinnkit.io import fingerprint
from pinnkit.io.writing import Location, require_writable, resolved
from pinnkit.problem import Problem
from pinnkit.problems.case import Case
from pinnkit.solution import solve
from pinnkit.studies.architectures import LEARNED, Architecture, builders, initial_model
from pinnkit.studies.run import Run, RunFile, RunResult
from pinnkit.studies.sweep_table import Sweep
from pinnkit.studies.truth import Exact, exact_values, unseen_points
from pinnkit.training import Adam, Stage

TENTHS = tuple(tenth / 10 for tenth in range(11))


def sweep(
    problem: Problem | Case,
    architectures: Architecture | Mapping[str, Architecture] | None = None,
    *,
    xi: Iterable[float | str] | float | str = TENTHS,
    seeds: Iterable[int] = (0,),
    exact: Exact | None = None,
    workers: int = 1,
    folder: Location | None = None,
    progress: bool = True,
    **options: Any,
) -> Sweep:
    """Train the hybrid ξ·KAN + (1 − ξ)·MLP for every architecture, ξ and seed. Other options go to `solve`.

    problem: a problem, or a case, which brings its `exact` fields.
    architectures: a pair of MLP and KAN widths, a function from ξ to a new model, or a dict of these by name.
        A pair gets splines of the equation's order + 3. The default is a small pair.
    xi: numbers in [0, 1], and "learned" for a ξ that is trained from 0.5.
    seeds: each fixes the points and the initial weights, which are the same for every ξ.
    workers: how many processes train at once, each on one thread.
    folder: where to save each finished run. The runs that are there already are not trained again.

    Ctrl-C returns the rows that are finished. A run that raises gives a warning and a row with the status "failed".
    """
    case = problem if isinstance(problem, Case) else exact
    problem = problem.problem if isinstance(problem, Case) else problem
    exact = case if exact is None else exact
    if not isinstance(problem, Problem):
        raise TypeError(f"sweep needs a pk.Problem or a ready-made case; got {type(problem).__name__}.")
    if not isinstance(workers, numbers.Integral) or workers < 1:
        raise ValueError(f"workers= needs a whole number from 1 up; got {workers!r}.")
    points = unseen_points(problem, case)
    truth = {} if exact is None else exact_values(problem, exact, points)
    if not all(np.isfinite(values).all() for values in truth.values()):
        raise ValueError("The exact solution gives NaN or infinity inside the domain. Mend it, or leave out exact=.")
    options, named = _checked_options(options), builders(problem, architectures)
    runs = [
        Run(problem, name, share, seed, initial_model(named[name], share, seed), options)
        for name, share, seed in product(named, _checked_xi(xi), _checked_seeds(seeds))
    ]
    _validate(runs)
    files = {} if folder is None else _files(resolved(folder), runs, points)
    records = {run: file.load() for run, file in files.items() if file.path.exists()}
    # Seed by seed, so that a sweep which is cut short has covered every ξ.
    waiting = sorted((run for run in runs if run not in records), key=lambda run: run.seed)
    try:
        with (
            progress_bar(total=len(runs), initial=len(records), disable=not progress, unit=" runs") as bar,
            closing(_trained(waiting, points, workers)) as finished,
        ):
            for run, record in finished:
                records[run] = record
                if record.row["status"] == "failed":
                    warnings.warn(f"The run of {run} {record.status}", stacklevel=2)
                elif files:
                    files[run].save(record)
                bar.update()
    except KeyboardInterrupt:
        pass
    except BrokenExecutor as error:
        warnings.warn(f"The sweep stopped after {len(records)} runs. Try fewer workers. {error}", stacklevel=2)
    return Sweep({run: records[run] for run in runs if run in records}, truth)


def _trained(runs: Sequence[Run], points: np.ndarray, workers: int) -> Generator[tuple[Run, RunResult], None, None]:
    """Each run with its record, as it finishes."""
    from joblib import Parallel, delayed  # a slow import

    parallel = Parallel(workers, backend="loky", return_as="generator_unordered", batch_size=1, max_nbytes=None)
    for index, record in parallel(delayed(_train)(index, run, points) for index, run in enumerate(runs)):
        yield runs[index], record


def _train(index: int, run: Run, points: np.ndarray) -> tuple[int, RunResult]:
    record = run.train(points)
    if record.row["status"] == "interrupted":
        raise KeyboardInterrupt
    return index, record


def _validate(runs: Sequence[Run]) -> None:
    """Raise now whatever `solve` would refuse."""
    for run in runs:
        if run.seed == runs[0].seed:
            run.assembled()
    for run in {run.architecture: run for run in runs}.values():
        stages = [replace(s, steps=0) if isinstance(s, Stage) else s for s in run.options.get("stages", [Adam()])]
        options: dict[str, Any] = {**run.options, "stages": stages, "strategy": None, "callbacks": ()}
        if solve(run.problem, run.model, **options).status.reason == "interrupted":
            raise KeyboardInterrupt


def _files(folder: Path, runs: Sequence[Run], points: np.ndarray) -> dict[Run, RunFile]:
    request = replace(runs[0].request, seed=0)  # a file's name holds its seed
    shared = {"problem": fingerprint.of_problem(request.problem), "settings": fingerprint.of_settings(request)}
    shared |= {"time limit": fingerprint.of_values(request.seconds or 0), "test points": fingerprint.of_values(points)}
    files = {}
    for run in runs:
        with torch.no_grad():  # unlike a checkpoint's, these weights are seeded
            start = fingerprint.of_values(run.assembled()(torch.from_numpy(points[:64])))
        own = {"architecture": fingerprint.of_architecture(run.model), "initial model": start}
        files[run] = RunFile(folder, run, shared | own)
    if missing := next((file for file in files.values() if not file.path.exists()), None):
        require_writable(missing.path)
    return files


def _checked_options(options: dict[str, Any]) -> dict[str, Any]:
    for name, remedy in (("model", "architectures"), ("seed", "seeds"), ("checkpoint", "folder")):
        if name in options:
            raise TypeError(f"A sweep takes {remedy}= in place of {name}=.")
    if (stages := options.pop("stages", None)) is not None:
        options["stages"] = list(stages) if isinstance(stages, list | tuple) else [stages]
    return options | {"progress": False, "distributed": False}


def _checked_xi(xi: Any) -> list[float | str]:
    listed = [xi] if isinstance(xi, str | numbers.Real) else list(xi)
    if not listed or not all(0 <= float(x) <= 1 if isinstance(x, numbers.Real) else x == LEARNED for x in listed):
        raise ValueError(f'xi= needs numbers in [0, 1] or "learned", as in xi=(0, 0.5, 1, "learned"); got {xi!r}.')
    # Rounded, so that 3 * 0.1 names the same run as 0.3.
    return list(dict.fromkeys(LEARNED if x == LEARNED else abs(round(float(x), 12)) for x in listed))


def _checked_seeds(seeds: Any) -> list[int]:
    listed = list(seeds) if isinstance(seeds, Iterable) else []
    if not listed or not all(isinstance(seed, numbers.Integral) and int(seed) >= 0 for seed in listed):
        raise ValueError(f"seeds= needs a list of whole numbers from 0 up, such as range(3); got {seeds!r}.")
    return list(dict.fromkeys(map(int, listed)))
