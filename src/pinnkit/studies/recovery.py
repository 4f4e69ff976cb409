"""How the error of an inverse problem depends on noise, the number of readings and the network."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

from torch import nn

from pinnkit.problems.case import Case
from pinnkit.solution import Solution, solve
from pinnkit.studies.architectures import active_parameters, seeded
from pinnkit.studies.table import Table


def recovery(
    make_case: Callable[..., Case],
    error: Callable[[Case, Solution], float],
    *,
    networks: Mapping[str, Callable[..., nn.Module | None]] | None = None,
    widths: Sequence[int] = (8,),
    noise: Sequence[float] = (0.0,),
    observations: Sequence[int] = (1000,),
    seeds: Sequence[int] = (0,),
    **options: Any,
) -> Table:
    """Solve `make_case(observations=, noise=, seed=)` for every combination, and measure `error(case, solution)`.

    `networks` maps a name to a function from a width to a model. By default `solve` builds its own.
    Other options go to `solve`. Ctrl-C returns the rows that are finished.
    """
    table, builders = Table(), networks or {"default": lambda width: None}
    for name, width, level, count, seed in product(builders, widths, noise, observations, seeds):
        case = make_case(observations=count, noise=level, seed=seed)
        model = seeded(seed, builders[name], width)
        solution = solve(case.problem, model, **{"progress": False, "seed": seed} | options)
        if solution.status.reason == "interrupted":
            break
        size = active_parameters(solution.model)
        row = {"network": name, "parameters": size, "noise": level, "observations": count, "seed": seed}
        row |= {"error": error(case, solution), "seconds": solution.seconds, "converged": solution.converged}
        table.append(row)
    return table
