"""Accuracy and speed of the classical solvers. Run: python benchmarks/classical.py"""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from scipy import linalg, sparse
from scipy.sparse.linalg import spsolve

import pinnkit as pk
from pinnkit.reference import GridSolution, chebyshev, converged, crank_nicolson, finite_differences

PI = np.pi
VISCOSITY = 0.01 / PI
ZERO = pk.Dirichlet(u=0)


def plume(x, t):
    return 0.1 / np.sqrt(0.05 * (t + 0.1)) * np.exp(-((x + 2 - 4 * t) ** 2) / (0.2 * (t + 0.1)))


def cole_hopf(x, t):
    """Burgers' solution, as a ratio of two integrals over the heat kernel."""
    above = below = 0.0
    for spread in np.linspace(-12, 12, 601):
        origin = x - np.sqrt(4 * VISCOSITY * t) * spread
        weight = np.exp(-(spread**2) - np.cos(PI * origin) / (2 * PI * VISCOSITY))
        above, below = above - np.sin(PI * origin) * weight, below + weight
    return above / below


def stated(box: pk.Box, equation: Callable, *conditions) -> pk.Problem:
    return pk.Problem(box, terms=[pk.Equation(equation), *conditions])


carried = lambda x, t: 2 * np.sin(PI * (x - t))
SINE = stated(pk.Box(x=(0, 1)), lambda x, u_xx: u_xx + (4 * PI) ** 2 * torch.sin(4 * PI * x), ZERO)
POISSON = stated(
    pk.Box(x=(-2 * PI**0.5, 2 * PI**0.5)),
    lambda x, u_xx: u_xx + 4 * x**2 * torch.sin(x**2) - 2 * torch.cos(x**2),
    ZERO,
)
ADVECTION = stated(
    pk.Box(x=(0, 1), t=(0, 0.5)), lambda u_t, u_x: u_t + u_x, pk.Initial(u=carried), pk.Dirichlet(u=carried)
)
HELMHOLTZ = stated(
    pk.Box(x=(-1, 1), y=(-1, 1)),
    lambda x, y, u, lap_u: lap_u + u - (1 - 17 * PI**2) * torch.sin(PI * x) * torch.sin(4 * PI * y),
    ZERO,
)
PLUME = stated(
    pk.Box(x=(-4, 4), t=(0, 1)), lambda u_t, u_x, u_xx: u_t + 4 * u_x - 0.05 * u_xx, pk.Initial(u=plume), ZERO
)
BURGERS = stated(
    pk.Box(x=(-1, 1), t=(0, 1)),
    lambda u, u_t, u_x, u_xx: u_t + u * u_x - VISCOSITY * u_xx,
    pk.Initial(u=lambda x: -torch.sin(PI * x)),
    ZERO,
)


def distance(values: np.ndarray, truth: np.ndarray) -> float:
    return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))


def report(name: str, result: GridSolution, exact: Callable) -> None:
    """The error on a uniform grid that is not the solver's."""
    domain = result.problem.domain
    grid = np.meshgrid(*map(np.linspace, domain.low, domain.high, (256, 101)), indexing="ij")
    error = distance(result.predict(**dict(zip(domain.axes, grid, strict=True)))["u"], exact(*grid))
    print(f"{name:22} {error:8.1e}  {result}")


def accuracy() -> None:
    print("Relative L2 error")
    for solver, sizes in ((finite_differences, (16, 128, 1024, 8192)), (chebyshev, (16, 24))):
        for n in sizes:
            result = solver(SINE, n)
            error = distance(result.values["u"], np.sin(4 * PI * result.nodes["x"]))
            print(f"{'sin 4πx, at the nodes':22} {error:8.1e}  {result}")
    report("Poisson", chebyshev(POISSON), lambda x: np.sin(x**2))
    report("Advection", chebyshev(ADVECTION), carried)
    report("Helmholtz", chebyshev(HELMHOLTZ, 40), lambda x, y: np.sin(PI * x) * np.sin(4 * PI * y))
    for name, problem, exact, n, steps in (
        ("Convection-diffusion", PLUME, plume, 11999, 4000),
        ("Burgers", BURGERS, cole_hopf, 4999, 500),
    ):
        report(name, crank_nicolson(problem, n, steps), exact)
        report(name, converged(problem, tolerance=1e-4, seconds=30), exact)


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
    small = {
        "finite_differences, 128 nodes": lambda: finite_differences(SINE, 128),
        "chebyshev, 24 nodes": lambda: chebyshev(SINE, 24),
        "chebyshev, 16² nodes": lambda: chebyshev(ADVECTION, 16),
        "crank_nicolson, 99 nodes × 100": lambda: crank_nicolson(PLUME, 99, 100),
    }
    for name, seconds in zip(small, median_seconds(list(small.values()), 21), strict=True):
        print(f"{name:34} {1e3 * seconds:7.1f} ms")


if __name__ == "__main__":
    accuracy()
    speed()
