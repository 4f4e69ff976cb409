"""The most accuracy that a given time buys on Burgers' equation, against the Cole-Hopf solution."""

from runner import make_parser, run_rows

import pinnkit as pk

options = make_parser(__doc__, seconds=900).parse_args()


def burgers(seed):
    case = pk.problems.burgers()
    model = pk.nn.MLP([2, 17, 17, 17, 17, 1])
    solution = pk.solve(
        case.problem, model, seconds=options.seconds, tolerance=1e-10, windows=5, seed=seed, progress=False
    )
    figures = {"error": case.error(solution), "residual": max(solution.residuals.values())}
    return figures | {"seconds": solution.seconds, "converged": solution.converged}


run_rows({"Burgers": burgers}, options)
