"""Error and time of `solve(problem, seconds=60)`, with set-up counted.

python benchmarks/forward.py            # the main table
python benchmarks/forward.py units      # the same problems in other units
python benchmarks/forward.py other      # problems of other kinds
python benchmarks/forward.py L-BFGS --seconds 600
"""

import inspect

import cases
import numpy as np
import scipy.io
from runner import make_parser, run_rows

import pinnkit as pk
from pinnkit import problems

parser = make_parser(__doc__, seconds=60)
parser.add_argument("--burgers-file", help="measure Burgers against this burgers_shock.mat, not against Cole-Hopf")
options = parser.parse_args()
options.names = options.names or ["main"]


def burgers_error(solution):
    if options.burgers_file is None:
        return problems.burgers().error(solution)
    data = scipy.io.loadmat(options.burgers_file)
    found = solution.predict(x=data["x"], t=data["t"].T)["u"]
    return np.linalg.norm(found - data["usol"]) / np.linalg.norm(data["usol"])


def row(make_case, error=None, target=None, model=lambda: None, stages=None):
    def run(seed):
        case = make_case()
        solution = pk.solve(case.problem, model(), stages, seconds=options.seconds, seed=seed, progress=False)
        figures = {"error": float((error or case.error)(solution))} | ({"target": target} if target else {})
        size = solution.history[-1]["parameters"]
        return figures | {"seconds": solution.seconds, "parameters": size, "converged": solution.converged}

    return run


def in_other_units(case, factor=1.0, length=None, offset=0.0):
    """A steady case with zero boundary values: its equation times `factor`, x on [0, length], and u + offset."""
    box, residual = case.problem.domain, case.problem.terms[0].function
    low, high = box.bounds["x"]
    stretch, start = ((high - low) / length, low) if length else (1.0, 0.0)
    names = list(inspect.signature(residual).parameters)

    def equation(x, u, u_xx, y=None, u_yy=0.0):
        values = {"x": start + stretch * x, "y": y, "u": u - offset, "u_xx": u_xx / stretch**2}
        values["lap_u"] = values["u_xx"] + u_yy
        return factor * residual(**{name: values[name] for name in names})

    def error(solution):
        class InOriginalUnits:
            def predict(self, x, **others):
                return {"u": solution.predict(x=(x - start) / stretch, **others)["u"] - offset}

        return case.error(InOriginalUnits())

    domain = pk.Box(**box.bounds | ({"x": (0, length)} if length else {}))
    problem = pk.Problem(domain, ["u"], [pk.Equation(equation), pk.Dirichlet(u=offset)])
    return row(lambda: problems.Case(problem, {}), error)


def adam_then_lbfgs(model):
    return row(problems.burgers, burgers_error, 2e-3, model, [pk.Adam(200), pk.LBFGS(1500)])


def mlp():
    return pk.nn.MLP([2, 12, 12, 12, 12, 1])


ROWS = {
    "main: Poisson": row(problems.poisson, target=1e-6),
    "main: advection": row(problems.advection, target=1e-7),
    "main: convection-diffusion": row(problems.convection_diffusion, target=1e-4),
    "main: Helmholtz": row(problems.helmholtz, target=1e-6),
    "main: sine Poisson": row(problems.sine_poisson, target=1e-8),
    "main: 10-D Poisson": row(problems.high_dimensional_poisson, target=1e-3),
    "main: Burgers": row(problems.burgers, burgers_error, 2e-5),
    "units: Poisson × 1e6": in_other_units(problems.poisson(), factor=1e6),
    "units: Poisson, 1 mm at 300": in_other_units(problems.poisson(), length=1e-3, offset=300.0),
    "units: Helmholtz × 1e6": in_other_units(problems.helmholtz(), factor=1e6),
    "units: Helmholtz, 1 mm at 300": in_other_units(problems.helmholtz(), length=1e-3, offset=300.0),
    "other: nonlinear bump": row(cases.nonlinear_bump),
    "other: boundary layer": row(cases.boundary_layer),
    "other: heat in a plate": row(cases.heat_in_a_plate),
    "other: cantilever": row(cases.cantilever),
    "other: half-plane": row(cases.half_plane),
    "other: 10-D Gaussian": row(lambda: cases.gaussian_in(10)),
    "L-BFGS: MLP": adam_then_lbfgs(mlp),
    "L-BFGS: KAN": adam_then_lbfgs(lambda: pk.nn.KAN([2, 6, 6, 6, 1], grid=2, degree=5, grid_range=(-0.5, 0.5))),
    "L-BFGS: HPKM": adam_then_lbfgs(lambda: pk.nn.HPKM(mlp(), pk.nn.KAN([2, 3, 1], degree=5), xi=0.3)),
}

run_rows(ROWS, options)
