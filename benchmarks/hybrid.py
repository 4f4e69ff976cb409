"""The hybrid under pinnkit's own training, on the problems of arXiv 2503.23289.

The rows "default" use `solve(problem, "hybrid")`. The rows "learned" set a learned ξ against the best of the
eleven fixed ones, for the small default pair of `studies.sweep` and 50 steps of Gauss-Newton.
"""

import numpy as np
from runner import make_parser, run_rows

import pinnkit as pk
from pinnkit.problems.paper import PROTOCOLS

options = make_parser(__doc__, seconds=60).parse_args()


def default(protocol):
    def run(seed):
        case = protocol.make_case()
        solution = pk.solve(case.problem, "hybrid", seconds=options.seconds, seed=seed, progress=False)
        figures = {"error": case.error(solution), "published": protocol.published[2], "at readings": np.nan}
        for constraint in case.problem.observations:
            found, truth = case.compare(solution, "u", {"x": constraint.readings.coordinates[:, 0]})
            figures["at readings"] = float(np.linalg.norm(found - truth) / np.linalg.norm(truth))
        return figures | {"seconds": solution.seconds, "converged": solution.converged}

    return run


def learned(protocol):
    def run(seed):
        xi = [*np.linspace(0, 1, 11), "learned"]
        *fixed, own = pk.studies.sweep(
            protocol.make_case(), xi=xi, seeds=[seed], stages=pk.GaussNewton(50), progress=False
        )
        errors = [row["error"] for row in fixed]
        figures = {"error": own["error"], "xi": own["learned xi"], "best": min(errors), "median": np.median(errors)}
        return figures | {"over best": own["error"] / min(errors), "converged": own["converged"]}

    return run


ROWS = {f"default: {name}": default(protocol) for name, protocol in PROTOCOLS.items()}
ROWS |= {f"learned: {name}": learned(protocol) for name, protocol in PROTOCOLS.items() if name != "fit"}
run_rows(ROWS, options)
