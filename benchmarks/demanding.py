"""The field's benchmarks, and problems that users of PINN libraries trip on, with default settings.

With --data, errors are measured against the published files in that folder: allen_cahn.mat and kdv.mat of
sifanexisted/jaxpi2, and lid_driven_a4.dat and poisson1_cg_data.dat of i207M/PINNacle. The cavity has no other truth.
"""

import math
from pathlib import Path

import numpy as np
import scipy.io
import torch
from cases import oscillator
from runner import make_parser, run_rows

import pinnkit as pk
from pinnkit import problems

parser = make_parser(__doc__, seconds=300)
parser.add_argument("--data", type=Path)
options = parser.parse_args()


def relative(found, truth):
    return float(np.linalg.norm(np.subtract(found, truth)) / np.linalg.norm(truth))


def against_matlab(name):
    def error(solution):
        data = scipy.io.loadmat(options.data / name)
        return relative(solution.predict(x=data["x"].ravel(), t=data["t"].reshape(-1, 1))["u"], data["usol"])

    return options.data and error


def against_comsol(name, fields):
    def error(solution):
        x, y, *values = np.loadtxt(options.data / name, comments="%").T
        found = solution.predict(x=x, y=y)
        return relative([found[field] for field in fields], values[: len(fields)])

    return options.data and error


def row(make_case, target, error=None):
    def run(seed):
        case = make_case()
        solution = pk.solve(case.problem, seconds=options.seconds, seed=seed, progress=False)
        own = max((case.error(solution, field) for field in case.exact), default=math.nan)
        figures = {"error": error(solution) if error else own, "own truth": own, "target": target}
        figures |= {"seconds": solution.seconds, "residual": max(solution.residuals.values())}
        figures |= {"parameters": solution.history[-1]["parameters"], "windows": len(solution.windows)}
        return figures | {"converged": solution.converged}

    return run


def at_points(domain, fields, terms, values, absolute=False):
    """A problem whose truth is some values, as (field, coordinates, value)."""

    def error(solution):
        misses = [(solution.predict(**at)[field] - value) / (1 if absolute else value) for field, at, value in values]
        return float(np.abs(misses).max())

    return row(lambda: problems.Case(pk.Problem(domain, fields, terms), {}), 1e-2 if absolute else 1e-3, error)


def coupled(u, v, u_tt, v_tt, t):
    return u_tt + 600 * u * v + 250 * t, v_tt - 300 * (u**2 - v**2) - 250 * t


def duffing(y, y_t, y_tt, t):
    return y_tt + 0.2 * (y**2 - 1) * y_t - y + y**3 - 0.53 * torch.cos(t)


SQUARE, GLASS, COPPER = pk.Box(x=(0, 1), y=(0, 1)), pk.Box(y=(0, 0.5)), pk.Box(y=(0.5, 1))
LAYERS = [
    pk.Equation(lambda lap_T1: lap_T1, on=GLASS),
    pk.Equation(lambda lap_T2: lap_T2, on=COPPER),
    pk.Interface("T1", "T2", flux=(1.38, 400)),
    pk.Dirichlet(T1=293.15, on=SQUARE.face(y=0)),
    pk.Neumann(T2=200 / 400, on=SQUARE.face(y=1)),
    pk.Neumann(T1=0, T2=0, on=SQUARE.boundary.where(lambda x: (x == 0) | (x == 1))),
]

ROWS = {
    "Allen-Cahn": row(problems.allen_cahn, 3e-5, against_matlab("allen_cahn.mat")),
    "KdV": row(problems.kdv, 7e-5, against_matlab("kdv.mat")),
    "wave": row(problems.wave, 1e-5),
    "convection": row(problems.convection, 1e-5),
    "Kovasznay": row(problems.kovasznay, 2.5e-7),
    "cavity": row(problems.cavity, 1e-3, against_comsol("lid_driven_a4.dat", "uv")),
    "four discs": row(problems.four_discs, 1e-2, against_comsol("poisson1_cg_data.dat", "u")),
    "100-D Poisson": row(lambda: problems.high_dimensional_poisson(100), 1e-2),
    "parametric heat": row(problems.parametric_heat, 1e-4),
    "coupled oscillators": at_points(
        pk.Box(t=(0, 1)),
        ["u", "v"],
        [pk.Equation(coupled), pk.Initial(u=0, v=0, u_t=9.259, v_t=9.259)],
        [("u", {"t": 1}, 0.816962), ("v", {"t": 1}, -2.138239)],
    ),
    "two materials": at_points(
        SQUARE,
        ["T1", "T2"],
        LAYERS,
        [("T1", {"x": 0.3, "y": 0.5}, 365.614), ("T2", {"x": 0.3, "y": 1}, 365.864)],
        absolute=True,
    ),
    "forced Duffing": at_points(
        pk.Box(t=(0, 50)),
        ["y"],
        [pk.Equation(duffing), pk.Initial(y=0.1, y_t=-0.2)],
        [("y", {"t": 10}, -0.125676), ("y", {"t": 25}, 0.840756), ("y", {"t": 50}, 1.68765)],
    ),
    "long oscillation": row(lambda: oscillator(300), 1e-3),
}

run_rows(ROWS, options)
