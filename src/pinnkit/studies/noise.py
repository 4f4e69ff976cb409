"""How trained solutions answer to noise in their inputs."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from pinnkit.inference.result import Result
from pinnkit.studies.table import Table
from pinnkit.studies.truth import Exact, exact_values, relative_error, unseen_points


def input_noise(
    solutions: Mapping[str, Result],
    exact: Exact,
    levels: Iterable[float] = (0.0, 0.001, 0.003, 0.01, 0.03, 0.1),
    *,
    seed: int = 0,
) -> Table:
    """The error of each solution, by name, when Gaussian noise is added to the coordinates that it is asked at.

    A level is the noise's standard deviation, in each axis's own units. Errors are measured from the exact fields at
    the clean points. The rows named "exact" put the noisy points into the exact fields: that error is the noise's own.
    Noisy points may leave the domain, where the models extrapolate. Those where the exact fields are not finite are
    left out of every row.
    """
    if not isinstance(solutions, Mapping) or not solutions or "exact" in solutions:
        raise ValueError('Give the solutions by name, as in {"hybrid": solution}, and keep the name "exact" free.')
    listed = [float(level) for level in levels]
    if not listed or not all(0 <= level < math.inf for level in listed):
        raise ValueError(f"levels= needs standard deviations from 0 up, such as (0, 0.01, 0.1); got {listed}.")
    problem = next(iter(solutions.values())).problem
    clean = unseen_points(problem, exact)
    truth = exact_values(problem, exact, clean)
    # One draw serves every level and solution, so their differences are not chance.
    noise, table = np.random.default_rng(seed).standard_normal(clean.shape), Table()
    for level in listed:
        noisy = clean + level * noise
        with np.errstate(all="ignore"):
            floor = exact_values(problem, exact, noisy)
        kept = np.isfinite(np.stack([*floor.values(), *truth.values()])).all(axis=0)
        if not kept.any():
            raise ValueError(f"The exact solution is not finite at any point with noise {level:g}. Use lower levels.")
        found = {name: solution.model_values(noisy) for name, solution in solutions.items()}
        for name, fields in (found | {"exact": floor}).items():
            error = relative_error({f: fields[f][kept] for f in truth}, {f: truth[f][kept] for f in truth})
            table.append({"network": name, "noise": level, "error": error})
    return table
