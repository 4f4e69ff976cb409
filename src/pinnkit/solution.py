"""`solve`, and the `Solution` that joins a trained model to the checks and plots."""

from collections.abc import Sequence

import torch
from torch import nn

from pinnkit.problem.problem import Problem
from pinnkit.training.optimisers.contract import Stage
from pinnkit.training.result import Result
from pinnkit.training.train import train


class Solution(Result):
    __doc__ = Result.__doc__


def solve(
    problem: Problem,
    model: nn.Module | None = None,
    stages: Sequence[Stage] | Stage | None = None,
    *,
    seconds: float | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float64,
    scaling: bool = True,
    progress: bool = True,
) -> Solution:
    """Train a network on a problem. Whatever is not given is chosen from the problem alone.

    model: any torch module from `(N, inputs)` to `(N, fields)`, or an earlier `solution.model` to go on from.
        A copy is trained, and returned as `solution.network`.
    stages: optimisers to run in turn. By default Gauss-Newton runs until it is done.
    seconds: a time limit. Giving one also asks for all the accuracy that fits in it.
    tolerance: the relative residual at fresh points to stop at, and to count as converged.
    scaling: whether the model sees inputs and outputs scaled to size one, or physical values.
    """
    outcome = train(
        problem,
        model,
        stages,
        seconds=seconds,
        tolerance=tolerance,
        seed=seed,
        device=device,
        dtype=dtype,
        scaling=scaling,
        progress=progress,
    )
    return Solution(problem, outcome)
