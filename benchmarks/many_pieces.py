"""How time and memory grow with the pieces: one solve of Poisson's equation on equal pieces of the square.

OPENBLAS_NUM_THREADS=1 python benchmarks/many_pieces.py

Each row has a new process. Its time is the median of three solves: points, Jacobian, weights, factor and step.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch

import pinnkit as pk
from pinnkit.pieces import Rows, first_strictness, iterates
from pinnkit.studies import Table


def run(side, threads):
    torch.set_num_threads(threads)
    case, seconds = pk.problems.helmholtz(), []
    for _ in range(3):
        model = pk.Objective(case.problem, pk.nn.Pieces((side, side), degree=10), rows=100).model
        started = time.perf_counter()
        rows = Rows(case.problem, model, first_strictness(case.problem))
        next(iterates(rows, is_linear=True))
        seconds.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    solution = pk.solve(case.problem, model, progress=False, callbacks=lambda so_far: True)
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 10**6))
    started = time.perf_counter()
    solution.predict(x=x, y=y)
    figures = {"solve, s": np.median(seconds), "peak, GB": peak, "predict 1e6, s": time.perf_counter() - started}
    return {"pieces": side**2, "parameters": rows.size, "threads": threads} | figures | {"error": case.error(solution)}


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print(Table(pool.map(run, *zip((6, 1), (18, 1), (57, 1), (57, 2), strict=True))))
