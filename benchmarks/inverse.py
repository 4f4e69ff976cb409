"""Inverse problems under `solve(problem, seconds=120)`. Errors in k are mean relative errors, in percent.

python benchmarks/inverse.py plane rod
python benchmarks/inverse.py coverage
"""

import numpy as np
from runner import make_parser, run_rows

import pinnkit as pk
from pinnkit import problems

options = make_parser(__doc__, seconds=120).parse_args()


def solve(case, seed, model=None):
    return pk.solve(case.problem, model, seconds=options.seconds, seed=seed, progress=False)


def field_row(make_case, reach=5, model=lambda: None, **settings):
    def run(seed):
        case = make_case(seed=seed, **settings)
        solution = solve(case, seed, model())

        def k_error(reach):
            window = pk.Box(x=(-reach, reach), y=(max(-reach, case.problem.domain.low[1]), reach))
            return 100 * case.mean_relative_error(solution, "k", window)

        figures = {"k %": k_error(reach), "u": case.error(solution)}
        if settings.get("layout") == "uniform":  # the readings cover 9/25 of the area
            figures |= {"k % inside": k_error(3), "k % outside": (25 * k_error(5) - 9 * k_error(3)) / 16}
        return figures | {"converged": solution.converged}

    return run


def rod(seed):
    case = problems.rod()
    solution = solve(case, seed)
    found, truth = case.compare(solution, "u", {"x": np.linspace(0, 1, 201), "t": np.zeros(201)})
    errors = {"a": abs(solution.unknowns["a"].value / 0.1 - 1), "u(x, 0)": float(np.abs(found - truth).max())}
    return errors | {"converged": solution.converged}


def coverage(draws=40):
    """How often the rod's 95% interval holds the truth, and its width against the scatter of the values."""
    estimates = [solve(problems.rod(noise=0.01, seed=seed), seed).unknowns["a"] for seed in range(draws)]
    low, high = np.transpose([estimate.interval() for estimate in estimates])
    scatter = np.std([estimate.value for estimate in estimates], ddof=1)
    print(f"The interval covers a in {np.sum((low < 0.1) & (high > 0.1))} of {draws} draws.")
    print(f"Its median width is {np.median(high - low) / (2 * 1.96 * scatter):.2f} times what the scatter calls for,")
    print(f"and its largest {np.max(high - low) / (2 * 1.96 * scatter):.2f} times. The scatter is {scatter:.2e}.")


def dual_kan():
    return pk.nn.DualNetwork(u=pk.nn.KAN([2, 2, 1], grid=[150, 3], degree=5), k=pk.nn.KAN([2, 2, 1], degree=5))


ROWS = {
    "exact: plane": field_row(problems.plane),
    "exact: half-plane": field_row(problems.half_plane),
    "uniform: plane": field_row(problems.plane, observations=5000, layout="uniform"),
    "uniform: half-plane": field_row(problems.half_plane, observations=5000, layout="uniform"),
    "noise 5%": field_row(problems.plane, noise=0.05),
    "noise 10%": field_row(problems.plane, noise=0.10),
    "noise 15%": field_row(problems.plane, noise=0.15),
    "100 readings": field_row(problems.plane, observations=100),
    "dual KAN": field_row(problems.plane, model=dual_kan),
    "k unobserved, exact": field_row(problems.plane, reach=2, observe_k=False),
    "k unobserved, 5%": field_row(problems.plane, reach=2, observe_k=False, noise=0.05),
    "rod": rod,
}

if options.names != ["coverage"]:
    run_rows(ROWS, options)
if options.names in ([], ["coverage"]):
    coverage()
