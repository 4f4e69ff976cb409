"""Accuracy and speed of the classical solvers. Run: python benchmarks/classical.py"""

import statistics
import time
from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import spsolve

import pinnkit as pk
from pinnkit import problems
from pinnkit.reference import chebyshev, converged, crank_nicolson, finite_differences

PI = np.pi
SINE = problems.sine_poisson().problem
HELMHOLTZ = problems.helmholtz().problem


def distance(values: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))


def report(name: str, case: problems.Case, solver: Callable, *sizes, **options) -> None:
    result = solver(case.problem, *sizes, **options)
    print(f"{name:22} {case.error(result):8.1e}  {result}")


def accuracy() -> None:
    print("Relative L2 error")
    for solver, sizes in ((finite_differences, (16, 128, 1024, 8192)), (chebyshev, (16, 24))):
        for n in sizes:
            result = solver(SINE, n)
            error = distance(result.values["u"], np.sin(4 * PI * result.nodes["x"]))
            print(f"{'sin 4πx, at the nodes':22} {error:8.1e}  {result}")
    report("Poisson", problems.poisson(), chebyshev)
    report("Advection", problems.advection(), chebyshev)
    report("Helmholtz", problems.helmholtz(), chebyshev, 40)
    for name, case, n, steps in (
        ("Convection-diffusion", problems.convection_diffusion(), 11999, 4000),
        ("Burgers", problems.burgers(), 4999, 500),
    ):
        report(name, case, crank_nicolson, n, steps)
        report(name, case, converged, tolerance=1e-4, seconds=30)


def bare_line(n: int) -> np.ndarray:
    """The sine problem as a specialist would code it: three diagonals and LAPACK."""
    x = np.arange(1, n + 1) / (n + 1)
    bands = np.repeat([[-1.0], [2.0], [-1.0]], n, axis=1) * (n + 1) ** 2
    return linalg.solve_banded((1, 1), bands, (4 * PI) ** 2 * np.sin(4 * PI * x))


def bare_square(n: int) -> np.ndarray:
    """The Helmholtz problem with the five-point matrix and SuperLU."""
    x = np.linspace(-1, 1, n + 2)[1:-1]
    second = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(n, n)) * ((n + 1) / 2) ** 2
    matrix = sparse.kronsum(second, second) + sparse.eye_array(n * n)
    source = (1 - 17 * PI**2) * np.outer(np.sin(PI * x), np.sin(4 * PI * x))
    return spsolve(matrix.tocsc(), source.ravel()).reshape(n, n)


def median_seconds(calls: list[Callable], repeats: int) -> list[float]:
    """The calls take turns, so that a change in the machine's load touches all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, record in zip(calls, times, strict=True):
            began = time.perf_counter()
            call()
            record.append(time.perf_counter() - began)
    return [statistics.median(record) for record in times]


def compare(name: str, problem: pk.Problem, bare: Callable, n: int, repeats: int) -> None:
    values = finite_differences(problem, n).values["u"]
    gap = distance(values[(slice(1, -1),) * values.ndim], bare(n))
    ours, theirs = median_seconds([lambda: finite_differences(problem, n), lambda: bare(n)], repeats)
    print(f"{name:34} {ours:7.3f} s, SciPy {theirs:.3f} s, ratio {ours / theirs:.2f}; they differ by {gap:.0e}")


def speed() -> None:
    print("\nMedian time from the statement to the values. SciPy's includes building its matrix and source.")
    compare("finite_differences, 1e6 nodes", SINE, bare_line, 10**6, 15)
    compare("finite_differences, 500² nodes", HELMHOLTZ, bare_square, 500, 3)
    advection, plume = problems.advection().problem, problems.convection_diffusion().problem
    small = {
        "finite_differences, 128 nodes": lambda: finite_differences(SINE, 128),
        "chebyshev, 24 nodes": lambda: chebyshev(SINE, 24),
        "chebyshev, 16² nodes": lambda: chebyshev(advection, 16),
        "crank_nicolson, 99 nodes × 100": lambda: crank_nicolson(plume, 99, 100),
    }
    for name, seconds in zip(small, median_seconds(list(small.values()), 21), strict=True):
        print(f"{name:34} {1e3 * seconds:7.1f} ms")


if __name__ == "__main__":
    accuracy()
    speed()
