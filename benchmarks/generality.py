"""Default settings on the twenty problems of unseen.py. The error is the worst of a problem's fields and constants."""

from runner import make_parser, run_rows
from unseen import PROBLEMS

import pinnkit as pk

parser = make_parser(__doc__, seconds=60)
options = parser.parse_args()


def row(make_case):
    def run(seed):
        case = make_case()
        solution = pk.solve(case.problem, seconds=options.seconds, seed=seed, progress=False)
        errors = [case.error(solution, field) for field in case.exact]
        errors += [abs(solution.unknowns[name].value / value - 1) for name, value in case.constants.items()]
        figures = {"error": max(errors), "residual": max(solution.residuals.values()), "seconds": solution.seconds}
        return figures | {"parameters": solution.history[-1]["parameters"], "converged": solution.converged}

    return run


run_rows({make_case.__name__: row(make_case) for make_case in PROBLEMS}, options)
