"""The most accuracy that a given time buys on Burgers' equation, against the Cole-Hopf solution."""

from runner import make_parser, run_rows

import pinnkit as pk

options = make_parser(__doc__, seconds=900).parse_args()


def burgers(seed):
    case = pk.problems.burgers()
    solution = pk.solve(case.problem, seconds=options.seconds, tolerance=1e-9, windows=4, seed=seed, progress=False)
    figures = {"error": case.error(solution), "residual": max(solution.residuals.values())}
    return figures | {"seconds": solution.seconds, "converged": solution.converged}


run_rows({"Burgers": burgers}, options)
