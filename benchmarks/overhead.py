"""What the scan of the data and the verdict add to a default solve, against the larger of 20% and 0.3 s.

OMP_NUM_THREADS=1 python benchmarks/overhead.py [PART_OF_A_NAME ...]
"""

import time
from contextlib import contextmanager
from unittest.mock import patch

import cases
import numpy as np
from runner import make_parser, run_rows

import pinnkit as pk
from pinnkit import problems
from pinnkit.problem import focus, problem

options = make_parser(__doc__, seconds=None).parse_args()
spent = []


@contextmanager
def timed(owner, name):
    function = getattr(owner, name)

    def wrapper(*arguments):
        started = time.perf_counter()
        result = function(*arguments)
        spent.append(time.perf_counter() - started)
        return result

    with patch.object(owner, name, wrapper):
        yield


def row(make_problem, tolerance=None):
    def run(seed):
        spent.clear()
        started = time.perf_counter()
        with timed(problem, "find_features"), timed(focus, "find_features"), timed(problem, "levels_off"):  # noqa: SIM117
            with timed(pk.Solution, "_judge"):
                solution = pk.solve(make_problem(), tolerance=tolerance, seed=seed, progress=False)
        added = sum(spent)
        rest = time.perf_counter() - started - added
        allowed = max(0.2 * rest, 0.3)
        return {"solve": rest, "added": added, "of allowed": added / allowed, "converged": solution.converged}

    return run


def dose():
    terms = [pk.Equation(lambda u, u_t, t: u_t + 0.02 * u - 600 * ((t > 50) & (t < 50.02))), pk.Initial(u=5)]
    return pk.Problem(pk.Box(t=(0, 168)), ["u"], terms)


def bump():
    terms = [pk.Equation(lambda u_xx, x: u_xx + np.exp(-(((x - 0.37) / 0.003) ** 2))), pk.Dirichlet(u=0)]
    return pk.Problem(pk.Box(x=(0, 1)), ["u"], terms)


def of(make_case, *arguments):
    return lambda: make_case(*arguments).problem


QUICK = {
    "sine Poisson": of(problems.sine_poisson),
    "advection": of(problems.advection),
    "Helmholtz": of(problems.helmholtz),
    "convection": of(problems.convection),
    "heat in a plate": of(cases.heat_in_a_plate),
    "10-D Poisson": of(problems.high_dimensional_poisson),
    "whole line": of(cases.whole_line),
    "oscillator, in windows": of(cases.oscillator, 300),
    "dose": dose,
    "narrow source": bump,
    "rod, noisy readings": of(problems.rod, 0.01),
}
LONG = {"Kovasznay": of(problems.kovasznay), "Burgers": of(problems.burgers), "plane, readings": of(problems.plane)}
rows = {name: row(make) for name, make in QUICK.items()}
run_rows(rows | {f"{name}, to 1e-3": row(make, 1e-3) for name, make in (QUICK | LONG).items()}, options)
